"""Python's arithmetic on sizes and other numbers that only the run knows, and assertions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, F64
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Expr, Index
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import floor_quotient
from fusewright.frontends.torch.call import Scalar, TorchCall, converts
from fusewright.frontends.torch.ops.arithmetic import COMPARISONS

# How each op acts on expressions, and on tensors.
_BINARY: dict[str, tuple[Callable[..., Index] | None, Callable[..., Tensor]]] = {
    **{name: (getattr(operator, name),) * 2 for name in ("add", "sub", "mul")},
    "floordiv": (sym.div, floor_quotient),
    "mod": (sym.mod, lambda a, b: a.apply("mod", b)),
    "sym_max": (sym.maximum, Tensor.maximum),
    "sym_min": (sym.minimum, Tensor.minimum),
    "truediv": (None, operator.truediv),
    "pow": (None, lambda a, b: a.apply("pow", b)),
    "and_": (None, operator.and_),
    "or_": (None, operator.or_),
}
_FUNCTIONS = "sqrt cos cosh sin sinh tan tanh asin acos atan"


@converts("getitem", "operator")
def pick(call: TorchCall, results: list[Any], place: int) -> Any:
    if place >= len(results) or results[place] is None:
        raise UnsupportedError(f"it takes result {place} of an op, which serves only gradients")
    return results[place]


@converts("add sub mul floordiv mod truediv pow and_ or_", "operator")
@converts("sym_max sym_min", "torch")
@converts("pow", "math")
def binary(call: TorchCall, a: Scalar, b: Scalar) -> Scalar:
    exact, general = _BINARY[call.name]
    if isinstance(a, int | Expr) and isinstance(b, int | Expr):
        if call.name == "pow" and isinstance(b, int) and b >= 0:
            return sym.product([a] * b)
        if exact and (call.name not in ("floordiv", "mod") or ranges.is_nonnegative(b)):
            return exact(a, b)
    return general(call.tensor(a), call.tensor(b))


@converts("sym_sum", "torch")
def total(call: TorchCall, *terms: Any) -> Index:
    return sym.total(terms[0] if isinstance(terms[0], list) else terms)


@converts("neg", "operator")
def negative(call: TorchCall, x: Scalar) -> Scalar:
    return -x


@converts("abs", "operator")
def magnitude(call: TorchCall, x: Scalar) -> Tensor:
    return call.tensor(x).apply("abs")


@converts(" ".join(COMPARISONS), "operator")
def compare(call: TorchCall, a: Scalar, b: Scalar) -> Tensor:
    is_real = any(isinstance(x, float) for x in (a, b))
    operands = (call.tensor(a, F64), call.tensor(b, F64)) if is_real else call.promoted(a, b)
    return COMPARISONS[call.name](*operands)


@converts("floor ceil trunc", "math")
@converts("round", "builtins")
@converts(" ".join(f"_sym_{name}" for name in _FUNCTIONS.split()), "torch")
def function(call: TorchCall, x: Scalar) -> Tensor:
    name = "roundeven" if call.name == "round" else call.name.removeprefix("_sym_")
    return call.tensor(x, F64).apply(name)


@converts("sym_float sym_int", "torch")
@converts("pos", "operator")
@converts("_local_scalar_dense")
def number(call: TorchCall, x: Scalar) -> Tensor:
    return call.tensor(x)


@converts("sym_not", "torch")
def negation(call: TorchCall, x: Scalar) -> Tensor:
    return ~call.tensor(x)


@converts("sym_ite", "torch")
def choice(call: TorchCall, condition: Scalar, chosen: Scalar, other: Scalar) -> Tensor:
    return call.tensor(chosen).where(call.tensor(condition, BOOL), call.tensor(other))


@converts("sym_size.int")
def size(call: TorchCall, x: Tensor, axis: int) -> Index:
    return x.shape[axis]


@converts("sym_numel")
def count(call: TorchCall, x: Tensor) -> Index:
    return x.size


@converts("_assert_scalar _assert_async.msg _assert_async")
def assertion(call: TorchCall, holds: Scalar, message: str = "an assertion failed") -> None:
    call.b.check_all(call.tensor(holds, BOOL), message)


@converts("sym_constrain_range sym_constrain_range_for_size")
def within(call: TorchCall, x: Index, min: int | None, max: int | None) -> None:
    guard = [*([] if min is None else [x - min]), *([] if max is None else [max - x])]
    call.b.check(guard, f"expected a number from {min} to {max}")


@converts("_assert_tensor_metadata")
def checked_in_tracing(call: TorchCall, *arguments: Any) -> None:
    """Types are fixed, and strides change no value."""
