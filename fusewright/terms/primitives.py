"""The scalar operations that every level is made of, and what they mean in NumPy.

Integers are signless, as in `arith`: a value is held in the signed type of its width, and
an operation that treats it as unsigned says so in its name.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import Array, DType

# The table of erf has this many points for each unit, up to where the function rounds to 1.
_ERF_STEPS, _ERF_END = 256, 6
# erf takes this many elements at a time, so that its temporaries stay in the cache.
_ERF_PIECE = 1 << 13


def signless(array: Any) -> Array:
    array = np.asarray(array)
    return array.view(dtypes.signed(array.dtype))  # type: ignore[no-any-return]


def _unsigned(function: Callable[..., Any]) -> Callable[..., Array]:
    return lambda *args: signless(function(*(a.view(dtypes.unsigned(a.dtype)) for a in args)))


@cache
def _erf_table() -> tuple[Array, Array]:
    """The function and its slope at each multiple of 1 / _ERF_STEPS."""
    points = np.arange(_ERF_END * _ERF_STEPS + 1) / _ERF_STEPS
    return np.vectorize(math.erf)(points), np.exp(-points * points) * (2 / math.sqrt(math.pi))


def _erf(x: Array) -> Array:
    """NumPy has no erf. For narrow floats, a series about the nearest point is within 2e-11."""
    if x.dtype == dtypes.F64 or x.size <= _ERF_END * _ERF_STEPS:
        return np.vectorize(math.erf, otypes=[x.dtype])(x)  # type: ignore[no-any-return]
    flat, result = x.reshape(-1), np.empty(x.size, x.dtype)
    for start in range(0, x.size, _ERF_PIECE):
        piece = flat[start : start + _ERF_PIECE].astype(np.float64)
        size = np.minimum(np.abs(piece), _ERF_END)
        nearest = np.rint(np.fmin(size, _ERF_END) * _ERF_STEPS)
        value, slope = (column.take(nearest.astype(np.intp)) for column in _erf_table())
        point = nearest / _ERF_STEPS
        step = size - point
        series = step * (1 + step * (step * (2 / 3 * point * point - 1 / 3) - point))
        result[start : start + _ERF_PIECE] = np.copysign(value + slope * series, piece)
    return result.reshape(x.shape)


def _integer_power(base: Array, exponent: Array) -> Array:
    """A negative exponent rounds toward zero."""
    power = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, power).astype(base.dtype)


_SAME_NAME = "sqrt exp log tanh sin cos tan asin acos atan sinh cosh asinh acosh atanh"
_SAME_NAME += " floor ceil log1p expm1"

# By the name of the xDSL op. Operands and result all have one type.
UNIFORM: dict[str, Callable[..., Any]] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.divsi": lambda a, b: (a - np.fmod(a, b)) // b,
    "arith.divui": _unsigned(np.floor_divide),
    "arith.remsi": np.fmod,
    "arith.remui": _unsigned(np.fmod),
    "arith.maxsi": np.maximum,
    "arith.maxui": _unsigned(np.maximum),
    "arith.minsi": np.minimum,
    "arith.minui": _unsigned(np.minimum),
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.shli": _unsigned(np.left_shift),
    "arith.shrui": _unsigned(np.right_shift),
    "arith.shrsi": np.right_shift,
    "math.absf": np.abs,
    "math.erf": _erf,
    "math.roundeven": np.rint,
    "math.trunc": np.trunc,
    "math.powf": np.power,
    "math.ipowi": _integer_power,
    "math.copysign": np.copysign,
    "scalar.fmod": np.fmod,
    **{f"math.{name}": getattr(np, name) for name in _SAME_NAME.split()},
}

PREDICATES: dict[str, Callable[..., Any]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "ult": _unsigned(np.less),
    "ule": _unsigned(np.less_equal),
}


class Combiner(NamedTuple):
    """How a reduction folds values, and where it starts."""

    ufunc: np.ufunc
    start: Callable[[DType], float]
    is_unsigned: bool = False


def _end(which: int, convert: Callable[[DType], DType]) -> Callable[[DType], float]:
    return lambda dtype: dtypes.limits(convert(dtype))[which]


# By the name of the operation that joins two values.
COMBINERS: dict[str, Combiner] = {
    "arith.addf": Combiner(np.add, lambda _: 0),
    "arith.addi": Combiner(np.add, lambda _: 0),
    "arith.mulf": Combiner(np.multiply, lambda _: 1),
    "arith.muli": Combiner(np.multiply, lambda _: 1),
    "arith.ori": Combiner(np.bitwise_or, lambda _: 0),
    "arith.andi": Combiner(np.bitwise_and, lambda dtype: 1 if dtype == dtypes.BOOL else -1),
    "arith.maximumf": Combiner(np.maximum, _end(0, dtypes.signed)),
    "arith.minimumf": Combiner(np.minimum, _end(1, dtypes.signed)),
    "arith.maxsi": Combiner(np.maximum, _end(0, dtypes.signed)),
    "arith.minsi": Combiner(np.minimum, _end(1, dtypes.signed)),
    "arith.maxui": Combiner(np.maximum, _end(0, dtypes.unsigned), is_unsigned=True),
    "arith.minui": Combiner(np.minimum, _end(1, dtypes.unsigned), is_unsigned=True),
}


def neutral(combiner: str, dtype: DType) -> Array:
    """The value that a reduction of nothing gives."""
    entry = COMBINERS[combiner]
    held = dtypes.unsigned(dtype) if entry.is_unsigned else dtypes.signed(dtype)
    return signless(np.array(entry.start(dtype), held))


def fold(combiner: str, values: Array, axes: tuple[int, ...]) -> Array:
    """Reduce `values` along `axes`, which stay with size 1."""
    entry = COMBINERS[combiner]
    if entry.is_unsigned:
        values = values.view(dtypes.unsigned(values.dtype))
    start = entry.start(values.dtype)
    return signless(entry.ufunc.reduce(values, axes, values.dtype, keepdims=True, initial=start))


def truncated_to(target: DType) -> DType:
    """The integer type that a float passes through on its way to `target`."""
    if target == dtypes.U32:
        return dtypes.I64
    return target if target.itemsize == 8 else dtypes.I32


def _truncate(value: Array, dtype: DType) -> Array:
    """NaN, and what the type cannot hold, give its sign bit alone, whatever the processor."""
    value, half = value.astype(np.float64), 2.0 ** (8 * dtype.itemsize - 1)
    if dtype.kind == "u":
        value = np.where((half <= value) & (value < 2 * half), value - 2 * half, value)
    return np.where(np.abs(value) < half, value, -half).astype(dtypes.signed(dtype))


def cast(value: Array, source: DType, target: DType) -> Array:
    value = value.view(source)
    if dtypes.is_float(source) and dtypes.is_integer(target):
        value = _truncate(value, truncated_to(target))
    return signless(value.astype(target))


def all_hold(conditions: list[Any]) -> Any:
    """Whether each of a guard's evaluated conditions is zero or more."""
    return reduce(np.logical_and, (condition >= 0 for condition in conditions), np.True_)
