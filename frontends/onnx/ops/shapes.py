"""Ops that ask for a shape, or put the same elements under another."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.graph import folding, lists
from fusewright.dialects.graph.assuming import assume, length_of
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.movement import BroadcastOp, ReshapeOp
from fusewright.frontends.onnx import axes as fed
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.values import Value


@converts("Identity")
def identity(node: OnnxNode) -> Value:
    return node.value(0)


@converts("Shape")
def shape(node: OnnxNode) -> Tensor:
    return node.b.sizes(node[0].shape[node.attr("start", 0) : node.attr("end", None)])


@converts("Size")
def size(node: OnnxNode) -> Tensor:
    return node.b.scalar(node[0].size)


def _fed_sizes(x: Tensor, given: Tensor, copies_zeros: bool) -> tuple[Index, ...]:
    """Reshape's sizes, with each 0 and -1 worked out in the run."""
    b, count = x.builder, length_of(given)
    width = max(count, x.rank)
    given = given.reshape((count,)).pad((0,), (width - count,), 1)
    old = b.sizes((*x.shape, *(1,) * (width - x.rank)))
    is_open, is_copied = given.equals(-1), given.equals(0) & b.constant(copies_zeros)
    is_valid = (given >= -1) & (is_open.to(given.dtype).reduce("add", [0]) <= 1)
    b.check_all(is_valid, "expected sizes of zero or more, and at most one -1")
    b.check_all(~is_copied | (b.iota(width) < x.rank), f"a 0 copies an axis that {x} lacks")
    rest = old.where(~is_copied, 1).reduce("mul", [0])
    others = given.where(~(is_open | is_copied), 1).reduce("mul", [0])
    sizes = (rest / others.maximum(1)).where(is_open, old.where(is_copied, given))
    return b.indices(sizes.narrow(0, 0, count), signed=False)


def _reshape(node: OnnxNode, x: Tensor, shape: Shape, holds: str | None = None) -> Tensor:
    """`x` under `shape`, which the node's second input stands for. A constant stays an operand."""
    if shape == x.shape or not (given := node.lists(1)):
        return x.reshape(shape)
    x.check_reshape(shape)
    return node.b.emit(ReshapeOp, x, *given, holds=holds)


@converts("Reshape")
def reshape(node: OnnxNode) -> Tensor:
    """A size that is an expression of other sizes means itself, even when it is 0."""
    x, copies_zeros = node[0], not node.attr("allowzero", 0)
    if node.opset < 5:
        return x.reshape(lists.reshaped(x.shape, node.attr("shape")))
    length_of(node[1])
    known = folding.partly_known_elements(node[1].value)
    found = _fed_sizes(x, node[1], copies_zeros) if None in known else node.b.indices(node[1])
    sizes = [new if old is None else old for old, new in zip(known, found)]
    shape = lists.reshaped(x.shape, sizes, copies_zeros)
    # The dialect's lists have no way to say a plain 0.
    return x.reshape(shape) if 0 in sizes and not copies_zeros else _reshape(node, x, shape)


@converts("Flatten")
def flatten(node: OnnxNode) -> Tensor:
    x, axis = node[0], node.attr("axis", 1)
    axis = axis if axis == x.rank else x.axis(axis)
    return x.reshape((sym.product(x.shape[:axis]), sym.product(x.shape[axis:])))


@converts("Squeeze")
def squeeze(node: OnnxNode) -> Tensor:
    x = node[0]
    if fed.is_fed(node.optional(1)):
        return fed.squeeze(x, node[1])
    if axes := node.numbers("axes", 1, []):
        x = x.with_ones(axes)
        return _reshape(node, x, lists.squeezed(x.shape, axes), "dropped_axes")
    ones = [n for n, size in enumerate(x.shape) if assume(node.b, [size - 1, 1 - size], False)]
    return x.squeeze(*ones)


@converts("Unsqueeze")
def unsqueeze(node: OnnxNode) -> Tensor:
    if fed.is_fed(node.optional(1)):
        return fed.unsqueeze(node[0], node[1])
    shape = lists.unsqueezed(node[0].shape, node.numbers("axes", 1))
    return _reshape(node, node[0], shape, "new_axes")


@converts("Expand")
def expand(node: OnnxNode) -> Tensor:
    x, sizes = node[0], node.b.extents(node[1])
    shape = node.b.common_shape(x.shape, sizes)
    if x.shape != shape == lists.expanded(x.shape, sizes) and (given := node.lists(1)):
        return node.b.emit(BroadcastOp, x, *given)
    return x.broadcast(shape)
