"""Passes that pack weights into a few bits, and lay packed weights out for register tiles."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import dtypes
from fusewright.core.dtypes import F32, Array
from fusewright.dialects.base import origin_of, set_origin
from fusewright.dialects.graph.builder import Builder
from fusewright.dialects.graph.elementwise import CastOp
from fusewright.dialects.graph.movement import TransposeOp
from fusewright.dialects.graph.packed import DequantizeOp
from fusewright.dialects.graph.reductions import MatMulOp
from fusewright.dialects.graph.values import ConstantOp, weight_name
from fusewright.transforms import blocking
from fusewright.transforms.dead_code import remove_dead_ops
from fusewright.transforms.graph.compression import narrowed
from fusewright.transforms.passes import Choice, Pattern, PatternPass
from fusewright.transforms.weights import erase_unused_constants


def _in_panels(array: Array, rows: int, panel: int) -> Array:
    """An operand of `graph.dequantize` with panels of another width."""
    flat = np.moveaxis(array, -1, 1).reshape(-1, *array.shape[1:-1])[:rows]
    if missing := -rows % panel:
        flat = np.concatenate([flat, np.zeros((missing, *flat.shape[1:]), flat.dtype)])
    return np.ascontiguousarray(np.moveaxis(flat.reshape(-1, panel, *flat.shape[1:]), 1, -1))


class _WidenProduct(Pattern):
    """matmul(x, halves(weights)) -> halves(matmul(f32(x), weights)). It rounds less."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: MatMulOp, rewriter: PatternRewriter) -> None:
        outer = op.rhs.owner
        cast = outer.input.owner if isinstance(outer, TransposeOp) else outer
        if not isinstance(cast, CastOp) or not dtypes.is_half(op.result.type.dtype):
            return
        inner = cast.input.owner
        if isinstance(inner.input.owner if isinstance(inner, TransposeOp) else inner, DequantizeOp):
            b = Builder(InsertPoint.before(op), origin_of(op))
            weights = b.tensor(cast.input)
            if isinstance(outer, TransposeOp):
                weights = weights.transpose(outer.perm.numbers)
            product = (b.tensor(op.lhs).widened() @ weights).to(op.result.type.dtype)
            rewriter.replace(op, [], [product.value])


@dataclass
class _LayOut(Pattern):
    """dequantize(constants) -> the same matrix from constants in the target's panels. Exact."""

    # The constants so far, by their contents.
    made: dict[tuple[object, ...], SSAValue] = field(default_factory=dict)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: DequantizeOp, rewriter: PatternRewriter) -> None:
        panel, owners = blocking.packed_columns(self.target), [x.owner for x in op.operands]
        constants = [owner for owner in owners if isinstance(owner, ConstantOp)]
        if op.panel == panel or len(constants) < len(owners) or not op.result.uses:
            return
        operands = [self._laid_out(x, op.rows.number, panel) for x in constants]
        new = DequantizeOp.of(*operands, **op.properties)
        set_origin(new, origin_of(op))
        rewriter.replace(op, new)
        erase_unused_constants(constants, rewriter)
        self.remark(origin_of(new), Choice(f"{op.bits.number} bits each, in panels of {panel}"))

    def _laid_out(self, constant: ConstantOp, rows: int, panel: int) -> SSAValue:
        if not (array := constant.array()).ndim:
            return constant.result
        if array.dtype == F32 and (halves := narrowed(array, ("f16", "bf16"))) is not None:
            array = halves
        array = _in_panels(array, rows, panel)
        key = (array.dtype, array.shape, hashlib.sha1(array.view(np.uint8).data).digest())
        if key not in self.made:
            b = Builder(InsertPoint.at_start(self.function.body.block))
            self.made[key] = b.constant(array, name=weight_name(constant)).value
        return self.made[key]


class PackWeights(PatternPass):
    """Lays weights of a few bits out in panels as wide as a register tile.

        %w = graph.dequantize %words, %scales rows 64 bits 4    // %words : i32[64, 2, 4, 1]
        -> %w = graph.dequantize %panels, %0 rows 64 bits 4     // %panels : i32[4, 2, 4, 16]

    Scales become halves where that loses nothing, and equal tables are kept once, so that an
    embedding and a head share theirs. A product of halves takes the weights unrounded.
    """

    name = "pack-weights"
    takes = "graph"
    patterns = (_WidenProduct, _LayOut)

    def run(self, function: FuncOp) -> None:
        super().run(function)
        remove_dead_ops(function)
