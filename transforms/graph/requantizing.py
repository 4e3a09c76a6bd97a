"""Shortening the arithmetic between one quantised op and the next."""

from __future__ import annotations

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import F32, F64, I8, I32, U8, Array
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.elementwise import CastOp, ElementwiseOp
from fusewright.dialects.graph.reductions import ConvOp, MatMulOp
from fusewright.transforms.rules import Constant, RulePass, absorb, match, rule

# The ops that a positive divisor passes through to their operands.
_HOMOGENEOUS = ("graph.add", "graph.relu", "graph.max", "graph.min")
# How many of those are looked through. A bias, a residual and a clip take four.
_DEEPEST = 6
# A bound on constants. A sum of their products with integers of 32 bits is far from overflowing.
_LARGEST = 2.0**60


def _widened(x: Tensor) -> Tensor | None:
    """The integers that a tensor is a cast of."""
    if not isinstance(cast := x.value.owner, CastOp):
        return None
    integers = x.builder.tensor(cast.input)
    return integers if dtypes.is_integer(integers.dtype) else None


def _divided(x: Tensor, by: Array, leaves: list[Tensor], depth: int = _DEEPEST) -> Tensor | None:
    """`x / by` with no division, if `x` is made of scaled integers. Those go into `leaves`."""
    b, op = x.builder, x.value.owner
    if x.array is not None:
        quotient = np.abs(x.array.astype(F64) / by)
        is_normal = (quotient == 0) | ((quotient > 1 / _LARGEST) & (quotient < _LARGEST))
        return b.constant(x.array / by) if is_normal.all() else None
    if not (depth and isinstance(op, ElementwiseOp) and x.value.has_one_use()):
        return None
    absorb(b, op)
    operands = [*map(b.tensor, op.operands)]
    if op.name in _HOMOGENEOUS:
        parts = [_divided(operand, by, leaves, depth - 1) for operand in operands]
        found = [part for part in parts if part is not None]
        return b.emit(type(op), *found) if len(found) == len(parts) else None
    for value, scale in (operands, operands[::-1]) if op.name == "graph.mul" else ():
        if scale.array is not None and (integers := _widened(value)):
            leaves.append(integers)
            return (ratio := _divided(scale, by, leaves)) and value * ratio
    return None


@rule(match("roundeven", match("div", "x", Constant("step")).used_once()))
def merge_scales(x: Tensor, step: Tensor) -> Tensor | None:
    """round((i * s + j * t + c) / u) -> round(i * (s / u) + j * (t / u) + c / u).

    It changes rounding. Plain integers times one scale are left, so that they convert exactly.
    """
    by, leaves = step.array, list[Tensor]()
    if by is None or by.size != 1 or by.ndim > x.rank or x.dtype != F32 or not by > 0:
        return None
    if (steps := _divided(x, by.reshape(()), leaves)) is None:
        return None
    is_sum = len(leaves) > 1 or any(isinstance(i.value.owner, ConvOp | MatMulOp) for i in leaves)
    return steps.apply("roundeven") if is_sum else None


class MergeScales(RulePass):
    """Divides a requantisation's constants by its scale, and so spares each element a division.

        %real = graph.mul %sums, %scale : f32[4, 8]
        %steps = graph.div %real, %step : f32[4, 8]
        %y = graph.roundeven %steps : f32[4, 8]

    becomes

        %steps = graph.mul %sums, %ratio : f32[4, 8]
        %y = graph.roundeven %steps : f32[4, 8]

    It takes the scaled sums of an integer product, and sums of dequantised tensors. A value on
    the edge between two steps may round the other way.
    """

    name = "merge-scales"
    rules = (merge_scales,)


def _is_a_number(x: Tensor, depth: int = _DEEPEST) -> bool:
    """Whether it is made of integers and moderate constants, and so is never NaN."""
    if x.array is not None:
        return bool((np.abs(x.array) < _LARGEST).all())
    if _widened(x):
        return True
    if not (depth and isinstance(op := x.value.owner, ElementwiseOp)):
        return False
    operands = [*map(x.builder.tensor, op.operands)]
    passes_on = op.name in _HOMOGENEOUS or (op.name == "graph.mul" and any(map(_widened, operands)))
    return passes_on and all(_is_a_number(operand, depth - 1) for operand in operands)


_SHIFTED = match("add", match("roundeven", "x"), Constant("zero"))
_CLAMPED = match("min", match("max", _SHIFTED, Constant("low")), Constant("high"))
_WIDENED = match(CastOp, match(CastOp, _CLAMPED).named("stored").used_once())


@rule(match(CastOp, match("sub", _WIDENED, Constant("taken"))).named("op"))
def round_trip(
    x: Tensor, low: Tensor, high: Tensor, zero: Tensor, taken: Tensor, stored: CastOp, op: CastOp
) -> Tensor | None:
    """f32(byte(clamp(round(x) + z)) - z) -> round(x), clamped to the same steps."""
    narrow, kinds = stored.result.type.dtype, (x.dtype, taken.dtype, op.result.type.dtype)
    if narrow not in (I8, U8) or kinds != (F32, I32, F32) or not _is_a_number(x):
        return None
    numbers = [np.asarray(number.array).tolist() for number in (low, high, zero, taken)]
    if any(c.rank for c in (zero, taken)) or numbers[:3] != [*dtypes.limits(narrow), numbers[3]]:
        return None
    return x.apply("roundeven").maximum(low - zero).minimum(high - zero)


class SkipBytes(RulePass):
    """Keeps in floats a requantised value that is only dequantised again.

        %shifted = graph.add %whole, %zero : f32[8]
        ... %bytes = graph.cast %clamped to u8 : u8[8]
        ... %centred = graph.sub %wide, %zero_point : i32[8]
        %y = graph.cast %centred to f32 : f32[8]

    becomes

        %above = graph.max %whole, %fewest : f32[8]
        %y = graph.min %above, %most : f32[8]

    It is still rounded and clamped, so only the sign of a zero can change.
    """

    name = "skip-bytes"
    rules = (round_trip,)
