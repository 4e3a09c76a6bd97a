"""The base classes of our passes, and the remarks in which they say what they did."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar, Literal, TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from fusewright.core.origin import Origin
from fusewright.core.target import Target
from fusewright.dialects import program, quick
from fusewright.dialects.attributes import TextsAttr
from fusewright.dialects.base import outline, set_origin
from fusewright.dialects.graph.values import RemarkOp
from fusewright.options import Options

Level: TypeAlias = Literal["graph", "fusion", "tile", "loop"]


@dataclass(frozen=True)
class Refusal:
    """Why something that matched was not done, in words that a user can act on."""

    reason: str


@dataclass(frozen=True)
class Choice:
    """What was done where there were several ways, and why."""

    reason: str


Outcome: TypeAlias = Refusal | Choice | None


@lru_cache(1 << 10)
def _remark_properties(by: str, outcome: Outcome) -> dict[str, Attribute]:
    """Most remarks of a large model say the same."""
    verdict = "declined" if isinstance(outcome, Refusal) else "applied"
    return RemarkOp.make(by=by, outcome=verdict, reason=outcome and outcome.reason).properties


def remark(function: FuncOp, by: str, origin: Origin, outcome: Outcome = None) -> None:
    """Record one match of the pass with the report name `by`."""
    op = quick.create(RemarkOp, (), (), _remark_properties(by, outcome).copy())
    if program.is_kernel(function):
        op.set(within=function.sym_name.data)
    else:
        set_origin(op, origin)
    program.module_of(function).body.block.add_op(op)


@dataclass(frozen=True)
class FunctionPass(ModulePass, ABC):
    """A pass that works on each function by itself.

    Only a subclass that adds options needs `@dataclass(frozen=True)`, which is slow to apply.
    """

    # The level of the IR that it takes; None for any.
    takes: ClassVar[Level | None] = None
    # The level that a conversion ends at.
    gives: ClassVar[Level | None] = None
    # The name in reports, if it differs from the name in pipelines.
    report_name: ClassVar[str] = ""
    # Whether models still compile without the pass, so that `disable=` may name it.
    optional: ClassVar[bool] = True

    @classmethod
    def spelled(cls, options: Options) -> str:
        """The pass as a compile's pipeline has it; empty if these options have no use for it."""
        return cls.name

    @abstractmethod
    def run(self, function: FuncOp) -> None: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in program.functions(op):
            self.run(function)
        program.free_replaced_weights(op)

    def remark(self, function: FuncOp, origin: Origin, refusal: Outcome = None) -> None:
        remark(function, self.report_name or self.name, origin, refusal)


@dataclass
class Pattern(RewritePattern, ABC):
    """A rewrite pattern that knows its pass and its function, so that it can leave remarks."""

    owner: FunctionPass
    function: FuncOp

    @cached_property
    def target(self) -> Target:
        return program.target_of(self.function)

    def remark(self, origin: Origin, outcome: Outcome = None) -> None:
        self.owner.remark(self.function, origin, outcome)


def walk_and_apply(root: Operation, *patterns: RewritePattern) -> None:
    """Offer each op to the patterns once, outermost first, as MLIR's `walkAndApplyPatterns` does.

    The first pattern that changes an op ends its turn. Ops that patterns make or erase are not
    visited, and neither are the scalar ops of a stage. A greedy driver would visit all of those
    again and again, which takes longer than the rewrites do.
    """
    ops = outline(root)[1:]
    if isinstance(first := patterns[0], Pattern) and first.owner.takes == "tile":
        # A schedule may keep a pass off a kernel.
        lists = ((op, op.properties.get("without")) for op in ops)
        barred = [op for op, x in lists if isinstance(x, TextsAttr) and first.owner.name in x.data]
        skipped = {inner for op in barred for inner in outline(op)}
        ops = [op for op in ops if op not in skipped] if skipped else ops
    apply_in_order(ops, *patterns)


class _Rewriter(PatternRewriter):
    """It makes its insertion point when that is needed, since patterns leave most ops alone."""

    op: Operation
    point: InsertPoint | None

    @property
    def insertion_point(self) -> InsertPoint:
        return self.point or InsertPoint.before(self.op)

    @insertion_point.setter
    def insertion_point(self, point: InsertPoint) -> None:
        self.point = point


def apply_in_order(ops: Iterable[Operation], *patterns: RewritePattern) -> None:
    """`walk_and_apply` for ops that the caller picks and orders."""
    if not (ops := list(ops)):
        return
    rewriter, erased = _Rewriter(ops[0]), set[Operation]()
    rewriter.operation_removal_handler.append(lambda op: erased.update(outline(op)))
    for op in ops:
        if op in erased or op.parent is None:
            continue
        rewriter.current_operation = rewriter.op = op
        rewriter.point, rewriter.has_done_action = None, False
        for pattern in patterns:
            pattern.match_and_rewrite(op, rewriter)
            if rewriter.has_done_action:
                break


class PatternPass(FunctionPass):
    """A pass that is one walk of `patterns` over each function."""

    patterns: ClassVar[Sequence[type[Pattern]]]

    def run(self, function: FuncOp) -> None:
        walk_and_apply(function, *(pattern(self, function) for pattern in self.patterns))
