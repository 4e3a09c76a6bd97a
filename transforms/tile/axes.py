"""Passes that split and merge axes, so that addresses step evenly and loops are long."""

from __future__ import annotations

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import tile
from fusewright.dialects.base import parent_of
from fusewright.dialects.tile.bodies import Reader, expressions, reindex
from fusewright.dialects.tile.products import products_in
from fusewright.dialects.tile.tensors import accesses
from fusewright.terms import axes as spaces
from fusewright.terms.term import Axis
from fusewright.transforms.passes import Pattern, PatternPass
from fusewright.transforms.tile.editing import can_move_axes


def _extents_in(op: Operation) -> dict[str, Index]:
    """The variables that an op of a step's body can use, and its own if it is a reduction."""
    if isinstance(op, tile.StepOp):
        return op.extents
    return _extents_in(parent_of(op)) | dict(op.axes.data if isinstance(op, tile.ReduceOp) else ())


class _SplitDividedAxes(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        while can_move_axes(op) and self._split_one(op):
            rewriter.notify_op_modified(op)

    @staticmethod
    def _split_one(phase: tile.PhaseOp) -> bool:
        if not any(sym.depth(index) for index in expressions(phase)):
            return False
        taken = phase.names
        for op in phase.walk():
            if not isinstance(op, tile.PhaseOp | tile.StageOp | tile.ReduceOp):
                continue
            if (found := spaces.split(op.axes.data, expressions(op), taken)) is None:
                continue
            axes, at = found
            op.set(axes=axes)
            if isinstance(op, tile.PhaseOp):
                if op.inner and op.inner.data in at:
                    op.set(inner=next(axis.name for axis in axes if axis.name not in taken))
                op.reindex(at)
            else:
                reindex(op.body.block, at, _extents_in(op))
            return True
        return False


class SplitAxes(PatternPass):
    """Splits each axis that an index divides by one of its factors. Exact.

        tile.phase [i0 < 32] { ... tile.read %x[div(i0, 8)] ... }
        -> tile.phase [i0 < 4, i1 < 8] { ... tile.read %x[i0] ... }

    Addresses then step evenly, and the groups of a convolution become a batch axis. It leaves
    phases alone that have products or sizes.
    """

    name = "split-axes"
    takes = "tile"
    patterns = (_SplitDividedAxes,)


def _flatten(step: tile.StepOp) -> None:
    for access in accesses(step):
        if len(access.at) > 1 and not isinstance(access, tile.AccumulateOp):
            access.set(index=[access.distance(_extents_in(access))])


def _merge_reduction(fold: tile.ReduceOp) -> None:
    if len(fold.axes.data) > 1:
        ordered = spaces.by_step(fold.axes.data, Reader().yielded(fold.body.block))
        axes, gone = spaces.merged(ordered, expressions(fold))
        fold.set(axes=axes)
        if gone:
            reindex(fold.body.block, gone, _extents_in(fold))


def _merge_own_axes(stage: tile.StageOp) -> None:
    for fold in reversed([op for op in stage.walk() if isinstance(op, tile.ReduceOp)]):
        _merge_reduction(fold)
    if len(stage.axes.data) > 1:
        axes, gone = spaces.merged(stage.axes.data, expressions(stage))
        if gone:
            stage.set(axes=axes)
            stage.reindex(gone)


def _merge_depth(product: tile.ProductOp) -> None:
    depth = product.over.data
    # The members of a group stay an axis of their own.
    loops, members = (depth[:-1], depth[-1:]) if product.members else (depth, ())
    axes, gone = spaces.merged(loops, expressions(product))
    if gone:
        product.set(over=(*axes, *members))
        product.reindex(gone)


def _merge_shared_axes(phase: tile.PhaseOp) -> None:
    # Only the last axis of a run keeps its name, and the inner one has to.
    if len(phase.axes.data) > 1 and phase.inner_axis in (None, phase.axes.data[-1]):
        axes, gone = spaces.merged(phase.axes.data, expressions(phase))
        if gone:
            phase.set(axes=axes)
            phase.reindex(gone)


def row_axes(phase: tile.PhaseOp) -> list[Axis]:
    """The last outer axes of a phase, as far as no product's `b` varies along them."""
    varying = {name for op in products_in(phase) for name in phase.explicit(op.factors().b).symbols}
    outer = list(phase.outer_axes)
    first = max((n + 1 for n, axis in enumerate(outer) if axis.name in varying), default=0)
    return outer[first:]


def _merge_rows(phase: tile.PhaseOp) -> None:
    """Rows need not be neighbours in memory: a register tile has a pointer for each."""
    if len(rows := row_axes(phase)) > 1:
        row, at = spaces.as_one(rows, sym.fresh_name("m", phase.names))
        phase.set(axes=[*(axis for axis in phase.axes.data if axis not in rows), row])
        phase.reindex(at)


class _MergeAxes(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        steps = op.steps
        if any(step.names_loops for step in steps):
            return
        for step in steps:
            _flatten(step)
            if isinstance(step, tile.ProductOp):
                _merge_depth(step)
            elif isinstance(step, tile.StageOp):
                _merge_own_axes(step)
        if can_move_axes(op):
            _merge_shared_axes(op)
        elif not op.sizes and products_in(op):
            _merge_rows(op)
        rewriter.notify_op_modified(op)


class MergeAxes(PatternPass):
    """Gives each access one index, and merges the axes that then run together. Exact.

        tile.phase [i0 < 7, i1 < 9] { ... tile.read %x[i0, i1] ... }
        -> tile.phase [i1 < 63] { ... tile.read %x[i1] ... }

    Long loops fill vectors. The row axes of products always become one, with divisions if need
    be, so that a register tile can take rows from two lines of an image. A reduction's axes are
    first put in the order of memory, which changes how its sum rounds.
    """

    name = "merge-axes"
    takes = "tile"
    patterns = (_MergeAxes,)
