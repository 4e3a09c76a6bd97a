"""Pools, and Col2Im, which adds windows back into an image."""

from __future__ import annotations

from collections.abc import Callable

from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.windows import (
    Geometry,
    added_windows,
    averages,
    max_places,
    pooled,
)
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.windows import geometry_of, given_geometry


def _given_geometry(node: OnnxNode, x: Tensor) -> Geometry:
    window = tuple(node.attr("kernel_shape"))
    require(all(size > 0 for size in window), f"expected a positive kernel_shape, found {window}")
    return geometry_of(node, x, window)


def _pool_geometry(node: OnnxNode, x: Tensor) -> Geometry:
    geometry = _given_geometry(node, x)
    return geometry.rounded_up() if node.attr("ceil_mode", 0) else geometry


@converts("MaxPool")
def max_pool(node: OnnxNode) -> list[Tensor]:
    geometry = _pool_geometry(node, node[0])
    largest = pooled(node[0], "max", geometry)
    if not node.wants(1):
        return [largest]
    return [largest, max_places(node[0], largest, geometry, node.attr("storage_order", 0))]


@converts("AveragePool")
def average_pool(node: OnnxNode) -> Tensor:
    modes = (node.attr(name, 0) for name in ("ceil_mode", "count_include_pad"))
    return averages(node[0], _given_geometry(node, node[0]), *modes)


def _lp_norm(node: OnnxNode, add_up: Callable[[Tensor], Tensor]) -> Tensor:
    x, p = node[0].widened(), node.attr("p", 2)
    require(p > 0, f"expected a positive p, found {p}")
    if p == 2:
        return add_up(x * x).apply("sqrt").to(node[0].dtype)
    return add_up(x.apply("abs").apply("pow", p)).apply("pow", 1 / p).to(node[0].dtype)


@converts("LpPool")
def lp_pool(node: OnnxNode) -> Tensor:
    return _lp_norm(node, lambda x: pooled(x, "add", _pool_geometry(node, x)))


@converts("GlobalLpPool")
def global_lp_pool(node: OnnxNode) -> Tensor:
    return _lp_norm(node, lambda x: x.reduce("add", range(2, x.rank)))


@converts("GlobalAveragePool")
def global_average_pool(node: OnnxNode) -> Tensor:
    return node[0].mean(range(2, node[0].rank))


@converts("GlobalMaxPool")
def global_max_pool(node: OnnxNode) -> Tensor:
    return node[0].reduce("max", range(2, node[0].rank))


@converts("Col2Im")
def col2im(node: OnnxNode) -> Tensor:
    x, image, window = node[0], node.b.extents(node[1]), node.b.extents(node[2])
    rank = len(image)
    fits = x.rank == 3 and len(window) == rank > 0
    require(fits, f"expected [N, C, L] and two shapes of one length, found {x}, {image}, {window}")
    return added_windows(x, image, given_geometry(node, 2 + rank, window))
