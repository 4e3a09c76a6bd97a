"""The tile at hand, while the loops of a phase are written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.ir import SSAValue

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.ranges import Extents
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.tile import PhaseOp
from fusewright.dialects.tile.tensors import is_local
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term


class Span(NamedTuple):
    """The part of an axis that a loop covers."""

    name: str
    start: Index
    length: Index

    @staticmethod
    def whole(axis: Axis) -> Span:
        return Span(axis.name, 0, axis.extent)


@dataclass(frozen=True)
class Tile:
    """One tile of a phase: its span along each outer axis, and along the inner one if any."""

    outer: list[Span]
    inner: list[Span]
    # For each axis, the point's place in the tile, and how many places a local has room for.
    places: dict[str, tuple[Index, int]]
    # The names that a new loop's variable may not have.
    taken: set[str]

    @staticmethod
    def at(phase: PhaseOp, numbers: Sequence[Index], extents: Extents, taken: set[str]) -> Tile:
        """The tile with these numbers along the phase's axes."""
        spans, places = {}, {}
        for axis, number, size in zip(phase.axes.data, numbers, phase.tile.values()):
            start, granule = number * size, phase.granule(axis)
            length = ranges.simplify(sym.minimum(size, axis.extent - start), extents)
            spans[axis] = Span(axis.name, start, 1 if size == 1 else length)
            # A register tile stores all of its rows, also past the tile's last.
            places[axis.name] = (axis.at - start, -(-size // granule) * granule)
        inner = [spans.pop(phase.inner_axis)] if phase.inner_axis else []
        return Tile([*spans.values()], inner, places, taken)

    def narrowed(self, start: Index, length: Index) -> Tile:
        """The part of the tile that has these rows."""
        rows = self.outer[-1]._replace(start=start, length=length)
        return replace(self, outer=[*self.outer[:-1], rows])

    def fresh(self, prefix: str) -> str:
        return sym.fresh_name(prefix, self.taken)

    def _around(self, own: Index, which: int) -> Shape:
        """`own` among the point's places (if `which` is 0) or a local's sizes (if it is 1)."""
        outer, inner = ([self.places[s.name][which] for s in x] for x in (self.outer, self.inner))
        return (*outer, own, *inner)

    def shape_of(self, local: Source) -> Shape:
        """The shape of the memory that holds a local for all of the tile's points."""
        return self._around(sym.product(local.shape), 1)

    def addressed(self, root: Term, extents: Extents) -> Term:
        """A term in which each read has one index: the element's offset in its buffer."""
        known = {**extents, **T.reduced_extents(root)}

        def flatten(read: T.Read) -> Term:
            if not isinstance(read.source.key, SSAValue):
                return read  # It is a plug-in's scratch buffer.
            tensor, offset = read.source, T.address(read, known)
            shape = tensor.placement.whole.shape if tensor.placement else tensor.shape
            if is_local(tensor.key):
                shape = self.shape_of(tensor)
                offset = sym.flatten(self._around(offset, 0), shape)
            key = tensor.placement.whole.key if tensor.placement else tensor.key
            return T.read(Source(key, tensor.dtype, (sym.product(shape),)), [offset], read.guard)

        return T.replace_reads(root, flatten)
