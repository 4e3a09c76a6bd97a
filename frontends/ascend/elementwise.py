"""The elementwise ops that TBE JSON and ascgraphs share, by their types there."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from fusewright.core import dtypes
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import UNARY, gelu, sign_of


def _apply(name: str, x: Tensor, *others: Tensor) -> Tensor:
    return x.apply(name, *others)


def _on_floats(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """A function of several steps, computed in f32 so that a half is rounded only once."""
    return lambda x: function(x.widened()).to(x.dtype)


def _true_divide(x: Tensor, y: Tensor) -> Tensor:
    return x / y if dtypes.is_float(x.dtype) else x.to(dtypes.F32) / y.to(dtypes.F32)


def _select(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return x.builder.select(condition.to(dtypes.BOOL), x, y)


_SAME_NAME = "Add Sub Mul Div Pow Neg Abs Relu Sigmoid Sqrt Exp Log Log1p Expm1 Tanh Erf Floor"
_SAME_NAME += " Ceil Trunc Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Equal Less"
_DIRECT = {name: name.lower() for name in _SAME_NAME.split()} | {
    **{"AddV2": "add", "RealDiv": "div", "ReLU": "relu", "Ln": "log", "FloorMod": "mod"},
    **{"Maximum": "max", "Minimum": "min", "Round": "roundeven", "Rint": "roundeven"},
    **{"LogicalAnd": "and", "LogicalOr": "or", "LogicalNot": "not"},
    **{"BitwiseAnd": "and", "BitwiseOr": "or", "BitwiseXor": "xor"},
    **{"Eq": "equal", "Lt": "less", "Le": "less_equal", "LessEqual": "less_equal"},
}

ELEMENTWISE: dict[str, Callable[..., Tensor]] = {
    **{op_type: partial(_apply, name) for op_type, name in _DIRECT.items()},
    **dict.fromkeys(("Greater", "Gt"), lambda x, y: x > y),
    **dict.fromkeys(("GreaterEqual", "Ge"), lambda x, y: x >= y),
    **dict.fromkeys(("NotEqual", "Ne"), lambda x, y: ~x.equals(y)),
    **dict.fromkeys(("Select", "SelectV2", "Where"), _select),
    **dict.fromkeys(("Relu6", "ReLU6"), lambda x: x.clip(0, 6)),
    **dict.fromkeys(("Gelu", "GeLU"), _on_floats(partial(gelu, approximate=True))),
    **dict.fromkeys(("Reciprocal", "Inv"), UNARY["reciprocal"]),
    "AddN": lambda *terms: reduce(Tensor.__add__, terms),
    "ClipByValue": Tensor.clip,
    "Rsqrt": _on_floats(UNARY["rsqrt"]),
    "Sign": sign_of,
    "Square": UNARY["square"],
    "SquaredDifference": lambda x, y: (x - y) * (x - y),
    "TrueDiv": _true_divide,
}
