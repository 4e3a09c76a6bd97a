"""All of a model's nodes, each under a name that no other has, and the edges between them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fusewright.core.origin import Node
from fusewright.core.text import one_line
from fusewright.dialects import fusion
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.control import IfOp, LoopOp, yield_of
from fusewright.explaining import units
from fusewright.frontends.outline import Outline

# Their results depend on the shape of their operand, and not on its elements.
_SHAPE_OPS = ("Shape", "Size", "aten.sym_size.int", "aten.sym_numel", "tensor.dim")


def computing_nodes(module: ModuleOp) -> set[Node]:
    """Find the nodes with an op that makes a tensor from others."""
    return {node for op in module.walk() if op.operands and op.results for node in origin_of(op)}


def _givers(values: Iterable[SSAValue]) -> Iterator[Node]:
    """The nodes that give some values. For a loop's state, that is the one that starts it."""
    for value in values:
        if isinstance(value.owner, Operation):
            yield from fusion.nodes_of(value.owner)[-1:]
        elif found := units.handed_on(value):
            yield from _givers(found[1])


def _traced_feeders(module: ModuleOp) -> dict[Node, list[Node]]:
    """The edges between nodes as the ops have them. An op of several nodes tells none."""
    found: dict[Node, dict[Node, None]] = defaultdict(dict)
    for op in module.walk():
        stage = op.parent_op() if isinstance(op, fusion.ReadOp) else op
        if stage and len(own := origin_of(stage)) == 1:
            found[own[0]] |= dict.fromkeys(x for x in _givers(op.operands) if x not in own)
    return {node: [*feeders] for node, feeders in found.items()}


def _reached(start: Iterable[Node], steps: Mapping[Node, Collection[Node]]) -> set[Node]:
    found = set(start)
    waiting = list(found)
    while waiting:
        fresh = set(steps.get(waiting.pop(), ())) - found
        found |= fresh
        waiting += fresh
    return found


class Sources:
    """The graph of a model's source nodes. `module` is the model as it was imported."""

    def __init__(self, outline: Outline, module: ModuleOp) -> None:
        self.outline = outline
        self.computing = computing_nodes(module)
        with_ops = {node for op in module.walk() for node in origin_of(op)}
        # Of each node's last result.
        self.types = {
            node: kind
            for op in module.walk()
            for kind in op.result_types
            for node in origin_of(op)
            if isinstance(kind, TensorType)
        }
        self.outer = {wired.node for wired in outline.nodes}
        self.nodes = sorted(self.outer | with_ops)
        # A subgraph's nodes have their places from the import, which some leave no trace of.
        traced = Counter((node.op_type, node.name) for node in with_ops - self.outer)
        first = self.nodes[-1].place + 1 if self.nodes else 0
        untraced = (Counter(outline.inner) - traced).elements()
        self.nodes += [Node(place, *fields) for place, fields in enumerate(untraced, first)]

        labels = [one_line(node.label) or node._replace(name="").label for node in self.nodes]
        counts = Counter(labels)
        self.names: dict[Node, str] = {}
        for node, label in zip(self.nodes, labels):
            is_shared = counts[label] > 1
            while is_shared and label in counts:  # Another node may be called "add#7".
                label += f"#{node.place}"
            self.names[node] = label
        self._makers = {name: wired.node for wired in outline.nodes for name in wired.outputs}
        self._inputs = {wired.node: wired.inputs for wired in outline.nodes}
        # An outline lacks the nodes of subgraphs, and those of IR text.
        traced_feeders = _traced_feeders(module) if with_ops - self.outer else {}
        wired_feeders = {wired.node: self._makers_of(wired.inputs) for wired in outline.nodes}
        self.feeders = traced_feeders | wired_feeders
        # For each branch or loop, the nodes whose results it gives.
        self.yielders = {
            node: [*_givers(x for region in op.regions for x in yield_of(region.block).values)]
            for op in module.walk()
            if isinstance(op, IfOp | LoopOp)
            for node in origin_of(op)
        }
        # A branch or a loop that the import has spelled out leaves no op, so its readers' ops tell.
        spelled_out = outline.containers - self.yielders.keys()
        for reader, feeders in wired_feeders.items():
            inner = [node for node in traced_feeders.get(reader, ()) if node not in self.outer]
            for node in (x for x in feeders if inner and x in spelled_out):
                self.yielders.setdefault(node, []).extend(inner)

    def before(self, node: Node) -> list[Node]:
        return [*self.feeders.get(node, ()), *self.yielders.get(node, ())]

    def tensor_between(self, maker: Node | None, reader: Node | None) -> str | None:
        """The name of what one node reads of another, if that is one tensor."""
        read = self._inputs.get(reader, ()) if maker and reader else ()
        names = {name for name in read if self._makers.get(name) == maker}
        return names.pop() if len(names) == 1 else None

    def _makers_of(self, tensors: Iterable[str]) -> list[Node]:
        return list(dict.fromkeys(self._makers[name] for name in tensors if name in self._makers))

    def dead(self) -> set[Node]:
        return self.outer - _reached(self._makers_of(self.outline.outputs), self.feeders)

    def dependent(self, on_elements: bool) -> set[Node]:
        """The nodes whose results depend on the inputs: on their elements, or in any way."""
        inputs = set(self.outline.inputs)
        wired = [
            w for w in self.outline.nodes if not (on_elements and w.node.op_type in _SHAPE_OPS)
        ]
        readers: dict[Node, list[Node]] = defaultdict(list)
        for node, _, _ in wired:
            for feeder in self.feeders[node]:
                readers[feeder].append(node)
        return _reached((w.node for w in wired if inputs.intersection(w.inputs)), readers)
