"""The tensors that fusion leaves between kernels, and what it takes to fuse one all the same."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

from fusewright.core import origin as origins
from fusewright.core.origin import Origin
from fusewright.dialects.fusion import Stage
from fusewright.transforms.fusion.edges import Edge
from fusewright.transforms.passes import Refusal


class Decision(NamedTuple):
    """Why a stage stays out of a kernel that reads it: it is not inlined, or shares no tiles."""

    refusal: Refusal
    # From before inlining.
    edge: Edge
    is_of_inlining: bool


class Crossing(NamedTuple):
    """A tensor that one kernel stores and another reads, with the stages that either computes."""

    decision: Decision
    # What inlining it takes: the edges to its readers from its stage, and from all that is in that.
    edges: list[Edge]
    producers: Set[Stage]
    readers: Set[Stage]
    # The nodes that name it in a remark.
    ends: Origin


def ends_of(edge: Edge, producer: Stage, reader: Stage) -> Origin:
    """An edge's two nodes. An end that has none goes by the stage that it was inlined into."""
    start = edge.producer.origin[-1:] or producer.origin[-1:]
    return origins.merge([start, edge.reader.origin[:1] or reader.origin[-1:]])


@dataclass(frozen=True)
class Forced:
    """The decisions of the cost model that the user overrules."""

    inlined: frozenset[Edge] = frozenset()
    shared: tuple[Crossing, ...] = ()

    def including(self, crossing: Crossing) -> Forced:
        if crossing.decision.is_of_inlining:
            return Forced(self.inlined.union(crossing.edges), self.shared)
        return Forced(self.inlined, (*self.shared, crossing))

    def allows(self, members: Set[Stage]) -> bool:
        """Whether a kernel has a forced edge, and nothing from outside that edge's two kernels."""
        return any(
            members >= {*x.decision.edge} and members <= x.producers | x.readers
            for x in self.shared
        )
