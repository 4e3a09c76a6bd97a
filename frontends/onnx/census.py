"""Counting the nodes that a model has once its functions are inlined, without inlining them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import onnx

from fusewright.core import limits
from fusewright.frontends.onnx import schemas
from fusewright.frontends.onnx.schemas import FunctionKey


class _Size(NamedTuple):
    """`references` counts the places that take an attribute, perhaps a graph, from the caller."""

    nodes: int
    references: int
    depth: int


_NOTHING = _Size(0, 0, 0)


def _together(sizes: Iterable[_Size]) -> _Size:
    nodes, references, depths = zip(_NOTHING, *sizes)
    return _Size(sum(nodes), sum(references), max(depths))


class _Census:
    def __init__(self, functions: Mapping[FunctionKey, onnx.FunctionProto]) -> None:
        self.functions = functions
        self.known: dict[FunctionKey, _Size] = {}

    def of_nodes(self, nodes: Sequence[onnx.NodeProto], level: int) -> _Size:
        limits.NESTING.require(level, "the model")
        limits.NODES.require(len(nodes), "the model")
        inner = _together(self._inside(node, level + 1) for node in nodes)
        return inner._replace(nodes=inner.nodes + len(nodes))

    def _inside(self, node: onnx.NodeProto, level: int) -> _Size:
        key = schemas.callee(node)
        if key not in self.functions:
            return self._of_attributes(node.attribute, level)
        given = self._of_attributes([*node.attribute, *self.functions[key].attribute_proto], level)
        body = self._of_function(key, level)
        return _Size(
            body.nodes + body.references * given.nodes,
            body.references * given.references,
            body.depth + 1 + given.depth,
        )

    def _of_attributes(self, attributes: Sequence[onnx.AttributeProto], level: int) -> _Size:
        graphs = [self.of_nodes(a.g.node, level) for a in attributes if a.type == a.GRAPH]
        references = sum(bool(attribute.ref_attr_name) for attribute in attributes)
        if not graphs:
            return _Size(0, references, 0)
        inner = _together(graphs)
        return _Size(inner.nodes, inner.references + references, inner.depth + 1)

    def _of_function(self, key: FunctionKey, level: int) -> _Size:
        if key not in self.known:
            self.known[key] = _NOTHING  # The import refuses a function that calls itself.
            self.known[key] = self.of_nodes(self.functions[key].node, level)
        return self.known[key]


def require_within_limits(
    graph: onnx.GraphProto, functions: Mapping[FunctionKey, onnx.FunctionProto]
) -> None:
    size = _Census(functions).of_nodes(graph.node, 0)
    limits.NESTING.require(size.depth, "the model")
    limits.NODES.require(size.nodes, "the model")
