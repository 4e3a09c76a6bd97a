"""The parts of fusion that users know, count and disable by names of their own."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import partial

from xdsl.dialects.func import FuncOp

from fusewright.core import origin as origins
from fusewright.dialects import program
from fusewright.transforms.fusion import profit
from fusewright.transforms.fusion.analysis import Fusion
from fusewright.transforms.fusion.edges import Edge, Edges
from fusewright.transforms.fusion.flow import Flow, blocks
from fusewright.transforms.fusion.joins import JoinInPlace
from fusewright.transforms.fusion.policy import FusionPolicy, Matches
from fusewright.transforms.graph.concats import GroupSplitConvs
from fusewright.transforms.passes import FunctionPass, Refusal


class FusePart(FunctionPass, FusionPolicy):
    """One kind of edge. `fuse` includes it; run by itself, it fuses these edges and no others.

    An edge that lies inside a kernel already, as a convolution's to its own bias does, is no match.
    """

    takes = "fusion"

    @staticmethod
    def select(edges: Edges) -> Iterable[Edge]:
        raise NotImplementedError

    def _own_edges(self, edges: Edges) -> list[Edge]:
        return _starts(self.select(edges))

    def _matches(self, edges: Edges, fusion: Fusion, without: Collection[str]) -> Matches:
        for edge in _starts(filter(edges.is_open, self.select(edges))):
            yield origins.merge(stage.origin for stage in edge), fusion.outcome(edge)

    def run(self, function: FuncOp) -> None:
        judge = partial(profit.refusal, target=program.target_of(function))
        other = Refusal(f"{self.name} does not fuse such an edge")
        for block in blocks(function):
            edges = Edges(flow := Flow.read(block))
            own = set(filter(edges.is_open, self.select(edges)))
            vetoes = {edge: other for edge in filter(edges.is_open, edges.all) if edge not in own}
            fixed = set(flow.kernels) - {edges.kernels[stage] for edge in own for stage in edge}
            fusion = Fusion(flow, vetoes, judge, fixed)
            matches = list(self._matches(edges, fusion, ()))
            for origin, refusal in matches:
                self.remark(function, origin, refusal)
            if any(refusal is None for _, refusal in matches):
                fusion.apply()


def _starts(edges: Iterable[Edge]) -> list[Edge]:
    """A chain of edges counts once, at its start."""
    chosen = list(edges)
    inner = {edge.reader for edge in chosen}
    return [edge for edge in chosen if edge.producer not in inner]


class FuseEpilogues(FusePart):
    """Applies bias, activation, residual and cast to a convolution's or matmul's accumulators.

        %m = fusion.kernel { fusion.stage ... reduce arith.addf over [k0 < 8] { ... } }
        %y = fusion.kernel { fusion.stage ... { fusion.read %m[i0, i1] ... arith.maximumf ... } }

    becomes

        %y = fusion.kernel {
          %m = fusion.stage ... reduce arith.addf over [k0 < 8] { ... }
          %r = fusion.stage ... { fusion.read %m[i0, i1] ... arith.maximumf ... }
          fusion.yield %r
        }
    """

    name = "fuse-epilogues"
    report_name = "FIXPIPEFUSIONPASS"

    @staticmethod
    def select(edges: Edges) -> Iterable[Edge]:
        return edges.of_epilogues(integer=False)


class FuseRequantisation(FusePart):
    """Applies dequantise, activation and quantise to integer accumulators in one step.

        %m = fusion.kernel { fusion.stage ... reduce arith.addi over [k0 < 8] { ... } } : i32[8, 8]
        %y = fusion.kernel { fusion.stage ... { fusion.read %m[i0, i1] ... } } : u8[8, 8]

    becomes

        %y = fusion.kernel {
          %m = fusion.stage ... reduce arith.addi over [k0 < 8] { ... } : i32[8, 8]
          %q = fusion.stage ... { fusion.read %m[i0, i1] ... } : u8[8, 8]
          fusion.yield %q
        } : u8[8, 8]
    """

    name = "fuse-requantisation"
    report_name = "FIXPIPEAPREQUANTFUSIONPASS"

    @staticmethod
    def select(edges: Edges) -> Iterable[Edge]:
        return edges.of_epilogues(integer=True)


class FuseLayoutCasts(FusePart):
    """Merges a layout change with a cast next to it.

        %t = fusion.kernel { fusion.stage ... { fusion.read %x[i1, i0] } }
        %y = fusion.kernel { fusion.stage ... { fusion.read %t[i0, i1] ... scalar.cast ... } }

    becomes

        %y = fusion.kernel { fusion.stage ... { fusion.read %x[i1, i0] ... scalar.cast ... } }
    """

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
