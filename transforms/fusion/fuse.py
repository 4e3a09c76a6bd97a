"""The fusion pass."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from fusewright.core import extensions
from fusewright.core import origin as origins
from fusewright.core.errors import OptionError
from fusewright.dialects import program
from fusewright.transforms.dead_code import remove_dead_ops
from fusewright.transforms.fusion import profit, verdicts
from fusewright.transforms.fusion.analysis import Fusion
from fusewright.transforms.fusion.edges import Edge, Edges
from fusewright.transforms.fusion.flow import Flow, Kernel, blocks
from fusewright.transforms.fusion.partition import Partition
from fusewright.transforms.fusion.parts import POLICIES
from fusewright.transforms.fusion.policy import FusionPolicy, Matches
from fusewright.transforms.passes import FunctionPass, Refusal, remark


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
    two nodes gets a remark, which says why if it is left unfused: "cannot fuse", or "does not pay".

    `merge` fuses edges that do not pay, and `split` keeps edges apart. They name an edge by the
    places of its nodes, as in "3 4;7 9"; for `merge`, those of its remark.
    """

    name = "fuse"
    takes = "fusion"
    # The names of the policies that are disabled.
    without: tuple[str, ...] = ()
    merge: str = ""
    split: str = ""

    def __post_init__(self) -> None:
        known = [policy.name for policy in all_policies()]
        if unknown := set(self.without) - set(known):
            raise OptionError(f"fuse has no part {min(unknown)!r}; it has {', '.join(known)}")
        _edges(f"{self.merge};{self.split}")

    def policies(self) -> list[FusionPolicy]:
        return [_EveryEdge(), *(policy() for policy in all_policies()), _Split(_edges(self.split))]

    def run(self, function: FuncOp) -> None:
        _fuse(function, self.policies(), self.without, _edges(self.merge))


def _edges(text: str) -> list[set[int]]:
    if not re.fullmatch(r"[0-9 ;]*", text):
        raise OptionError(f'expected the places of edges\' nodes, as in "3 4;7 9", found {text!r}')
    return [set(map(int, part.split())) for part in text.split(";") if part.strip()]


@dataclass(frozen=True)
class _Split(FusionPolicy):
    name = "split"
    pairs: list[set[int]]

    def _vetoes(self, edges: Edges) -> dict[Edge, Refusal]:
        return {e: verdicts.SPLIT for pair in self.pairs for e in edges.all if _joins(e, pair)}


def _joins(edge: Edge, pair: set[int]) -> bool:
    """Whether an edge leads from one of two nodes to the other."""
    made, reading = (pair.intersection(node.place for node in stage.origin) for stage in edge)
    return len(made) == 1 and bool(reading - made)


class _EveryEdge(FusionPolicy):
    name = Fuse.name

    def _matches(self, edges: Edges, fusion: Fusion, without: Collection[str]) -> Matches:
        yield from ((crossing.ends, crossing.decision.refusal) for crossing in fusion.crossings())
        for producer, reader in (e for e in edges.all if e.producer.origin != e.reader.origin):
            if producer in fusion.inliner.shared_sizes or fusion.outcome(Edge(producer, reader)):
                continue
            if len(fusion.homes[producer]) > 1:
                yield origins.merge([producer.origin, reader.origin[-1:]]), verdicts.RECOMPUTED
            else:
                yield origins.merge([producer.origin[-1:], reader.origin[-1:]]), None


def _fuse(
    function: FuncOp,
    policies: Sequence[FusionPolicy],
    without: Collection[str],
    merges: Sequence[set[int]],
) -> None:
    """`without` names the policies that are disabled, and `merges` the ends of edges to force."""
    target = program.target_of(function)
    enabled = [policy for policy in policies if policy.name not in without]

    algorithms = [policy for policy in enabled if type(policy).group is not FusionPolicy.group]
    if len(algorithms) > 1:
        names = " and ".join(policy.name for policy in algorithms)
        raise OptionError(f"{names} each group the stages; disable all but one")

    def judge(kernel: Kernel) -> Refusal | None:
        if refusal := profit.illegal(kernel):
            return refusal
        refusal = None if algorithms else profit.refusal(kernel, target)
        for policy in enabled:
            refusal = policy.judge(kernel, target, refusal)
        return refusal

    for block in blocks(function):
        flow = Flow.read(block)
        edges = Edges(flow)
        vetoes: dict[Edge, Refusal] = {}
        for policy in policies:
            if policy.name in without:
                off = Refusal(f"{policy.report_name} is disabled")
                vetoes |= dict.fromkeys(policy._own_edges(edges), off)
            else:
                vetoes |= policy._vetoes(edges)
        groups = None
        for policy in algorithms:
            policy.group(groups := Partition(flow, edges, target))
            apart = Refusal(f"{policy.name} keeps them apart")
            vetoes |= {e: apart for e in edges.all if e.reader not in groups.group_of(e.producer)}
        fusion = Fusion(flow, vetoes, judge, groups=groups)
        for places in merges:
            forced = fusion.forcing(places)
            fusion = Fusion(flow, vetoes, judge, groups=groups, forced=forced)
        for policy in enabled:
            for origin, refusal in policy._matches(edges, fusion, without):
                remark(function, policy.report_name or policy.name, origin, refusal)
        fusion.apply()
    remove_dead_ops(function)
