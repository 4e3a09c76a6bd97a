"""Pools, and Col2Im, which adds windows back into an image."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.reductions import PoolOp
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.ops.reductions import attains
from fusewright.frontends.onnx.windows import geometry_of, given_geometry, spans, window_counts


def _pool_geometry(node: OnnxNode, x: Tensor) -> dict[str, Any]:
    """A pool's window, strides, dilations and pads.

    `ceil_mode` is more padding at the end, but never so much that a window starts in it.
    """
    window = tuple(node.attr("kernel_shape"))
    require(all(size > 0 for size in window), f"expected a positive kernel_shape, found {window}")
    geometry = geometry_of(node, x, window)
    if node.attr("ceil_mode", 0):
        pads, limits = geometry["pads"], zip(geometry["strides"], spans(window, geometry))
        for place, (stride, span) in enumerate(limits, len(window)):
            pads[place] = sym.minimum(pads[place] + stride - 1, span - 1)
    return geometry | {"window": window}


def _windows(x: Tensor, sizes: Shape, geometry: dict[str, Any]) -> Tensor:
    """[N, C, *sizes, *window]: each window's elements, with zeros for the padding."""

    def taps(*at: Index) -> Shape:
        parts = zip(at[2:], at[x.rank :], *(geometry[k] for k in ("strides", "dilations", "pads")))
        return (*at[:2], *(i * stride + k * step - pad for i, k, stride, step, pad in parts))

    def inside(*at: Index) -> Iterator[Index]:
        return (end for pair in zip(taps(*at), x.shape) for end in ranges.within(*pair))

    return x.reindex((*x.shape[:2], *sizes, *geometry["window"]), taps, inside)


def _max_places(x: Tensor, largest: Tensor, geometry: dict[str, Any], by_column: bool) -> Tensor:
    """The offset in `x` of each window's first maximum."""
    b, sizes = x.builder, largest.shape[2:]
    window = range(x.rank, x.rank + len(sizes))
    # Offsets count from 1 here, so that the padding's 0 is none of them.
    numbers = _windows((b.iota(x.size) + 1).reshape(x.shape), sizes, geometry)
    hits = attains(_windows(x, sizes, geometry), largest.unsqueeze(*window)) & (numbers > 0)
    offset = (numbers - 1).where(hits, b.scalar(x.size)).reduce("min", window).squeeze(*window)
    if not by_column:
        return offset
    flipped = b.iota(x.size).reshape((*x.shape[:2], *reversed(x.shape[2:])))
    by_columns = flipped.transpose((0, 1, *reversed(range(2, x.rank))))
    return by_columns.reshape((x.size,)).gather(offset, 0)


@converts("MaxPool")
def max_pool(node: OnnxNode) -> list[Tensor]:
    geometry = _pool_geometry(node, node[0])
    largest = node.b.emit(PoolOp, node[0], kind="max", **geometry)
    if not node.wants(1):
        return [largest]
    return [largest, _max_places(node[0], largest, geometry, node.attr("storage_order", 0))]


def _tap_counts(node: OnnxNode, x: Tensor, sums: Tensor) -> Iterator[Tensor]:
    """For each spatial axis, how many of a window's taps an average counts."""
    b, window = node.b, tuple(node.attr("kernel_shape"))
    geometry = geometry_of(node, x, window)
    for n, (taps, span) in enumerate(zip(window, spans(window, geometry))):
        stride, step = geometry["strides"][n], geometry["dilations"][n]
        before, after = geometry["pads"][n :: len(window)]
        # The part of the padded axis that counts.
        low, high = before, before + x.shape[2 + n]
        if node.attr("count_include_pad", 0):
            low, high = 0, high + after
        if node.attr("count_include_pad", 0) and step > 1:
            # What ceil_mode adds counts only in a dilated window, as the standard's tests have it.
            high = (sums.shape[2 + n] - 1) * stride + span
        overhang = (sums.shape[2 + n] - 1) * stride + span - high
        reaches_out = node.attr("ceil_mode", 0) or (after != 0 and low == before)
        if low == 0 and (not reaches_out or ranges.is_nonnegative(-overhang)):
            yield b.scalar(taps)
        else:
            starts = b.positions(sums.shape, 2 + n) * stride
            first, last = ((b.scalar(end + step - 1) - starts) / step for end in (low, high))
            yield last.clip(0, taps) - first.clip(0, taps)


@converts("AveragePool")
def average_pool(node: OnnxNode) -> Tensor:
    x = node[0]
    sums = node.b.emit(PoolOp, x.widened(), kind="add", **_pool_geometry(node, x))
    count = reduce(Tensor.__mul__, _tap_counts(node, x, sums))
    return (sums / count.maximum(1).to(sums.dtype)).to(x.dtype)


def _lp_norm(node: OnnxNode, add_up: Callable[[Tensor], Tensor]) -> Tensor:
    x, p = node[0].widened(), node.attr("p", 2)
    require(p > 0, f"expected a positive p, found {p}")
    if p == 2:
        return add_up(x * x).apply("sqrt").to(node[0].dtype)
    return add_up(x.apply("abs").apply("pow", p)).apply("pow", 1 / p).to(node[0].dtype)


@converts("LpPool")
def lp_pool(node: OnnxNode) -> Tensor:
    return _lp_norm(node, lambda x: node.b.emit(PoolOp, x, kind="add", **_pool_geometry(node, x)))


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
    geometry = given_geometry(node, 2 + rank, window)
    strides, pads = geometry["strides"], geometry["pads"]
    blocks = window_counts(image, window, geometry)
    channels = x.shape[1] // sym.product(window)
    x = x.conform((x.shape[0], channels * sym.product(window), sym.product(blocks)))

    def starts(at: Shape) -> list[Index]:
        """Where the block starts whose tap lands on a pixel."""
        parts = zip(at[2:], at[2 + rank :], geometry["dilations"], pads)
        return [i + pad - k * step for i, k, step, pad in parts]

    def source(*at: Index) -> Shape:
        block = (start // stride for start, stride in zip(starts(at), strides))
        tap = sym.flatten((at[1], *at[2 + rank :]), (channels, *window))
        return at[0], tap, sym.flatten(block, blocks)

    def is_block(*at: Index) -> Iterator[Index]:
        for start, stride, count in zip(starts(at), strides, blocks):
            yield from (*ranges.within(start // stride, count), -(start % stride))

    taps = range(2 + rank, 2 + 2 * rank)
    spread = x.reindex((x.shape[0], channels, *image, *window), source, is_block)
    return spread.reduce("max" if x.dtype == BOOL else "add", taps).squeeze(*taps)
