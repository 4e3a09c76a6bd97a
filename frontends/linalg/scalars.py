"""The ops of `arith` and `math`: on tensors, and where they can be, on expressions."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I8, DType
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require, require_one_of
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import (
    UNARY,
    atan2,
    extreme_number,
    floor_quotient,
    is_nan,
    power,
)
from fusewright.frontends.linalg.space import Condition, Scalar, Space

Function: TypeAlias = Callable[..., Tensor]

# In the order of their numbers.
PREDICATES = {
    "arith.cmpi": "eq ne slt sle sgt sge ult ule ugt uge",
    "arith.cmpf": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}
# An expression does not wrap around, so larger numbers are left to tensors, which do.
_LARGEST_FACTOR = 1 << 40
# Characters. Longer expressions are left to tensors too.
_LONGEST = 1000


def signed(x: Tensor) -> Tensor:
    """A true `i1` is -1."""
    return -x.to(I8) if x.dtype == BOOL else x.to(dtypes.signed(x.dtype))


def unsigned(x: Tensor) -> Tensor:
    return x.to(dtypes.U8 if x.dtype == BOOL else dtypes.unsigned(x.dtype))


def _narrowed(x: Tensor, dtype: DType) -> Tensor:
    if dtype == BOOL and x.dtype != BOOL:
        x = x.to(I8) & 1
    return x.to(dtype)


def _on(reading: Function, function: Function) -> Function:
    """An op on integers that have no sign of their own."""
    return lambda *args: _narrowed(function(*map(reading, args)), args[0].dtype)


def _op(name: str) -> Function:
    return lambda x, *others: x.apply(name, *others)


def _ceil_divide(a: Tensor, b: Tensor) -> Tensor:
    return floor_quotient(a, b) + (~a.apply("rem", b).equals(0)).to(a.dtype)


def _has_sign(x: Tensor) -> Tensor:
    """The sign bit, which a NaN has too."""
    return x.bitcast(dtypes.BY_NAME[f"i{8 * x.dtype.itemsize}"]) < 0


def _copy_sign(x: Tensor, sign: Tensor) -> Tensor:
    size = x.apply("abs")
    return (-size).where(_has_sign(sign), size)


def _round(x: Tensor) -> Tensor:
    """Halves go away from zero."""
    whole = x.apply("trunc")
    rest = x - whole
    return (whole + rest * 2).where(rest.apply("abs").equals(0.5), x.apply("roundeven"))


_SAME = "sqrt exp log tanh erf sin cos tan asin acos atan sinh cosh asinh acosh atanh"
_SAME += " floor ceil roundeven trunc log1p expm1"
_SIGNED_OR_NOT: dict[str, Function] = {
    **{name: _op(name) for name in ("div", "rem", "max", "min")},
    "ceildiv": _ceil_divide,
    "shr": _op("shift_right"),
}
FUNCTIONS: dict[str, Function] = {
    **{f"arith.{name}f": _op(name) for name in ("add", "sub", "mul", "div", "rem", "neg")},
    **{f"arith.{name}i": _on(signed, _op(name)) for name in ("add", "sub", "mul")},
    **{f"arith.{name}i": _op(name) for name in ("and", "or", "xor")},
    **{f"arith.{name}si": _on(signed, function) for name, function in _SIGNED_OR_NOT.items()},
    **{f"arith.{name}ui": _on(unsigned, function) for name, function in _SIGNED_OR_NOT.items()},
    **{f"arith.{name}imumf": _op(name) for name in ("max", "min")},
    **{f"arith.{name}numf": partial(extreme_number, name) for name in ("max", "min")},
    **{f"math.{name}": _op(name) for name in _SAME.split()},
    **{f"math.{name}": UNARY[name] for name in ("erfc", "exp2", "log10", "log2", "rsqrt")},
    **{f"linalg.{name}": UNARY[name] for name in ("reciprocal", "square")},
    "arith.floordivsi": _on(signed, floor_quotient),
    "arith.shli": _on(signed, _op("shift_left")),
    "arith.select": lambda condition, chosen, other: chosen.where(condition, other),
    "math.absf": _op("abs"),
    "math.absi": _on(signed, _op("abs")),
    "math.atan2": partial(atan2, has_sign=_has_sign),
    "math.cbrt": lambda x: _copy_sign(x.apply("abs").apply("pow", 1 / 3), x),
    "math.clampf": lambda x, low, high: x.clip(low, high),
    "math.copysign": _copy_sign,
    "math.fma": lambda a, b, c: a * b + c,
    "math.fpowi": power,
    "math.ipowi": _op("pow"),
    "math.isfinite": lambda x: x.apply("abs") < math.inf,
    "math.isinf": lambda x: x.apply("abs").equals(math.inf),
    "math.isnan": is_nan,
    "math.powf": power,
    "math.round": _round,
}
DIVISIONS = {name for name in FUNCTIONS if name[-5:-2] in ("div", "rem") and name[-1] == "i"}

# These take the type of their result too.
CASTS: dict[str, Callable[[Tensor, DType], Tensor]] = {
    **dict.fromkeys(("arith.extf", "arith.truncf"), Tensor.to),
    **dict.fromkeys(
        ("arith.extsi", "arith.sitofp", "arith.index_cast", "arith.trunci", "arith.fptosi"),
        lambda x, to: _narrowed(signed(x), to),
    ),
    **dict.fromkeys(
        ("arith.extui", "arith.uitofp", "arith.index_castui"),
        lambda x, to: _narrowed(x if x.dtype == BOOL else unsigned(x), to),
    ),
    **dict.fromkeys(
        ("arith.bitcast", "tensor.bitcast", "builtin.unrealized_conversion_cast"),
        lambda x, to: x if x.dtype == to else x.bitcast(to),
    ),
    "arith.fptoui": lambda x, to: _narrowed(x.to(dtypes.unsigned(to)), to),
}

_ORDERS: dict[str, Function] = {
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
    "eq": Tensor.equals,
    "ne": lambda a, b: (a < b) | (a > b),
    "rd": lambda a, b: a.equals(a) & b.equals(b),
}
# An unordered comparison is the negation of an ordered one.
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "no": "rd"}


def compare(name: str, predicate: str, a: Tensor, b: Tensor) -> Tensor:
    require_one_of(predicate, PREDICATES[name].split())
    require(dtypes.is_float(a.dtype) == (name == "arith.cmpf"), f"{name} cannot compare {a}")
    if predicate in ("true", "false"):
        return a.builder.full(a.shape, predicate == "true", BOOL)
    if predicate in ("eq", "ne"):
        return a.equals(b) if predicate == "eq" else ~a.equals(b)
    kind, order = predicate[0], predicate[1:]
    if name == "arith.cmpi":
        return _ORDERS[order](*map(signed if kind == "s" else unsigned, (a, b)))
    return _ORDERS[order](a, b) if kind == "o" else ~_ORDERS[_OPPOSITES[order]](a, b)


def _difference(a: Index, b: Index) -> Index:
    """A remainder is often spelled a - a / d * d, whose range only the remainder shows."""
    for atom in sym.atoms(b):
        if isinstance(atom, sym.Call) and atom.function == "div":
            top, bottom = atom.args
            if top == a and b == sym.from_atom(atom) * bottom:
                return sym.mod(a, bottom)
    return a - b


# The function, and the places of the operands that must be zero or more for it to be right.
_ON_INDICES: dict[str, tuple[Callable[[Index, Index], Index], Sequence[int]]] = {
    "arith.addi": (operator.add, ()),
    "arith.subi": (_difference, ()),
    "arith.muli": (operator.mul, ()),
    "arith.maxsi": (sym.maximum, ()),
    "arith.minsi": (sym.minimum, ()),
    "arith.floordivsi": (sym.div, (1,)),
    "arith.ceildivsi": (sym.ceil_div, (1,)),
    "arith.ceildivui": (sym.ceil_div, (0, 1)),
    "arith.maxui": (sym.maximum, (0, 1)),
    "arith.minui": (sym.minimum, (0, 1)),
    **dict.fromkeys(("arith.divsi", "arith.divui"), (sym.div, (0, 1))),
    **dict.fromkeys(("arith.remsi", "arith.remui"), (sym.mod, (0, 1))),
}


def _is_modest(index: Index) -> bool:
    factors = map(abs, sym.terms(index).values())
    return max(factors, default=0) < _LARGEST_FACTOR and len(str(index)) < _LONGEST


def symbolic(space: Space, name: str, predicate: str, args: Sequence[Scalar]) -> Scalar | None:
    """An op of two operands as an expression or a condition, if it is one."""
    match args:
        case [Condition() as p, Condition() as q] if all(map(_is_modest, p.guard + q.guard)):
            return _logic(space, name, p, q)
        case [int() | sym.Expr() as a, int() | sym.Expr() as b] if _is_modest(a) and _is_modest(b):
            if name == "arith.cmpi":
                return _comparison(space, predicate, a, b)
            if name in _ON_INDICES and not (name in DIVISIONS and b == 0):
                function, natural = _ON_INDICES[name]
                if space.is_natural(*((a, b)[place] for place in natural)):
                    result = ranges.simplify(function(a, b), space.extents)
                    return result if _is_modest(result) else None
    return None


def _logic(space: Space, name: str, p: Condition, q: Condition) -> Condition | None:
    if name == "arith.andi":
        return space.condition(*p.guard, *q.guard)
    if name == "arith.ori":
        return space.condition(sym.maximum(p.margin, q.margin))
    if name == "arith.xori" and not (p.guard and q.guard):
        return space.condition(*(p if p.guard else q).negated().guard)
    return None


def _comparison(space: Space, predicate: str, a: Index, b: Index) -> Condition | None:
    if predicate in ("eq", "ne"):
        equal = space.condition(a - b, b - a)
        return equal if predicate == "eq" else space.condition(*equal.negated().guard)
    low, high = (a, b) if predicate[1] == "l" else (b, a)
    ordered = high - low - (predicate[2] == "t")
    if predicate[0] == "s":
        return space.condition(ordered)
    return space.condition(low, ordered) if space.is_natural(high) else None
