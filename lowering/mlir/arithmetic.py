"""Scalar operations in `arith` and `math`, which leave some cases undefined that ours define."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from fusewright.core import dtypes
from fusewright.core.dtypes import BOOL, F32, I32, DType
from fusewright.dialects import scalar
from fusewright.dialects.scalar import dtype_of, value_type
from fusewright.lowering.mlir.builder import Builder, Values

_ON_FLOATS = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole"}
# To `arith`, a true i1 is -1 when it is signed.
_ON_BOOLEANS = {"arith.maxsi": "arith.ori", "arith.minsi": "arith.andi", "lt": "ult", "le": "ule"}
_RENAMED = {"lt": "slt", "le": "sle", "scalar.fmod": "arith.remf"}


def upstream_name(name: str, operand: DType) -> str:
    """Of an operation or a predicate."""
    special = _ON_BOOLEANS if operand == BOOL else _ON_FLOATS if dtypes.is_float(operand) else {}
    return special.get(name) or _RENAMED.get(name, name)


def compute(build: Builder, op: Operation, args: Values) -> SSAValue:
    """An op for which `bodies.is_computed` holds, on the exported `args`."""
    a, last = args[0], args[-1]
    dtype, operand = dtype_of(op.results[0].type), dtype_of(last.type)
    match op:
        case scalar.SelectOp():
            return build.select(*args)
        case scalar.CompareOp():
            return build.compare(upstream_name(op.predicate.data, operand), a, last)
        case scalar.CastOp():
            return cast(build, a, op.source.data, op.to.data)
        case scalar.BitcastOp():
            return build.convert("arith.bitcast", a, value_type(dtype))
    match name := op.name:
        case "arith.shli" | "arith.shrui":
            too_far = build.compare("ule", build.constant(8 * dtype.itemsize, a.type), last)
            return build.select(too_far, 0, build.apply(name, a, last))
        case "arith.shrsi":
            most = build.constant(8 * dtype.itemsize - 1, a.type)
            return build.apply(name, a, build.apply("arith.minui", last, most))
        case "arith.divsi" | "arith.remsi":
            # The lowest number, divided by -1, wraps.
            flips = build.compare("eq", last, -1)
            a = build.select(flips, build.apply("arith.muli", a, last), a)
            return build.apply(name, a, build.select(flips, 1, last))
        case "math.ipowi":
            # Zero to a negative power is zero, as two to that power is.
            traps = build.apply(
                "arith.andi", build.compare("eq", a, 0), build.compare("slt", last, 0)
            )
            return build.apply(name, build.select(traps, 2, a), last)
    return build.apply(upstream_name(name, operand), *args)


def cast(build: Builder, value: SSAValue, source: DType, target: DType) -> SSAValue:
    if dtypes.signed(source) == dtypes.signed(target):
        return value
    from_float, to_float = dtypes.is_float(source), dtypes.is_float(target)
    middle = None
    if any(map(dtypes.is_half, (source, target))) and F32 not in (source, target):
        middle = F32
    elif from_float and dtypes.is_integer(target) and target.itemsize < 4:
        middle = I32
    if middle:
        return cast(build, cast(build, value, source, middle), middle, target)
    if target == BOOL:
        return build.compare(upstream_name("ne", source), value, 0)
    widens = source == BOOL or target.itemsize > source.itemsize
    sign = "si" if (target if from_float else source).kind == "i" else "ui"
    if from_float:
        name = ("extf" if widens else "truncf") if to_float else f"fpto{sign}"
    else:
        name = f"{sign}tofp" if to_float else f"ext{sign}" if widens else "trunci"
    return build.convert(f"arith.{name}", value, value_type(target))
