"""The arithmetic of linear quantisation, which the converters of quantised ops share.

The graph dialect has no quantised ops. An integer product is an ordinary one of operands that
were cast to i32, which is exact, and the lowering sees from the casts that they are narrow.
"""

from __future__ import annotations

from typing import NamedTuple

from fusewright.core import dtypes
from fusewright.core.dtypes import F32, I32, U8, DType
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor


class Quantised(NamedTuple):
    """Stands for (values - zero) * scale. No zero point means 0."""

    values: Tensor
    scale: Tensor
    zero: Tensor | None


def _is_zero(zero: Tensor) -> bool:
    return zero.array is not None and not zero.array.any()


def centred(values: Tensor, zero: Tensor | None) -> Tensor:
    """values - zero, in i32."""
    require(dtypes.is_integer(values.dtype), f"expected quantised integers, found {values}")
    if zero is None or _is_zero(zero):
        return values.to(I32)
    return values.to(I32) - zero.to(I32)


def along(parameter: Tensor, x: Tensor, axis: int) -> Tensor:
    """A scale or zero point for all of `x` or for each place on `axis`, shaped to broadcast."""
    if parameter.size == 1:
        return parameter.reshape(())
    axis = x.axis(axis)
    message = f"expected one scale and zero point, or {x.shape[axis]}, found {parameter}"
    return parameter.conform((x.shape[axis],), message).unsqueeze(*range(1, x.rank - axis))


def saturate(
    steps: Tensor, zero: Tensor | None, dtype: DType, limits: tuple[int, int] | None = None
) -> Tensor:
    """Round to even, add the zero point, and clamp to `limits` or to `dtype`."""
    require(dtypes.is_integer(dtype) and dtype.itemsize <= 2, f"cannot quantise to {dtype}")
    low, high = limits or dtypes.limits(dtype)
    whole = steps.widened().apply("roundeven")
    shifted = whole if zero is None or _is_zero(zero) else whole + zero.to(whole.dtype)
    return shifted.maximum(low).minimum(high).to(dtype)


def quantise_dynamically(x: Tensor, kept: int = 0) -> Quantised:
    """To u8, over the range of `x` and 0. Each place on the first `kept` axes has its own range."""
    require(x.dtype == F32, f"expected f32, found {x}")
    low, high = (x.reduce(kind, range(kept, x.rank)) for kind in ("min", "max"))
    if not kept:
        low, high = low.reshape(()), high.reshape(())
    low, high = low.minimum(0), high.maximum(0)
    scale = x.builder.select(high.equals(low), 1.0, (high - low) / 255)
    zero = saturate(-low / scale, None, U8)
    return Quantised(saturate(x / scale, zero, U8), scale, zero)


def per_row(parameter: Tensor, a: Tensor) -> Tensor:
    """A scale or zero point of a product's left operand."""
    return along(parameter, a, -2) if parameter.rank <= 1 else parameter


def per_column(parameter: Tensor, b: Tensor) -> Tensor:
    """A scale or zero point of a product's right operand."""
    return along(parameter, b, -1) if parameter.rank <= 1 else parameter


def integer_product(a: Tensor, b: Tensor, a_zero: Tensor | None, b_zero: Tensor | None) -> Tensor:
    """The product of the centred operands."""
    return centred(a, a_zero and per_row(a_zero, a)) @ centred(b, b_zero and per_column(b_zero, b))


def product_scale(a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor) -> Tensor:
    """What one step of `integer_product` stands for, in f32."""
    scale = per_row(a_scale, a).to(F32) * per_column(b_scale, b).to(F32)
    gone = (axis for axis, x in ((-2, a), (-1, b)) if x.rank == 1 and scale.rank >= -axis)
    return scale.squeeze(*gone)


def real_product(a: Quantised, b: Quantised) -> Tensor:
    """The product of what the operands stand for, in f32."""
    sums = integer_product(a.values, b.values, a.zero, b.zero)
    return sums.to(F32) * product_scale(a.values, b.values, a.scale, b.scale)
