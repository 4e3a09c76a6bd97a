"""Constant folding, common subexpressions and dead code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.traits import MemoryEffect, Pure
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from fusewright.core import limits
from fusewright.core import origin as origins
from fusewright.core import symbolic as sym
from fusewright.dialects import program
from fusewright.dialects.attributes import TensorType, tensor_type
from fusewright.dialects.base import origin_of, outline, set_origin
from fusewright.dialects.graph import folding
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.packed import DequantizeOp
from fusewright.dialects.graph.values import CheckOp, ConstantOp
from fusewright.transforms.passes import FunctionPass, Pattern, PatternPass, apply_in_order

# Elements. A folded result may be this large, or twice as large as its operands together.
_SMALL_RESULT = 4096


def _is_worth_folding(op: IndexedOp) -> bool:
    if isinstance(op, DequantizeOp) or (work := folding.work(op)) is None or not op.result.uses:
        return False
    longest = max(map(sym.estimate, (1, *op.result.type.shape)))
    values = (op.result, *op.canonical()[0])
    size, *operands = (sym.estimate(sym.product(tensor_type(value).shape)) for value in values)
    is_quick = work <= min(limits.FOLDED_WORK, limits.FOLDED_AT_ONCE * longest)
    return is_quick and size <= max(_SMALL_RESULT, 2 * sum(operands))


def _weight_name(op: IndexedOp) -> str:
    """A result keeps the name of the first weight that went into it."""
    owners = (value.owner for value in op.operands)
    return next((o.weight.data for o in owners if isinstance(o, ConstantOp) and o.weight), "folded")


def erase_unused_constants(ops: Iterable[Operation | Block], rewriter: PatternRewriter) -> None:
    """For the operands of what has just been folded, whose weights can then be freed."""
    for op in ops:
        if isinstance(op, ConstantOp) and (block := op.parent) is not None and not op.result.uses:
            rewriter.erase(op)
            program.free_replaced_weights(block)


class FoldIndexedOp(Pattern):
    """op(constants) -> constant. It evaluates the op's definition, so it is as exact as a run."""

    @cached_property
    def room(self) -> int:
        """The bytes that results may still take. It grows with the function's own weights."""
        constants = (op for op in outline(self.function) if isinstance(op, ConstantOp))
        weights = sum(op.result.type.typical_bytes for op in constants)
        return limits.FOLDED_BYTES + limits.FOLDED_PER_WEIGHT * weights

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: IndexedOp, rewriter: PatternRewriter, /) -> None:
        if not _is_worth_folding(op) or op.result.type.typical_bytes > self.room:
            return
        if (array := folding.fold_to_array(op)) is None:
            return
        self.room -= array.nbytes
        kind = TensorType.of(array.dtype, array.shape)
        constant = ConstantOp.holding(array, kind, op, _weight_name(op))
        set_origin(constant, origin_of(op))
        sources = [value.owner for value in op.operands]
        rewriter.replace(op, constant)
        erase_unused_constants(sources, rewriter)


class FoldConstants(PatternPass):
    """Computes ops on constants at compile time, unless the result is much larger than they are.

        %a = graph.constant values [1.0, 2.0] : f32[2]
        %b = graph.neg %a : f32[2]

    becomes

        %b = graph.constant values [-1.0, -2.0] : f32[2]

    It takes any level, and folds the graph ops that stand there.
    """

    name = "fold-constants"
    takes = None
    patterns = (FoldIndexedOp,)

    def run(self, function: FuncOp) -> None:
        super().run(function)
        remove_dead_ops(function)


def _blocks_around(op: Operation) -> Iterator[Block]:
    block = op.parent
    while block is not None:
        yield block
        block = block.parent_block()


@dataclass
class _Merge(Pattern):
    """Remembers the first op of each kind in a block, which the blocks inside that one see too."""

    firsts: dict[Block, dict[Hashable, Operation]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    def earlier(self, op: Operation, key: Hashable) -> Operation | None:
        """The op with this key that dominates `op`. If there is none, `op` becomes that one."""
        own, *outer = (self.firsts[block] for block in _blocks_around(op))
        for table in filter(None, outer):
            if key in table:
                return table[key]
        first = own.setdefault(key, op)
        return None if first is op else first


class MergeValues(_Merge):
    """An op that repeats an earlier one -> that one, which then comes from both nodes. Exact."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: IndexedOp | ConstantOp, rewriter: PatternRewriter, /) -> None:
        operands, properties = op.canonical() if isinstance(op, IndexedOp) else ((), op.properties)
        key = (op.name, *operands, frozenset(properties.items()), *op.result_types)
        if (first := self.earlier(op, key)) is None:
            return
        if isinstance(op, IndexedOp):
            set_origin(first, origins.merge([origin_of(first), origin_of(op)]))
        rewriter.replace(op, [], first.results)


class MergeChecks(_Merge):
    """A check of a condition that has been checked already -> nothing."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CheckOp, rewriter: PatternRewriter, /) -> None:
        if self.earlier(op, op.guard):
            rewriter.erase(op)


class MergeDuplicates(PatternPass):
    """Common subexpression elimination. Unlike xDSL's, it merges the ops' source nodes.

        %a = graph.exp %x : f32[4] from [0 Exp "a"]
        %b = graph.exp %x : f32[4] from [1 Exp "b"]
        %y = graph.add %a, %b : f32[4]

    becomes

        %a = graph.exp %x : f32[4] from [0 Exp "a", 1 Exp "b"]
        %y = graph.add %a, %a : f32[4]

    It takes any level, and merges the graph ops that stand there.
    """

    name = "merge-duplicates"
    takes = None
    patterns = (MergeValues, MergeChecks)


@cache
def _is_pure(kind: type[Operation]) -> bool:
    return [type(trait) for trait in kind.traits] == [Pure]


@cache
def _has_known_effects(kind: type[Operation]) -> bool:
    return kind.has_trait(MemoryEffect, value_if_unregistered=False)


def is_dead(op: Operation) -> bool:
    """xDSL's `is_trivially_dead`, which most ops' classes can answer for them."""
    for result in op.results:
        if result.first_use is not None:
            return False
    return _is_pure(type(op)) or (_has_known_effects(type(op)) and is_trivially_dead(op))


class EraseDeadOp(RewritePattern):
    """An op without effects whose results nothing uses -> nothing.

    One walk from the last op to the first erases whole chains.
    """

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if is_dead(op):
            rewriter.erase(op)


def remove_dead_ops(function: FuncOp) -> None:
    """What a pass calls to clean up after itself. It does not look into the bodies of stages."""
    apply_in_order(reversed(outline(function)[1:]), EraseDeadOp())


class RemoveDeadCode(FunctionPass):
    """Removes ops whose results nothing uses, and frees their weights.

        %a = graph.exp %x : f32[4]
        %b = graph.neg %a : f32[4]
        func.return %x

    becomes

        func.return %x

    It takes any level.
    """

    name = "remove-dead-code"
    takes = None

    def run(self, function: FuncOp) -> None:
        apply_in_order(function.body.walk(reverse=True, region_first=True), EraseDeadOp())

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        program.free_unused_weights(op)
