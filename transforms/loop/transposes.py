"""Transposing squares of elements in registers, in the place of gathering them one by one."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import vector
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.dialects import loop
from fusewright.dialects.scalar import LANE, dtype_of, lanes_of, value_type
from fusewright.transforms.loop.jamming import Places, can_jam, jam_loop
from fusewright.transforms.loop.selection import KernelPass

# Ops. A larger body is busy enough to hide its gathers, and a copy for each lane would be long.
_LARGEST_BODY = 32


@dataclass(frozen=True)
class TransposeLoads(KernelPass):
    """A gather whose lanes are dense along an outer loop -> dense loads and shuffles. Exact.

    That loop is unrolled by the number of lanes.
    """

    name = "transpose-loads"

    def run(self, function: FuncOp) -> None:
        hosts: dict[loop.ForOp, int] = {}
        for op in self.free_ops(function):
            if isinstance(op, loop.LoadOp) and (host := _host(op)):
                hosts[host] = lanes_of(op.result.type)
        # Unrolling a loop copies the loops inside it, so only the outermost of a nest is taken.
        for host in [
            h for h in hosts if hosts.keys().isdisjoint(loop.loops_around(h, directly=True))
        ]:
            jam_loop(host, hosts[host], _transposed)


def _is_gather_along(op: Operation, name: str) -> bool:
    """Whether its lanes lie apart, and each moves on by one element as `name` does."""
    if not isinstance(op, loop.LoadOp) or op.lookups or dtype_of(op.result.type).itemsize != 4:
        return False
    apart = sym.coefficient(op.at[0], LANE) not in (0, 1)
    return (
        apart and sym.coefficient(op.at[0], name) == 1 and name not in sym.symbols(*op.conditions)
    )


def _host(op: loop.LoadOp) -> loop.ForOp | None:
    for host in loop.loops_around(op, directly=True):
        if not isinstance(host, loop.ForOp) or not host.axes.data:
            break
        if _is_gather_along(op, host.axes.names[-1]):
            small = sum(1 for _ in host.walk()) <= _LARGEST_BODY
            return host if small and can_jam(host, lanes_of(op.result.type)) else None
    return None


def _transposed(
    op: Operation, places: Places, extents: ranges.Extents, block: Block
) -> list[SSAValue] | None:
    ((name, first),) = places[0].items()
    if not isinstance(op, loop.LoadOp) or not _is_gather_along(op, name):
        return None
    lanes, rows = len(places), []
    kind = value_type(dtype_of(op.result.type), lanes)
    for row in range(lanes):
        at = {LANE: row, name: first + sym.symbol(LANE)}
        guard = ranges.simplify_guard((sym.substitute(c, at) for c in op.conditions), extents)
        index = [ranges.simplify(sym.substitute(op.at[0], at), extents)]
        block.add_op(
            load := loop.LoadOp.make([op.buffer], op.result_types, index=index, guard=guard or None)
        )
        rows.append(load.results[0])
    # Each round swaps one bit of the row's number with that bit of the lane's.
    for bit in (1 << n for n in range(lanes.bit_length() - 1)):
        low = [lane if not lane & bit else lanes + lane - bit for lane in range(lanes)]
        for row in (row for row in range(lanes) if not row & bit):
            pair = rows[row], rows[row + bit]
            for place, offset in ((row, 0), (row + bit, bit)):
                mask = DenseArrayBase.from_list(i64, [lane + offset for lane in low])
                block.add_op(shuffle := vector.ShuffleOp(*pair, mask, result_type=kind))
                rows[place] = shuffle.result
    return list(rows)
