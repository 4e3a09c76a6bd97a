"""Ops that the standard has dropped, which old models have and ONNX Runtime still runs."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx.microsoft import standard
from fusewright.frontends.onnx.node import OnnxNode, converts


@converts("Affine")
def affine(node: OnnxNode) -> Tensor:
    return node[0] * float(node.attr("alpha", 1)) + float(node.attr("beta", 0))


@converts("Scale")
def scale(node: OnnxNode) -> Tensor:
    return node[0] * float(node.attr("scale", 1))


@converts("ScaledTanh")
def scaled_tanh(node: OnnxNode) -> Tensor:
    return (node[0] * float(node.attr("beta"))).apply("tanh") * float(node.attr("alpha"))


@converts("ParametricSoftplus")
def parametric_softplus(node: OnnxNode) -> Tensor:
    inner = standard(node, "Softplus", [node[0] * float(node.attr("beta"))])
    return inner * float(node.attr("alpha"))


def _images(node: OnnxNode) -> Tensor:
    require(node[0].rank == 4, f"expected images of four axes, found {node[0]}")
    return node[0]


@converts("ImageScaler")
def image_scaler(node: OnnxNode) -> Tensor:
    x = _images(node) * float(node.attr("scale", 1))
    if not (bias := node.attr("bias", [])):
        return x
    node.b.check_equal(x.shape[1], len(bias), f"expected {len(bias)} channels, found {x}")
    return x + node.b.constant(bias, x.dtype).along(1, 4)


@converts("Crop")
def crop(node: OnnxNode) -> Tensor:
    x, border = _images(node), node.attr("border")
    require(len(border) == 4, f"expected a border of left, top, right and bottom, found {border}")
    (left, top, right, bottom), (height, width) = border, x.shape[2:]
    rows, columns = node.attr("scale", None) or (height - top - bottom, width - left - right)
    room = (*border, rows, columns, height - top - rows, width - left - columns)
    node.b.check(room, f"its border and scale do not fit in {x}")
    return x.slice((0, 0, top, left), (*x.shape[:2], sym.maximum(rows, 0), sym.maximum(columns, 0)))


@converts("DynamicSlice")
def dynamic_slice(node: OnnxNode) -> Tensor:
    return standard(node, "Slice", node.inputs)
