"""Fusing a function under policies, which forbid edges, judge kernels and count what they got."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import ClassVar, TypeAlias

from xdsl.dialects.func import FuncOp

from fusewright.core import origin as origins
from fusewright.core.errors import OptionError
from fusewright.core.origin import Origin
from fusewright.core.target import Target
from fusewright.dialects import program
from fusewright.dialects.fusion import Stage
from fusewright.dialects.graph.values import is_constant
from fusewright.transforms.fusion import profit
from fusewright.transforms.fusion.edges import Edge, Edges
from fusewright.transforms.fusion.flow import Flow, Kernel, blocks, uses
from fusewright.transforms.fusion.grouping import Grouper, whole_tile
from fusewright.transforms.fusion.inlining import Inliner
from fusewright.transforms.fusion.partition import Partition
from fusewright.transforms.fusion.regrouping import regroup
from fusewright.transforms.graph.cleanup import remove_dead_ops
from fusewright.transforms.passes import Refusal, remark

Matches: TypeAlias = Iterable[tuple[Origin, Refusal | None]]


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
        """Those that stay unfused while the policy is disabled."""
        return ()

    def _matches(self, edges: Edges, fusion: Fusion, without: Collection[str]) -> Matches:
        """What to report under its name, once the block is fused."""
        return ()


def fuse(function: FuncOp, policies: Sequence[FusionPolicy], without: Collection[str] = ()) -> None:
    """`without` names the policies that are disabled."""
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
        for policy in enabled:
            for origin, refusal in policy._matches(edges, fusion, without):
                remark(function, policy.report_name or policy.name, origin, refusal)
        fusion.apply()
    remove_dead_ops(function)


class Fusion:
    """The analysis of one block: its new kernels, and what becomes of each edge.

    The IR stays as it is until `apply`. The kernels in `fixed` take no part.
    """

    def __init__(
        self,
        flow: Flow,
        vetoes: dict[Edge, Refusal],
        judge: Callable[[Kernel], Refusal | None],
        fixed: Collection[Kernel] = (),
        groups: Partition | None = None,
    ) -> None:
        self.block, self.judge, self.partition = flow.block, judge, groups
        self.vetoes: dict[Stage, dict[Stage, Refusal]] = defaultdict(dict)
        for (producer, reader), refusal in vetoes.items():
            self.vetoes[producer][reader] = refusal
        items = dict(zip(flow.block.ops, flow.items))
        free = {op: k for op, k in items.items() if isinstance(k, Kernel) and k not in fixed}
        self.pinned = flow.pinned.union(*(uses(op) for op, k in items.items() if k in fixed))
        stages = [stage for kernel in free.values() for stage in kernel.stages]
        held = {edge.producer.result.key: refusal for edge, refusal in vetoes.items()}
        self.inliner = Inliner(stages, self.pinned, held)
        grouper = Grouper(self._refusal)
        self.hosts = self.inliner.run()
        for op in items:
            if op not in free:
                grouper.add_op(op)
                continue
            for stage in filter(None, (self.hosts.get(old.result.key) for old in free[op].stages)):
                grouper.add_stage(Kernel([stage], whole_tile(stage.axes)), op)
        grouper.merge_siblings(lambda key: not is_constant(key))
        self.groups, self.declined = grouper.groups(), grouper.declined
        self.kernels = [kernel for found in self.groups.values() for kernel in found]
        self.homes: dict[Stage, list[Kernel]] = defaultdict(list)
        for kernel in self.kernels:
            for member in self._members(kernel):
                self.homes[member].append(kernel)

    def apply(self) -> None:
        regroup(self.block, self.groups, self.pinned)

    def _members(self, kernel: Kernel) -> set[Stage]:
        """The stages from before inlining that a kernel computes."""
        return {old for stage in kernel.stages for old in self.inliner.members[stage.result.key]}

    def _refusal(self, kernel: Kernel) -> Refusal | None:
        members = self._members(kernel) if self.vetoes else set()
        for producer in members.intersection(self.vetoes):
            for reader in members.intersection(self.vetoes[producer]):
                return self.vetoes[producer][reader]
        if self.partition and len({*map(self.partition.group_of, self._members(kernel))}) > 1:
            return Refusal("the plug-in's algorithm keeps them apart")
        return self.judge(kernel)

    def _why(self, key: Hashable, readers: Iterable[Stage]) -> Refusal:
        declined = (self.declined.get((key, stage.result.key)) for stage in readers)
        reasons = (r.reason for r in (self.inliner.kept.get(key), *declined) if r)
        return Refusal("; ".join(dict.fromkeys(reasons)) or "other work has to run between the two")

    def outcome(self, edge: Edge) -> Refusal | None:
        """Why an edge from before fusion is left unfused, if it is."""
        readers = self.homes[edge.reader]
        if not readers or not set(readers).isdisjoint(self.homes[edge.producer]):
            return None
        made = self.hosts.get(edge.producer.result.key, edge.producer)
        return self._why(made.result.key, (stage for kernel in readers for stage in kernel.stages))

    def unfused(self) -> Iterator[tuple[Origin, Refusal]]:
        """The two ends of each edge between kernels, and why it is there."""
        homes = {s.result.key: (kernel, s) for kernel in self.kernels for s in kernel.stages}
        for kernel, stage in homes.values():
            for key in dict.fromkeys(read.source.key for read in stage.reads):
                if key in homes and homes[key][0] is not kernel:
                    ends = origins.merge([homes[key][1].origin[-1:], stage.origin[-1:]])
                    yield ends, self._why(key, [stage])
