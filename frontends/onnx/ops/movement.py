"""Ops that rearrange, repeat, join and pad."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph import lists
from fusewright.dialects.graph.assuming import length_of
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.movement import PadOp
from fusewright.frontends.compositions.movement import padded_with_itself, parts_of, tiled
from fusewright.frontends.onnx import axes as fed
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.axes import distinct
from fusewright.frontends.onnx.node import OnnxNode, converts


@converts("Transpose")
def transpose(node: OnnxNode) -> Tensor:
    return node[0].transpose(node.attr("perm", reversed(range(node[0].rank))))


@converts("Concat")
def concat(node: OnnxNode) -> Tensor:
    return node.b.concat(node.all, node.attr("axis"))


@converts("Split")
def split(node: OnnxNode) -> list[Tensor]:
    x, count = node[0], len(node.proto.output)
    axis = x.axis(node.attr("axis", 0))
    whole = x.shape[axis]
    if (given := node.optional(1)) and given.size != 0:
        sizes = node.b.extents(given)
    elif (declared := node.attr("num_outputs", None)) is None:
        sizes = tuple(node.attr("split", None) or [whole // count] * count)
    else:
        require(declared == count, f"its num_outputs is {declared}, but it has {count} outputs")
        share = sym.ceil_div(whole, count)
        sizes = (*[share] * (count - 1), whole - share * (count - 1))
    require(len(sizes) == count, f"expected {count} sizes, one for each output, found {len(sizes)}")
    return parts_of(x, axis, sizes)


@converts("Tile")
def tile(node: OnnxNode) -> Tensor:
    return tiled(node[0], node.b.extents(node[1]))


@converts("DepthToSpace", "SpaceToDepth")
def rearrange_blocks(node: OnnxNode) -> Tensor:
    x, block = node[0], node.attr("blocksize")
    require(x.rank == 4 and block > 0, f"expected 4 axes and a positive blocksize, found {x}")
    n, c, h, w = x.shape
    depth_first = choice(node, "mode", "DCR", "DCR CRD") == "DCR"
    if node.proto.op_type == "SpaceToDepth":
        blocks = x.reshape((n, c, h // block, block, w // block, block))
        moved = blocks.transpose((0, 3, 5, 1, 2, 4) if depth_first else (0, 1, 3, 5, 2, 4))
        return moved.reshape((n, c * block * block, h // block, w // block))
    c //= block * block
    blocks = x.reshape((n, block, block, c, h, w) if depth_first else (n, c, block, block, h, w))
    moved = blocks.transpose((0, 3, 4, 1, 5, 2) if depth_first else (0, 1, 4, 2, 5, 3))
    return moved.reshape((n, c, h * block, w * block))


def _pads(node: OnnxNode) -> tuple[Shape, Shape]:
    """The amounts before and after each axis of the input."""
    x = node[0]
    if fed.is_fed(node.optional(3)):
        rows = node[1].reshape((2, length_of(node[3])))
        first, last = fed.spread(node[3], x.rank, *((rows.narrow(0, n, 1), 0) for n in (0, 1)))
        return node.b.indices(first), node.b.indices(last)
    axes = distinct(x, node.numbers("axes", 3, list(range(x.rank))))
    return lists.padded(x.rank, node.indices("pads", 1), axes)


@converts("Pad")
def pad(node: OnnxNode) -> Tensor:
    x, (before, after) = node[0], _pads(node)
    mode = choice(node, "mode", "constant", "constant reflect edge wrap")
    if not any(amount != 0 for amount in before + after):
        return x
    if mode == "constant":
        value = node.optional(2)
        filler = node.attr("value", 0) if value is None or value.size == 0 else value
        if given := node.lists(1, 3):
            return node.b.emit(PadOp, x, x.filler(before, after, filler), *given)
        return x.pad(before, after, filler)
    return padded_with_itself(x, before, after, mode)


@converts("CenterCropPad")
def center_crop_pad(node: OnnxNode) -> Tensor:
    x, sizes = node[0], node.b.extents(node[1])
    axes = distinct(x, node.attr("axes", range(x.rank)))
    require(len(sizes) == len(axes), f"expected {len(axes)} sizes, found {len(sizes)}")
    wanted = dict(zip(axes, sizes))
    growth = [wanted.get(axis, size) - size for axis, size in enumerate(x.shape)]
    before = tuple(sym.maximum(more, 0) // 2 - sym.maximum(-more, 0) // 2 for more in growth)
    return x.pad(before, tuple(more - first for more, first in zip(growth, before)))
