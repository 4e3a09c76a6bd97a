"""Declarative rewrites of the graph dialect: a subgraph to match, and its replacement.

    @rule(match("neg", match("neg", "x")))
    def double_negation(x: Tensor) -> Tensor | Refusal:
        return x

A string captures an operand as a `Tensor`, and `named` captures a matched op. The function takes
the captures that it needs, and any of `b` (the builder), `options` (the pass) and `analysis`. It
returns the replacement, a `Refusal`, or None if the place is no match after all. Unless it returns
a replacement, what it built is removed.

A rule is an xDSL `RewritePattern`, so any of xDSL's drivers can apply it. `RulePass` applies some
greedily, and reports what they did.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, ClassVar, TypeAlias

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
)
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import origin as origins
from fusewright.core.errors import OptionError, nearest
from fusewright.core.origin import Origin
from fusewright.dialects import program, quick
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.base import label_of, origin_of, outline
from fusewright.dialects.graph import Graph, elementwise
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.values import ConstantOp, constant_array, is_constant
from fusewright.dialects.scopes import symbols_used
from fusewright.transforms.dead_code import EraseDeadOp, is_dead
from fusewright.transforms.passes import FunctionPass, Refusal

# How often a rewrite's result may be rewritten in turn, beyond once for each op of the function.
_SPARE_GENERATIONS = 50


@dataclass(frozen=True)
class Constant:
    """Captures an operand, which must be a constant."""

    name: str


def is_foldable(value: SSAValue) -> bool:
    """Whether a value is a constant, or is computed from nothing else."""
    seen, waiting = {value}, [value]
    while waiting:
        owner = waiting.pop().owner
        if not isinstance(owner, IndexedOp | ConstantOp) or symbols_used(owner):
            return False
        waiting += [operand for operand in owner.operands if operand not in seen]
        seen.update(owner.operands)
    return True


@dataclass(frozen=True)
class Match:
    """An op, and patterns for its first operands. Commutative ops match in either order."""

    kind: type[Operation]
    operands: tuple[Pattern, ...]
    name: str = ""
    is_used_once: bool = False

    def named(self, name: str) -> Match:
        """The same pattern, which also captures the op."""
        return replace(self, name=name)

    def used_once(self) -> Match:
        """The same pattern, which is declined where something else uses the op's result too."""
        return replace(self, is_used_once=True)


# A number stands for a constant whose elements all equal it.
Pattern: TypeAlias = Match | Constant | str | float


def op_named(name: str) -> type[Operation]:
    """An op of the graph dialect, with or without `graph.` before its name."""
    known = {op.name.removeprefix("graph."): op for op in Graph.operations}
    if (short := name.removeprefix("graph.")) not in known:
        near = nearest(short, known)
        raise OptionError(f"the graph dialect has no op {name!r}; the nearest are {near}")
    return known[short]


def match(kind: type[Operation] | str, *operands: Pattern) -> Match:
    """A pattern for an op, given by its class or by its name in the graph dialect."""
    return Match(op_named(kind) if isinstance(kind, str) else kind, operands)


def _captured(pattern: Pattern) -> Iterator[str]:
    if isinstance(pattern, str | Constant | Match):
        yield pattern if isinstance(pattern, str) else pattern.name
    for operand in pattern.operands if isinstance(pattern, Match) else ():
        yield from _captured(operand)


# What each name captured, and all the ops that matched, each with its pattern.
_Found: TypeAlias = tuple[dict[str, Operation | SSAValue], tuple[tuple[Match, Operation], ...]]


def _match_op(pattern: Match, op: object, found: _Found) -> Iterator[_Found]:
    if not isinstance(op, pattern.kind) or found[0].get(pattern.name, op) is not op:
        return
    if len(operands := [*quick.operands_of(op)]) < len(pattern.operands):
        return
    captures = found[0] | {pattern.name: op} if pattern.name else found[0]
    found = (captures, (*found[1], (pattern, op)))
    yield from _match_values(pattern.operands, operands, found)
    if isinstance(op, elementwise.ElementwiseOp) and op.COMMUTES and pattern.operands:
        yield from _match_values(pattern.operands, operands[::-1], found)


def _match_values(
    patterns: Sequence[Pattern], values: Sequence[SSAValue], found: _Found
) -> Iterator[_Found]:
    if not patterns:
        yield found
        return
    pattern, value = patterns[0], values[0]
    if isinstance(pattern, Match):
        heads = list(_match_op(pattern, value.owner, found))
    elif isinstance(pattern, str | Constant):
        name = pattern if isinstance(pattern, str) else pattern.name
        fits = found[0].get(name, value) is value and (name is pattern or is_constant(value))
        heads = [(found[0] | {name: value}, found[1])] if fits else []
    else:
        array = constant_array(value)
        heads = [found] if array is not None and (array == pattern).all() else []
    for head in heads:
        yield from _match_values(patterns[1:], values[1:], head)


def _shared(matched: Sequence[tuple[Match, Operation]]) -> Refusal | None:
    inside = {op for _, op in matched}
    for pattern, op in matched[1:]:
        uses = (use for result in op.results for use in result.uses)
        if pattern.is_used_once and any(use.operation not in inside for use in uses):
            return Refusal(f"the result of {label_of(op)} is also used elsewhere")
    return None


Replacement: TypeAlias = Callable[..., Tensor | Refusal | None]


@dataclass
class _Run:
    """What the rules of one pass share on one function."""

    options: RulePass | None = None
    analysis: Any = None
    most_generations: int = _SPARE_GENERATIONS
    # For each new op, the number of rewrites in a row that led to it.
    generations: dict[Operation, int] = field(default_factory=dict)
    # By the op where a rule matched.
    outcomes: dict[Operation, tuple[Origin, Refusal | None]] = field(default_factory=dict)
    # The nodes of the latest match.
    origin: Origin = ()


@dataclass(frozen=True)
class Rule(RewritePattern):
    """Replaces each match of `pattern` by what `function` builds.

    Outside a `RulePass`, the function's `options` and `analysis` are None.
    """

    pattern: Match
    function: Replacement
    parameters: tuple[str, ...]
    run: _Run | None = field(default=None, compare=False, repr=False)

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, self.pattern.kind):
            return
        run = self.run or _Run()
        for found in _match_op(self.pattern, op, ({}, ())):
            run.origin = origins.merge(origin_of(inner) for _, inner in found[1])
            b = Builder(InsertPoint.before(op), run.origin)
            result = self._build(op, found, b, run)
            if isinstance(result, Tensor):
                run.outcomes[op] = (b.origin, None)
                for new in b.inserted:
                    run.generations[new] = run.generations.get(op, 0) + 1
                    rewriter.handle_operation_insertion(new)
                rewriter.replace(op, [], [result.value])
                if run.options:
                    program.free_replaced_weights(b.point.block)
                return
            for new in reversed(b.inserted):
                Rewriter.erase_op(new)
            if result is not None:
                run.outcomes[op] = (b.origin, result)

    def _build(
        self, op: Operation, found: _Found, b: Builder, run: _Run
    ) -> Tensor | Refusal | None:
        """Call the function on one match, and check that its result can take the op's place."""
        captures, matched = found
        known = {"b": b, "options": run.options, "analysis": run.analysis}
        known |= {n: b.tensor(x) if isinstance(x, SSAValue) else x for n, x in captures.items()}
        result = self.function(**{name: known[name] for name in self.parameters})
        if result is None or isinstance(result, Refusal):
            return result
        if not isinstance(result, Tensor):
            raise self.error(f"returned {result!r}; return a Tensor, a Refusal or None")
        if tuple(op.result_types) != (result.value.type,):
            old = ", ".join(tensor_type(value).spell() for value in op.results)
            raise self.error(f"replaced {old} by {result}; it must keep the type and shape")
        if result.value.owner is op or run.generations.get(op, 0) > run.most_generations:
            raise self.error("never stops: what it makes is rewritten again and again")
        return _shared(matched) or result

    def error(self, cause: str) -> OptionError:
        code = self.function.__code__
        place = f"{code.co_filename}:{code.co_firstlineno}"
        return OptionError(f"{place}: the rule {self.function.__name__} {cause}")


def rule(pattern: Match) -> Callable[[Replacement], Rule]:
    """Make a function the replacement of a pattern."""

    def define(function: Replacement) -> Rule:
        made = Rule(pattern, function, tuple(inspect.signature(function).parameters))
        known = dict.fromkeys(filter(None, (*_captured(pattern), "b", "options", "analysis")))
        if unknown := [name for name in made.parameters if name not in known]:
            raise made.error(f"takes {unknown[0]!r}, and can take only {', '.join(known)}")
        return made

    return define


def absorb(b: Builder, *ops: Operation) -> None:
    """Make the replacement come from these ops too, which the pattern itself does not name."""
    b.origin = origins.merge([b.origin, *map(origin_of, ops)])


class _Walker(PatternRewriteWalker):
    """The greedy driver, which starts only from ops that a rule may match or that are dead."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        super().__init__(GreedyRewritePatternApplier([EraseDeadOp(), *rules], dce_enabled=False))
        kinds = tuple({rule.pattern.kind for rule in rules})
        self._may_match = cache(lambda kind: issubclass(kind, kinds))

    def _populate_worklist(self, op: Operation | Region | Block) -> None:
        assert isinstance(op, Region) and op.parent is not None
        for inner in reversed(outline(op.parent)[1:]):
            if self._may_match(type(inner)) or is_dead(inner):
                self._worklist.push(inner)


class RulePass(FunctionPass):
    """Applies `rules` until none fires. A pass with a report name leaves remarks."""

    takes = "graph"
    rules: ClassVar[Sequence[Rule]]

    def analyse(self, function: FuncOp) -> Any:
        """What its rules get as `analysis`. It is found once, before the first rewrite."""
        return None

    def run(self, function: FuncOp) -> None:
        most = _SPARE_GENERATIONS + len(outline(function))
        run = _Run(self, self.analyse(function), most)
        patterns = [replace(rule, run=run) for rule in self.rules]
        try:
            _Walker(patterns).rewrite_region(function.body)
        except Exception as error:
            # xDSL's note is the whole module, which would bury the traceback.
            nodes = ", ".join(map(str, run.origin))
            error.__notes__ = [f"The last match was {nodes}."] if nodes else []
            raise
        for origin, refusal in run.outcomes.values() if self.report_name else ():
            self.remark(function, origin, refusal)
