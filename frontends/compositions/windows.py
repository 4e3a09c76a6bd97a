"""Convolutions and pools over [N, C, ...], and windows added back into an image."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.dialects.graph.reductions import ConvOp, ConvTransposeOp, PoolOp
from fusewright.frontends.compositions.reductions import attains


@dataclass(frozen=True)
class Geometry:
    """How a window slides. `pads` has the amount before each spatial axis, then those after."""

    window: Shape
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Sequence[Index]

    @property
    def properties(self) -> dict[str, Sequence[Index]]:
        """The properties that every `WindowOp` has."""
        return {"strides": self.strides, "dilations": self.dilations, "pads": self.pads}

    @property
    def spans(self) -> Shape:
        """The distance that the dilated window covers along each axis."""
        return tuple((size - 1) * step + 1 for size, step in zip(self.window, self.dilations))

    def counts(self, image: Shape) -> Shape:
        """How many places the window takes along each axis."""
        axes = zip(image, self.pads, self.pads[len(image) :], self.spans, self.strides)
        return tuple(
            sym.maximum((size + before + after - span) // stride + 1, 0)
            for size, before, after, span, stride in axes
        )

    def rounded_up(self) -> Geometry:
        """`ceil_mode` is more padding at the end, but never so much that a window starts in it."""
        pads = [*self.pads]
        for place, (stride, span) in enumerate(zip(self.strides, self.spans), len(self.window)):
            pads[place] = sym.minimum(pads[place] + stride - 1, span - 1)
        return replace(self, pads=pads)


def convolved(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    groups: int,
    geometry: Geometry,
    transposed: bool = False,
) -> Tensor:
    """A convolution, with checks that the input and the bias have the filter's channels."""
    outputs, inputs = w.shape[0], w.shape[1] * groups
    if transposed:
        inputs, outputs = outputs, inputs
    x = x.conform(replaced(x.shape, 1, inputs))
    biases = [bias.conform((outputs,))] if bias else []
    op_class = ConvTransposeOp if transposed else ConvOp
    return x.builder.emit(op_class, x, w, *biases, groups=groups, **geometry.properties)


def pooled(x: Tensor, kind: str, geometry: Geometry) -> Tensor:
    """Each window, folded as `Tensor.reduce` folds an axis."""
    return x.builder.emit(PoolOp, x, kind=kind, window=geometry.window, **geometry.properties)


def taps_of(x: Tensor, sizes: Shape, geometry: Geometry) -> Tensor:
    """[N, C, *sizes, *window]: each window's elements, with zeros for the padding."""

    def taps(*at: Index) -> Shape:
        parts = zip(at[2:], at[x.rank :], geometry.strides, geometry.dilations, geometry.pads)
        return (*at[:2], *(i * stride + k * step - pad for i, k, stride, step, pad in parts))

    def inside(*at: Index) -> Iterator[Index]:
        return (end for pair in zip(taps(*at), x.shape) for end in ranges.within(*pair))

    return x.reindex((*x.shape[:2], *sizes, *geometry.window), taps, inside)


def max_places(x: Tensor, largest: Tensor, geometry: Geometry, by_column: bool) -> Tensor:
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
    x: Tensor, sums: Tensor, geometry: Geometry, rounds_up: bool, counts_pads: bool
) -> Iterator[Tensor]:
    """For each spatial axis, how many of a window's taps an average counts."""
    b, window = x.builder, geometry.window
    for n, (taps, span) in enumerate(zip(window, geometry.spans)):
        stride, step = geometry.strides[n], geometry.dilations[n]
        before, after = geometry.pads[n :: len(window)]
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
            yield last.clip(0, b.scalar(taps)) - first.clip(0, b.scalar(taps))


def averages(x: Tensor, geometry: Geometry, rounds_up: bool, counts_pads: bool) -> Tensor:
    """The mean of each window. `geometry` is as the model gives it, before any rounding up."""
    padded = geometry.rounded_up() if rounds_up else geometry
    sums = pooled(x.widened(), "add", padded)
    count = reduce(Tensor.__mul__, _tap_counts(x, sums, geometry, rounds_up, counts_pads))
    return (sums / count.maximum(1).to(sums.dtype)).to(x.dtype)


def added_windows(x: Tensor, image: Shape, geometry: Geometry) -> Tensor:
    """[N, C, *image] from [N, C * taps, windows]: each pixel is the sum of the taps on it."""
    rank, window, strides = len(image), geometry.window, geometry.strides
    blocks = geometry.counts(image)
    channels = x.shape[1] // sym.product(window)
    x = x.conform((x.shape[0], channels * sym.product(window), sym.product(blocks)))

    def starts(at: Shape) -> list[Index]:
        """Where the block starts whose tap lands on a pixel."""
        parts = zip(at[2:], at[2 + rank :], geometry.dilations, geometry.pads)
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
