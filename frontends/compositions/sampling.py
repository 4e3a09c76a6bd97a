"""Reading an image at coordinates that are data."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I32
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.dialects.graph.movement import GatherElementsOp

# The largest f32 that an i32 holds.
_LARGEST_INDEX = 2**31 - 128


def inside(coordinates: Tensor, size: Index) -> Tensor:
    last = coordinates.builder.scalar(size - 1, coordinates.dtype)
    return (coordinates >= 0) & (coordinates <= last)


def nearest_index(whole: Tensor, size: Index) -> Tensor:
    """Whole floats as i32 indices that lie inside an axis, whatever they were: a NaN too."""
    b = whole.builder
    b.check([_LARGEST_INDEX - size], f"cannot sample among {size} elements, which is over 2^31")
    index = whole.where(whole > 0, 0).minimum(_LARGEST_INDEX).to(I32)
    return index.minimum(b.scalar(size - 1, I32))


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """`x.gather`, for i32 indices that need no check.

    The indices have axes for the first `axis` of `x` too, along which they may broadcast.
    """
    own, rest = indices.shape[axis:], x.shape[axis + 1 :]
    shape, last = (*x.shape[:axis], *own, *rest), indices.rank - 1
    x = x.unsqueeze(*range(axis, last)).broadcast(replaced(shape, last, x.shape[axis]))
    indices = indices.unsqueeze(*range(indices.rank, len(shape))).broadcast(shape)
    return x.builder.emit(GatherElementsOp, x, indices, axis=last, outside="last")


def cubic_weight(distance: Tensor, a: float = -0.75) -> Tensor:
    """Keys's cubic kernel."""
    near = (distance * (a + 2) - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return near.where(distance <= 1, far.where(distance < 2, 0))


class Tap(NamedTuple):
    """The neighbours along one axis. `place` holds whole floats, which may lie outside."""

    place: Tensor
    weight: Tensor


def taps_around(coordinates: Sequence[Tensor], axis: int, mode: str = "linear") -> list[Tap]:
    """For each axis of an image, the neighbours of its coordinates.

    They have a new `axis` of corners: each choice of one neighbour along every axis.
    """
    steps = {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}[mode]
    corners, taps = list(itertools.product(steps, repeat=len(coordinates))), []
    for at, own in zip((x.unsqueeze(axis) for x in coordinates), zip(*corners)):
        step, low = at.builder.constant(own, at.dtype).along(axis, at.rank), at.apply("floor")
        rest = at - low
        if mode == "nearest":
            taps.append(Tap(at.apply("roundeven"), at.builder.constant(1, at.dtype)))
        elif mode == "linear":
            taps.append(Tap(low + step, rest.where(step > 0, 1 - rest)))
        else:
            taps.append(Tap(low + step, cubic_weight((rest - step).apply("abs"))))
    return taps


def offsets_of(places: Sequence[Tensor], sizes: Shape) -> Tensor:
    """The offsets, in a row-major image, of the elements that are nearest to some places."""
    b, count = places[0].builder, sym.product(sizes)
    b.check([_LARGEST_INDEX - count], f"cannot sample among {count} elements, which is over 2^31")
    steps = zip(places, sizes, sym.strides(sizes))
    return reduce(
        Tensor.__add__, (nearest_index(x, size) * b.scalar(step, I32) for x, size, step in steps)
    )


def weighted_corners(x: Tensor, taps: Sequence[Tap], zeros: bool) -> Tensor:
    """The weighted elements at taps in the last axes of `x`: `zeros` outside, or the edge's.

    The taps start with the other axes of `x`. Where those have size 1, as for the channels, the
    offsets and the weights are computed only once.
    """
    lead, sizes = x.shape[: -len(taps)], x.shape[-len(taps) :]
    offsets = offsets_of([tap.place for tap in taps], sizes)
    if zeros:
        insides = (inside(tap.place, size) for tap, size in zip(taps, sizes))
        offsets = offsets.where(reduce(Tensor.__and__, insides), -1)
    values = take(x.reshape((*lead, sym.product(sizes))), offsets, len(lead))
    if zeros:
        values = values.where(offsets.broadcast(values.shape) >= 0, 0)
    return values * reduce(Tensor.__mul__, (tap.weight for tap in taps)).to(x.dtype)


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
    coordinates = []
    for axis, size in enumerate(x.shape[2:]):
        last = b.scalar(size - 1, grid.dtype)
        unit = grid.narrow(1, x.rank - 3 - axis, 1)
        coordinates.append(((unit + 1) * (last + 1) - 1) / 2 if margin else (unit + 1) / 2 * last)
    taps = taps_around(coordinates, 2, mode)
    if padding == "reflection":
        taps = [Tap(reflected(at, n, margin), weight) for (at, weight), n in zip(taps, x.shape[2:])]
    return weighted_corners(x, taps, padding == "zeros").reduce("add", [2]).squeeze(2)
