"""Resizing a tensor, one axis at a time."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I64
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.lists import LARGEST_SIZE
from fusewright.frontends.compositions.sampling import cubic_weight, inside, nearest_index, take

# A scale whose denominator is at most this gives sizes and indices in integers, as f32 would.
_EXACT_DENOMINATOR = 16
# Windows of up to this many taps are written out as a sum, and longer ones are reductions.
_UNROLLED_TAPS = 4


@dataclass(frozen=True)
class Stretch:
    """What happens to one axis. `scale` is an f32 scalar, and `ratio` the same if it is exact."""

    axis: int
    old: Index
    new: Index
    scale: Tensor
    ratio: Fraction | None


def exact_ratio(scale: Tensor) -> Fraction | None:
    if scale.array is None or not math.isfinite(value := scale.array.item()):
        return None
    return ratio if (ratio := Fraction(value)).denominator <= _EXACT_DENOMINATOR else None


def rounded_down(size: Tensor) -> Index:
    return size.builder.indices(size.clip(0, LARGEST_SIZE).to(I64).maximum(0), signed=False)[0]


def to_size(x: Tensor, axis: int, new: Index) -> Stretch:
    b, old = x.builder, x.shape[axis]
    times = 1 if old == new else new // old
    is_multiple = isinstance(times, int) and times * old == new
    scale = b.scalar(times, F32) if is_multiple else b.scalar(new, F32) / b.scalar(old, F32)
    is_fixed = isinstance(old, int) and isinstance(new, int)
    return Stretch(axis, old, new, scale, exact_ratio(scale) if is_multiple or is_fixed else None)


def turn(stretch: Stretch) -> tuple[bool, int]:
    """Sorts axes so that the last, which needs gathers, is resized while the tensor is small."""
    scale = stretch.scale.array
    # An image of any size that is brought to a fixed one is most often a large one.
    old, new = (sym.estimate(size, sym.Guess.LENGTH) for size in (stretch.old, stretch.new))
    grows = new > old if scale is None else scale > 1
    return bool(grows), -stretch.axis if grows else stretch.axis


def source_coordinates(b: Builder, stretch: Stretch, transform: str, roi: Tensor | None) -> Tensor:
    """For each element of the result along the axis, where it lies in the input."""
    i, scale = b.iota(stretch.new).to(F32), stretch.scale
    old, new = b.scalar(stretch.old, F32), b.scalar(stretch.new, F32)
    if roi is not None:
        start, end = roi.narrow(0, 0, 1), roi.narrow(0, 1, 1)
        spaced = start * (old - 1) + i * (end - start) * (old - 1) / (new - 1)
        return spaced.where(new > 1, (start + end) * 0.5 * (old - 1))
    match transform:
        case "asymmetric":
            return i / scale
        case "align_corners":
            return i * (old - 1) / (new - 1).maximum(1)
        case "tf_half_pixel_for_nn":
            return (i + 0.5) / scale
        case "pytorch_half_pixel":
            return ((i + 0.5) / scale - 0.5).where(new > 1, 0)
        case "half_pixel_symmetric":
            return old / 2 * (1 - new / (scale * old)) + (i + 0.5) / scale - 0.5
    return (i + 0.5) / scale - 0.5


def exact_nearest(x: Tensor, stretch: Stretch, transform: str, rounding: str) -> Tensor | None:
    """The nearest elements by index arithmetic alone, where the scale allows it."""
    if not stretch.ratio:
        return None
    p, q = stretch.ratio.as_integer_ratio()
    # The coordinate of the element i is (2 q i + offset) / 2 p.
    offsets = {"asymmetric": 0, "half_pixel": q - p, "tf_half_pixel_for_nn": q}
    if q == 1:
        offsets |= dict.fromkeys(("pytorch_half_pixel", "half_pixel_symmetric"), q - p)
    if transform not in offsets:
        return None
    nudges = {"floor": 0, "ceil": 2 * p - 1, "round_prefer_ceil": p, "round_prefer_floor": p - 1}
    shift = (offsets[transform] + nudges[rounding]) // 2
    # Without a shift, or with less than one step of it, no index can pass an end.
    stays_inside = 0 <= shift < q

    def source(i: Index) -> Index:
        nearest = (q * i + shift) // p
        return nearest if stays_inside else sym.maximum(sym.minimum(nearest, stretch.old - 1), 0)

    return x.remap(stretch.axis, stretch.new, source)


def interpolate(
    x: Tensor,
    stretch: Stretch,
    coordinates: Tensor,
    cubic: float | None,
    antialias: bool,
    excludes: bool,
) -> Tensor:
    """A weighted sum of the elements around each coordinate.

    `cubic` is the coefficient of a cubic filter, or None for a linear one. One that `excludes`
    gives no weight to what lies outside.
    """
    b, axis = x.builder, stretch.axis
    # An antialiasing filter is as much wider as the result is smaller.
    squeeze = stretch.scale.minimum(1) if antialias else b.constant(1, F32)
    radius = rounded_down(((1 if cubic is None else 2) / squeeze).apply("ceil"))
    offsets = (b.iota(2 * radius) - b.scalar(radius - 1)).to(F32).along(0, 2)
    taps = coordinates.apply("floor") + offsets
    distance = ((taps - coordinates) * squeeze).apply("abs").to(x.dtype)
    weights = (1 - distance).maximum(0) if cubic is None else cubic_weight(distance, cubic)
    if excludes:
        weights = weights.where(inside(taps, stretch.old), 0)
    if excludes or antialias:
        weights = weights / weights.reduce("add", [0])
    indices = nearest_index(taps, stretch.old)

    def weighted(first: int, count: Index) -> Tensor:
        values = take(x, indices.narrow(0, first, count).unsqueeze(*range(axis)), axis)
        factors = weights.narrow(0, first, count).unsqueeze(*range(2, 1 + x.rank - axis))
        if stretch.scale.array is None:
            # The run may leave this axis as it is, and then a NaN must not spread along it.
            values = values.where(~factors.equals(0), 0)
        return values * factors

    if isinstance(radius, int) and 2 * radius <= _UNROLLED_TAPS:
        terms = [weighted(tap, 1).squeeze(axis) for tap in range(2 * radius)]
        return sum(terms[1:], terms[0])
    return weighted(0, 2 * radius).reduce("add", [axis]).squeeze(axis)
