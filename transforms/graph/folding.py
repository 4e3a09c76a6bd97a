"""Constant folding."""

from __future__ import annotations

from functools import cached_property

from xdsl.dialects.func import FuncOp
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import limits
from fusewright.core import symbolic as sym
from fusewright.dialects.attributes import TensorType, tensor_type
from fusewright.dialects.base import origin_of, outline, set_origin
from fusewright.dialects.graph import folding
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.packed import DequantizeOp
from fusewright.dialects.graph.values import ConstantOp, weight_name
from fusewright.transforms.dead_code import remove_dead_ops
from fusewright.transforms.passes import Pattern, PatternPass
from fusewright.transforms.weights import erase_unused_constants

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
        sources = [value.owner for value in op.operands]
        constant = ConstantOp.holding(array, kind, op, weight_name(*sources, default="folded"))
        set_origin(constant, origin_of(op))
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
