"""Passes that keep a tile's own values in L1: in few buffers, and a few rows at a time."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import symbolic as sym
from fusewright.dialects import tile
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.tile.kernels import step_of, sweep_around
from fusewright.dialects.tile.products import products_in
from fusewright.dialects.tile.tensors import accesses, is_local, writers
from fusewright.terms import term as T
from fusewright.terms.axes import live
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing


def _overwritable(stage: tile.StageOp, place: sym.Index) -> Iterator[SSAValue]:
    """The locals that a stage reads only at one place, for the element that it then writes."""
    (store,), extents = stage.stores, stage.extents
    if not sym.symbols(*store.at).issuperset(a.name for a in live(stage.axes.data)):
        return  # A second write to one place would start from the first one's result.
    reads = [op for op in accesses(stage) if op is not store and is_local(op.accessed)]
    dtype = tensor_type(store.accessed).dtype
    for local in dict.fromkeys(op.accessed for op in reads):
        own = (op for op in reads if op.accessed is local)
        is_in_place = all(
            not (op.guard or op.lookups) and op.distance(extents) == place for op in own
        )
        if is_in_place and tensor_type(local).dtype == dtype:
            yield local


class _OverwriteOperand(Pattern):
    """b[i] = f(a[i]) -> a[i] = f(a[i]), for locals, where no later step reads `a`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.StageOp, rewriter: PatternRewriter) -> None:
        if len(stores := op.stores) != 1 or stores[0].guard or stores[0].lookups:
            return
        if not is_local(result := stores[0].accessed) or len(writers(result)) > 1:
            return
        place = stores[0].distance(op.extents)
        if not (found := [local for local in _overwritable(op, place) if local is not result]):
            return
        steps, origin = op.phase.steps, op.phase.origin
        later = set(steps[steps.index(op) + 1 :])
        if sweep := sweep_around(op):  # Its next block needs what steps outside it have made.
            later.update(step for step in steps if sweep_around(step) is not sweep)
        dead = (x for x in found if later.isdisjoint(step_of(use.operation) for use in x.uses))
        if (home := next(dead, None)) is None:
            return self.remark(origin, Refusal("a later step still needs the operand"))
        if tensor_type(home).shape != tensor_type(result).shape:
            for access in editing.accesses_to(result):
                access.set(index=[access.distance(step_of(access).extents)])
        rewriter.replace(editing.allocation(result), [], [home])
        self.remark(origin, Choice("a stage overwrites an operand that nothing needs afterwards"))


class _WorkInResult(Pattern):
    """result[i] = f(local[i]) -> result[i] = f(result[i]), for a local that is larger than L1."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.StageOp, rewriter: PatternRewriter) -> None:
        phase, stores = op.phase, op.stores
        if phase.inner or op.next_op or op.parent_op() is not phase or len(stores) != 1:
            return
        (store,), steps = stores, phase.steps
        if store.guard or store.lookups or is_local(result := store.accessed):
            return
        users = [x for step in steps for x in accesses(step) if x.accessed is result]
        if users != [store] or len(writers(result)) > 1 or op.reductions:
            return
        own = sym.flatten(T.point(op.axes.data), op.axes.indices())
        if not sym.symbols(start := store.distance(op.extents) - own).isdisjoint(op.axes.names):
            return
        for local in _overwritable(op, own):
            kind, uses = tensor_type(local), editing.accesses_to(local)
            is_whole = sym.product(kind.shape) == sym.product(op.axes.indices())
            is_plain = all(
                isinstance(step_of(x), tile.StageOp) and len(step_of(x).stores) == 1 for x in uses
            )
            if is_whole and is_plain and kind.typical_bytes > self.target.l1:
                for access in uses:
                    access.set(index=[start + access.distance(step_of(access).extents)])
                rewriter.replace(editing.allocation(local), [], [result])
                why = "a local that would not stay in L1 lies in the result instead"
                return self.remark(phase.origin, Choice(why))


class ReuseBuffers(PatternPass):
    """Has a pointwise stage overwrite a local that no later step needs. Exact.

        tile.stage [i1 < 64] { %0 = tile.read %a[i1] ... tile.write %1, %b[i1] }
        -> tile.stage [i1 < 64] { %0 = tile.read %a[i1] ... tile.write %1, %a[i1] }

    A long local from which the last stage makes the result lies in the result's memory.
    """

    name = "reuse-buffers"
    takes = "tile"
    patterns = (_OverwriteOperand, _WorkInResult)


def _goes_in_strips(step: Operation) -> bool:
    """Any stage but a window, whose neighbouring rows share loads that a strip would part."""
    return isinstance(step, tile.StageOp) and all(len(fold.axes) < 2 for fold in step.folds())


class _StripMine(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        if op.inner or not products_in(op):
            return
        for scope in (op, *(x for x in op.body.ops if isinstance(x, tile.SweepOp))):
            steps = [x for x in scope.body.ops if not isinstance(x, tile.LocalOp)]
            for are_stages, run in groupby(steps, _goes_in_strips):
                if are_stages and len(stages := list(run)) > 1:
                    self._wrap(op, stages, rewriter)

    def _wrap(
        self, phase: tile.PhaseOp, stages: list[Operation], rewriter: PatternRewriter
    ) -> None:
        used = {op.accessed for stage in stages for op in accesses(stage)}
        per_row = sum(tensor_type(local).typical_bytes for local in filter(is_local, used))
        rows = max(self.target.l1 // 2 // max(per_row, 1), 1)
        if rows >= phase.tile[phase.outer_axes[-1].name]:
            return self.remark(phase.origin, Refusal("all of the tile's rows stay in L1"))
        strips = tile.StripsOp.make(regions=[Region(body := Block())], rows=rows)
        rewriter.insert(strips, InsertPoint.after(stages[-1]))
        for stage in stages:
            stage.detach()
            body.add_op(stage)
        why = f"a strip of {rows} x {per_row} bytes stays in L1 from stage to stage"
        if per_row > self.target.l1 // 2:
            why = f"a row's {per_row} bytes are over half of L1, so the stages take one at a time"
        self.remark(phase.origin, Choice(why))


class StripMine(PatternPass):
    """Has the stages between products take a few rows through all of them, then the next. Exact.

        tile.stage [] {...}  tile.stage [i1 < 1024] {...}
        -> tile.strips 4 { tile.stage [] {...}  tile.stage [i1 < 1024] {...} }

    A product wants a tall tile, whose locals would not stay in L1 through a softmax.
    """

    name = "strip-mine"
    takes = "tile"
    patterns = (_StripMine,)
