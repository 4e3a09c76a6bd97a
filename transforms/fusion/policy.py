"""Fusion policies, which forbid edges, judge kernels and count what they got."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import ClassVar, TypeAlias

from fusewright.core.origin import Origin
from fusewright.core.target import Target
from fusewright.dialects.fusion import Stage
from fusewright.transforms.fusion.analysis import Fusion
from fusewright.transforms.fusion.edges import Edge, Edges
from fusewright.transforms.fusion.flow import Kernel
from fusewright.transforms.fusion.partition import Partition
from fusewright.transforms.passes import Outcome, Refusal

Matches: TypeAlias = Iterable[tuple[Origin, Outcome]]


class FusionPolicy:
    """A say in what fuses. A plug-in's policy overrides `veto`, `judge` or `group`."""

    name: ClassVar[str]
    report_name: ClassVar[str] = ""

    def veto(self, producer: Stage, reader: Stage) -> Refusal | None:
        """Why these two stages, as they are before fusion, must not share a kernel."""
        return None

    def judge(self, kernel: Kernel, target: Target, refusal: Refusal | None) -> Refusal | None:
        """Why a legal kernel does not pay. `refusal` is the verdict so far, ours at first."""
        return refusal

    def group(self, partition: Partition) -> None:
        """Divide a block's stages into kernels, in the place of our algorithm."""

    def _vetoes(self, edges: Edges) -> dict[Edge, Refusal]:
        return {edge: refusal for edge in edges.all if (refusal := self.veto(*edge))}

    def _own_edges(self, edges: Edges) -> Iterable[Edge]:
        """The edges that stay unfused while the policy is disabled."""
        return ()

    def _matches(self, edges: Edges, fusion: Fusion, without: Collection[str]) -> Matches:
        """What to report under its name, once the block is fused."""
        return ()
