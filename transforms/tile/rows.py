"""The pass that lays out a product's first operand as register tiles read it."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.dialects import scalar, tile
from fusewright.dialects.products import reads_any
from fusewright.dialects.tile import Write
from fusewright.terms import term as T
from fusewright.terms.axes import by_step, count, size
from fusewright.terms.contraction import unslid, windows
from fusewright.terms.term import Axis, Term
from fusewright.transforms.passes import Choice, Outcome, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing
from fusewright.transforms.tile.axes import row_axes


def packed_whole(
    a: Term,
    outer: Sequence[Axis],
    depth: Sequence[Axis],
    innermost: Axis | None,
    phase: tile.PhaseOp,
    rewriter: PatternRewriter,
) -> Term:
    """A read of `a` from a plain tensor, in which overlapping windows share their elements."""
    last = [innermost] if innermost else []
    axes = [axis for axis in (*outer, *depth) if axis.name in a.symbols and axis not in last]
    index = {axis.name: axis.at for axis in axes + last}
    slid = False
    for window in windows(a, outer, [axis for axis in depth if axis not in last]):
        if found := unslid(a, window):
            a, swept, index[window.position.name] = found
            axes = [swept if x == window.position else x for x in axes if x != window.tap]
            slid = True
    a = T.substitute(a, {}, dict(axes + last))
    axes = (by_step(axes, a) if slid else axes) + last
    tensor = editing.precomputed(a, axes, phase, "rows", rewriter)
    return T.read(tensor, (index[axis.name] for axis in axes))


class _PackRows(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        if op.rows or op.paired or isinstance(op.accumulate.a.owner, scalar.RescaleOp):
            return
        a, phase, depth = op.factors().a, op.phase, op.over.data
        rows, is_own = row_axes(phase), reads_any(a, phase.written)
        innermost, why = self._need(op, a, rows)
        outcome: Outcome
        if why is None:
            outcome = Refusal("register tiles can read the first operand where it is")
        elif op.column.name in a.symbols or (is_own and phase.inner):
            outcome = Refusal("the first operand differs from column to column")
            return self.remark(phase.origin, outcome)
        elif is_own or not (phase.inner or windows(a, [*rows, *op.batch], depth)):
            a = self._in_tile(op, a, rewriter)
            outcome = Choice(f"each tile copies its rows of the first operand, since {why}")
        else:
            outer = [*(x for x in phase.outer_axes if x not in rows), *op.batch, *rows]
            a = packed_whole(a, outer, depth, innermost, phase, rewriter)
            outcome = Choice(f"the first operand is copied once for all tiles, since {why}")
        self.remark(phase.origin, outcome)

        loops, members = (depth[:-1], depth[-1:]) if op.group > 1 else (depth, ())
        if op.is_packed:
            loops, members = (), depth
        if (ordered := (*by_step(loops, a), *members)) != depth or why:
            rewriter.replace(op, op.rebuilt(ordered, a=a))

    def _need(
        self, op: tile.ProductOp, a: Term, rows: list[Axis]
    ) -> tuple[Axis | None, str | None]:
        """The axis that has to come last in the copy, if any, and why `a` needs a copy."""
        depth, steps = op.over.data, op.steps_along_depth(a)
        if op.group > 1 and not (steps and steps[-1] == 1):
            return depth[-1], f"each lane takes {op.group} narrow neighbours at a time"
        taps = [window.tap for window in windows(a, rows, depth)]
        channels = [axis for axis in depth if axis not in taps]
        is_wide = taps and count(channels) >= 2 * self.target.lanes
        if is_wide and op.group == 1 and by_step(depth, a)[-1] in taps:
            return channels[-1], "a row would read a cache line for each channel"
        if steps is None:
            return None, "it is computed, padded or gathered"
        if 1 not in steps and size(rows) != 1:
            return None, "its neighbours along the depth lie apart"
        return None, "the schedule asks for it" if op.phase.kernel.copies else None

    @staticmethod
    def _in_tile(op: tile.ProductOp, a: Term, rewriter: PatternRewriter) -> Term:
        axes = (*(axis for axis in op.batch if axis.name in a.symbols), *op.over.data)
        shape = tuple(axis.extent for axis in axes)
        place = T.read(editing.new_local(op, a.dtype, shape, "rows", rewriter), T.point(axes))
        rewriter.insert(tile.StageOp.of(axes, [Write(place, a)]), InsertPoint.before(op))
        return place


class PackRows(PatternPass):
    """Copies a product's first operand where register tiles cannot read it, or not quickly.

        tile.product [n0 < 64] over [k0 < 32] ... { ... %a = math.tanh %x ... }
        -> tile.stage [k0 < 32] { ... %0 = math.tanh %x  tile.write %0, %rows[k0] }
           tile.product [n0 < 64] over [k0 < 32] ... { %a = tile.read %rows[k0] ... }

    A tile makes its own copy if no other would repeat it. Otherwise an earlier phase makes one,
    such as the padded image of a convolution. The depth axes are put in the order of memory,
    which changes how the sums round.
    """

    name = "pack-rows"
    takes = "tile"
    patterns = (_PackRows,)
