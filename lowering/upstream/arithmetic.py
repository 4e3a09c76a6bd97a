"""What `arith` calls our operations, and our casts in its terms."""

from __future__ import annotations

from xdsl.ir import SSAValue

from fusewright.core import dtypes
from fusewright.core.dtypes import BOOL, F32, DType
from fusewright.dialects.scalar import dtype_of, value_type
from fusewright.lowering.upstream.builder import Builder
from fusewright.terms import primitives

_ON_FLOATS = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole"}
# To `arith`, a true i1 is -1 when it is signed.
_ON_BOOLEANS = {"arith.maxsi": "arith.ori", "arith.minsi": "arith.andi", "lt": "ult", "le": "ule"}
_RENAMED = {"lt": "slt", "le": "sle", "scalar.fmod": "arith.remf"}


def upstream_name(name: str, operand: DType) -> str:
    """What upstream calls one of our operations or predicates, on operands of this type."""
    special = _ON_BOOLEANS if operand == BOOL else _ON_FLOATS if dtypes.is_float(operand) else {}
    return special.get(name) or _RENAMED.get(name, name)


def apply(build: Builder, name: str, *args: SSAValue) -> SSAValue:
    """An operation of `primitives.UNIFORM`, with the cases that `arith` leaves undefined."""
    a, b, dtype = args[0], args[-1], dtype_of(args[0].type)
    width = 8 * dtype.itemsize
    match name:
        case "arith.shli" | "arith.shrui":
            too_far = build.compare("ule", build.constant(width, a.type), b)
            return build.select(too_far, 0, build.apply(name, a, b))
        case "arith.shrsi":
            amount = build.apply("arith.minui", b, build.constant(width - 1, a.type))
            return build.apply(name, a, amount)
        case "arith.divsi" | "arith.remsi":
            # The lowest number wraps when it is divided by -1.
            flips = build.compare("eq", b, -1)
            top = build.select(flips, build.apply("arith.muli", a, b), a)
            return build.apply(name, top, build.select(flips, 1, b))
        case "math.ipowi":
            # Zero to a negative power is zero, as two to that power is.
            traps = build.apply("arith.andi", build.compare("eq", a, 0), build.compare("slt", b, 0))
            return build.apply(name, build.select(traps, 2, a), b)
    return build.apply(upstream_name(name, dtype), *args)


def cast(build: Builder, value: SSAValue, source: DType, target: DType) -> SSAValue:
    if dtypes.signed(source) == dtypes.signed(target):
        return value
    from_float, to_float = dtypes.is_float(source), dtypes.is_float(target)
    middle = target
    if any(map(dtypes.is_half, (source, target))) and F32 not in (source, target):
        middle = F32
    elif from_float and dtypes.is_integer(target):
        middle = primitives.truncated_to(target)
    if middle != target:
        return cast(build, cast(build, value, source, middle), middle, target)
    if target == BOOL:
        return build.compare(upstream_name("ne", source), value, 0)
    if from_float and not to_float:
        return _truncated(build, value, target)
    widens = source == BOOL or target.itemsize > source.itemsize
    sign = "si" if source.kind == "i" else "ui"
    if from_float:
        name = "extf" if widens else "truncf"
    else:
        name = f"{sign}tofp" if to_float else f"ext{sign}" if widens else "trunci"
    return build.convert(f"arith.{name}", value, value_type(target))


def _truncated(build: Builder, value: SSAValue, target: DType) -> SSAValue:
    """NaN, and what the integer cannot hold, give its sign bit alone, where `arith` has poison."""
    half = 1 << (8 * target.itemsize - 1)
    if target.kind == "u":
        is_high = build.compare("ole", build.constant(half, value.type), value)
        wraps = build.apply("arith.andi", is_high, build.compare("olt", value, 2 * half))
        lowered = build.apply("arith.subf", value, build.constant(2 * half, value.type))
        value = build.select(wraps, lowered, value)
    fits = build.compare("olt", build.apply("math.absf", value), half)
    held = build.select(fits, value, build.constant(-half, value.type))
    return build.convert("arith.fptosi", held, value_type(target))
