"""The pass that gives all threads a share of work that would be one tile."""

from __future__ import annotations

from itertools import groupby
from typing import ClassVar

from xdsl.dialects.func import FuncOp
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import symbolic as sym
from fusewright.dialects import tile
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.products import reads_any
from fusewright.dialects.tile import Write
from fusewright.terms import term as T
from fusewright.terms.axes import count, size
from fusewright.terms.term import Axis, Term
from fusewright.transforms.passes import Choice, Pattern, PatternPass, walk_and_apply
from fusewright.transforms.tile import editing

# Elements of a part. It takes some microseconds, which pays for handing it to a thread.
_PART = 1 << 15
# Elements of a long loop: in a phase that is one tile, and in one that may have others to share.
_LONG_ALONE, _LONG = 4 * _PART, 32 * _PART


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


def _is_long_map(stage: tile.StageOp) -> bool:
    return bool(stage.axes.data) and not stage.reductions and _is_long(stage.axes.data, stage.phase)


class _PhaseForEachStage(Pattern):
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
            rewriter.replace(local.owner, [], tensor.results)  # type: ignore[arg-type]
        is_long = {x: bool(_long_folds(x)) or _is_long_map(x) for x in stages}
        phases = []
        for lone, run in groupby(stages, lambda stage: stage if is_long[stage] else None):
            axes = lone.axes.data if lone else ()
            moved = [tile.StageOp.of(() if lone else x.axes.data, x.writes()) for x in run]
            phases.append(tile.PhaseOp.of(axes, moved, axes[-1] if axes else None))
        rewriter.replace(op, phases)


class _FoldByParts(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.StageOp, rewriter: PatternRewriter) -> None:
        phase = op.phase
        folds = [x for x in _long_folds(op) if not reads_any(x, phase.written)]
        if len(folds) != 1 or len(op.stores) != 1 or not editing.can_move_axes(phase):
            return
        (fold,), ((place, _),) = folds, op.writes()
        (name, extent), *inner = fold.axes
        steps = max(_PART // max(count(inner), 1), 1)
        parts = Axis(sym.fresh_name("p", phase.names), extent // steps)

        def piece(start: sym.Index, length: sym.Index) -> Term:
            body = T.substitute(fold.body, {name: start + sym.symbol(name)})
            return T.reduction(fold.combiner, [Axis(name, length), *inner], body)

        axes = (*phase.axes.data, parts)
        shape = tuple(axis.extent for axis in axes)
        held = T.read(
            editing.new_tensor(phase, fold.dtype, shape, "parts", rewriter), T.point(axes)
        )
        stage = tile.StageOp.of((), [Write(held, piece(parts.at * steps, steps))])
        rewriter.insert(tile.PhaseOp.of(axes, [stage]), InsertPoint.before(phase))
        rest = piece(parts.extent * steps, extent % steps)
        total = T.apply(fold.combiner, T.reduction(fold.combiner, [parts], held), rest)
        rewriter.replace(op, tile.StageOp.of((), [Write(place, total)]))
        self.remark(phase.origin, Choice(f"threads share {parts.extent} parts"))


class SplitReductions(PatternPass):
    """Folds a long reduction in parts of a fixed size, which threads can share.

        tile.phase [] { tile.stage [] { tile.reduce arith.addf [k0 < 4194304] {...} ... } }
        -> tile.phase [p0 < 128] { tile.stage [] { tile.reduce arith.addf [k0 < 32768] {...} ... } }
           tile.phase [] { tile.stage [] { tile.reduce arith.addf [p0 < 128] {...} ... } }

    Long stages that shared its one tile get phases of their own. It changes the order of sums,
    but not with the number of threads.
    """

    name = "split-reductions"
    takes = "tile"
    patterns: ClassVar = (_PhaseForEachStage, _FoldByParts)

    def run(self, function: FuncOp) -> None:
        for pattern in self.patterns:
            walk_and_apply(function, pattern(self, function))
