"""Element types of 8 bits and fewer. An integer is held in a byte, and a float as its bits."""

from __future__ import annotations

from functools import cache

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper

from fusewright.core import dtypes
from fusewright.core.dtypes import F32, I8, I32, I64, U8, Array, DType
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx.loading import element_type
from fusewright.frontends.onnx.tables import entries
from fusewright.frontends.onnx.values import Encoded, encoded

INTEGERS: dict[int, DType] = {
    **dict.fromkeys((TensorProto.INT4, TensorProto.INT2), I8),
    **dict.fromkeys((TensorProto.UINT4, TensorProto.UINT2), U8),
}
FLOATS = frozenset(
    code
    for name, code in TensorProto.DataType.items()
    if name.startswith(("FLOAT8", "FLOAT6", "FLOAT4"))
)
CODES = FLOATS.union(INTEGERS)
# The bits of an f32's fraction, and the bias of its exponent.
_FRACTION, _BIAS = 23, 127


def held_in(code: int) -> DType:
    """The dialect's type for the elements of any ONNX type."""
    if code == TensorProto.STRING:
        return I64
    return U8 if code in FLOATS else INTEGERS.get(code) or element_type(code)


def computed_in(code: int) -> DType:
    """A type of the dialect that has all the numbers of an ONNX type."""
    return F32 if code in FLOATS else held_in(code)


def typed(x: Tensor, code: int) -> Tensor:
    """A tensor of `held_in(code)`, as one of that ONNX type."""
    return encoded(x, code) if code in CODES or code == TensorProto.STRING else x


def numpy_type(code: int) -> DType:
    return np.dtype(helper.tensor_dtype_to_np_dtype(code))


def held(array: Array, code: int) -> Array:
    """An array of `numpy_type(code)`, as one of `held_in(code)`."""
    return array.view(U8) if code in FLOATS else array.astype(INTEGERS[code])


def is_float(x: Tensor) -> bool:
    return isinstance(x, Encoded) and x.code in FLOATS


@cache
def _values(code: int) -> Array:
    """Every value of a narrow float type in f32, indexed by its bits."""
    kind = numpy_type(code)
    return np.arange(1 << ml_dtypes.finfo(kind).bits, dtype=U8).view(kind).astype(F32)


def widened(x: Tensor) -> Tensor:
    """The numbers that a tensor stands for, in a type of the dialect."""
    if not isinstance(x, Encoded):
        return x
    if x.code not in FLOATS:
        return x.builder.tensor(x.value)
    return entries(_values(x.code), x, "floats")


def limits(code: int) -> tuple[int, int]:
    info = ml_dtypes.iinfo(numpy_type(code))
    return int(info.min), int(info.max)


def narrowed(x: Tensor, code: int, saturate: bool = True, round_mode: str = "up") -> Tensor:
    """Cast to a narrow type. Integers wrap, and floats round to nearest even."""
    if code in INTEGERS:
        low, high = limits(code)
        if dtypes.is_float(x.dtype):
            # As in ONNX Runtime, a tie rounds away from zero.
            x = (2 * x.widened()).apply("trunc") - x.widened().apply("trunc")
        return encoded((((x.to(I32) - low) & (high - low)) + low).to(INTEGERS[code]), code)
    if code == TensorProto.FLOAT8E8M0:
        return encoded(_exponent(x.to(F32), saturate, round_mode).to(U8), code)
    return encoded(_float_bits(x.to(F32), code, saturate).to(U8), code)


def _float_bits(x: Tensor, code: int, saturate: bool) -> Tensor:
    b, table, info = x.builder, _values(code), ml_dtypes.finfo(numpy_type(code))
    sign, largest = len(table) // 2, int(np.flatnonzero(table == float(info.max))[0])
    with np.errstate(all="ignore"):
        nan, infinity = map(int, np.array([np.nan, np.inf], F32).astype(info.dtype).view(U8))
    size = x.apply("abs").minimum(2 * float(info.max))
    exponent = (size.bitcast(I32).apply("shift_right", _FRACTION) - _BIAS).maximum(info.minexp)
    scale = (info.nmant + _BIAS - exponent).apply("shift_left", _FRACTION).bitcast(F32)
    bits = (exponent - info.minexp) * (1 << info.nmant) + (size * scale).apply("roundeven").to(I32)
    bits = bits.minimum(largest) if saturate else bits.where(bits <= largest, infinity)
    is_negative = x.bitcast(I32) < 0
    if np.isnan(table[sign]):
        is_negative &= bits > 0  # The bits of -0 are this type's NaN.
    return (bits | b.select(is_negative, b.constant(sign, I32), 0)).where(x.equals(x), nan)


def _exponent(x: Tensor, saturate: bool, round_mode: str) -> Tensor:
    """The bits of FLOAT8E8M0, which holds the powers of two from 2^-127 to 2^127, and NaN."""
    size, one = x.apply("abs"), 1 << _FRACTION
    # Doubling makes a normal number of the smallest power.
    is_tiny = size < 2.0 ** (1 - _BIAS)
    carry = {"up": one - 1, "nearest": one // 2, "down": 0}[round_mode]
    bits = ((size * 2).where(is_tiny, size).bitcast(I32) + carry).apply("shift_right", _FRACTION)
    bits = (bits - is_tiny.to(I32)).maximum(0)
    return (bits.minimum(254) if saturate else bits).where(size < np.inf, 255)
