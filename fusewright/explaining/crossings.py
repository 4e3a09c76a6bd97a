"""The tensors that cross from one kernel to another: between which nodes, and why."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from fusewright.core.origin import Node, Origin
from fusewright.core.report import Match
from fusewright.core.text import one_line
from fusewright.explaining.explanation import UnfusedEdge
from fusewright.explaining.sources import Sources
from fusewright.explaining.traffic import Traffic
from fusewright.explaining.units import Input, Unit
from fusewright.transforms.fusion import verdicts


class Crossing(NamedTuple):
    """An edge between two kernels."""

    edge: UnfusedEdge
    # Those of the nodes under which `fuse` declined it, if it did.
    places: tuple[int, ...]


class Crossings:
    """Finds the edges between kernels, and the reason why each was left unfused.

    `declined` are the matches that `fuse` refused, or None if that pass is disabled.
    """

    def __init__(
        self,
        sources: Sources,
        kernels: Sequence[Unit],
        traffic: Traffic,
        declined: Sequence[Match] | None,
    ) -> None:
        self.traffic = traffic
        self.sources, self.kernels, self.is_fused = sources, kernels, declined is not None
        self.ids = {node: number for number, node in enumerate(sources.nodes)}
        self.computed = {node for unit in kernels for node in unit.origin}
        self.reasons: dict[Origin, deque[str]] = defaultdict(deque)
        for match in declined or ():
            self.reasons[match.nodes].append(match.reason or "")

    def __iter__(self) -> Iterator[Crossing]:
        """Give an edge for each of the model's stored tensors and each kernel that reads it."""
        numbers = {unit.op: number for number, unit in enumerate(self.kernels) if unit.op}
        for reader, unit in enumerate(self.kernels):
            for read in (read for read in unit.inputs if read.maker in numbers):
                producer = numbers[read.maker]
                remarked, reason = self._reason(read, self.kernels[producer], unit)
                whole = self._path(read, unit), read.type, read.bytes
                for (start, *via, end), kind, size in self._parts(read) or [whole]:
                    tensor = self.sources.tensor_between(start, [*via, end][0])
                    edge = UnfusedEdge(
                        producer,
                        reader,
                        start and self.ids[start],
                        end and self.ids[end],
                        size,
                        reason,
                        verdicts.verdict_of(reason),
                        tensor and one_line(tensor),
                        one_line(kind),
                        [self.ids[node] for node in via if node],
                    )
                    yield Crossing(edge, tuple(node.place for node in remarked))

    def _parts(self, read: Input) -> list[tuple[Sequence[Node | None], str, int]]:
        """Take apart a tensor that a rewrite made of several like nodes' results.

        It gives each result's path, type and bytes, and nothing for any other tensor.
        """
        makers, walls = read.made_by, self.computed - set(read.views)
        are_alike = len(makers) > 1 and len({node.op_type for node in makers}) == 1
        if not are_alike or self._nearest(set(makers), makers, walls):
            return []
        ends = [*dict.fromkeys(x for origin in read.read_by for x in origin if x not in makers)]
        kinds = {node: self.sources.types.get(node) for node in makers}
        return [
            (path, kind.spell(), min(self.traffic.bytes_of(kind), read.bytes))
            for node, kind in kinds.items()
            if kind and (path := self._nearest({node}, ends, walls))
        ]

    def _path(self, read: Input, reader: Unit) -> Sequence[Node | None]:
        """The nodes from the one whose result is stored to one that reads it, in the source.

        Nodes that a rewrite took out lie between them. Where the tensor is no node's result, but
        a step on the way to one, that node is at both ends.
        """
        ends = [*dict.fromkeys(node for origin in read.read_by for node in origin)]
        # A node that both kernels compute is fused with its readers, so others come first.
        for starts in (set(read.made_by) - set(reader.origin), set(read.made_by)):
            if path := self._nearest(starts, ends, self.computed - set(read.views)):
                return path
        if shared := [node for node in ends if node in read.made_by]:
            return shared[-1], shared[-1]
        path = self._nearest(set(read.made_by), ends, set())
        return path or (max(read.made_by, default=None), min(ends, default=None))

    def _nearest(self, starts: set[Node], ends: Sequence[Node], walls: set[Node]) -> list[Node]:
        """Find the shortest path from one of `starts` to one of `ends` that avoids `walls`.

        Of equally short ones, it takes that from the latest start.
        """
        onward: dict[Node, Node] = {}
        level = [*ends]
        while starts and level:
            steps = [(f, node) for node in level for f in self.sources.before(node)]
            if found := [step for step in steps if step[0] in starts]:
                return _followed(max(found, key=lambda step: step[0]), onward)
            fresh = {f: n for f, n in steps if f not in walls and f not in onward and f not in ends}
            onward |= fresh
            level = [*fresh]
        return []

    def _reason(self, read: Input, producer: Unit, reader: Unit) -> tuple[Origin, str]:
        if reader.op is None:
            why = "an output needs memory of its own, so this one is copied"
        elif whole := [unit for unit in (producer, reader) if not unit.is_fusible]:
            kind = one_line(whole[0].origin[-1].op_type) if whole[0].origin else "it"
            why = f"{kind} works on whole tensors, in a kernel of its own"
        elif read.is_nested or not self.sources.yielders.keys().isdisjoint(read.views):
            why = "the tensor enters or leaves a branch or a loop"
        elif not self.is_fused:
            return (), "fuse is disabled"
        elif found := self._remark(read):
            return found
        else:
            why = "a pass after fuse put this copy or view between them"
        return (), verdicts.impossible(why).reason

    def _remark(self, read: Input) -> tuple[Origin, str] | None:
        """Find the remark that `fuse` left on an edge, and give its nodes and its reason.

        Remarks with the same nodes are in the order of their kernels, as the edges are.
        """
        ends: list[Node | None] = [node for origin in read.read_by for node in origin]
        starts: list[Node | None] = [*reversed(read.views), *reversed(read.made_by)]
        pairs = product(starts or [None], ends or [None])
        # A recomputed node may feed the maker too, and the remark of that edge has the same nodes.
        for start, end in sorted(pairs, key=lambda pair: _is_backwards(*pair)):
            nodes = tuple(sorted({node for node in (start, end) if node}))
            if queue := self.reasons.get(nodes):
                return nodes, queue.popleft() if len(queue) > 1 else queue[0]
        return None


def _is_backwards(start: Node | None, end: Node | None) -> bool:
    return bool(start and end and end < start)


def _followed(step: tuple[Node, Node], onward: Mapping[Node, Node]) -> list[Node]:
    path = [*step]
    while path[-1] in onward:
        path.append(onward[path[-1]])
    return path
