"""The outline of an ONNX model: its nodes and the names between them, with nothing imported."""

from __future__ import annotations

from collections.abc import Iterator

import onnx

from fusewright.core.origin import Node
from fusewright.frontends.onnx import schemas
from fusewright.frontends.onnx.ports import required_inputs
from fusewright.frontends.outline import Outline, Wired


def _inner(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    for graph in schemas.subgraphs(node):
        for inner in graph.node:
            yield inner
            yield from _inner(inner)


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    for reader in (node, *_inner(node)):
        yield from filter(None, reader.input)
        yield from (value.name for graph in schemas.subgraphs(reader) for value in graph.output)


def outline_of(model: onnx.ModelProto) -> Outline:
    """The main graph. A node reads whatever its subgraphs read."""
    graph = model.graph
    functions = {(function.domain, function.name) for function in model.functions}
    nodes = {Node(place, node.op_type, node.name): node for place, node in enumerate(graph.node)}
    return Outline(
        tuple(Wired(n, (*_reads(p),), (*filter(None, p.output),)) for n, p in nodes.items()),
        tuple(value.name for value in required_inputs(graph)),
        tuple(value.name for value in graph.output),
        frozenset(
            n
            for n, p in nodes.items()
            if [*schemas.subgraphs(p)] or (p.domain, p.op_type) in functions
        ),
        tuple((inner.op_type, inner.name) for node in graph.node for inner in _inner(node)),
    )
