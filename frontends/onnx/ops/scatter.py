"""Ops that write elements to places that data names."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.scatter import (
    checked,
    checked_unsigned,
    scatter,
    scatter_along,
)
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.windows import given_geometry


def _reduction(node: OnnxNode) -> str:
    return choice(node, "reduction", "none", "none add mul max min mean")


@converts("Scatter", "ScatterElements")
def scatter_elements(node: OnnxNode) -> Tensor:
    x, indices = node[0], node[1]
    updates = node[2].conform(indices.shape)
    return scatter_along(x, x.axis(node.attr("axis", 0)), indices, updates, _reduction(node))


@converts("ScatterND")
def scatter_nd(node: OnnxNode) -> Tensor:
    x, indices = node[0], node[1]
    require(indices.rank > 0, f"expected indices with an axis, found {indices}")
    *outer, depth = indices.shape
    if not isinstance(depth, int):
        # The updates' rank tells how many axes an index covers.
        depth = len(outer) + x.rank - node[2].rank
    require(0 <= depth <= x.rank, f"expected indices into the axes of {x}, found {indices}")
    indices = indices.conform((*outer, depth))
    places = [checked(indices.narrow(-1, n, 1).squeeze(-1), x.shape[n]) for n in range(depth)]
    updates = node[2].conform((*outer, *x.shape[depth:]))
    return scatter(x, places, updates, _reduction(node))


@converts("TensorScatter")
def tensor_scatter(node: OnnxNode) -> Tensor:
    cache, mode = node[0], choice(node, "mode", "linear", "linear circular")
    axis = cache.axis(node.attr("axis", -2))
    require(axis > 0, "expected an axis other than the batch's")
    require(node[1].rank == cache.rank, f"expected an update like {cache}, found {node[1]}")
    room, length = cache.shape[axis], node[1].shape[axis]
    node.b.check([room - length], f"the update {node[1]} is longer than the cache {cache}")
    update = node[1].conform((*cache.shape[:axis], length, *cache.shape[axis + 1 :]))
    *places, step = (node.b.positions(update.shape[: axis + 1], n) for n in range(axis + 1))
    if starts := node.optional(2):
        step = step + starts.conform(cache.shape[:1]).reshape(places[0].shape)
    if mode == "circular":
        step = step.apply("mod", node.b.scalar(sym.maximum(room, 1)))
    return scatter(cache, [*places, checked_unsigned(step, room)], update, "none")


@converts("MaxUnpool")
def max_unpool(node: OnnxNode) -> Tensor:
    x, window = node[0], tuple(node.attr("kernel_shape"))
    geometry = given_geometry(node, x.rank, window)
    sides = zip(x.shape[2:], geometry.strides, window, geometry.pads, geometry.pads[len(window) :])
    shape = (*x.shape[:2], *((n - 1) * step + k - a - b for n, step, k, a, b in sides))
    if given := node.optional(2):
        shape = node.b.indices(given)
    require(len(shape) == x.rank, f"expected an output shape of rank {x.rank}, found {len(shape)}")
    node.b.check(shape, "the output would have a negative size")
    zeros = node.b.full((sym.product(shape),), 0, x.dtype)
    places = checked_unsigned(node[1].conform(x.shape), zeros.size)
    return scatter(zeros, [places], x, "none").reshape(shape)
