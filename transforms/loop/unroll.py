"""Unrolling around and inside reductions, so that several sums are in flight at once."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice, takewhile

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.dialects import bodies, loop
from fusewright.dialects.scalar import LANE, lanes_of
from fusewright.transforms.loop.jamming import can_jam, jam_loop, jam_refusal, jammed_parts
from fusewright.transforms.loop.selection import LoopPass, NestPattern
from fusewright.transforms.passes import Refusal, apply_in_order

# Ops in a body. A larger one has independent work enough, and would only take longer to compile.
_LARGEST_BODY = 24
# Loads that wait for each other, as down a tree. A body with so many is slow up to this many ops.
_LONG_CHAIN, _LARGEST_CHAIN = 6, 200
# Steps. A reduction that is no longer than this is a window, whose neighbours share their reads.
_LONGEST_WINDOW = 81
# Copies of a body. No target has registers for more.
_LARGEST_FACTOR = 64


@dataclass
class UnrollNamedLoop(NestPattern):
    """for i { body(i) } -> for i { body(i * 2); body(i * 2 + 1) }, and what is left over."""

    factor: int

    def refusal(self, op: loop.AnyLoop) -> Refusal | None:
        if len(op.results) > 1:
            return Refusal(f"the reduction over {self.names[0]} is unrolled already")
        return self.last_axis_refusal(op) or jam_refusal(op)

    def rewrite(self, op: loop.AnyLoop, rewriter: PatternRewriter) -> None:
        extent, extents = op.axes.data[-1].extent, loop.extents_at(op)
        enough = (n for n in range(1, self.factor) if ranges.is_nonnegative(n - extent, extents))
        if (factor := next(enough, self.factor)) == 1:
            return
        if isinstance(op, loop.ReduceOp):
            _split_reduction(op, factor, rewriter)
        else:
            jam_loop(op, factor, rewriter)


@dataclass
class JamAroundReduction(RewritePattern):
    """for i { sum(k) } -> for i { a sum for each of several i, in one loop over k }. Exact."""

    factor: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ReduceOp, rewriter: PatternRewriter) -> None:
        if _is_slow(op) and (host := _host(op, self.factor)):
            jam_loop(host, self.factor, rewriter)


@dataclass
class SplitReduction(RewritePattern):
    """sum(k) -> sum(even k) + sum(odd k), in one loop. It changes the order of summing."""

    factor: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ReduceOp, rewriter: PatternRewriter) -> None:
        is_long = op.axes.data and sym.estimate(op.axes.data[-1].extent) >= 2 * self.factor
        if is_long and _is_slow(op) and not jam_refusal(op):
            _split_reduction(op, self.factor, rewriter)


@dataclass(frozen=True)
class Unroll(LoopPass):
    """Runs `factor` iterations of a loop side by side, inside one copy of the loops within it.

        loop.for parallel [i < 4] {
          %sum = loop.reduce arith.addf [k < 100] {
            %a = loop.load %x[k * 32 + i * 8 + lane] : vector<8xf32>

    becomes, with `factor=2`,

        loop.for parallel [i < 2] {
          %first, %second = loop.reduce arith.addf [k < 100] {
            %a = loop.load %x[k * 32 + i * 16 + lane] : vector<8xf32>
            %b = loop.load %x[k * 32 + i * 16 + lane + 8] : vector<8xf32>

    Without `loops`, it takes the loop around each vector reduction, or else the reduction itself.
    Reductions that are unrolled along their own axis change their order of summing.
    """

    name = "unroll"
    factor: int = 4

    def pattern(self, function: FuncOp) -> NestPattern:
        return UnrollNamedLoop(self.loops, self.factor)

    def run(self, function: FuncOp) -> None:
        if not 1 <= self.factor <= _LARGEST_FACTOR:
            raise self.error(f"expected a factor from 1 to {_LARGEST_FACTOR}, found {self.factor}")
        if self.loops or self.nests:
            super().run(function)
        elif (loops := self.free_loops(function)) and self.factor > 1:
            apply_in_order(loops, JamAroundReduction(self.factor), SplitReduction(self.factor))


def _is_slow(op: loop.ReduceOp) -> bool:
    """Whether it waits on the latency of its one sum. A guarded one is a border or a tail."""
    ops = op.body.block.ops
    most = _LARGEST_CHAIN if _chained_loads(op) >= _LONG_CHAIN else _LARGEST_BODY
    small = len(ops) <= most and not any("guard" in inner.properties for inner in ops)
    return small and len(op.results) == 1 and lanes_of(op.results[0].type) > 1


def _chained_loads(op: loop.ReduceOp) -> int:
    """The most loads in its body of which each needs the one before for its address."""
    chain: dict[SSAValue, int] = {}
    for inner in op.body.block.ops:
        before = max((chain.get(value, 0) for value in inner.operands), default=0)
        chain.update(dict.fromkeys(inner.results, before + isinstance(inner, loop.LoadOp)))
    return max(chain.values(), default=0)


def _host(op: loop.ReduceOp, factor: int) -> loop.AnyLoop | None:
    """The loop whose iterations can share the reduction's loop, if its lanes are results."""
    if any(use.operation.name == "vector.reduction" for use in op.results[0].uses):
        return None
    around = islice(loop.loops_around(op, directly=True), 2)
    loops = list(takewhile(lambda other: loop.kind_of(other) == "parallel", around))
    is_window = sym.estimate(sym.product(op.axes.indices())) <= _LONGEST_WINDOW
    is_window |= any(_slides(x, op) for x in op.body.ops if isinstance(x, loop.LoadOp))
    beside = op.parent.ops if op.parent else ()
    # The two vectors that cover a short row have a window each.
    folds = [other for other in beside if isinstance(other, loop.ReduceOp)]
    if len(folds) > 1 + is_window or any(other.axes != op.axes for other in folds):
        return None
    hosts = loops[::-1] if is_window else loops
    return next((host for host in hosts if can_jam(host, factor)), None)


def _slides(load: loop.LoadOp, op: loop.ReduceOp) -> bool:
    """Whether a step of the reduction moves it on by one lane."""
    return all(sym.coefficient(load.at[0], name) == 1 for name in (LANE, op.axes.names[-1]))


def _split_reduction(op: loop.ReduceOp, factor: int, rewriter: PatternRewriter) -> None:
    new: list[Operation] = []
    for axes, body in jammed_parts(op, factor):
        assert body.last_op is not None
        types = body.last_op.operand_types
        new.append(loop.ReduceOp.make([], types, [Region(body)], combiner=op.combiner, axes=axes))
    totals: list[SSAValue] = [result for part in new for result in part.results]
    while len(totals) > 1:
        new.append(bodies.uniform_op(op.combiner.data, totals[:2]))
        totals = [*totals[2:], new[-1].results[0]]
    rewriter.replace(op, new, totals)
