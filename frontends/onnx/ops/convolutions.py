"""Convolutions."""

from __future__ import annotations

from dataclasses import replace

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.windows import convolved
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.windows import (
    auto_pad,
    first_share,
    geometry_of,
    given_geometry,
)


def convolve(node: OnnxNode, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    """The convolution that the node's attributes describe."""
    return convolved(x, w, bias, node.attr("group", 1), geometry_of(node, x, w.shape[2:]))


@converts("Conv")
def conv(node: OnnxNode) -> Tensor:
    return convolve(node, node[0], node[1], node.optional(2))


@converts("ConvTranspose")
def conv_transpose(node: OnnxNode) -> Tensor:
    x, w, groups, mode = node[0], node[1], node.attr("group", 1), auto_pad(node)
    rank, geometry = x.rank - 2, given_geometry(node, x.rank, w.shape[2:])
    extra = node.attr("output_padding", None) or [0] * rank
    wanted = node.attr("output_shape", [])[-rank:]
    fits = len(extra) == rank and len(wanted) in (0, rank) and min(extra + wanted) >= 0
    require(fits, f"expected output_padding and output_shape of {rank} sizes each")
    pads: list[Index] = [0 if mode == "VALID" else amount for amount in geometry.pads]
    for axis, span in enumerate(geometry.spans):
        size, stride = x.shape[2 + axis], geometry.strides[axis]
        if wanted or mode.startswith("SAME"):
            whole = (size - 1) * stride + span + extra[axis]
            total = whole - (wanted[axis] if wanted else size * stride)
            pads[axis] = first_share(sym.maximum(total, 0), mode)
            pads[rank + axis] = total - pads[axis]
        pads[rank + axis] -= extra[axis]
    return convolved(x, w, node.optional(2), groups, replace(geometry, pads=pads), transposed=True)
