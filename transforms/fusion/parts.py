"""The parts of fusion that users know, count and disable by names of their own."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from fusewright.core import origin as origins
from fusewright.transforms.fusion.edges import Edge, Edges
from fusewright.transforms.fusion.joins import JoinInPlace
from fusewright.transforms.fusion.policy import Fusion, FusionPolicy, Matches, fuse
from fusewright.transforms.graph.concats import GroupSplitConvs
from fusewright.transforms.passes import FunctionPass, Refusal


@dataclass(frozen=True)
class FusePart(FunctionPass, FusionPolicy):
    """One kind of edge. `fuse` includes it; run by itself, it fuses these edges and no others."""

    takes = "fusion"

    @staticmethod
    def select(edges: Edges) -> Iterable[Edge]:
        raise NotImplementedError

    def _own_edges(self, edges: Edges) -> list[Edge]:
        """A chain of edges counts once, at its start."""
        chosen = list(self.select(edges))
        inner = {edge.reader for edge in chosen}
        return [edge for edge in chosen if edge.producer not in inner]

    def _matches(self, edges: Edges, fusion: Fusion, without: Collection[str]) -> Matches:
        for edge in self._own_edges(edges):
            yield origins.merge(stage.origin for stage in edge), fusion.outcome(edge)

    def run(self, function: FuncOp) -> None:
        fuse(function, [self, _NothingBut(self)])


@dataclass(frozen=True)
class _NothingBut(FusionPolicy):
    name = "nothing-but"
    part: FusePart

    def _vetoes(self, edges: Edges) -> dict[Edge, Refusal]:
        own = set(self.part.select(edges))
        other = Refusal(f"{self.part.name} does not fuse such an edge")
        return {edge: other for edge in edges.all if edge not in own}


@dataclass(frozen=True)
class FuseEpilogues(FusePart):
    """Applies bias, activation, residual and cast to a convolution's or matmul's accumulators."""

    name = "fuse-epilogues"
    report_name = "FIXPIPEFUSIONPASS"

    @staticmethod
    def select(edges: Edges) -> Iterable[Edge]:
        return edges.of_epilogues(integer=False)


@dataclass(frozen=True)
class FuseRequantisation(FusePart):
    """Applies dequantise, activation and quantise to integer accumulators in one step."""

    name = "fuse-requantisation"
    report_name = "FIXPIPEAPREQUANTFUSIONPASS"

    @staticmethod
    def select(edges: Edges) -> Iterable[Edge]:
        return edges.of_epilogues(integer=True)


@dataclass(frozen=True)
class FuseLayoutCasts(FusePart):
    """Merges a layout change with a cast next to it."""

    name = "fuse-layout-casts"
    report_name = "TransdataCastFusionPass"

    @staticmethod
    def select(edges: Edges) -> Iterable[Edge]:
        return edges.of_layout_and_cast()


class _KeepJoins(FusionPolicy):
    """Leaves concatenations to `join-in-place`."""

    name = JoinInPlace.name

    def _vetoes(self, edges: Edges) -> dict[Edge, Refusal]:
        in_place = Refusal("the concatenation needs no kernel: its parts are written in place")
        return dict.fromkeys(edges.around_joins(), in_place)


class _ReadSplits(FusionPolicy):
    """Has the convolutions that `group-split-convs` left apart read their slices in place."""

    name = GroupSplitConvs.name
    report_name = GroupSplitConvs.report_name

    def _own_edges(self, edges: Edges) -> Iterable[Edge]:
        return (edge for cuts in edges.of_splits().values() for edge in cuts)

    def _matches(self, edges: Edges, fusion: Fusion, without: Collection[str]) -> Matches:
        for join, cuts in edges.of_splits().items():
            nodes = origins.merge([join.origin, *(stage.origin for cut in cuts for stage in cut)])
            copy = next(filter(None, map(fusion.outcome, cuts)), None)
            if JoinInPlace.name in without:
                copy = Refusal(f"{JoinInPlace.report_name} is disabled, so the results are copied")
            yield nodes, copy


PARTS: tuple[type[FusePart], ...] = (FuseEpilogues, FuseRequantisation, FuseLayoutCasts)
# Where several refuse one edge, the last one's reason is given.
POLICIES: tuple[type[FusionPolicy], ...] = (_KeepJoins, *PARTS, _ReadSplits)
