"""The pass that turns gathers of single elements into loads of whole vectors."""

from __future__ import annotations

from functools import partial

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.dialects import tile
from fusewright.dialects.graph.indexed import axes_of
from fusewright.terms import term as T
from fusewright.terms.axes import count
from fusewright.terms.term import Axis, Term
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing

# Reads of each element of a table, on average, that pay for transposing it.
_FEWEST_READS = 6


def _shared_axis(read: T.Read, stage: tile.StageOp, lanes: int) -> Axis | None:
    """The longest axis of the table along which the looked-up place stays the same."""
    if not read.looked_up or read.source.placement or read.source.key in stage.phase.written:
        return None

    # A place that comes from a local changes along all of the phase's axes.
    explicit = stage.phase.explicit(read)

    def is_own(axis: Axis) -> bool:
        using = [i for i in (*explicit.indices, *explicit.guard) if axis.name in sym.symbols(i)]
        return using == [axis.at] and axis.at in read.indices and count([axis]) >= 2 * lanes

    axes = (*stage.axes.data, *(stage.phase.axes.data if stage.phase.inner else ()))
    return max(filter(is_own, axes), key=lambda axis: count([axis]), default=None)


class _GatherRows(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.StageOp, rewriter: PatternRewriter) -> None:
        if not any(
            isinstance(x, tile.ReadOp) and x.lookups for fold in op.reductions for x in fold.walk()
        ):
            return
        phase, lanes = op.phase, self.target.lanes
        if not editing.can_move_axes(phase) or lanes == 1:
            return
        value = op.writes()[0].value
        found = ((x, axis) for x in T.reads(value) if (axis := _shared_axis(x, op, lanes)))
        for read, axis in found:
            place = read.indices.index(axis.at)
            if sym.product(read.source.shape[place + 1 :]) == 1:
                return
            reads = count((*op.loops, *T.reduced_axes(value)))
            if reads < _FEWEST_READS * sym.estimate(sym.product(read.source.shape)):
                why = "it reads too little of its table to pay for a transposed copy"
                return self.remark(phase.origin, Refusal(why))
            rows = self._transposed(read, place, phase, rewriter)
            new = op.mapped(partial(T.replace_reads, replace={read: rows}.get))
            rewriter.replace(op, new)
            owner = new if axis in new.axes.data else phase
            owner.set(axes=[*(x for x in owner.axes.data if x != axis), axis])
            phase.set(inner=axis.name if owner is phase else None)
            why = f"each place that it looks up gives a row of {axis.extent}"
            return self.remark(phase.origin, Choice(why))

    @staticmethod
    def _transposed(
        read: T.Read, place: int, phase: tile.PhaseOp, rewriter: PatternRewriter
    ) -> Term:
        axes = axes_of(read.source.shape)
        order = sorted(range(len(axes)), key=lambda n: n == place)
        element = T.read(read.source, T.point(axes))
        table = editing.precomputed(element, [axes[n] for n in order], phase, "table", rewriter)
        return T.read(table, (read.indices[n] for n in order), read.guard)


class GatherRows(PatternPass):
    """Transposes a table that a reduction looks elements up in, so that each lookup gives a row.

        tile.phase [c < 64, p < 900] inner p { ... tile.read %x[c, %place] ... }
        -> tile.phase [i1 < 400, i0 < 64] inner i0 { ... tile.write %0, %table[i1, i0] }
           tile.phase [p < 900, c < 64] inner c { ... tile.read %table[%place, c] ... }

    Sampling an image at the same points in all channels then takes whole vectors. Exact.
    """

    name = "gather-rows"
    takes = "tile"
    patterns = (_GatherRows,)
