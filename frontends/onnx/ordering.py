"""The order in which a graph's nodes are imported."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

import onnx

from fusewright.core.errors import ModelError
from fusewright.core.origin import Node
from fusewright.frontends.onnx.ports import constant_names
from fusewright.frontends.onnx.schemas import subgraphs


def names_read(node: onnx.NodeProto) -> set[str]:
    """A node's inputs, and what its subgraphs capture."""
    names = set(node.input)
    for graph in subgraphs(node):
        own = constant_names(graph).union(value.name for value in graph.input)
        own.update(name for inner in graph.node for name in inner.output)
        names |= {value.name for value in graph.output}.union(*map(names_read, graph.node)) - own
    return names - {""}


def in_order(
    nodes: Sequence[tuple[Node, onnx.NodeProto]], given: Container[str]
) -> Iterator[tuple[Node, onnx.NodeProto]]:
    """The nodes, each after those that feed it, and otherwise in the file's order.

    A name that a node gives hides the same name in `given`.
    """
    made: dict[str, Node] = {}
    for source, node in nodes:
        for name in filter(None, node.output):
            if (first := made.setdefault(name, source)) != source:
                raise ModelError(
                    f"{first} and {source} both give {name!r}. Export the model again."
                )
    lacks = [{x for x in names_read(node) if x in made or x not in given} for _, node in nodes]
    waiting: dict[str, list[int]] = defaultdict(list)
    for place, names in enumerate(lacks):
        for name in sorted(names):
            waiting[name].append(place)
    ready = [place for place, names in enumerate(lacks) if not names]
    while ready:
        source, node = nodes[heapq.heappop(ready)]
        yield source, node
        for name in node.output:
            for place in waiting.pop(name, ()):
                lacks[place].remove(name)
                if not lacks[place]:
                    heapq.heappush(ready, place)
    if waiting:
        name = min(waiting, key=lambda name: name in made)
        cause = "depends on itself" if name in made else "nothing gives"
        raise ModelError(f"{nodes[waiting[name][0]][0]} reads {name!r}, which {cause}")
