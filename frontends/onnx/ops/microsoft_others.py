"""Ops of ONNX Runtime's domain that exporters wrote before the standard had one, or instead."""

from __future__ import annotations

from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.microsoft import converts_microsoft, standard
from fusewright.frontends.onnx.node import OnnxNode
from fusewright.frontends.onnx.ops.linear_models import squared_distances


@converts_microsoft("GridSample", "Trilu", "GatherND")
def as_standard(node: OnnxNode) -> Tensor:
    return standard(node, node.proto.op_type, node.inputs, 16)


@converts_microsoft("CDist")
def distances(node: OnnxNode) -> Tensor:
    x, y = node[0], node[1]
    require(x.rank == y.rank == 2, f"expected two matrices, found {x} and {y}")
    squares = squared_distances(x, y)
    metric = choice(node, "metric", "sqeuclidean", "sqeuclidean euclidean")
    return squares.apply("sqrt") if metric == "euclidean" else squares
