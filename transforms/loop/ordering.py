"""Choosing which of two parallel loops goes innermost, and so into the vectors."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.dialects import loop, program
from fusewright.dialects.scalar import dtype_of
from fusewright.dialects.scopes import symbols_used
from fusewright.terms.term import Axis
from fusewright.transforms.loop.selection import KernelPass
from fusewright.transforms.loop.transposes import LARGEST_STEP
from fusewright.transforms.passes import apply_in_order

# Instructions for a vector that is transposed in registers, and for an access under a mask.
_TRANSPOSED, _MASKED = 3, 4
# A share of the present order's cost. The tile level chose that order, so a small gain won't do.
_WORTHWHILE = 0.7


@dataclass
class SwapForVectors(RewritePattern):
    """for i { for j { body } } -> for j { for i { body } }. Exact."""

    lanes: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ForOp, rewriter: PatternRewriter) -> None:
        outer = op.parent_op()
        if not (isinstance(outer, loop.ForOp) and _is_plain(outer) and _is_plain(op)):
            return
        if len(outer.block.ops) > 1 or outer.axes.names[0] in symbols_used(op):
            return
        if any(x.regions or isinstance(x, loop.LetOp | loop.RegisterTileOp) for x in op.block.ops):
            return
        extents = loop.extents_at(op)
        first, second = (
            Axis(name, ranges.longest(extent, extents))
            for name, extent in (*outer.axes.data, *op.axes.data)
        )
        if self._cost(op, first, second) < _WORTHWHILE * self._cost(op, second, first):
            op.properties["axes"], outer.properties["axes"] = outer.axes, op.axes
            rewriter.notify_op_modified(outer)

    def _cost(self, op: loop.ForOp, inner: Axis, outer: Axis) -> float:
        """Instructions for each element."""
        count = max(sym.estimate(inner.extent), 1)
        each = sum(self._instructions(x, inner, outer) for x in op.block.ops)
        return each * -(-count // self.lanes) / count

    def _instructions(self, op: Operation, inner: Axis, outer: Axis) -> int:
        if not isinstance(op, loop.LoadOp | loop.StoreOp):
            return 1
        if op.lookups:
            return 0 if sym.coefficient(op.at[0], inner.name) == 1 else self.lanes
        step, across = (sym.coefficient(op.at[0], axis.name) for axis in (inner, outer))
        if step in (0, 1):
            return _MASKED if step and sym.estimate(inner.extent) < self.lanes else 1
        is_store = isinstance(op, loop.StoreOp)
        if dtype_of(op.buffer.type).itemsize == 4 and not op.conditions:
            is_woven = not is_store or (across, outer.extent) == (1, step)
            if isinstance(step, int) and step in range(LARGEST_STEP + 1) and is_woven:
                return step
            if across == 1 and not is_store and sym.estimate(outer.extent) >= self.lanes:
                return _TRANSPOSED
        return self.lanes * (1 + is_store)


def _is_plain(op: loop.ForOp) -> bool:
    return op.kind.data == "parallel" and len(op.axes.data) == 1


class OrderLoops(KernelPass):
    """Interchanges the two innermost loops of a nest, where vectors along the other one cost less.

        loop.for parallel [i < 48] { loop.for parallel [j < 64] { ... loop.store %v, %y[j * 900 + i]
        -> loop.for parallel [j < 64] { loop.for parallel [i < 48] { ...

    That turns scattered stores into loads that can be transposed, and takes a loop of two or three
    steps out of the vectors. Exact.
    """

    name = "order-loops"

    def run(self, function: FuncOp) -> None:
        if (lanes := program.target_of(function).lanes) > 1:
            apply_in_order(self.free_loops(function), SwapForVectors(lanes))
