"""Quantising the weights of a float model, when the user asks for it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, U8, Array
from fusewright.core.errors import OptionError
from fusewright.dialects import program
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.builder import Builder
from fusewright.dialects.graph.movement import GatherOp
from fusewright.dialects.graph.packed import dequantized
from fusewright.dialects.graph.reductions import MatMulOp
from fusewright.dialects.graph.values import ConstantOp, weight_name
from fusewright.options import Options
from fusewright.terms.packing import Format
from fusewright.transforms.dead_code import remove_dead_ops
from fusewright.transforms.passes import Choice, FunctionPass, Pattern, Refusal, walk_and_apply
from fusewright.transforms.weights import untransposed

_BITS = {"int8": 8, "int4": 4}
# Weights. So many neighbours along the depth share one scale and one zero.
_BLOCK = 32
# Elements. Smaller weights stay in the cache, and so keep their precision.
_LARGE = 1 << 14
# Columns. So wide a product gives a vocabulary's logits, where 4 bits do by far the most harm.
_WIDE = 30_000
# Rows that are quantised at a time, so that the temporaries stay small.
_PIECE = 256


def _quantised(rows: Array, bits: int) -> tuple[Array, Array, Array]:
    """Fields, scales and zeros. A block's largest weight matters most, so it is the field 0.

    The zero is the one with the least error, of the two nearest to where it would just span them.
    """
    blocks = np.pad(rows.astype(F32), ((0, 0), (0, -rows.shape[1] % _BLOCK)))
    blocks, most = blocks.reshape(len(rows), -1, _BLOCK), 2**bits - 1
    low, high = blocks.min(-1, keepdims=True), blocks.max(-1, keepdims=True)
    peak, other = np.where(high > -low, high, low), np.where(high > -low, low, high)
    with np.errstate(all="ignore"):
        spanning = np.nan_to_num(most / (1 + np.maximum(-other / peak, 0)), nan=most)
    found = []
    for zeros in (np.floor(spanning), np.ceil(spanning)):
        scales = (-peak / zeros).astype(dtypes.BF16)
        steps = np.where(scales.astype(F32) == 0, 1, scales.astype(F32))
        fields = (np.rint(blocks / steps) + zeros).clip(0, most)
        errors = np.square(blocks / steps + zeros - fields).sum(-1, keepdims=True) / zeros**2
        found.append((errors, fields.astype(U8), scales, zeros.astype(U8)))
    (first, *lower), (second, *higher) = found
    fields, scales, zeros = (np.where(first <= second, x, y) for x, y in zip(lower, higher))
    return fields, scales[..., 0], zeros[..., 0]


def _refusal(weight: ConstantOp) -> Refusal | None:
    if len(shape := [*map(sym.estimate, weight.result.type.shape)]) != 2:
        return Refusal("its weights are a batch of matrices")
    if shape[0] * shape[1] < _LARGE or min(shape) < _BLOCK:
        return Refusal("its weights are small")
    return None if np.isfinite(weight.array()).all() else Refusal("a weight is not finite")


@dataclass
class _Quantise(Pattern):
    """matmul(x, weights) -> matmul(x, transpose(dequantize(packed rows))). It loses precision."""

    bits: int
    # By the constant, and whether its rows are the product's columns.
    made: dict[tuple[ConstantOp, bool], SSAValue] = field(default_factory=dict)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: MatMulOp, rewriter: PatternRewriter) -> None:
        rows, dtype, origin = untransposed(op.rhs), op.result.type.dtype, origin_of(op)
        weight, is_turned = (rows or op.rhs).owner, rows is not None
        if not isinstance(weight, ConstantOp) or dtypes.arithmetic(dtype) != F32:
            return
        if refusal := _refusal(weight):
            return self.remark(origin, refusal)

        columns = sym.estimate(op.result.type.shape[-1])
        b, bits = Builder(InsertPoint.before(op), origin), 8 if columns >= _WIDE else self.bits
        matrix = b.tensor(self._matrix(weight, is_turned, bits)).transpose((1, 0))
        rewriter.replace(op, [], [(b.tensor(op.lhs).widened() @ matrix).to(dtype).value])
        self.remark(origin, Choice(f"{bits} bits each, in blocks of {_BLOCK}"))
        if is_turned:
            for lookup in [use.operation for use in weight.result.uses]:
                if isinstance(lookup, GatherOp) and lookup.operands[0] is weight.result:
                    b = Builder(InsertPoint.before(lookup), origin_of(lookup))
                    lookup.operands[0] = b.tensor(self.made[weight, True]).to(dtype).value
        elif not weight.result.uses:
            rewriter.erase(weight)
            program.free_unused_weights(program.module_of(self.function))

    def _matrix(self, weight: ConstantOp, is_turned: bool, bits: int) -> SSAValue:
        """A row for each of the product's columns."""
        if (weight, is_turned) not in self.made:
            rows = weight.array() if is_turned else weight.array().T
            pieces = [_quantised(rows[n : n + _PIECE], bits) for n in range(0, len(rows), _PIECE)]
            fields, scales, zeros = map(np.concatenate, zip(*pieces))
            b = Builder(InsertPoint.before(weight))
            matrix = dequantized(b, fields, scales, zeros, Format(bits), True, weight_name(weight))
            self.made[weight, is_turned] = matrix.narrow(1, 0, rows.shape[1]).value
        return self.made[weight, is_turned]


@dataclass(frozen=True)
class QuantizeWeights(FunctionPass):
    """Under `precision="int8"` or `"int4"`, packs the weights of large matrix products by block.

        %y = graph.matmul %x, %w : f32[4, 512]

    becomes

        %0 = graph.dequantize %words, %scales, %zeros rows 512 bits 4 rounds i8 : f32[512, 64]
        %1 = graph.transpose %0 [1, 0] : f32[64, 512]
        %y = graph.matmul %x, %1 : f32[4, 512]

    An embedding that shares its table with such a product reads the packed one. A product as wide
    as a vocabulary keeps 8 bits. It loses precision.
    """

    name = "quantize-weights"
    takes = "graph"
    precision: str = "int8"

    @classmethod
    def spelled(cls, options: Options) -> str:
        wanted = options.precision in _BITS
        return f'{cls.name}{{precision="{options.precision}"}}' if wanted else ""

    def run(self, function: FuncOp) -> None:
        if self.precision not in _BITS:
            raise OptionError(f"unknown precision {self.precision!r}; choose int8 or int4")
        walk_and_apply(function, _Quantise(self, function, _BITS[self.precision]))
        remove_dead_ops(function)
