"""Summing long runs of floats block by block, so that their rounding errors do not pile up."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.dialects import loop, scalar
from fusewright.dialects.attributes import AxesAttr
from fusewright.terms.term import Axis
from fusewright.transforms.loop.copying import moved_properties
from fusewright.transforms.passes import FunctionPass

# Steps. A running sum of a few hundred like terms is off by a few millionths of itself.
_BLOCK = 128
_LONGEST_SUM = 4 * _BLOCK


@dataclass(frozen=True)
class BlockSums(FunctionPass):
    """A long sum of floats -> the sum of its blocks' sums. It changes rounding, for the better.

    A running sum that has grown far past its terms rounds each of them the same way.
    """

    name = "block-sums"
    takes = "loop"

    def run(self, function: FuncOp) -> None:
        for op in [op for op in function.walk() if isinstance(op, loop.ReduceOp)]:
            while op.combiner.data == "arith.addf" and _steps(op, op.axes.data) > _LONGEST_SUM:
                _nest(op)


def _steps(op: loop.ReduceOp, axes: tuple[Axis, ...]) -> int:
    extents = loop.extents_at(op)
    most = sym.product(ranges.bound(extent, extents, upper=True) or 1 for _, extent in axes)
    return sym.estimate(most, sym.Guess.LENGTH)


def _nest(op: loop.ReduceOp) -> None:
    """Move the innermost steps into a reduction of their own."""
    *outer, (name, extent) = op.axes.data
    inner = [Axis(name, extent)]
    while outer and _steps(op, (outer[-1], *inner)) <= _LONGEST_SUM:
        inner.insert(0, outer.pop())
    if _steps(op, tuple(inner)) > _LONGEST_SUM:
        folds = (other for other in op.walk() if isinstance(other, loop.ReduceOp))
        taken = {*loop.extents_at(op), *(name for fold in folds for name in fold.axes.names)}
        block = Axis(sym.fresh_name("b", taken), sym.ceil_div(extent, _BLOCK))
        start = block.at * _BLOCK
        for step in op.body.walk():
            step.properties = moved_properties(step, {name: start + sym.symbol(name)}, {})
        outer, inner = [*outer, block], [Axis(name, sym.minimum(_BLOCK, extent - start))]
    body = Region(op.body.detach_block(0))
    part = loop.ReduceOp.make([], op.result_types, [body], combiner=op.combiner, axes=inner)
    op.body.add_block(Block([part, scalar.YieldOp.make(part.results)]))
    op.properties["axes"] = AxesAttr(tuple(outer))
