"""The pass that has an epilogue take a window's result from a register."""

from __future__ import annotations

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.dialects import tile
from fusewright.dialects.tile import Write
from fusewright.dialects.tile.kernels import step_of
from fusewright.dialects.tile.tensors import is_local, readers, writers
from fusewright.terms import term as T
from fusewright.terms.contraction import windows
from fusewright.terms.term import Term
from fusewright.transforms.passes import Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing


def _window_behind(read: tile.ReadOp) -> tuple[tile.StageOp, Write] | None:
    """The stage that fills a local, if all it does is fold a sliding window."""
    stores = writers(read.tensor) if is_local(read.tensor) else []
    if len(stores) != 1 or not isinstance(stage := step_of(stores[0]), tile.StageOp):
        return None
    if not stage.reductions or len(writes := stage.writes()) != 1 or stage.contraction():
        return None
    fold = writes[0].value
    is_window = isinstance(fold, T.Reduce) and windows(fold, stage.loops, fold.axes)
    return (stage, writes[0]) if is_window else None


def _obstacle(window: tile.StageOp, read: tile.ReadOp, reader: tile.StageOp) -> Refusal | None:
    (store,) = window.stores
    if len(readers(read.tensor)) > 1:
        return Refusal("its result is read more than once, so it would be computed again")
    if reader.reductions:
        return Refusal("its reader is a reduction")
    is_same = (read.at, set(reader.axes.data)) == (store.at, set(window.axes.data))
    if not is_same or read.guard or store.guard or read.lookups:
        return Refusal("its reader takes it at another place than its own")
    sources = (op.tensor for op in window.walk() if isinstance(op, tile.ReadOp))
    if any(len(writers(tensor)) > 1 for tensor in sources):
        return Refusal("what it reads is overwritten")
    return None


class _InlineWindows(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.StageOp, rewriter: PatternRewriter) -> None:
        inlined: dict[tile.StageOp, Write] = {}
        for read in op.walk() if op.phase.locals and not op.names_loops else ():
            if isinstance(read, tile.ReadOp) and (found := _window_behind(read)):
                self.remark(op.phase.origin, refusal := _obstacle(found[0], read, op))
                inlined.update([] if refusal else [found])
        if not inlined:
            return
        values: dict[Term, Term] = dict(inlined.values())
        writes = [Write(*(T.replace_reads(x, values.get) for x in write)) for write in op.writes()]
        rewriter.replace(op, tile.StageOp.of(op.axes.data, writes))
        for window in inlined:
            local = editing.allocation(window.stores[0].accessed)
            rewriter.erase(window)
            rewriter.erase(local)


class InlineWindows(PatternPass):
    """Moves a sliding window into the one pointwise stage that reads it. Exact.

        tile.stage [] { %0 = tile.reduce ...  tile.write %0, %local[] }
        tile.stage [] { %1 = tile.read %local[]  %2 = math.tanh %1 ... }
        -> tile.stage [] { %1 = tile.reduce ...  %2 = math.tanh %1 ... }

    A depthwise convolution then hands its sums to its activation in registers.
    """

    name = "inline-windows"
    takes = "tile"
    patterns = (_InlineWindows,)
