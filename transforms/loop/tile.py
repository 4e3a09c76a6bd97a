"""Cutting loops into tiles."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count

from xdsl.dialects.func import FuncOp
from xdsl.pattern_rewriter import PatternRewriter

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import loop, program
from fusewright.dialects.scopes import defined_in, symbols_used
from fusewright.transforms.loop.copying import moved_properties
from fusewright.transforms.loop.nests import Loop, PerfectNest
from fusewright.transforms.loop.selection import LoopPass, NestPattern
from fusewright.transforms.passes import Refusal

# Iterations. Larger tiles, times the strides of an address, could pass 64 bits.
_LARGEST_SIZE = 1 << 24


@dataclass
class TileLoops(NestPattern):
    """for i { body(i) } -> for i_tile { for i { body(i_tile * size + i) } }"""

    sizes: tuple[int, ...]

    def refusal(self, op: loop.AnyLoop) -> Refusal | None:
        are_in_range = all(0 < size <= _LARGEST_SIZE for size in self.sizes)
        if len(self.sizes) != len(self.names) or not are_in_range:
            return Refusal(f"expected sizes=, with one from 1 to {_LARGEST_SIZE} for each loop")
        nest = PerfectNest(op, self.names)
        cut, _ = self._cut(nest)
        return nest.refusal(self._tiles_first(nest, cut), cut)

    def rewrite(self, op: loop.AnyLoop, rewriter: PatternRewriter) -> None:
        nest = PerfectNest(op, self.names)
        cut, at = self._cut(nest)
        nest.replace(self._tiles_first(nest, cut), rewriter)
        for inner in nest.body.walk():
            if not symbols_used(inner).isdisjoint(at):
                inner.properties = moved_properties(inner, at, loop.extents_at(inner))
                rewriter.notify_op_modified(inner)

    def _cut(self, nest: PerfectNest) -> tuple[list[Loop], dict[str, Index]]:
        """The loops with each cut in two where it stands, and what its variable becomes."""
        sizes, taken = dict(zip(self.names, self.sizes)), _names_in_use(nest)
        extents = loop.extents_at(nest.ops[0])
        loops: list[Loop] = []
        at: dict[str, Index] = {}

        def add(name: str, extent: Index, kind: str) -> None:
            extents[name] = ranges.simplify(extent, extents)
            loops.append(Loop(name, extents[name], kind))

        for name, extent, kind in nest.loops:
            extent = sym.substitute(extent, at)
            if size := sizes.get(name):
                names = (f"{name}_tile{number if number > 1 else ''}" for number in count(1))
                outer = next(other for other in names if other not in taken)
                add(outer, sym.ceil_div(extent, size), kind)
                start = sym.symbol(outer) * size
                at[name], extent = start + sym.symbol(name), sym.minimum(size, extent - start)
            add(name, extent, "parallel" if size and kind == "threads" else kind)
        return loops, at

    def _tiles_first(self, nest: PerfectNest, cut: list[Loop]) -> list[Loop]:
        old = {each.name for each in nest.loops}
        first = next(place for place, each in enumerate(cut) if each.name not in old)
        rest = sorted(cut[first:], key=lambda each: each.name in old)
        loops = cut[:first] + rest
        # The loops that the threads share out stay together.
        first = next((n for n, each in enumerate(loops) if each.kind == "threads"), len(loops))
        return loops[:first] + sorted(loops[first:], key=lambda each: each.kind != "threads")


def _names_in_use(nest: PerfectNest) -> set[str]:
    """The symbols that are in scope at the nest, or that it defines."""
    op = nest.ops[0]
    names = defined_in(op.walk()) | set(loop.extents_at(op))
    function = program.module_of(op).body.block.find_ancestor_op_in_block(op)
    assert isinstance(function, FuncOp)
    lets = (other for other in function.walk() if isinstance(other, loop.LetOp))
    given = program.signature_of(function).given if "inputs" in function.attributes else ()
    return names.union(defined_in(lets), given)


@dataclass(frozen=True)
class Tile(LoopPass):
    """Cuts each loop `i` of `loops` into `i_tile` over tiles, and `i` inside one of its `sizes`.

        loop.for parallel [i < 12] {
          loop.store %one, %y[i]
        }

    becomes, with `loops=i sizes=4`,

        loop.for parallel [i_tile < 3] {
          loop.for parallel [i < 4] {
            loop.store %one, %y[i_tile * 4 + i]
          }
        }

    The loops over tiles go outermost, and a last tile may be shorter. Of a loop that the threads
    share out, they then share out the tiles. Exact, but for the order of a reduction's summing.
    """

    name = "tile"
    sizes: tuple[int, ...] = ()

    def pattern(self, function: FuncOp) -> NestPattern:
        return TileLoops(self.loops, self.sizes)
