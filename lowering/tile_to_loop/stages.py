"""A step as a nest of loops around its writes, cut as its properties say."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects import tile
from fusewright.dialects.attributes import WordsAttr
from fusewright.dialects.products import is_weight
from fusewright.lowering.tile_to_loop.tiles import Span, Tile
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import guards
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term


def write_stage(op: tile.StepOp, here: Tile, writer: LoopWriter) -> None:
    """Write the loops of a stage, or of a product that has no register tile."""
    stage = op if isinstance(op, tile.StageOp) else None
    if stage and stage.winograd:
        raise UnsupportedError("a stage still has `winograd`; run expand-winograd first")
    if not (terms := [term for write in op.writes() for term in write]):
        return
    listed = (stage.cut, stage.peel, stage.clamp) if stage else (None, None, None)
    nest = _Nest(*(words.data if isinstance(words, WordsAttr) else () for words in listed))
    terms = _each(partial(here.addressed, extents=op.extents), terms)
    spans = [*here.outer, *map(Span.whole, op.axes.data), *here.inner]
    if stage and stage.lines:
        place, width = len(here.outer) - 1, stage.lines.data
        name, start, length = spans[place]
        first, last = start // width, (start + length - 1) // width
        writer, line = writer.counter("parallel", here.fresh("y"), last - first + 1)
        terms = _each(lambda term: guards.in_lines(term, name, first + line, width), terms)
        offset = start - (first + line) * width
        left, right = sym.maximum(offset, 0), sym.minimum(offset + length, width)
        spans[place] = Span(name, left, right - left)
    nest.write(terms, spans, {}, writer, may_cut=True)


def _each(change: Callable[[Term], Term], terms: Sequence[Term]) -> list[Term]:
    return list(T.map_together(change, terms))


@dataclass(frozen=True)
class _Nest:
    cut: Sequence[str]
    peel: Sequence[str]
    clamp: Sequence[str]

    def write(
        self,
        terms: list[Term],
        spans: list[Span],
        at: dict[str, Index],
        writer: LoopWriter,
        may_cut: bool,
    ) -> None:
        """`terms` has the place and the value of each write. `at` has the loops so far."""
        if not spans:
            terms = _each(lambda term: T.substitute(term, at, writer.extents), terms)
            for place, value in zip(terms[0::2], terms[1::2]):
                writer.store(place, self._clamped(value, writer))
            return
        span, loops = spans[0], {*at, *(span.name for span in spans), *writer.extents}
        found = self._cuts(span.name, terms, loops) if may_cut else []
        for part in guards.segments(span.start, span.start + span.length, found):
            inner, index = _loop_over(span, part, writer)
            if inner:
                known = _each(partial(guards.assume, part.known), terms) if part.known else terms
                # A border is short, and cutting it again would only multiply the code.
                self.write(
                    known, spans[1:], at | {span.name: index}, inner, may_cut and part.is_decided
                )

    def _cuts(self, name: str, terms: list[Term], loops: set[str]) -> list[guards.Cut]:
        if name not in (*self.cut, *self.peel):
            return []
        found = guards.cuts(name, terms, loops)
        return [cut for cut in found if name in (self.cut if cut.exact else self.peel)]

    def _clamped(self, value: Term, writer: LoopWriter) -> Term:
        innermost = next(reversed(writer.extents), None)

        def clamp(fold: Term) -> Term:
            if not isinstance(fold, T.Reduce):
                return fold

            def limits(tap: Axis) -> dict[Index, int]:
                is_listed = tap.name in self.clamp and fold in outermost
                return guards.limits(fold, tap, innermost, is_weight) if is_listed else {}

            return guards.clamped(fold, limits, writer.extents)

        if not self.clamp:
            return value
        outermost = guards.outermost_folds(value)
        return T.rewrite(value, result=clamp)


def _loop_over(
    span: Span, part: guards.Segment, writer: LoopWriter
) -> tuple[LoopWriter | None, Index]:
    """A writer for the body of a loop over a part of a span, if it ever runs, and its variable."""
    first = writer.simplify(part.start)
    length = writer.simplify(part.stop - first)
    if (part.start, part.stop) == (span.start, span.start + span.length):
        length = span.length
    elif not ranges.is_nonnegative(length, writer.extents):
        length = writer.simplify(sym.maximum(length, 0))
    if length == 0:
        return None, 0
    if span.length == 1 and length != 1:
        return writer.when([length - 1]), span.start
    inner, offset = writer.counter("parallel", span.name, length)
    return inner, first + offset
