"""The pass that gives a sliding window a padded copy of its input."""

from __future__ import annotations

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.dialects import tile
from fusewright.dialects.products import reads_any
from fusewright.terms import term as T
from fusewright.terms.axes import count
from fusewright.terms.contraction import Window, windows
from fusewright.terms.term import Term
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile.rows import packed_whole

# In plain loads: what one under a mask costs, and what copying a vector does.
_MASKED, _COPY = 4, 4
# The masked loads must cost this many times as much as the copy.
_MARGIN = 4


def _sliding(fold: T.Reduce, stage: tile.StageOp) -> tuple[Term, Window] | None:
    """What slides along the innermost loop and meets the padding there, and its window."""
    factors = fold.body.args if T.applies(fold.body, "arith.mulf", "arith.muli") else [fold.body]
    for factor in factors:
        guarded = sym.symbols(*(x for term in T.walk(factor) for x in term.guard))
        for window in windows(factor, stage.loops, fold.axes):
            if window.position == stage.loops[-1] and window.position.name in guarded:
                return factor, window
    return None


class _PadWindows(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.StageOp, rewriter: PatternRewriter) -> None:
        if len(op.reductions) != 1 or op.names_loops or (lanes := self.target.lanes) == 1:
            return
        if (fold := next(iter(op.folds()), None)) is None or not (found := _sliding(fold, op)):
            return
        (operand, window), phase = found, op.phase
        if reads_any(operand, phase.written):
            return self.remark(phase.origin, Refusal("its input is made tile by tile"))
        if not self._pays(fold, window, lanes):
            why = "a copy would cost more than the masked loads at its borders"
            return self.remark(phase.origin, Refusal(why))
        copy = packed_whole(operand, op.loops, fold.axes, None, phase, rewriter)
        rewriter.replace(op, op.mapped(lambda x: T.rewrite(x, standing_for={operand: copy})))
        self.remark(phase.origin, Choice("the vectors at its borders would load under masks"))

    @staticmethod
    def _pays(fold: T.Reduce, window: Window, lanes: int) -> bool:
        """Whether masks cost much more than a copy. With a stride, they load lane by lane."""
        reach = count([window.tap]) * window.dilation // 2
        borders = min(2 * (reach + lanes) / max(count([window.position]), 1), 1)
        masked = _MASKED if window.stride == 1 else _MASKED * lanes
        return count(fold.axes) * borders * masked > _MARGIN * _COPY * window.stride


class PadWindows(PatternPass):
    """Copies a window's input with its padding, where the padding lies along the vectors. Exact.

        tile.reduce ... [k0 < 7] { tile.read %x[i0 + k0 - 3] if [3 <= i0 + k0, i0 + k0 <= 22] ...
        -> tile.phase [i0 < 26] { ... tile.write %0, %rows[i0] }
           tile.reduce ... [k0 < 7] { tile.read %rows[i0 + k0] ...

    With channels last, a vector lies wholly inside or outside, and `cut-borders` is enough.
    """

    name = "pad-windows"
    takes = "tile"
    patterns = (_PadWindows,)
