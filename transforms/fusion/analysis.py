"""What fusion makes of one block, worked out before any of its IR changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator

from fusewright.dialects.fusion import Stage
from fusewright.dialects.graph.values import is_constant
from fusewright.transforms.fusion import profit, verdicts
from fusewright.transforms.fusion.crossings import Crossing, Decision, Forced, ends_of
from fusewright.transforms.fusion.edges import Edge
from fusewright.transforms.fusion.flow import Flow, Kernel, uses
from fusewright.transforms.fusion.grouping import Grouper, whole_tile
from fusewright.transforms.fusion.inlining import Inliner
from fusewright.transforms.fusion.partition import Partition
from fusewright.transforms.fusion.regrouping import regroup
from fusewright.transforms.passes import Refusal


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
        forced: Forced | None = None,
    ) -> None:
        self.block, self.judge, self.partition = flow.block, judge, groups
        self.forced = forced or Forced()
        self.vetoes: dict[Stage, dict[Stage, Refusal]] = defaultdict(dict)
        for (producer, reader), refusal in vetoes.items():
            self.vetoes[producer][reader] = refusal
        items = dict(zip(flow.block.ops, flow.items))
        free = {op: k for op, k in items.items() if isinstance(k, Kernel) and k not in fixed}
        self.pinned = flow.pinned.union(*(uses(op) for op, k in items.items() if k in fixed))
        stages = [stage for kernel in free.values() for stage in kernel.stages]
        held = {edge.producer.result.key: refusal for edge, refusal in vetoes.items()}
        self.inliner = Inliner(stages, self.pinned, held, self.forced.inlined)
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
        if self.forced.shared and self.forced.allows(self._members(kernel)):
            return profit.illegal(kernel)
        return self.judge(kernel)

    def _decision(self, edge: Edge, key: Hashable, reader: Stage) -> Decision:
        """The one refusal that keeps the tensor `key` out of the kernel of `reader`.

        A stage that is stored anyway would share tiles, and any other would be inlined. Where
        that way is impossible and the other only does not pay, the other decides.
        """
        if veto := self.vetoes.get(edge.producer, {}).get(edge.reader):
            return Decision(veto, edge, False)
        sharing = self.declined.get((key, reader.result.key), verdicts.WORK_BETWEEN)
        inlining = None if key in self.inliner.held else self.inliner.kept.get(key)
        is_stored = key in self.pinned or key in self.inliner.epilogues
        is_possible = verdicts.verdict_of(sharing.reason) != verdicts.IMPOSSIBLE
        if inlining and not (is_stored and is_possible):
            return Decision(inlining, edge, True)
        return Decision(sharing, edge, False)

    def outcome(self, edge: Edge) -> Refusal | None:
        """Why an edge from before fusion is left unfused, if it is."""
        readers = self.homes[edge.reader]
        if not readers or not set(readers).isdisjoint(self.homes[edge.producer]):
            return None
        key = self.hosts.get(edge.producer.result.key, edge.producer).result.key
        stages = [stage for kernel in readers for stage in kernel.stages]
        host = next(s for s in stages if edge.reader in self.inliner.members[s.result.key])
        return self._decision(edge, key, host).refusal

    def crossings(self) -> Iterator[Crossing]:
        """One for each tensor and each kernel that reads it from another, in the readers' order."""
        members = {kernel: self._members(kernel) for kernel in self.kernels}
        homes = {stage.result.key: kernel for kernel in self.kernels for stage in kernel.stages}
        makers = {stage.result.key: stage for stage in self.hosts.values()}
        for kernel in self.kernels:
            found: dict[Hashable, list[Decision]] = defaultdict(list)
            first_readers: dict[Hashable, Stage] = {}
            for stage in kernel.stages:
                for key in dict.fromkeys(read.source.key for read in stage.reads):
                    if homes.get(key, kernel) is not kernel:
                        edges = self._edges_into(stage, self.inliner.members[key][0])
                        found[key] += (self._decision(edge, key, stage) for edge in edges)
                        first_readers.setdefault(key, stage)
            for key, decisions in found.items():
                ends = ends_of(decisions[0].edge, makers[key], first_readers[key])
                parts = (part for part in self.inliner.members[key] if not part.reduced)
                edges = [Edge(part, x.edge.reader) for part in parts for x in decisions]
                yield Crossing(decisions[0], edges, members[homes[key]], members[kernel], ends)

    def _edges_into(self, host: Stage, producer: Stage) -> list[Edge]:
        """From a stage to those that read it among the ones that make up `host`."""
        members, key = self.inliner.members[host.result.key], producer.result.key
        readers = [old for old in members if any(read.source.key is key for read in old.reads)]
        return [Edge(producer, reader) for reader in reversed(readers or members[:1])]

    def forcing(self, places: set[int]) -> Forced:
        """What is forced so far, and the edges that do not pay between the nodes at `places`."""
        forced = self.forced
        for crossing in self.crossings():
            verdict = verdicts.verdict_of(crossing.decision.refusal.reason)
            if verdict == verdicts.UNPROFITABLE and {n.place for n in crossing.ends} == places:
                forced = forced.including(crossing)
        return forced
