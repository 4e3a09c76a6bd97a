"""Reading an image at coordinates that are data."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from fusewright.core.dtypes import I64
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.lists import LARGEST_SIZE


def inside(coordinates: Tensor, size: Index) -> Tensor:
    last = coordinates.builder.scalar(size - 1, coordinates.dtype)
    return (coordinates >= 0) & (coordinates <= last)


def nearest_index(whole: Tensor, size: Index) -> Tensor:
    """Whole floats as indices that lie inside an axis, whatever they were: a NaN too."""
    return (
        whole.where(whole > 0, 0)
        .minimum(LARGEST_SIZE)
        .to(I64)
        .minimum(whole.builder.scalar(size - 1))
    )


def cubic_weight(distance: Tensor, a: float = -0.75) -> Tensor:
    """Keys's cubic kernel."""
    near = (distance * (a + 2) - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return near.where(distance <= 1, far.where(distance < 2, 0))


class Tap(NamedTuple):
    """One neighbour along one axis. `place` is a whole float, and may lie outside."""

    place: Tensor
    weight: Tensor


def taps_around(coordinates: Tensor, mode: str = "linear") -> list[Tap]:
    if mode == "nearest":
        return [
            Tap(coordinates.apply("roundeven"), coordinates.builder.constant(1, coordinates.dtype))
        ]
    low = coordinates.apply("floor")
    rest = coordinates - low
    if mode == "linear":
        return [Tap(low, 1 - rest), Tap(low + 1, rest)]
    return [Tap(low + n, cubic_weight((rest - n).apply("abs"))) for n in range(-1, 3)]


def weighted_corners(
    x: Tensor, plane: Tensor, taps: Sequence[Sequence[Tap]], zeros: bool
) -> Iterator[Tensor]:
    """For each choice of one tap on each of the last axes of `x`, its weighted element.

    `plane` numbers the other axes together. Outside, elements are `zeros` or those at the edge.
    """
    b, sizes = x.builder, x.shape[x.rank - len(taps) :]
    for corner in itertools.product(*taps):
        offset = plane.to(I64)
        for tap, size in zip(corner, sizes):
            offset = offset * b.scalar(size) + nearest_index(tap.place, size)
        value = x.reshape((x.size,)).gather(offset, 0)
        if zeros:
            insides = (inside(tap.place, size) for tap, size in zip(corner, sizes))
            value = value.where(reduce(Tensor.__and__, insides), 0)
        yield value * reduce(Tensor.__mul__, (tap.weight for tap in corner)).to(x.dtype)


def plane_numbers(x: Tensor, rank: int) -> Tensor:
    """[N, C, 1, ...]: the number of each image."""
    return x.builder.iota(x.shape[0] * x.shape[1]).reshape((*x.shape[:2], *(1,) * (rank - 2)))


def reflected(coordinates: Tensor, size: Index, margin: float) -> Tensor:
    """Folded back between two mirrors, which stand `margin` outside the first and last pixel."""
    width = coordinates.builder.scalar(size - 1, coordinates.dtype) + 2 * margin
    phase = (coordinates + margin).apply("abs").apply("rem", width * 2)
    return phase.minimum(width * 2 - phase).where(width > 0, 0) - margin


def sampled(x: Tensor, grid: Tensor, mode: str, padding: str, aligns_corners: bool) -> Tensor:
    """[N, C, ...] at the points of a grid, whose coordinates run from -1 to 1, last axis first.

    `mode` is "nearest", "linear" or "cubic", and `padding` "zeros", "border" or "reflection".
    """
    b, margin = x.builder, 0 if aligns_corners else 0.5
    require(x.rank == grid.rank > 2, f"expected an image and a grid of one rank, found {x}, {grid}")
    grid = grid.conform((x.shape[0], *grid.shape[1:-1], x.rank - 2)).move_axis(-1, 1)
    taps = []
    for axis, size in enumerate(x.shape[2:]):
        last = b.scalar(size - 1, grid.dtype)
        unit = grid.narrow(1, x.rank - 3 - axis, 1)
        at = ((unit + 1) * (last + 1) - 1) / 2 if margin else (unit + 1) / 2 * last
        found = taps_around(at, mode)
        if padding == "reflection":
            found = [Tap(reflected(place, size, margin), weight) for place, weight in found]
        taps.append(found)
    corners = weighted_corners(x, plane_numbers(x, x.rank), taps, padding == "zeros")
    return reduce(Tensor.__add__, corners)
