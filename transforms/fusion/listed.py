"""Fusion that follows someone else's plan."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from fusewright.core.errors import OptionError, warn
from fusewright.core.origin import Node, Origin
from fusewright.core.target import Target
from fusewright.dialects import program
from fusewright.dialects.base import origin_of
from fusewright.dialects.fusion import KernelOp, Stage
from fusewright.dialects.graph.sequential import SequentialOp
from fusewright.dialects.graph.values import ConstantOp, RemarkOp
from fusewright.transforms.fusion.edges import Edge, Edges
from fusewright.transforms.fusion.flow import Kernel
from fusewright.transforms.fusion.fuse import Fuse
from fusewright.transforms.fusion.policy import FusionPolicy
from fusewright.transforms.passes import FunctionPass, Refusal

_APART = Refusal("the group listing keeps them apart")


def _numbers(groups: str) -> dict[int, int]:
    """The group of each node, by its place. Groups count from 1."""
    if not re.fullmatch(r"[0-9 ;]*", groups):
        raise OptionError(f'expected groups of places, such as "0 1;2", found {groups!r}')
    parts = enumerate(groups.split(";"), 1)
    return {int(place): number for number, part in parts for place in part.split()}


@dataclass(frozen=True)
class FuseAsListed(Fuse):
    """Fuses the edges inside each group, whether that pays or not, and no others.

        %a = fusion.kernel { fusion.stage ... from [0 Exp "a"] }
        %b = fusion.kernel { fusion.stage ... from [1 Sin "b"] }
        %c = fusion.kernel { fusion.stage ... from [2 Cos "c"] }

    becomes

        %b = fusion.kernel { fusion.stage ... from [0 Exp "a", 1 Sin "b"] }
        %c = fusion.kernel { fusion.stage ... from [2 Cos "c"] }

    `groups` has the places of source nodes, here "0 1;2". A node that it lacks stands alone.
    A listing has each node once, so one that its own group reads may also be computed again by
    other groups, where `fuse` would do that.
    """

    name = "fuse-as-listed"
    groups: str = ""

    def policies(self) -> list[FusionPolicy]:
        return [*super().policies(), _Listing(_numbers(self.groups))]


@dataclass(frozen=True)
class _Listing(FusionPolicy):
    name = FuseAsListed.name
    numbers: dict[int, int]
    # Each stage's own nodes, before others are inlined into it.
    _origins: dict[Hashable, Origin] = field(default_factory=dict)

    def _groups(self, origin: Origin) -> set[Hashable]:
        return {self.numbers.get(node.place, node) for node in origin}

    def _together(self, edge: Edge) -> bool:
        made, reading = (self._groups(stage.origin) for stage in edge)
        return not made or not made.isdisjoint(reading)

    def _vetoes(self, edges: Edges) -> dict[Edge, Refusal]:
        self._origins.update({key: stage.origin for key, stage in edges.stages.items()})
        merged = {s.origin: None for s in edges.stages.values() if len(self._groups(s.origin)) > 1}
        if merged:
            nodes = " and ".join(repr(node.label) for node in next(iter(merged)))
            warn(
                f"in {len(merged)} place(s), rewrites merged nodes that the group listing keeps "
                f"apart, such as {nodes}. `explain --node` names the pass to disable."
            )
        at_home = {edge.producer for edge in edges.all if self._together(edge)}
        return {e: _APART for e in edges.all if e.producer not in at_home}

    def _own(self, stage: Stage) -> Origin:
        return self._origins.get(stage.result.key, stage.origin[-1:])

    def judge(self, kernel: Kernel, target: Target, refusal: Refusal | None) -> Refusal | None:
        origins = {*filter(None, map(self._own, kernel.stages))}
        if origins and not set.intersection(*map(self._groups, origins)):
            return _APART
        # A listing says nothing of the parts of one node. Without a tile axis, the stages would
        # run one after the other, which is fusion only if their tensors are small.
        return refusal if len(origins) <= 1 or not kernel.tile else None


@dataclass(frozen=True)
class CheckGroups(FunctionPass):
    """Refuses a group whose nodes are not all joined by the kernels that they share.

    It changes no IR.
    """

    name = "check-groups"
    takes = "fusion"
    optional = False
    groups: str = ""

    def run(self, function: FuncOp) -> None:
        numbers = _numbers(self.groups)
        parts: dict[int, list[set[Node]]] = defaultdict(list)
        whole: set[Node] = set()
        for origin, is_fusible in _kernels(function):
            whole.update(() if is_fusible else origin)
            for number in {numbers[node.place] for node in origin if node.place in numbers}:
                own = {node for node in origin if numbers.get(node.place) == number}
                others = [part for part in parts[number] if part.isdisjoint(own)]
                own.update(*(part for part in parts[number] if not part.isdisjoint(own)))
                parts[number] = [*others, own]
        for number, found in sorted(parts.items()):
            if len(found) > 1:
                reason = _reason(function, found, whole)
                raise OptionError(
                    f"group {number} cannot be one kernel: {reason}. Split the group."
                )


def _is_on_tensors(op: Operation) -> bool:
    is_graph = op.dialect_name() == "graph" or isinstance(op, SequentialOp)
    return is_graph and bool(op.results) and not isinstance(op, ConstantOp)


def _kernels(function: FuncOp) -> Iterator[tuple[Origin, bool]]:
    """The nodes of each kernel, and of each op that will become one by itself."""
    for op in function.walk():
        if isinstance(op, KernelOp):
            yield op.origin, True
        elif _is_on_tensors(op):
            yield (() if op.regions else origin_of(op)), False


def _reason(function: FuncOp, parts: list[set[Node]], whole: set[Node]) -> str:
    sides = {node: number for number, part in enumerate(parts) for node in part}
    for op in program.module_of(function).ops:
        if isinstance(op, RemarkOp) and op.by.data == Fuse.name and op.reason:
            ends = origin_of(op)
            if all(node in sides for node in ends) and len({sides[node] for node in ends}) > 1:
                return f"{ends[0]} does not fuse with {ends[-1]}, since {op.reason.data}"
    if alone := sorted(whole.intersection(sides)):
        return f"{alone[0]} works on whole tensors, in a kernel of its own"
    first, second = sorted(map(min, parts))[:2]
    return f"no edge inside the group joins {first} and {second}"
