"""Printing vectors that fill a register with bytes. A boolean in one is a byte of 0 or -1."""

from __future__ import annotations

from xdsl.dialects import vector
from xdsl.ir import Operation

from fusewright.backends.c import arithmetic
from fusewright.backends.c.values import ValuePrinter
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL
from fusewright.dialects import loop, scalar
from fusewright.dialects.scalar import LANE, dtype_of


def print_op(op: Operation, printer: ValuePrinter) -> None:
    """An op for which `lanes.works_on_bytes` holds."""
    args = [printer.names[x] for x in op.operands]
    sign = "-" * (dtype_of((*op.results, *op.operands)[0].type) == BOOL)
    match op:
        case loop.LoadOp() | loop.StoreOp():
            place = f"&{args[-1]}[{printer.out.address(sym.substitute(op.at[0], {LANE: 0}))}]"
            if isinstance(op, loop.StoreOp):
                return printer.out.add(f"FW_STORE(bi8, {place}, {sign}{args[0]});")
            value = f"FW_LOAD(bi8, {place}){' != 0' if sign else ''}"
        case vector.BroadcastOp():
            value = f"FW_SPLAT(bi8, (int8_t){sign}{args[0]})"
        case scalar.SelectOp():
            value = f"FW_BLEND(bi8, bi8, {', '.join(args)})"
        case scalar.CastOp():
            value = f"{'-' * (op.source.data == BOOL)}{args[0]}"
        case scalar.CompareOp():
            value = arithmetic.compare(op.predicate.data, args, "bu8")
        case _ if op.name in arithmetic.EXTREMES:
            mask = arithmetic.compare(arithmetic.EXTREMES[op.name], args, "bu8")
            value = f"FW_BLEND(bi8, bi8, (bi8)({mask}), {args[1]}, {args[0]})"
        case _:
            value = arithmetic.OPERATORS[op.name].format(*args)
    printer.out.add(f"const bi8 {printer.name(op.results[0])} = (bi8)({value});")
