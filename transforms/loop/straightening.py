"""Cutting an innermost loop where its indices bend, so that each piece has dense vectors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Call, Index
from fusewright.dialects import loop, program
from fusewright.dialects.attributes import with_indices
from fusewright.dialects.scalar import LANE, GuardedOp
from fusewright.dialects.scopes import defined_in
from fusewright.terms.term import Axis
from fusewright.transforms.loop.copying import moved_properties, put_loop
from fusewright.transforms.loop.selection import KernelPass
from fusewright.transforms.loop.vectorize import body_refusal
from fusewright.transforms.passes import apply_in_order

# Cuts, one inside the other. Each makes the bounds of a piece longer.
_MOST_CUTS = 3
# Ops in all the pieces of a loop together, if there are several. More would slow the compile.
_MOST_OPS = 128


@dataclass(frozen=True)
class _Piece:
    """The steps of a loop from `start` up to `stop`, for each point of the loops in `runs`."""

    start: Index
    stop: Index
    runs: tuple[Axis, ...] = ()
    # For each cut so far, what some calls equal in this piece.
    cuts: tuple[dict[sym.Atom, Index], ...] = ()

    def straight(self, index: Index) -> Index:
        for values in self.cuts:
            index = sym.with_calls_replaced(index, values.get)
        return index

    def within(self, start: Index, stop: Index, values: dict[sym.Atom, Index]) -> _Piece:
        start, stop = sym.maximum(self.start, start), sym.minimum(self.stop, stop)
        return _Piece(start, stop, self.runs, (*self.cuts, values))


class _Cutter:
    """Finds the pieces of one loop."""

    def __init__(self, op: loop.ForOp, lanes: int) -> None:
        ((self.name, self.extent),), self.lanes = op.axes.data, lanes
        self.extents, self.inner = loop.extents_at(op), defined_in(op.body.walk())
        guarded = (x for x in op.walk() if isinstance(x, GuardedOp))
        self.indices = list(dict.fromkeys(i for x in guarded for i in (*x.at, *x.conditions)))
        self.taken = {*self.extents, *self.inner, *sym.symbols(self.extent, *self.indices)}

    def bends(self, piece: _Piece) -> list[Call]:
        """The calls that change along the loop, innermost first."""
        atoms = dict.fromkeys(sym.atoms(*map(piece.straight, self.indices)))
        calls = (x for x in atoms if isinstance(x, Call) and self.name in x.symbols)
        return sorted(calls, key=lambda call: call.depth)

    def bends_in_vectors(self, call: Call) -> bool:
        """One that changes only from vector to vector does no harm."""
        step = {self.name: sym.symbol(self.name) * self.lanes + sym.symbol(LANE)}
        moved = sym.substitute(sym.from_atom(call), step)
        return sym.coefficient(ranges.simplify(moved, {LANE: self.lanes}), LANE) is None

    def pieces(self, piece: _Piece) -> list[_Piece] | None:
        """Those in which nothing bends, or None if something always will."""
        if ranges.is_nonnegative(piece.start - piece.stop, self.extents):
            return []
        if not (bends := self.bends(piece)):
            return [piece]
        call = bends[0]
        is_known = self.inner.isdisjoint(call.symbols) and sym.DATA_MARK not in call.key
        if not is_known or len(piece.cuts) == _MOST_CUTS:
            return None
        cut = self._runs if call.function in ("div", "mod") else self._sides
        found = [self.pieces(part) for part in cut(piece, call)]
        return None if not found or None in found else [x for part in found for x in part or ()]

    def _runs(self, piece: _Piece, call: Call) -> Iterator[_Piece]:
        """A run for each quotient. Dividing by zero gives zero, so such runs have one step."""
        top, divisor = call.args
        is_steady = sym.coefficient(top, self.name) == 1 and self.name not in sym.symbols(divisor)
        if not is_steady or sym.estimate(divisor) < self.lanes:
            return
        offset, period = top - sym.symbol(self.name), sym.maximum(divisor, 1)
        first, last = ((i + offset) // period for i in (piece.start, piece.stop - 1))
        run = Axis(sym.fresh_name("r", {*self.taken, *dict(piece.runs)}), last - first + 1)
        start = (first + run.at) * period - offset
        values: dict[sym.Atom, Index] = {
            Call("div", call.args): (first + run.at) * sym.minimum(divisor, 1),
            Call("mod", call.args): sym.symbol(self.name) - start,
        }
        yield replace(piece.within(start, start + period, values), runs=(*piece.runs, run))

    def _sides(self, piece: _Piece, call: Call) -> Iterator[_Piece]:
        """The steps before two operands of a min or a max cross, and those after."""
        steps = {arg: sym.coefficient(arg, self.name) for arg in call.args}
        slopes = {arg: step for arg, step in steps.items() if isinstance(step, int)}
        if len(slopes) < len(steps) or len({*slopes.values()}) < 2 or call.function == "broadcast":
            return
        flat, *_, steep = sorted(slopes, key=slopes.__getitem__)
        gap = sym.substitute(flat - steep, {self.name: 0})
        crossing = sym.ceil_div(gap, slopes[steep] - slopes[flat])
        losers = (flat, steep) if call.function == "min" else (steep, flat)
        for ends, loser in zip(((piece.start, crossing), (crossing, piece.stop)), losers):
            value = sym.FUNCTIONS[call.function](*(x for x in call.args if x != loser))
            yield piece.within(*ends, {call: value})


@dataclass
class CutAtBends(RewritePattern):
    """for i { x[min(i, n)] } -> for i { x[i] }; for i { x[n] }. Exact."""

    lanes: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ForOp, rewriter: PatternRewriter) -> None:
        if op.kind.data != "parallel" or len(op.axes.data) != 1:
            return
        if any(isinstance(inner, loop.ForOp) for inner in op.block.ops):
            return
        cutter = _Cutter(op, self.lanes)
        whole = _Piece(0, cutter.extent)
        if not any(map(cutter.bends_in_vectors, cutter.bends(whole))) or body_refusal(op):
            return
        is_short = ranges.longest(cutter.extent, cutter.extents) < self.lanes
        if is_short or not (pieces := cutter.pieces(whole)):
            return
        if len(pieces) > 1 and len(pieces) * len(list(op.body.walk())) > _MOST_OPS:
            return
        for piece in pieces:
            _write(op, piece, cutter.extents, rewriter)
        rewriter.erase(op)


def _write(
    op: loop.ForOp, piece: _Piece, around: ranges.Extents, rewriter: PatternRewriter
) -> None:
    extents, axes = dict(around), []
    for name, extent in (*piece.runs, Axis(op.axes.names[0], piece.stop - piece.start)):
        extents[name] = ranges.simplify(sym.maximum(extent, 0), extents)
        axes.append(Axis(name, extents[name]))
    body = op.body.clone()
    at = {axes[-1].name: piece.start + axes[-1].at}
    for inner in body.walk():
        if isinstance(inner, GuardedOp):
            inner.properties = with_indices(inner, piece.straight)
            inner.properties = moved_properties(inner, at, extents | loop.extents_at(inner))
    block = body.detach_block(body.block)
    for axis in reversed(axes[1:]):
        block = Block([_loop(axis, block)]) if axis.extent != 1 else block
    put_loop(op, axes[:1], block, rewriter)


def _loop(axis: Axis, body: Block) -> Operation:
    return loop.ForOp.make(regions=[Region(body)], kind="parallel", axes=[axis])


class StraightenLoops(KernelPass):
    """Cuts an innermost loop where a div, mod, min or max of its variable bends an index.

        loop.for parallel [i < 100] { loop.load %x[mod(i, 40)] ...
        -> loop.for parallel [r0 < 3] {
             loop.for parallel [i < min(100 - r0 * 40, 40)] { loop.load %x[i] ...

    A reflected border, or a reshape by a symbolic size, then moves whole vectors and divides once
    for each run. It leaves a loop whole if some index would still bend. Exact.
    """

    name = "straighten-loops"

    def run(self, function: FuncOp) -> None:
        if (lanes := program.target_of(function).lanes) > 1:
            apply_in_order(self.free_loops(function), CutAtBends(lanes))
