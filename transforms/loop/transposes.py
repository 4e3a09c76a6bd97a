"""Transposing squares of elements in registers, in the place of gathering them one by one."""

from __future__ import annotations

from itertools import islice

from xdsl.dialects import vector
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.dialects import loop
from fusewright.dialects.scalar import LANE, dtype_of, lanes_of, value_type
from fusewright.transforms.loop.jamming import Places, can_jam, jam_loop
from fusewright.transforms.loop.selection import KernelPass
from fusewright.transforms.passes import apply_in_order

# Ops. A larger body is busy enough to hide its gathers, and a copy for each lane would be long.
_LARGEST_BODY = 32


class TransposeGathers(RewritePattern):
    """for i { gather x[i + lane * n] } -> a dense load for each lane, and shuffles. Exact.

    Unrolling a loop copies the loops inside it, so only the outermost of a nest is taken.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ForOp, rewriter: PatternRewriter) -> None:
        if len(inside := list(islice(op.walk(), _LARGEST_BODY + 1))) > _LARGEST_BODY:
            return
        gathers = (x for x in inside if isinstance(x, loop.LoadOp) and _dense_along(x) is op)
        widths = (lanes_of(gather.result.type) for gather in gathers)
        if lanes := next((width for width in widths if can_jam(op, width)), None):
            jam_loop(op, lanes, rewriter, _transposed)


class TransposeLoads(KernelPass):
    """Turns a gather whose lanes are dense along a loop around it into dense loads and shuffles.

        loop.for parallel [i < 2] {
          %v = loop.load %x[lane * 5 + i] : vector<2xf32>
          loop.store %v, %y[i * 2 + lane]
        }

    becomes

        %a = loop.load %x[lane] : vector<2xf32>
        %b = loop.load %x[lane + 5] : vector<2xf32>
        %first = vector.shuffle %a, %b [0, 2] : vector<2xf32>, vector<2xf32>
        %second = vector.shuffle %a, %b [1, 3] : vector<2xf32>, vector<2xf32>
        loop.store %first, %y[lane]
        loop.store %second, %y[lane + 2]

    Exact. The loop is unrolled by the number of lanes.
    """

    name = "transpose-loads"

    def run(self, function: FuncOp) -> None:
        apply_in_order(self.free_loops(function), TransposeGathers())


def _is_gather_along(op: Operation, name: str) -> bool:
    """Whether its lanes lie apart, and each moves on by one element as `name` does."""
    if not isinstance(op, loop.LoadOp) or op.lookups or dtype_of(op.result.type).itemsize != 4:
        return False
    apart = sym.coefficient(op.at[0], LANE) not in (0, 1)
    return (
        apart and sym.coefficient(op.at[0], name) == 1 and name not in sym.symbols(*op.conditions)
    )


def _dense_along(op: loop.LoadOp) -> loop.ForOp | None:
    """The innermost of the loops right around a gather that moves it on element by element."""
    for around in loop.loops_around(op, directly=True):
        if not isinstance(around, loop.ForOp) or not around.axes.data:
            break
        if _is_gather_along(op, around.axes.names[-1]):
            return around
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
