"""Elementwise arithmetic and activations."""

from __future__ import annotations

import math

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import DType
from fusewright.dialects.graph.builder import Tensor


def as_float(x: Tensor) -> Tensor:
    """In a type that floating-point functions take."""
    return x.widened() if dtypes.is_float(x.dtype) else x.to(dtypes.F64)


def is_nan(x: Tensor) -> Tensor:
    return ~x.equals(x)


def sign_of(x: Tensor) -> Tensor:
    """-1, 0 or 1. A NaN stays."""
    positive = x.builder.select(x > 0, x.builder.constant(1, x.dtype), x)
    return positive if x.dtype.kind == "u" else positive.where(~(x < 0), -1)


def _power_type(base: Tensor, exponent: Tensor) -> DType:
    """One that holds the exponent exactly: a rounded one may lose the sign of the result."""
    if not dtypes.is_float(base.dtype):
        return dtypes.F64 if dtypes.is_float(exponent.dtype) else dtypes.I64
    dtype, array = dtypes.arithmetic(base.dtype), exponent.array
    if exponent.dtype.itemsize < 4 or exponent.dtype == dtype:
        return dtype
    with np.errstate(over="ignore"):
        is_exact = array is not None and (array.astype(dtype) == array).all()
    return dtype if is_exact else dtypes.F64


def power(base: Tensor, exponent: Tensor) -> Tensor:
    """In the type of the base. Squares and cubes are products."""
    array = exponent.array
    if array is not None and array.size == 1 and array.ndim <= base.rank and array.item() in (2, 3):
        x = base.widened()
        return (x * x if array.item() == 2 else x * x * x).to(base.dtype)
    dtype = _power_type(base, exponent)
    return base.to(dtype).apply("pow", exponent.to(dtype)).to(base.dtype)


def logarithm(x: Tensor, base: int) -> Tensor:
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
