"""The pass that folds long reductions in parts, for the threads' sake and the caches'."""

from __future__ import annotations

from itertools import groupby

from xdsl.dialects.func import FuncOp
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import symbolic as sym
from fusewright.dialects import tile
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.products import reads_any
from fusewright.dialects.tile import Write
from fusewright.terms import term as T
from fusewright.terms.axes import count, size, step_along
from fusewright.terms.term import Axis, Term
from fusewright.transforms.passes import Choice, Pattern, PatternPass, walk_and_apply
from fusewright.transforms.tile import editing

# Elements of a part. It takes some microseconds, which pays for handing it to a thread.
_PART = 1 << 15
# Elements of a long loop: in a phase that is one tile, and in one that may have others to share.
_LONG_ALONE, _LONG = 4 * _PART, 32 * _PART
# Rows that are read side by side. The hardware prefetches that many streams.
_BAND = 16


def _is_long(axes: tuple[Axis, ...], phase: tile.PhaseOp) -> bool:
    """In a lone tile, an open size counts as long. A run with a short one then has no parts."""
    if isinstance(length := size(axes), int):
        return length >= (_LONG if phase.axes.data else _LONG_ALONE)
    return not phase.axes.data


def _long_folds(stage: tile.StageOp) -> list[T.Reduce]:
    if stage.axes.data or stage.phase.inner:
        return []
    values = (value for _, value in stage.writes())
    return [x for x in values if isinstance(x, T.Reduce) and _is_long(x.axes, stage.phase)]


def _column_folds(stage: tile.StageOp) -> list[T.Reduce]:
    """A reduction down the columns of a large matrix. A tile of it uses little of each page."""
    phase, fold = stage.phase, next((value for _, value in stage.writes()), None)
    if stage.axes.data or not phase.inner_axis or not isinstance(fold, T.Reduce):
        return []
    height, width = count(fold.axes), count([phase.inner_axis])
    if len(fold.axes) > 1 or min(height, width) < _BAND**2 or height * width < _LONG:
        return []
    (row,), column, extents = fold.axes, phase.inner_axis, stage.extents | dict(fold.axes)
    matrices = {
        read.source.key
        for read in T.reads(fold)
        if not read.looked_up and {row.name, column.name} <= read.symbols
        if step_along(read, row.name, extents) != 1
    }
    others = (op for step in phase.steps if step is not stage for op in step.walk())
    is_read_again = any(isinstance(op, tile.ReadOp) and op.tensor in matrices for op in others)
    return [fold] if matrices and not is_read_again else []


def _is_long_map(stage: tile.StageOp) -> bool:
    return bool(stage.axes.data) and not stage.reductions and _is_long(stage.axes.data, stage.phase)


class _PhaseForEachStage(Pattern):
    """One tile with a long reduction -> a phase for each long stage, and tensors for locals."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        stages = [step for step in op.steps if isinstance(step, tile.StageOp)]
        if op.axes.data or len(stages) < 2 or not editing.can_move_axes(op):
            return
        if not any(map(_long_folds, stages)):
            return
        for local in list(op.locals):
            tensor = tile.TensorOp.of(*tensor_type(local).data, "shared")
            rewriter.insert(tensor, InsertPoint.before(op))
            rewriter.replace(editing.allocation(local), [], tensor.results)
        is_long = {x: bool(_long_folds(x)) or _is_long_map(x) for x in stages}
        phases = []
        for lone, run in groupby(stages, lambda stage: stage if is_long[stage] else None):
            axes = lone.axes.data if lone else ()
            moved = [tile.StageOp.of(() if lone else x.axes.data, x.writes()) for x in run]
            phases.append(tile.PhaseOp.of(axes, moved, axes[-1] if axes else None))
        rewriter.replace(op, phases)


class _FoldByParts(Pattern):
    """fold(k) -> an earlier phase that folds each part of k, and a fold of those results."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.StageOp, rewriter: PatternRewriter) -> None:
        if not op.reductions:
            return
        phase, inner_axis = op.phase, op.phase.inner_axis
        folds = [x for x in _long_folds(op) or _column_folds(op) if not reads_any(x, phase.written)]
        if len(folds) != 1 or len(op.stores) != 1 or not editing.can_move_axes(phase):
            return
        (fold,), ((place, _),) = folds, op.writes()
        (name, extent), *inner = fold.axes
        steps = _BAND if inner_axis else max(_PART // max(count(inner), 1), 1)
        parts = Axis(sym.fresh_name("p", phase.names), extent // steps)

        def piece(start: sym.Index, length: sym.Index) -> Term:
            body = T.substitute(fold.body, {name: start + sym.symbol(name)})
            return T.reduction(fold.combiner, [Axis(name, length), *inner], body)

        axes = (*phase.outer_axes, parts, *filter(None, [inner_axis]))
        shape = tuple(axis.extent for axis in axes)
        held = T.read(
            editing.new_tensor(phase, fold.dtype, shape, "parts", rewriter), T.point(axes)
        )
        stage = tile.StageOp.of((), [Write(held, piece(parts.at * steps, steps))])
        rewriter.insert(tile.PhaseOp.of(axes, [stage], inner_axis), InsertPoint.before(phase))
        rest = piece(parts.extent * steps, extent % steps)
        total = T.apply(fold.combiner, T.reduction(fold.combiner, [parts], held), rest)
        rewriter.replace(op, tile.StageOp.of((), [Write(place, total)]))
        why = f"it reads {_BAND} whole rows at a time" if inner_axis else None
        self.remark(phase.origin, Choice(why or f"threads share {parts.extent} parts"))


class SplitReductions(PatternPass):
    """Folds a long reduction in parts of a fixed size, which threads can share.

        tile.phase [] { tile.stage [] { tile.reduce arith.addf [k0 < 4194304] {...} ... } }
        -> tile.phase [p0 < 128] { tile.stage [] { tile.reduce arith.addf [k0 < 32768] {...} ... } }
           tile.phase [] { tile.stage [] { tile.reduce arith.addf [p0 < 128] {...} ... } }

    Long stages that shared its one tile get phases of their own. The columns of a large matrix are
    folded in bands of rows, so that it is read in order. It changes the order of sums, but not with
    the number of threads.
    """

    name = "split-reductions"
    takes = "tile"
    patterns = (_PhaseForEachStage, _FoldByParts)

    def run(self, function: FuncOp) -> None:
        for pattern in self.patterns:
            walk_and_apply(function, pattern(self, function))
