"""The strides, dilations and pads of the ops that slide a window over [N, C, ...]."""

from __future__ import annotations

from dataclasses import replace

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.windows import Geometry
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode


def auto_pad(node: OnnxNode) -> str:
    return choice(node, "auto_pad", "NOTSET", "NOTSET SAME_UPPER SAME_LOWER VALID")


def first_share(total: Index, mode: str) -> Index:
    """How much of an axis's padding goes before it."""
    return total // 2 if mode == "SAME_UPPER" else total - total // 2


def given_geometry(node: OnnxNode, x_rank: int, window: Shape) -> Geometry:
    """The strides, dilations and pads in a node's attributes. An empty list is the default."""
    rank = x_rank - 2
    require(len(window) == rank > 0, f"expected a window of {rank} axes, found {list(window)}")
    declared = node.attr("kernel_shape", None) or window
    message = f"its kernel_shape is {declared}, but its filter's window is {list(window)}"
    require(len(declared) == rank, message)
    for sizes in zip(declared, window):
        node.b.check_equal(*sizes, message)
    strides, dilations = (node.attr(name, None) or [1] * rank for name in ("strides", "dilations"))
    pads = node.attr("pads", None) or [0] * 2 * rank
    fits = len(strides) == len(dilations) == len(pads) / 2 == rank
    require(
        fits and min(strides + dilations) > 0 and min(pads) >= 0,
        f"expected positive strides and dilations, and pads of zero or more, for {rank} axes; "
        f"found {strides}, {dilations} and {pads}",
    )
    return Geometry(window, strides, dilations, pads)


def geometry_of(node: OnnxNode, x: Tensor, window: Shape) -> Geometry:
    """The strides, dilations and pads of a convolution or pool, with `auto_pad` worked out."""
    rank, mode, geometry = len(window), auto_pad(node), given_geometry(node, x.rank, window)
    pads = [*geometry.pads]
    for axis, span in enumerate(geometry.spans):
        size, stride = x.shape[2 + axis], geometry.strides[axis]
        if mode.startswith("SAME"):
            total = sym.maximum((sym.ceil_div(size, stride) - 1) * stride + span - size, 0)
            pads[axis] = first_share(total, mode)
            pads[rank + axis] = total - pads[axis]
            continue
        if mode == "VALID":
            pads[axis] = pads[rank + axis] = 0
        slack = stride - 1 if node.attr("ceil_mode", 0) else 0
        room = size + pads[axis] + pads[rank + axis] + slack - span
        message = f"a window that spans {span} is larger than axis {2 + axis} of {x}, padded"
        # An empty axis gives an empty result.
        node.b.check([sym.maximum(room, -size)], message)
    return replace(geometry, pads=pads)
