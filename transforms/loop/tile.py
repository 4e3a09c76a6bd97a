"""Cutting loops into tiles."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count

from xdsl.dialects.func import FuncOp

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import loop, program
from fusewright.transforms.loop.bands import Band, Level, defined_in
from fusewright.transforms.loop.copying import moved_properties
from fusewright.transforms.loop.selection import LoopPass
from fusewright.transforms.passes import Refusal

# Iterations. Larger tiles, times the strides of an address, could pass 64 bits.
_LARGEST_SIZE = 1 << 24


@dataclass(frozen=True)
class Tile(LoopPass):
    """Cuts each loop `i` of `loops` into `i_tile` over tiles, and `i` inside one of its `sizes`.

    The loops over tiles go outermost, and a last tile may be shorter. Of a loop that the threads
    share out, they then share out the tiles. Exact, but for the order of a reduction's summing.
    """

    name = "tile"
    sizes: tuple[int, ...] = ()

    def refusal(self, op: loop.AnyLoop) -> Refusal | None:
        if len(self.sizes) != len(self.loops) or not all(
            0 < n <= _LARGEST_SIZE for n in self.sizes
        ):
            return Refusal(f"expected sizes=, with one from 1 to {_LARGEST_SIZE} for each loop")
        band = Band(op, self.loops)
        cut, _ = self._cut(band)
        return band.refusal(self._tiles_first(band, cut), cut)

    def rewrite(self, op: loop.AnyLoop) -> None:
        band = Band(op, self.loops)
        cut, at = self._cut(band)
        band.replace(self._tiles_first(band, cut))
        for inner in band.body.walk():
            if not program.symbols_used(inner).isdisjoint(at):
                inner.properties = moved_properties(inner, at, loop.extents_at(inner))

    def _cut(self, band: Band) -> tuple[list[Level], dict[str, Index]]:
        """The loops with each cut in two where it stands, and what its variable becomes."""
        sizes, taken = dict(zip(self.loops, self.sizes)), _names_in_use(band)
        extents = loop.extents_at(band.ops[0])
        levels: list[Level] = []
        at: dict[str, Index] = {}

        def add(name: str, extent: Index, kind: str) -> None:
            extents[name] = ranges.simplify(extent, extents)
            levels.append(Level(name, extents[name], kind))

        for name, extent, kind in band.levels:
            extent = sym.substitute(extent, at)
            if size := sizes.get(name):
                names = (f"{name}_tile{number if number > 1 else ''}" for number in count(1))
                outer = next(other for other in names if other not in taken)
                add(outer, sym.ceil_div(extent, size), kind)
                start = sym.symbol(outer) * size
                at[name], extent = start + sym.symbol(name), sym.minimum(size, extent - start)
            add(name, extent, "parallel" if size and kind == "threads" else kind)
        return levels, at

    def _tiles_first(self, band: Band, cut: list[Level]) -> list[Level]:
        old = {level.name for level in band.levels}
        first = next(place for place, level in enumerate(cut) if level.name not in old)
        rest = sorted(cut[first:], key=lambda level: level.name in old)
        levels = cut[:first] + rest
        # The loops that the threads share out stay together.
        first = next((n for n, level in enumerate(levels) if level.kind == "threads"), len(levels))
        return levels[:first] + sorted(levels[first:], key=lambda level: level.kind != "threads")


def _names_in_use(band: Band) -> set[str]:
    """The symbols that are in scope at the band, or that it defines."""
    op = band.ops[0]
    names = defined_in(op.walk()) | set(loop.extents_at(op))
    function = program.module_of(op).body.block.find_ancestor_op_in_block(op)
    assert isinstance(function, FuncOp)
    lets = (other for other in function.walk() if isinstance(other, loop.LetOp))
    given = program.signature_of(function).given if "inputs" in function.attributes else ()
    return names.union(defined_in(lets), given)
