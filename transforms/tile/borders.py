"""The pass that takes guards out of loops, so that only borders pay for them."""

from __future__ import annotations

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import tile
from fusewright.dialects.products import is_weight
from fusewright.dialects.tile.bodies import expressions, guarded_ops
from fusewright.dialects.tile.tensors import accesses, is_local
from fusewright.terms import guards
from fusewright.terms.term import Term
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal

# Only this many innermost loops gain from windows of a fixed size.
_PEELED_LOOPS = 2


def transposes_rows(stage: tile.StageOp) -> bool:
    """Whether it accesses a tensor in which rows are neighbours, and its innermost loop is not."""
    outer, loops = stage.phase.outer_axes, stage.loops
    if not outer or outer[-1] == loops[-1] or stage.reductions:
        return False
    for access in accesses(stage):
        if not (is_local(access.accessed) or access.lookups):
            offset = access.distance(stage.extents)
            affine = sym.map_atoms(offset, lambda x: 0 if isinstance(x, sym.Call) else None)
            row, column = (sym.coefficient(affine, x.name) for x in (outer[-1], loops[-1]))
            if row == 1 and column not in (0, 1):
                return True
    return False


def _line_width(stage: tile.StageOp) -> Index | None:
    """The width of the image whose pixels are the stage's rows, if it slides or transposes."""
    outer, loops = stage.phase.outer_axes, stage.loops
    if not outer or outer[-1] == loops[-1]:
        return None
    atoms = sym.atoms(*(index for fold in stage.reductions for index in expressions(fold)))
    remainders = [x.args for x in atoms if isinstance(x, sym.Call) and x.function == "mod"]
    if transposes_rows(stage):
        remainders = [
            x.args
            for x in sym.atoms(*expressions(stage))
            if isinstance(x, sym.Call) and x.function in ("div", "mod")
        ]
    widths = (by for top, by in remainders if top == outer[-1].at)
    fixed = (
        by for by in widths if sym.symbols(by).isdisjoint(dict(loops)) and sym.estimate(by) > 0
    )
    return min(fixed, key=str, default=None)


def _clampable(terms: list[Term], innermost: str | None) -> list[str]:
    """The taps that can skip the padding. Lanes of the innermost loop must all take the same."""
    folds = (fold for term in terms for fold in guards.outermost_folds(term))
    taps = ((fold, tap) for fold in folds for tap in fold.axes)
    return sorted(
        {tap.name for fold, tap in taps if guards.limits(fold, tap, innermost, is_weight)}
    )


class _CutBorders(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.StageOp, rewriter: PatternRewriter) -> None:
        if op.names_loops:
            return
        width, has_guards = _line_width(op), any(inner.guard for inner in guarded_ops(op))
        if width is None and not has_guards:
            return
        terms, names = [term for write in op.writes() for term in write], [a.name for a in op.loops]
        line = sym.fresh_name("y", op.phase.names)
        if width is not None:
            row = op.phase.outer_axes[-1].name
            terms = [guards.in_lines(term, row, sym.symbol(line), width) for term in terms]
        found = {name: list(guards.cuts(name, terms, [*names, line])) for name in names}
        cut = [name for name in names if any(x.exact for x in found[name])]
        peel = [name for name in names[-_PEELED_LOOPS:] if not all(x.exact for x in found[name])]
        clamp = _clampable(terms, names[-1] if names else None)
        done = {
            f"its rows run line by line, {width} at a time": width,
            f"loops over {', '.join(cut)} are cut where a guard changes": cut,
            f"windows inside the borders of {', '.join(peel)} test nothing": peel,
            f"the taps {', '.join(clamp)} skip the padding": clamp,
        }
        if not any(done.values()):
            why = "no guard changes at a fixed place along one of its loops"
            return self.remark(op.phase.origin, Refusal(why))
        op.set(lines=width, cut=cut or None, peel=peel or None, clamp=clamp or None)
        rewriter.notify_op_modified(op)
        self.remark(op.phase.origin, Choice("; ".join(text for text in done if done[text])))


class CutBorders(PatternPass):
    """Has a stage's loops cut where its guards change, so that each part runs without them.

        tile.stage [] { tile.reduce ... [k0 < 3] { tile.read %x[...] if [1 <= i0 + k0, ...] ...
        -> tile.stage [] peel [i0] clamp [k0] { ...

    The interior of a padded window then tests nothing, and each part of a concatenation reads
    only its own operand. It is exact: padding is skipped only where it adds nothing.
    """

    name = "cut-borders"
    takes = "tile"
    patterns = (_CutBorders,)
