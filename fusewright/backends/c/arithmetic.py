"""The C expression for each scalar operation, on scalars and on vectors."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation

from fusewright.backends.c.syntax import by_halves, is_wide, register_type, scalar_type, vector_type
from fusewright.core import dtypes
from fusewright.core.dtypes import BOOL, F32, F64, I32, I64, DType
from fusewright.core.errors import UnsupportedError
from fusewright.dialects.scalar import BitcastOp, CastOp, CheckedOp, CompareOp, SelectOp, dtype_of
from fusewright.terms import primitives

# Valid on scalars and vectors alike. Signed arithmetic wraps, under -fwrapv.
OPERATORS = {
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
EXTREMES = {"arith.maxsi": "lt", "arith.maxui": "ult", "arith.minsi": "gt", "arith.minui": "ugt"}
_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">"}

# For vectors, where {V} is the operands' type. A shift by too many bits acts as for scalars.
_IN_RANGE = "({U})(({U}){1} < {B})"
_VECTOR = {
    "arith.shli": "({V})(({U}){0} << (({U}){1} & ({B} - 1)) & " + _IN_RANGE + ")",
    "arith.shrui": "({V})(({U}){0} >> (({U}){1} & ({B} - 1)) & " + _IN_RANGE + ")",
    "arith.shrsi": "{0} >> ({V})((({U}){1} | ~" + _IN_RANGE + ") & ({B} - 1))",
}
_I32_DIVISIONS = {
    "arith.divsi": "fw_divide({0}, {1})",
    "arith.remsi": "{0} - fw_divide({0}, {1}) * {1}",
}
# The functions that the headers have for vectors of both float types, and those for f32 alone.
_FUNCTIONS = {
    "arith.maximumf": "fw_maximum",
    "arith.minimumf": "fw_minimum",
    "math.absf": "fw_abs",
    **{f"math.{name}": f"fw_{name}" for name in ("sqrt", "exp", "log", "tanh", "copysign")},
    **{f"math.{name}": f"fw_{name}" for name in ("floor", "ceil", "trunc", "roundeven")},
    **{f"math.{name}": f"fw_{name}" for name in ("expm1", "log1p", "sin", "cos")},
}
_F32_FUNCTIONS = {
    f"math.{name}": f"fw_{name}"
    for name in "erf powf tan asin acos atan sinh cosh asinh acosh atanh".split()  # noqa: SIM905
}


def compare(predicate: str, args: Sequence[str], unsigned_type: str) -> str:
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
            return compare(op.predicate.data, args, scalar_type(dtypes.unsigned(operand)))
    return uniform_scalar(op.name, dtype, args)


def _refuse_halves(op: str, dtype: DType) -> None:
    if dtypes.is_half(dtype):
        raise UnsupportedError(f"{op} on {dtypes.NAME[dtype]} needs a cast to f32 first")


def uniform_scalar(op: str, dtype: DType, args: Sequence[str]) -> str:
    """An operation of `primitives.UNIFORM`."""
    _refuse_halves(op, dtype)
    unsigned = scalar_type(dtypes.unsigned(dtype))
    if op in EXTREMES:
        return f"{compare(EXTREMES[op], args, unsigned)} ? {args[1]} : {args[0]}"
    template = OPERATORS.get(op) or _SCALAR.get(op) or op.removeprefix("math.") + "{f}({0})"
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


def bits_type(dtype: DType) -> str:
    return "vi32" if dtype == BOOL else register_type(dtypes.BY_NAME[f"i{8 * dtype.itemsize}"])


def _registers(args: Sequence[str], dtype: DType) -> list[str]:
    return [f"{arg}.half[h]" if is_wide(dtype) else arg for arg in args]


def _blend(mask: str, dtype: DType, chosen: str, other: str) -> str:
    if dtype in (F32, F64):
        return f"fw_select{'64' * is_wide(dtype)}({mask}, {chosen}, {other})"
    return f"FW_BLEND({register_type(dtype)}, {bits_type(dtype)}, {mask}, {chosen}, {other})"


def _widened_half(value: str, source: DType, target: DType) -> str:
    old, new = dtypes.NAME[source], dtypes.NAME[dtypes.signed(target)]
    return f"fw_{old}_to_{new}((h{old})fw_half_of((vi32){value}, h))"


def _mask_for(mask: str, dtype: DType) -> str:
    """A vector of booleans, with lanes as wide as a type's."""
    if is_wide(dtype):
        return _widened_half(mask, I32, I64)
    is_narrow = dtype != BOOL and dtype.itemsize < 4
    return f"fw_narrow_i{8 * dtype.itemsize}({mask})" if is_narrow else mask


def _as_booleans(mask: str, dtype: DType) -> str:
    if is_wide(dtype):
        return f"fw_low_words({by_halves(I64, f'(hi64)({mask})')})"
    is_narrow = dtype != BOOL and dtype.itemsize < 4
    return f"fw_widen_i{8 * dtype.itemsize}(({bits_type(dtype)})({mask}))" if is_narrow else mask


def vector(op: Operation, args: Sequence[str]) -> str | None:
    """What `scalar` gives, on whole vectors. None if the op has to go lane by lane."""
    dtype, operand = dtype_of(op.results[0].type), dtype_of(op.operands[0].type)
    match op:
        case SelectOp() | CheckedOp():
            choices = _registers(args[1:], dtype)
            return by_halves(dtype, _blend(_mask_for(args[0], dtype), dtype, *choices))
        case CastOp():
            return vector_cast(args[0], op.source.data, op.to.data)
        case BitcastOp():
            return by_halves(dtype, f"({register_type(dtype)}){_registers(args, dtype)[0]}")
        case CompareOp():
            unsigned = register_type(dtypes.unsigned(operand))
            lanes = compare(op.predicate.data, _registers(args, operand), unsigned)
            return _as_booleans(lanes, operand)
    return uniform_vector(op.name, dtype, args)


def uniform_vector(op: str, dtype: DType, args: Sequence[str]) -> str | None:
    """An operation of `primitives.UNIFORM`. None if it has to go lane by lane."""
    args, unsigned = _registers(args, dtype), register_type(dtypes.unsigned(dtype))
    if op in EXTREMES:
        mask = f"({bits_type(dtype)})({compare(EXTREMES[op], args, unsigned)})"
        value = _blend(mask, dtype, args[1], args[0])
    elif template := OPERATORS.get(op) or _VECTOR.get(op):
        value = template.format(*args, U=unsigned, V=register_type(dtype), B=8 * dtype.itemsize)
    elif name := _FUNCTIONS.get(op) or (dtype == F32 and _F32_FUNCTIONS.get(op)):
        value = f"{name}{'64' * is_wide(dtype)}({', '.join(args)})"
    elif dtype == I32 and op in _I32_DIVISIONS:
        value = _I32_DIVISIONS[op].format(*args)
    else:
        return None
    return by_halves(dtype, value)


def vector_cast(value: str, source: DType, target: DType) -> str | None:
    """Processors convert narrow types by way of i32 or f32, and so does this."""
    if source == dtypes.BF16:
        return f"(vf32)((vu32)fw_widen_u16((vi16){value}) << 16)"
    if dtypes.F16 in (source, target):
        return f"fw_{'widen' if source == dtypes.F16 else 'narrow'}_f16({value})"
    if target == dtypes.BF16:
        return f"fw_narrow_bf16({value})"
    if dtypes.is_float(source) and dtypes.is_integer(target):
        if primitives.truncated_to(target) != I32:
            return f"fw_truncate_to_i64({value})" if (source, target) == (F32, I64) else None
        value, source = f"fw_truncate{'64' * is_wide(source)}({value})", I32
    elif source == BOOL:
        value, source = f"(-{value})", I32
    elif source.itemsize < 4:
        value, source = f"fw_widen_{dtypes.NAME[source]}({value})", I32
    elif source == F64:
        return value if target == F64 else f"fw_narrow_f32({value})"
    elif is_wide(source):
        if dtypes.is_float(target) or is_wide(target):
            return None if dtypes.is_float(target) else value
        value, source = f"fw_low_words({value})", I32
    if is_wide(target):
        is_known = (source, target) != (dtypes.U32, F64)
        kind = dtypes.signed(target)
        return by_halves(kind, _widened_half(value, source, kind)) if is_known else None
    if target.itemsize < 4:
        return f"fw_narrow_i{8 * target.itemsize}({value})"
    if dtypes.is_float(target) and source != target:
        return f"FW_CONVERT(vf32, ({vector_type(source)}){value})"
    return value
