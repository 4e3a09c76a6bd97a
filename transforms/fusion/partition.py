"""A block's stages as a graph that a plug-in's algorithm divides into kernels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from xdsl.ir import Operation

from fusewright.core.errors import OptionError
from fusewright.core.target import Target
from fusewright.dialects.fusion import Stage
from fusewright.transforms.fusion import access, profit, verdicts
from fusewright.transforms.fusion.edges import Edges
from fusewright.transforms.fusion.flow import Flow, Kernel, uses
from fusewright.transforms.fusion.grouping import meeting_axes, merged, whole_tile
from fusewright.transforms.fusion.inlining import Inliner
from fusewright.transforms.passes import Refusal

_Item = Stage | Operation


class Partition:
    """Each stage starts in a group of its own, and each group becomes a kernel."""

    def __init__(self, flow: Flow, edges: Edges, target: Target) -> None:
        # In an order in which they can run, and as (producer, reader).
        self.stages, self.edges = list(edges.stages.values()), list(edges.all)
        self._target, self._pinned = target, flow.pinned
        self._groups: dict[_Item, list[Stage]] = {stage: [stage] for stage in self.stages}
        self._users: dict[_Item, list[_Item]] = defaultdict(list)
        items = [x for y in flow.items for x in (y.stages if isinstance(y, Kernel) else [y])]
        self._places = {item: place for place, item in enumerate(items)}
        makers: dict[Hashable, _Item] = {}
        for item in items:
            if isinstance(item, Stage):
                used, made = [read.source.key for read in item.reads], [item.result.key]
            else:
                used, made = [*uses(item)], [*item.results]
            for maker in dict.fromkeys(makers[key] for key in used if key in makers):
                self._users[maker].append(item)
            makers |= dict.fromkeys(made, item)

    def readers(self, stage: Stage) -> list[Stage]:
        return [user for user in self._users[stage] if isinstance(user, Stage)]

    def leaves(self, stage: Stage) -> bool:
        """Whether it is an output, or the operand of an op that is no stage."""
        return stage.result.key in self._pinned

    def pattern(self, stage: Stage) -> str:
        """One of "reindexing", "pointwise", "reduction", "window" or "contraction"."""
        return access.pattern_of(stage).value

    def group_of(self, stage: Stage) -> tuple[Stage, ...]:
        return tuple(self._groups[stage])

    def obstacle(self, *stages: Stage) -> Refusal | None:
        """Why the groups of these stages cannot be one kernel."""
        group = self._joined(stages)
        if self._is_crossed(group):
            return verdicts.WORK_BETWEEN
        return profit.illegal(self._kernel(group))

    def drawback(self, *stages: Stage) -> Refusal | None:
        """Why our cost model would not make them one kernel, if it is legal."""
        kernel = self._kernel(self._joined(stages))
        return profit.refusal(kernel, self._target) if len(kernel.stages) > 1 else None

    def merge(self, *stages: Stage) -> None:
        if refusal := self.obstacle(*stages):
            raise OptionError(f"a fusion algorithm made a merge that is illegal: {refusal.reason}")
        group = self._joined(stages)
        self._groups.update(dict.fromkeys(group, group))

    def _joined(self, stages: tuple[Stage, ...]) -> list[Stage]:
        members = {member for stage in stages for member in self._groups[stage]}
        return sorted(members, key=self._places.__getitem__)

    def _is_crossed(self, group: list[Stage]) -> bool:
        """Whether a path leaves the group and comes back. Another group is one step of it."""
        inside = set[_Item](group)
        waiting = [user for stage in group for user in self._users[stage] if user not in inside]
        seen = set(waiting)
        while waiting:
            others = self._groups.get(item := waiting.pop(), [item])
            for user in (user for other in others for user in self._users[other]):
                if user in inside:
                    return True
                if user not in seen:
                    seen.add(user)
                    waiting.append(user)
        return False

    def _kernel(self, group: list[Stage]) -> Kernel:
        """What inlining and tiling would make of a group."""
        inside = set[_Item](group)
        stored = {x.result.key for x in group if self.leaves(x) or {*self._users[x]} - inside}
        first, *others = Inliner(group, stored, {}).run().values()
        kernel = Kernel([first], whole_tile(first.axes))
        for stage in others:
            reader = Kernel([stage], whole_tile(stage.axes))
            kernel = merged(kernel, reader, meeting_axes(kernel, reader))
        return kernel
