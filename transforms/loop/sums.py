"""Summing long runs of floats block by block, so that their rounding errors do not pile up."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.dialects import loop, scalar
from fusewright.dialects.attributes import AxesAttr
from fusewright.terms.term import Axis
from fusewright.transforms.loop.copying import moved_properties
from fusewright.transforms.passes import FunctionPass, apply_in_order

# Steps. A running sum of a few hundred like terms is off by a few millionths of itself.
_BLOCK = 128
_LONGEST_SUM = 4 * _BLOCK


class NestLongSum(RewritePattern):
    """sum(k) -> sum(block) of sum(k in the block), until no sum is long. It changes rounding."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ReduceOp, rewriter: PatternRewriter) -> None:
        while op.combiner.data == "arith.addf" and _steps(op, op.axes.data) > _LONGEST_SUM:
            _nest(op)
            rewriter.notify_op_modified(op)


class BlockSums(FunctionPass):
    """Turns a long sum of floats into the sum of its blocks' sums.

        loop.reduce arith.addf [k < 1024] {
          %term = loop.load %x[k] : f32

    becomes

        loop.reduce arith.addf [b0 < 8] {
          loop.reduce arith.addf [k < min(-b0 * 128 + 1024, 128)] {
            %term = loop.load %x[b0 * 128 + k] : f32

    It changes rounding, for the better: a running sum that has grown far past its terms rounds
    each of them the same way.
    """

    name = "block-sums"
    takes = "loop"

    def run(self, function: FuncOp) -> None:
        apply_in_order(loop.loops_in(function), NestLongSum())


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
