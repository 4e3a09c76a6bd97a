"""Changing the order of loops."""

from __future__ import annotations

from dataclasses import dataclass

from fusewright.dialects import loop
from fusewright.transforms.loop.bands import Band, Level
from fusewright.transforms.loop.selection import LoopPass
from fusewright.transforms.passes import Refusal


@dataclass(frozen=True)
class Interchange(LoopPass):
    """Puts `loops` in the order given, outermost first, in the places that they had.

    Exact, but for the order of summing when they are a reduction's.
    """

    name = "interchange"

    def refusal(self, op: loop.AnyLoop) -> Refusal | None:
        if len(self.loops) < 2:
            return Refusal("it takes two loops or more, in their new order")
        band = Band(op, self.loops)
        return band.refusal(self._levels(band))

    def rewrite(self, op: loop.AnyLoop) -> None:
        band = Band(op, self.loops)
        band.replace(self._levels(band))

    def _levels(self, band: Band) -> list[Level]:
        by_name, order = {level.name: level for level in band.levels}, iter(self.loops)
        return [by_name[next(order)] if x.name in self.loops else x for x in band.levels]
