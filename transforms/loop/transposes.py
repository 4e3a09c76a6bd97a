"""Shuffling dense vectors in registers, in the place of moving their elements one by one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from xdsl.dialects import vector
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.dialects import loop
from fusewright.dialects.scalar import LANE, dtype_of, lanes_in, lanes_of, value_type
from fusewright.transforms.loop.jamming import Operands, Places, can_jam, jam_loop
from fusewright.transforms.loop.selection import KernelPass
from fusewright.transforms.passes import apply_in_order

# Ops. A larger body is busy enough to hide its gathers, and a copy for each lane would be long.
_LARGEST_BODY = 32
# Elements from lane to lane. Up to this many, whole vectors are loaded or stored.
LARGEST_STEP = 4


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


class UnweaveLoad(RewritePattern):
    """x[lane * 2] -> every second element of two dense loads. Exact."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.AnyLoop, rewriter: PatternRewriter) -> None:
        for load in [x for x in op.body.ops if isinstance(x, loop.LoadOp)]:
            if not (step := _small_step(load)):
                continue
            lanes, first, new = lanes_in(load), load.at[0] - sym.symbol(LANE) * (step - 1), Block()
            # The last vector ends with the last lane's element, so nothing beyond it is read.
            starts = [min(n * lanes, (lanes - 1) * (step - 1)) for n in range(step)]
            for start in starts:
                guard = [_between_lanes(c, step, start) for c in load.conditions] or None
                index = [first + start]
                new.add_op(
                    loop.LoadOp.make([load.buffer], load.result_types, index=index, guard=guard)
                )
            places = [
                (at // lanes, at - starts[at // lanes]) for at in range(0, lanes * step, step)
            ]
            value = _picked([x.results[0] for x in new.ops], places, new)
            rewriter.inline_block(new, InsertPoint.before(load))
            rewriter.replace(load, [], [value])


class WeaveStores(RewritePattern):
    """for i < 2 { y[lane * 2 + i] = v } -> two dense stores of both vectors' elements. Exact."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ForOp, rewriter: PatternRewriter) -> None:
        if not op.axes.data or (count := op.axes.data[-1].extent) not in range(2, LARGEST_STEP + 1):
            return
        stores = (x for x in op.walk() if _is_woven_along(x, op.axes.names[-1], count))
        if any(stores) and can_jam(op, sym.estimate(count)):
            jam_loop(op, sym.estimate(count), rewriter, _woven)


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

    Exact. The loop is unrolled by the number of lanes. Loads whose lanes lie two to four elements
    apart become dense too, and so do such stores, if a short loop fills their gaps.
    """

    name = "transpose-loads"

    def run(self, function: FuncOp) -> None:
        apply_in_order(self.free_loops(function), WeaveStores(), TransposeGathers())
        apply_in_order(self.free_loops(function), UnweaveLoad())


def _small_step(op: loop.LoadOp | loop.StoreOp) -> int | None:
    """The distance between its lanes, if shuffles of a few dense vectors can reach them."""
    if op.lookups or dtype_of(op.buffer.type).itemsize != 4:
        return None
    if any(sym.coefficient(condition, LANE) not in (-1, 0, 1) for condition in op.conditions):
        return None
    step = sym.coefficient(op.at[0], LANE)
    return (
        step if isinstance(step, int) and 1 < step <= min(LARGEST_STEP, lanes_in(op) - 1) else None
    )


def _between_lanes(condition: sym.Index, step: int, start: int) -> sym.Index:
    """A condition on lanes that lie `step` apart, for the dense elements from `start` on."""
    if LANE not in sym.symbols(condition):
        return condition
    rest = sym.substitute(condition, {LANE: 0})
    return rest * (step - 1) + sym.substitute(condition, {LANE: sym.symbol(LANE) + start})


def _is_woven_along(op: Operation, name: str, count: sym.Index) -> bool:
    if not isinstance(op, loop.StoreOp) or op.conditions:
        return False
    return _small_step(op) == count and sym.coefficient(op.at[0], name) == 1


def _shuffled(a: SSAValue, b: SSAValue, lanes: Sequence[int], block: Block) -> SSAValue:
    kind = value_type(dtype_of(a.type), len(lanes))
    block.add_op(
        op := vector.ShuffleOp(a, b, DenseArrayBase.from_list(i64, lanes), result_type=kind)
    )
    return op.result


def _picked(sources: Sequence[SSAValue], places: list[tuple[int, int]], block: Block) -> SSAValue:
    """A vector from the number of a source, and of a lane in it, for each of its own lanes."""
    value, lanes = sources[0], [lane for _, lane in places]
    for number, other in enumerate(sources[1:], 1):
        mask = [len(places) + lane if n == number else old for (n, lane), old in zip(places, lanes)]
        value, lanes = _shuffled(value, other, mask, block), list(range(len(places)))
    return value


def _woven(
    op: Operation, operands: Operands, places: Places, extents: ranges.Extents, block: Block
) -> list[SSAValue] | None:
    (name,), count = places[0], len(places)
    if not isinstance(op, loop.StoreOp) or not _is_woven_along(op, name, count):
        return None
    lanes, start = lanes_in(op), sym.substitute(op.at[0], {LANE: 0, **places[0]})
    for first in range(0, count * lanes, lanes):
        wanted = [(at % count, at // count) for at in range(first, first + lanes)]
        value = _picked([group[0] for group in operands], wanted, block)
        index = ranges.simplify(start + first + sym.symbol(LANE), extents)
        block.add_op(loop.StoreOp.make([value, op.buffer], index=[index]))
    return []


def _is_gather_along(op: Operation, name: str) -> bool:
    """Whether its lanes lie apart, and each moves on by one element as `name` does."""
    if not isinstance(op, loop.LoadOp) or op.lookups or dtype_of(op.result.type).itemsize > 4:
        return False
    apart = sym.coefficient(op.at[0], LANE) not in (0, 1) and not _small_step(op)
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
    op: Operation, operands: Operands, places: Places, extents: ranges.Extents, block: Block
) -> list[SSAValue] | None:
    ((name, first),) = places[0].items()
    if not isinstance(op, loop.LoadOp) or not _is_gather_along(op, name):
        return None
    lanes, rows = len(places), list[SSAValue]()
    for row in range(lanes):
        at = {LANE: row, name: first + sym.symbol(LANE)}
        guard = ranges.simplify_guard((sym.substitute(c, at) for c in op.conditions), extents)
        index = [ranges.simplify(sym.substitute(op.at[0], at), extents)]
        block.add_op(
            load := loop.LoadOp.make([op.buffer], op.result_types, index=index, guard=guard or None)
        )
        rows.append(load.results[0])
    return (_by_swaps if dtype_of(op.result.type).itemsize == 4 else _by_zips)(rows, block)


def _by_zips(rows: list[SSAValue], block: Block) -> list[SSAValue]:
    """Each round interleaves the two halves of the rows. Narrow types have instructions for it."""
    lanes, half = len(rows), len(rows) // 2
    masks = [[first + n // 2 + n % 2 * lanes for n in range(lanes)] for first in (0, half)]
    for _ in range(lanes.bit_length() - 1):
        rows = [_shuffled(a, b, mask, block) for a, b in zip(rows, rows[half:]) for mask in masks]
    return rows


def _by_swaps(rows: list[SSAValue], block: Block) -> list[SSAValue]:
    """Each round swaps one bit of the row's number with that bit of the lane's."""
    lanes = len(rows)
    for bit in (1 << n for n in range(lanes.bit_length() - 1)):
        low = [lane if not lane & bit else lanes + lane - bit for lane in range(lanes)]
        for row in (row for row in range(lanes) if not row & bit):
            pair = rows[row], rows[row + bit]
            for place, offset in ((row, 0), (row + bit, bit)):
                rows[place] = _shuffled(*pair, [lane + offset for lane in low], block)
    return rows
