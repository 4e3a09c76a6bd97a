"""Elementwise arithmetic, comparisons, logic and activations."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from fusewright.core import dtypes
from fusewright.core.dtypes import BOOL
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions import arithmetic
from fusewright.frontends.compositions.arithmetic import floor_quotient, is_nan
from fusewright.frontends.torch.call import Scalar, TorchCall, converts

_SAME_NAME = "abs acos acosh asin asinh atan atanh cos cosh erf exp expm1 log log1p neg relu"
_SAME_NAME += " sigmoid sin sinh sqrt tan tanh"

# Each takes its tensor in the type that the result is computed in, and then the op's numbers.
_FORMULAS: dict[str, Callable[..., Tensor]] = {
    **arithmetic.UNARY,
    "sign": lambda x: arithmetic.sign_of(x).where(~is_nan(x), 0),
    "silu": lambda x: x * x.apply("sigmoid"),
    "gelu": lambda x, approximate: arithmetic.gelu(x, approximate == "tanh"),
    "elu": lambda x, alpha, scale, rate: (
        ((x * rate).apply("expm1") * alpha).where(x < 0, x) * scale
    ),
    "leaky_relu": arithmetic.leaky_relu,
    "softplus": lambda x, beta, most: x.where(
        x * beta > most, arithmetic.softplus(x * beta) / beta
    ),
}
COMPARISONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "eq": Tensor.equals,
    "ne": lambda a, b: ~a.equals(b),
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
}
_ON_NUMBERS = {"mul": "mul", "fmod": "rem", "remainder": "mod", "maximum": "max", "minimum": "min"}
_ON_BITS = {f"bitwise_{name}": name for name in ("and", "or", "xor", "not")}
_ON_BITS |= {"bitwise_left_shift": "shift_left", "bitwise_right_shift": "shift_right"}
_ON_BITS |= {"__lshift__": "shift_left", "__rshift__": "shift_right"}


def both(names: str) -> str:
    """The overloads for a tensor and for a number."""
    return " ".join(f"{name}.Tensor {name}.Scalar" for name in names.split())


@converts(_SAME_NAME)
def direct(call: TorchCall, x: Tensor) -> Tensor:
    return call.operand(x).apply(call.name)


@converts(" ".join(_FORMULAS))
def formula(call: TorchCall, x: Tensor, *numbers: Scalar, **words: str) -> Tensor:
    return _FORMULAS[call.name](call.operand(x), *map(call.operand, numbers), **words)


@converts("floor ceil round trunc")
def rounded(call: TorchCall, x: Tensor) -> Tensor:
    name = "roundeven" if call.name == "round" else call.name
    return x.apply(name) if dtypes.is_float(x.dtype) else x


@converts("round.decimals")
def rounded_to(call: TorchCall, x: Tensor, decimals: int) -> Tensor:
    x, unit = call.operand(x), 10.0 ** abs(decimals)
    if decimals < 0:
        return (x / unit).apply("roundeven") * unit
    return (x * unit).apply("roundeven") / unit


def scaled(call: TorchCall, x: Scalar, factor: Scalar) -> Tensor:
    return call.operand(x) if factor == 1 else call.operand(x) * call.operand(factor)


@converts(both("add sub"))
def add(call: TorchCall, a: Scalar, b: Scalar, alpha: Scalar) -> Tensor:
    return call.operand(a).apply(call.name, scaled(call, b, alpha))


@converts(both("mul fmod remainder") + " remainder.Scalar_Tensor maximum minimum")
def binary(call: TorchCall, a: Scalar, b: Scalar) -> Tensor:
    return call.operand(a).apply(_ON_NUMBERS[call.name], call.operand(b))


@converts("fmax fmin")
def extreme_number(call: TorchCall, a: Tensor, b: Tensor) -> Tensor:
    return arithmetic.extreme_number(call.name[1:], call.operand(a), call.operand(b))


@converts(
    both("div") + " div.Tensor_mode div.Scalar_mode floor_divide true_divide true_divide.Tensor"
)
def divide(call: TorchCall, a: Scalar, b: Scalar, rounding_mode: str | None = None) -> Tensor:
    a, b = call.operand(a), call.operand(b)
    if rounding_mode == "floor" or call.name == "floor_divide":
        return floor_quotient(a, b)
    return (a / b).apply("trunc") if rounding_mode and dtypes.is_float(a.dtype) else a / b


@converts("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar")
def power(call: TorchCall, base: Scalar, exponent: Scalar) -> Tensor:
    x = call.operand(base)
    if exponent in (0.5, -0.5):
        return x.apply("sqrt") if exponent == 0.5 else 1 / x.apply("sqrt")
    return arithmetic.power(x, call.operand(exponent))


def has_sign(x: Tensor) -> Tensor:
    """Whether a float is negative, or is -0. It reads no bits, so it can be exported as ONNX."""
    return (x < 0) | (1 / x < 0)


@converts("atan2")
def atan2(call: TorchCall, y: Tensor, x: Tensor) -> Tensor:
    return arithmetic.atan2(call.operand(y), call.operand(x), has_sign)


@converts(both("copysign"))
def copysign(call: TorchCall, x: Tensor, sign: Scalar) -> Tensor:
    magnitude = call.operand(x).apply("abs")
    return (-magnitude).where(has_sign(call.operand(sign)), magnitude)


@converts("hypot")
def hypot(call: TorchCall, a: Tensor, b: Tensor) -> Tensor:
    return arithmetic.hypot(call.operand(a), call.operand(b))


@converts("signbit")
def signbit(call: TorchCall, x: Tensor) -> Tensor:
    return has_sign(x.widened()) if dtypes.is_float(x.dtype) else x.to(dtypes.I64) < 0


@converts("clamp clamp.Tensor hardtanh")
def clamp(call: TorchCall, x: Tensor, low: Scalar | None, high: Scalar | None) -> Tensor:
    x = call.operand(x) if low is None else call.operand(x).maximum(call.operand(low))
    return x if high is None else x.minimum(call.operand(high))


@converts(both(" ".join(COMPARISONS)))
def compare(call: TorchCall, a: Scalar, b: Scalar) -> Tensor:
    return COMPARISONS[call.name](*call.promoted(a, b))


@converts("isnan")
def isnan(call: TorchCall, x: Tensor) -> Tensor:
    return is_nan(x)


@converts("isinf")
def isinf(call: TorchCall, x: Tensor) -> Tensor:
    return arithmetic.as_float(x).apply("abs").equals(math.inf)


@converts(both("bitwise_and bitwise_or bitwise_xor __lshift__ __rshift__") + " bitwise_not")
@converts("bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar")
@converts("bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar")
def bitwise(call: TorchCall, *operands: Scalar) -> Tensor:
    return call.b.apply(_ON_BITS[call.name], *map(call.tensor, operands))


@converts("logical_and logical_or logical_xor logical_not")
def logical(call: TorchCall, *operands: Tensor) -> Tensor:
    return call.b.apply(call.name.removeprefix("logical_"), *(x.to(BOOL) for x in operands))


@converts("where.self")
def where(call: TorchCall, condition: Tensor, chosen: Scalar, other: Scalar) -> Tensor:
    return call.b.select(condition.to(BOOL), call.tensor(chosen), call.tensor(other))
