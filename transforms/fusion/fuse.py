"""The fusion pass."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from fusewright.core import extensions
from fusewright.core import origin as origins
from fusewright.core.errors import OptionError
from fusewright.transforms.fusion.edges import Edges
from fusewright.transforms.fusion.parts import POLICIES
from fusewright.transforms.fusion.policy import Fusion, FusionPolicy, Matches, fuse
from fusewright.transforms.passes import FunctionPass


def all_policies() -> list[type[FusionPolicy]]:
    """Ours, and then the plug-ins'."""
    return [*POLICIES, *extensions.current().policies.values()]


@dataclass(frozen=True)
class Fuse(FunctionPass):
    """Grows kernels by access pattern: inlines stages, then groups those that stay by tile.

        %e = fusion.kernel { fusion.stage ... { fusion.read %x[i0, i1] ... math.exp ... } }
        %s = fusion.kernel { fusion.stage ... over [k1 < 100] { fusion.read %e[i0, k1] } }
        %y = fusion.kernel { fusion.stage ... { fusion.read %s[i0, 0] ... math.log ... } }

    becomes

        %y = fusion.kernel tile [i0] {
          %s = fusion.stage ... over [k1 < 100] { fusion.read %x[i0, k1] ... math.exp ... }
          %l = fusion.stage ... { fusion.read %s[i0, 0] ... math.log ... }
          fusion.yield %l
        }

    An analysis of each block chooses the kernels, and patterns then write them. Each edge between
    two nodes gets a remark, which says why if it is left unfused.
    """

    name = "fuse"
    takes = "fusion"
    # The names of the policies that are disabled.
    without: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        known = [policy.name for policy in all_policies()]
        if unknown := set(self.without) - set(known):
            raise OptionError(f"fuse has no part {min(unknown)!r}; it has {', '.join(known)}")

    def policies(self) -> list[FusionPolicy]:
        return [_EveryEdge(), *(policy() for policy in all_policies())]

    def run(self, function: FuncOp) -> None:
        fuse(function, self.policies(), self.without)


class _EveryEdge(FusionPolicy):
    name = Fuse.name

    def _matches(self, edges: Edges, fusion: Fusion, without: Collection[str]) -> Matches:
        yield from fusion.unfused()
        for edge in edges.all:
            if edge.producer.origin != edge.reader.origin and fusion.outcome(edge) is None:
                yield origins.merge(stage.origin[-1:] for stage in edge), None
