"""Elementwise arithmetic and activations."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import DType
from fusewright.dialects.graph.builder import Operand, Tensor


def as_float(x: Tensor) -> Tensor:
    """`x` in a type that floating-point functions take: halves in f32, and integers in f64."""
    return x.widened() if dtypes.is_float(x.dtype) else x.to(dtypes.F64)


def is_nan(x: Tensor) -> Tensor:
    return ~x.equals(x)


def sign_of(x: Tensor) -> Tensor:
    """-1, 0 or 1. A NaN stays."""
    positive = x.builder.select(x > 0, x.builder.constant(1, x.dtype), x)
    return positive if x.dtype.kind == "u" else positive.where(~(x < 0), -1)


def _power_type(base: Tensor, exponent: Tensor) -> DType:
    """A type that holds the exponent exactly. A rounded exponent may lose the result's sign."""
    if not dtypes.is_float(base.dtype):
        return dtypes.F64 if dtypes.is_float(exponent.dtype) else dtypes.I64
    dtype, array = dtypes.arithmetic(base.dtype), exponent.array
    if exponent.dtype.itemsize < 4 or exponent.dtype == dtype:
        return dtype
    with np.errstate(over="ignore"):
        is_exact = array is not None and (array.astype(dtype) == array).all()
    return dtype if is_exact else dtypes.F64


def power(base: Tensor, exponent: Tensor) -> Tensor:
    """The result has the type of the base. Squares and cubes become products."""
    array = exponent.array
    if array is not None and array.size == 1 and array.ndim <= base.rank and array.item() in (2, 3):
        x = base.widened()
        return (x * x if array.item() == 2 else x * x * x).to(base.dtype)
    dtype = _power_type(base, exponent)
    return base.to(dtype).apply("pow", exponent.to(dtype)).to(base.dtype)


def _logarithm(x: Tensor, base: int) -> Tensor:
    """Exact for the powers of the base, since models take its floor to find an exponent."""
    rough = x.widened().apply("log") * (1 / math.log(base))
    whole = rough.apply("roundeven")
    return whole.where(x.builder.apply("pow", base, whole).equals(x.widened()), rough).to(x.dtype)


def gelu(x: Tensor, approximate: bool) -> Tensor:
    if approximate:
        curve = ((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).apply("tanh")
    else:
        curve = (x * math.sqrt(0.5)).apply("erf")
    return x * 0.5 * (curve + 1)


def softplus(x: Tensor) -> Tensor:
    """log(1 + exp(x)), in a form that cannot overflow."""
    return x.maximum(0) + (-x.apply("abs")).apply("exp").apply("log1p")


def elu(x: Tensor, alpha: float) -> Tensor:
    return (x.apply("expm1") * alpha).where(x < 0, x)


def leaky_relu(x: Tensor, slope: Operand) -> Tensor:
    return (x * slope).where(x < 0, x)


def extreme_number(kind: str, a: Tensor, b: Tensor) -> Tensor:
    """The "max" or "min" in which a NaN gives way to the other operand, as in C's `fmax`."""
    return b.where(is_nan(a), a.where(is_nan(b), a.apply(kind, b)))


def floor_quotient(a: Tensor, b: Tensor) -> Tensor:
    """Python's `a // b`. For floats, the floor of a rounded quotient could be 1 too large."""
    rest = a.apply("rem", b)
    is_over = (~rest.equals(0) & (rest < 0).apply("xor", b < 0)).to(a.dtype)
    if not dtypes.is_float(a.dtype):
        return a / b - is_over
    return (((a - rest) / b).apply("roundeven") - is_over).where(~b.equals(0), a / b)


def atan2(y: Tensor, x: Tensor, has_sign: Callable[[Tensor], Tensor]) -> Tensor:
    """The angle of the point (x, y). `has_sign` tells which elements are negative or -0."""
    rise, run = y.apply("abs"), x.apply("abs")
    level = (rise > 0).to(y.dtype)  # For 0 / 0 and inf / inf.
    angle = level.where(rise.equals(run), rise / run).apply("atan")
    upper = (math.pi - angle).where(has_sign(x), angle)
    return (-upper).where(has_sign(y), upper)


def hypot(a: Tensor, b: Tensor) -> Tensor:
    """The length of (a, b). Only a ratio of at most 1 is squared, so no step overflows."""
    a, b = a.apply("abs"), b.apply("abs")
    large, small = a.maximum(b), a.minimum(b)
    ratio = (small / large).where(large > 0, 0)
    length = large * (ratio * ratio + 1).apply("sqrt")
    return a.builder.select(a.equals(math.inf) | b.equals(math.inf), math.inf, length)


# The functions of one operand that the dialect has no op for, by their usual names.
UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "erfc": lambda x: 1 - x.apply("erf"),
    "exp2": lambda x: x.builder.apply("pow", 2, x),
    "log10": lambda x: _logarithm(x, 10),
    "log2": lambda x: _logarithm(x, 2),
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / x.apply("sqrt"),
    "square": lambda x: x * x,
}
