"""Changing the order of loops."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.pattern_rewriter import PatternRewriter

from fusewright.dialects import loop
from fusewright.transforms.loop.nests import Loop, PerfectNest
from fusewright.transforms.loop.selection import LoopPass, NestPattern
from fusewright.transforms.passes import Refusal


class ReorderLoops(NestPattern):
    """for i { for j { body } } -> for j { for i { body } }"""

    def refusal(self, op: loop.AnyLoop) -> Refusal | None:
        if len(self.names) < 2:
            return Refusal("it takes two loops or more, in their new order")
        nest = PerfectNest(op, self.names)
        return nest.refusal(self._reordered(nest))

    def rewrite(self, op: loop.AnyLoop, rewriter: PatternRewriter) -> None:
        nest = PerfectNest(op, self.names)
        nest.replace(self._reordered(nest), rewriter)

    def _reordered(self, nest: PerfectNest) -> list[Loop]:
        by_name, order = {each.name: each for each in nest.loops}, iter(self.names)
        return [by_name[next(order)] if each.name in self.names else each for each in nest.loops]


class Interchange(LoopPass):
    """Puts `loops` in the order given, outermost first, in the places that they had.

        loop.for parallel [i < 4] {
          loop.for parallel [j < 8] { ... }
        }

    becomes, with `loops=j,i`,

        loop.for parallel [j < 8] {
          loop.for parallel [i < 4] { ... }
        }

    Exact, but for the order of summing when they are a reduction's.
    """

    name = "interchange"

    def pattern(self, function: FuncOp) -> NestPattern:
        return ReorderLoops(self.loops)
