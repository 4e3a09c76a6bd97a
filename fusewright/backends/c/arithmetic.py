"""The C expression for each scalar operation, on scalars and on vectors."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation

from fusewright.backends.c.syntax import scalar_type, vector_type
from fusewright.core import dtypes
from fusewright.core.dtypes import BOOL, F32, I32, DType
from fusewright.core.errors import UnsupportedError
from fusewright.dialects.scalar import BitcastOp, CastOp, CheckedOp, CompareOp, SelectOp, dtype_of
from fusewright.terms import primitives

# Valid on scalars and vectors alike. Signed arithmetic wraps, under -fwrapv.
_OPERATORS = {
    **{f"arith.{name}{kind}": f"{{0}} {sign} {{1}}" for kind in "fi"
       for name, sign in (("add", "+"), ("sub", "-"), ("mul", "*"))},
    "arith.divf": "{0} / {1}",
    "arith.negf": "-{0}",
    "arith.andi": "{0} & {1}",
    "arith.ori": "{0} | {1}",
    "arith.xori": "{0} ^ {1}",
}  # fmt: skip

# For scalars. {U} is the unsigned type, {B} its bits, and {f} libm's suffix.
_SCALAR = {
    "arith.maximumf": "{0} < {1} || {1} != {1} ? {1} : {0}",
    "arith.minimumf": "{0} > {1} || {1} != {1} ? {1} : {0}",
    "arith.divsi": "{1} == -1 ? -{0} : {0} / {1}",
    "arith.remsi": "{1} == -1 ? 0 : {0} % {1}",
    "arith.divui": "({U}){0} / ({U}){1}",
    "arith.remui": "({U}){0} % ({U}){1}",
    "arith.shli": "({U}){1} < {B} ? ({U}){0} << {1} : 0",
    "arith.shrui": "({U}){1} < {B} ? ({U}){0} >> {1} : 0",
    "arith.shrsi": "{0} >> (({U}){1} < {B} ? {1} : {B} - 1)",
    "math.absf": "fabs{f}({0})",
    "math.roundeven": "rint{f}({0})",
    "math.powf": "pow{f}({0}, {1})",
    "math.ipowi": "fw_ipow({0}, {1})",
    "math.copysign": "copysign{f}({0}, {1})",
    "scalar.fmod": "fmod{f}({0}, {1})",
}
# The comparison under which each of these gives its second operand.
_EXTREMES = {"arith.maxsi": "lt", "arith.maxui": "ult", "arith.minsi": "gt", "arith.minui": "ugt"}
_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">"}

# What fw_vector.h has for f32.
_VECTOR_F32 = {
    "arith.maximumf": "fw_maximum",
    "arith.minimumf": "fw_minimum",
    "math.absf": "fw_abs",
    **{f"math.{name}": f"fw_{name}" for name in ("sqrt", "exp", "log", "erf", "tanh")},
    **{f"math.{name}": f"fw_{name}" for name in ("floor", "ceil", "trunc", "roundeven")},
    **{f"math.{name}": f"fw_{name}" for name in ("expm1", "log1p", "sin", "cos")},
}


def _compare(predicate: str, args: Sequence[str], unsigned_type: str) -> str:
    cast = f"({unsigned_type})" if predicate.startswith("u") else ""
    return f"{cast}{args[0]} {_SIGNS[predicate.removeprefix('u')]} {cast}{args[1]}"


def scalar(op: Operation, args: Sequence[str]) -> str:
    """An op for which `bodies.is_computed` holds, or the value of a `scalar.checked`."""
    dtype, operand = dtype_of(op.results[0].type), dtype_of(op.operands[0].type)
    match op:
        case SelectOp() | CheckedOp():
            return "{} ? {} : {}".format(*args)
        case CastOp():
            return _scalar_cast(args[0], op.source.data, op.to.data)
        case BitcastOp():
            union = f"union {{ {scalar_type(operand)} old; {scalar_type(dtype)} new; }}"
            return f"({union}){{{args[0]}}}.new"
        case CompareOp():
            _refuse_halves("compare", operand)
            return _compare(op.predicate.data, args, scalar_type(dtypes.unsigned(operand)))
    return uniform_scalar(op.name, dtype, args)


def _refuse_halves(op: str, dtype: DType) -> None:
    if dtypes.is_half(dtype):
        raise UnsupportedError(f"{op} on {dtypes.NAME[dtype]} needs a cast to f32 first")


def uniform_scalar(op: str, dtype: DType, args: Sequence[str]) -> str:
    """An operation of `primitives.UNIFORM`."""
    _refuse_halves(op, dtype)
    unsigned = scalar_type(dtypes.unsigned(dtype))
    if op in _EXTREMES:
        return f"{_compare(_EXTREMES[op], args, unsigned)} ? {args[1]} : {args[0]}"
    template = _OPERATORS.get(op) or _SCALAR.get(op) or op.removeprefix("math.") + "{f}({0})"
    return template.format(*args, U=unsigned, B=8 * dtype.itemsize, f="f" * (dtype == F32))


def _scalar_cast(value: str, source: DType, target: DType) -> str:
    if dtypes.is_half(source):
        return f"fw_from_{dtypes.NAME[source]}({value})"
    if dtypes.is_half(target):
        return f"fw_to_{dtypes.NAME[target]}({value})"
    if dtypes.is_float(source) and dtypes.is_integer(target):
        value = f"fw_to_{dtypes.NAME[primitives.truncated_to(target)]}({value})"
    exact = f"({scalar_type(source)})" if source.kind == "u" else ""
    return f"({scalar_type(target)}){exact}{value}"


def _bits_type(dtype: DType) -> str:
    return "vi32" if dtype == BOOL else f"vi{8 * dtype.itemsize}"


def _blend(mask: str, dtype: DType, chosen: str, other: str) -> str:
    return f"FW_BLEND({vector_type(dtype)}, {_bits_type(dtype)}, {mask}, {chosen}, {other})"


def _convert(value: str, old: str, new: str) -> str:
    return value if old == new else f"FW_CONVERT({new}, {value})"


def vector(op: Operation, args: Sequence[str]) -> str | None:
    """What `scalar` gives, on whole vectors. None if the op has to go lane by lane."""
    dtype, operand = dtype_of(op.results[0].type), dtype_of(op.operands[0].type)
    match op:
        case SelectOp() | CheckedOp() if dtype == F32:
            return "fw_select({}, {}, {})".format(*args)
        case SelectOp() | CheckedOp():
            return _blend(_convert(args[0], "vi32", _bits_type(dtype)), dtype, *args[1:])
        case CastOp():
            return vector_cast(args[0], op.source.data, op.to.data)
        case BitcastOp():
            return f"({vector_type(dtype)}){args[0]}"
        case CompareOp():
            lanes = _compare(op.predicate.data, args, vector_type(dtypes.unsigned(operand)))
            return _convert(f"({lanes})", _bits_type(operand), "vi32")
    return uniform_vector(op.name, dtype, args)


def uniform_vector(op: str, dtype: DType, args: Sequence[str]) -> str | None:
    """An operation of `primitives.UNIFORM`. None if it has to go lane by lane."""
    unsigned = vector_type(dtypes.unsigned(dtype))
    if op in _EXTREMES:
        mask = f"({_bits_type(dtype)})({_compare(_EXTREMES[op], args, unsigned)})"
        return _blend(mask, dtype, args[1], args[0])
    if op in _OPERATORS:
        return _OPERATORS[op].format(*args)
    return f"{_VECTOR_F32[op]}({', '.join(args)})" if dtype == F32 and op in _VECTOR_F32 else None


def vector_cast(value: str, source: DType, target: DType) -> str | None:
    """Processors convert narrow types by way of i32 or f32, and so does this."""
    if source == dtypes.BF16:
        return f"(vf32)((vu32)fw_widen_u16((vi16){value}) << 16)"
    if dtypes.F16 in (source, target):
        return f"fw_{'widen' if source == dtypes.F16 else 'narrow'}_f16({value})"
    if target == dtypes.BF16:
        return f"fw_narrow_bf16({value})"
    if dtypes.is_float(source) and dtypes.is_integer(target):
        if (source, primitives.truncated_to(target)) != (F32, I32):
            return None
        value, source = f"fw_truncate({value})", I32
    elif source == BOOL:
        value, source = f"(-{value})", I32
    elif source.itemsize < 4:
        value, source = f"fw_widen_{dtypes.NAME[source]}({value})", I32
    middle = I32 if target.itemsize < 4 else target
    value = _convert(f"({vector_type(source)}){value}", vector_type(source), vector_type(middle))
    if target.itemsize < 4:
        return f"fw_narrow_i{8 * target.itemsize}({value})"
    return f"({vector_type(dtypes.signed(target))}){value}"
