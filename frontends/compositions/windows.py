"""Pools over [N, C, ...], and windows added back into an image.

A geometry has a `WindowOp`'s `strides`, `dilations` and `pads`, and for a pool its `window`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.reductions import PoolOp
from fusewright.frontends.compositions.reductions import attains


def spans(window: Shape, geometry: dict[str, Any]) -> Shape:
    """The distance that a dilated window covers along each axis."""
    return tuple((size - 1) * step + 1 for size, step in zip(window, geometry["dilations"]))


def window_counts(image: Shape, window: Shape, geometry: dict[str, Any]) -> Shape:
    """How many places the window takes along each axis."""
    pads = geometry["pads"]
    axes = zip(image, pads, pads[len(image) :], spans(window, geometry), geometry["strides"])
    return tuple(
        sym.maximum((size + before + after - span) // stride + 1, 0)
        for size, before, after, span, stride in axes
    )


def rounded_up(geometry: dict[str, Any]) -> dict[str, Any]:
    """`ceil_mode` is more padding at the end, but never so much that a window starts in it."""
    window, pads = geometry["window"], [*geometry["pads"]]
    limits = zip(geometry["strides"], spans(window, geometry))
    for place, (stride, span) in enumerate(limits, len(window)):
        pads[place] = sym.minimum(pads[place] + stride - 1, span - 1)
    return geometry | {"pads": pads}


def taps_of(x: Tensor, sizes: Shape, geometry: dict[str, Any]) -> Tensor:
    """[N, C, *sizes, *window]: each window's elements, with zeros for the padding."""

    def taps(*at: Index) -> Shape:
        parts = zip(at[2:], at[x.rank :], *(geometry[k] for k in ("strides", "dilations", "pads")))
        return (*at[:2], *(i * stride + k * step - pad for i, k, stride, step, pad in parts))

    def inside(*at: Index) -> Iterator[Index]:
        return (end for pair in zip(taps(*at), x.shape) for end in ranges.within(*pair))

    return x.reindex((*x.shape[:2], *sizes, *geometry["window"]), taps, inside)


def max_places(x: Tensor, largest: Tensor, geometry: dict[str, Any], by_column: bool) -> Tensor:
    """The offset in `x` of each window's first maximum."""
    b, sizes = x.builder, largest.shape[2:]
    window = range(x.rank, x.rank + len(sizes))
    # Offsets count from 1 here, so that the padding's 0 is none of them.
    numbers = taps_of((b.iota(x.size) + 1).reshape(x.shape), sizes, geometry)
    hits = attains(taps_of(x, sizes, geometry), largest.unsqueeze(*window)) & (numbers > 0)
    offset = (numbers - 1).where(hits, b.scalar(x.size)).reduce("min", window).squeeze(*window)
    if not by_column:
        return offset
    flipped = b.iota(x.size).reshape((*x.shape[:2], *reversed(x.shape[2:])))
    by_columns = flipped.transpose((0, 1, *reversed(range(2, x.rank))))
    return by_columns.reshape((x.size,)).gather(offset, 0)


def _tap_counts(
    x: Tensor, sums: Tensor, geometry: dict[str, Any], rounds_up: bool, counts_pads: bool
) -> Iterator[Tensor]:
    """For each spatial axis, how many of a window's taps an average counts."""
    b, window = x.builder, geometry["window"]
    for n, (taps, span) in enumerate(zip(window, spans(window, geometry))):
        stride, step = geometry["strides"][n], geometry["dilations"][n]
        before, after = geometry["pads"][n :: len(window)]
        # The part of the padded axis that counts.
        low, high = before, before + x.shape[2 + n]
        if counts_pads:
            low, high = 0, high + after
        if counts_pads and step > 1:
            # What ceil_mode adds counts only in a dilated window, as the standard's tests have it.
            high = (sums.shape[2 + n] - 1) * stride + span
        overhang = (sums.shape[2 + n] - 1) * stride + span - high
        reaches_out = rounds_up or (after != 0 and low == before)
        if low == 0 and (not reaches_out or ranges.is_nonnegative(-overhang)):
            yield b.scalar(taps)
        else:
            starts = b.positions(sums.shape, 2 + n) * stride
            first, last = ((b.scalar(end + step - 1) - starts) / step for end in (low, high))
            yield last.clip(0, taps) - first.clip(0, taps)


def averages(x: Tensor, geometry: dict[str, Any], rounds_up: bool, counts_pads: bool) -> Tensor:
    """The mean of each window. `geometry` is as the model gives it, before any rounding up."""
    padded = rounded_up(geometry) if rounds_up else geometry
    sums = x.builder.emit(PoolOp, x.widened(), kind="add", **padded)
    count = reduce(Tensor.__mul__, _tap_counts(x, sums, geometry, rounds_up, counts_pads))
    return (sums / count.maximum(1).to(sums.dtype)).to(x.dtype)


def added_windows(x: Tensor, image: Shape, window: Shape, geometry: dict[str, Any]) -> Tensor:
    """[N, C, *image] from [N, C * taps, windows]: each pixel is the sum of the taps on it."""
    rank, strides, pads = len(image), geometry["strides"], geometry["pads"]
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
