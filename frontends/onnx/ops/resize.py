"""Resize and Upsample, one axis at a time.

Coordinates are worked out in f32, as ONNX Runtime does, so that ties round the same way.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I64
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.lists import LARGEST_SIZE
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.axes import distinct
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.ops.arithmetic import as_float
from fusewright.frontends.onnx.ops.sampling import cubic_weight, inside, nearest_index

_TRANSFORMS = (
    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
    "tf_half_pixel_for_nn tf_crop_and_resize"
)
# A scale whose denominator is at most this gives sizes and indices in integers, as f32 would.
_EXACT_DENOMINATOR = 16
# Windows of up to this many taps are written out as a sum, and longer ones are reductions.
_UNROLLED_TAPS = 4


@dataclass(frozen=True)
class _Stretch:
    """What happens to one axis. `scale` is an f32 scalar, and `ratio` the same if it is exact."""

    axis: int
    old: Index
    new: Index
    scale: Tensor
    ratio: Fraction | None


def _ratio(scale: Tensor) -> Fraction | None:
    if scale.array is None or not math.isfinite(value := scale.array.item()):
        return None
    return ratio if (ratio := Fraction(value)).denominator <= _EXACT_DENOMINATOR else None


def _rounded_down(size: Tensor) -> Index:
    return size.builder.indices(size.clip(0, LARGEST_SIZE).to(I64).maximum(0), signed=False)[0]


def _by_scales(x: Tensor, axes: list[int], scales: Tensor) -> Iterator[_Stretch]:
    b, scales = x.builder, scales.conform((len(axes),), f"expected {len(axes)} scales")
    b.check_all(scales > 0, "expected positive scales")
    for place, axis in enumerate(axes):
        old, scale = x.shape[axis], scales.narrow(0, place, 1).reshape(())
        if (ratio := _ratio(scale)) is not None:
            new = old * ratio.numerator // ratio.denominator
        else:
            new = _rounded_down(scale * b.scalar(old, F32))
        yield _Stretch(axis, old, new, scale, ratio)


def _by_sizes(x: Tensor, axes: list[int], given: Tensor, policy: str) -> Iterator[_Stretch]:
    b, olds = x.builder, [x.shape[axis] for axis in axes]
    news = b.extents(given.conform((len(axes),), f"expected {len(axes)} sizes"))
    if policy != "stretch":
        scales = b.sizes(news).to(F32) / b.sizes(olds).to(F32)
        scale = scales.reduce("min" if policy == "not_larger" else "max", [0]).reshape(())
        for axis, old in zip(axes, olds):
            yield _Stretch(axis, old, _rounded_down(scale * b.scalar(old, F32) + 0.5), scale, None)
        return
    for axis, old, new in zip(axes, olds, news):
        times = 1 if old == new else new // old
        is_multiple = isinstance(times, int) and times * old == new
        scale = b.scalar(times, F32) if is_multiple else b.scalar(new, F32) / b.scalar(old, F32)
        is_fixed = isinstance(old, int) and isinstance(new, int)
        yield _Stretch(axis, old, new, scale, _ratio(scale) if is_multiple or is_fixed else None)


def _stretches(node: OnnxNode, axes: list[int]) -> Iterator[_Stretch]:
    x = node[0]
    if node.opset < 11:
        return _by_scales(x, axes, node.optional(1) or node.b.constant(node.attr("scales"), F32))
    scales, sizes = (y if y and y.size != 0 else None for y in map(node.optional, (2, 3)))
    require((scales is None) != (sizes is None), "expected either scales or sizes")
    if scales:
        return _by_scales(x, axes, scales)
    policy = choice(node, "keep_aspect_ratio_policy", "stretch", "stretch not_larger not_smaller")
    return _by_sizes(x, axes, node[3], policy)


def _coordinates(b: Builder, stretch: _Stretch, transform: str, roi: Tensor | None) -> Tensor:
    """[new]: where in the input each element of the result lies."""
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


def _exact_nearest(x: Tensor, stretch: _Stretch, transform: str, rounding: str) -> Tensor | None:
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


def _rounded(coordinates: Tensor, rounding: str) -> Tensor:
    if rounding in ("floor", "ceil"):
        return coordinates.apply(rounding)
    if rounding == "round_prefer_floor":
        return (coordinates - 0.5).apply("ceil")
    return (coordinates + 0.5).apply("floor")


def _interpolate(node: OnnxNode, x: Tensor, stretch: _Stretch, coordinates: Tensor) -> Tensor:
    """A weighted sum of the elements around each coordinate."""
    b, axis, is_cubic = node.b, stretch.axis, node.attr("mode") == "cubic"
    antialias, excludes = node.attr("antialias", 0), node.attr("exclude_outside", 0)
    # An antialiasing filter is as much wider as the result is smaller.
    squeeze = stretch.scale.minimum(1) if antialias else b.constant(1, F32)
    radius = _rounded_down(((2 if is_cubic else 1) / squeeze).apply("ceil"))
    offsets = (b.iota(2 * radius) - b.scalar(radius - 1)).to(F32).along(0, 2)
    taps = coordinates.apply("floor") + offsets
    distance = ((taps - coordinates) * squeeze).apply("abs").to(x.dtype)
    if is_cubic:
        weights = cubic_weight(distance, node.attr("cubic_coeff_a", -0.75))
    else:
        weights = (1 - distance).maximum(0)
    if excludes:
        weights = weights.where(inside(taps, stretch.old), 0)
    if excludes or antialias:
        weights = weights / weights.reduce("add", [0])
    indices = nearest_index(taps, stretch.old)

    def weighted(first: int, count: Index) -> Tensor:
        values = x.gather(indices.narrow(0, first, count), axis)
        factors = weights.narrow(0, first, count).unsqueeze(*range(2, 1 + x.rank - axis))
        if stretch.scale.array is None:
            # The run may leave this axis as it is, and then a NaN must not spread along it.
            values = values.where(~factors.equals(0), 0)
        return values * factors

    if isinstance(radius, int) and 2 * radius <= _UNROLLED_TAPS:
        terms = [weighted(tap, 1).squeeze(axis) for tap in range(2 * radius)]
        return sum(terms[1:], terms[0])
    return weighted(0, 2 * radius).reduce("add", [axis]).squeeze(axis)


def _rounding(node: OnnxNode, stretch: _Stretch) -> tuple[str, Tensor | None]:
    """How the nearest element is chosen, and where the opset rounds up in spite of that."""
    if node.opset >= 11:
        modes = "round_prefer_floor round_prefer_ceil floor ceil"
        return choice(node, "nearest_mode", "round_prefer_floor", modes), None
    if stretch.ratio:
        return "ceil" if stretch.ratio < 1 else "floor", None
    return "floor", stretch.scale < 1


def _nearest(
    node: OnnxNode, x: Tensor, stretch: _Stretch, transform: str, coordinates: Tensor
) -> Tensor:
    rounding, rounds_up = _rounding(node, stretch)
    if (exact := _exact_nearest(x, stretch, transform, rounding)) is not None:
        return exact
    nearest = _rounded(coordinates, rounding)
    if rounds_up is not None:
        nearest = coordinates.apply("ceil").where(rounds_up, nearest)
    return x.gather(nearest_index(nearest, stretch.old), stretch.axis)


@converts("Resize", "Upsample")
def resize(node: OnnxNode) -> Tensor:
    x, b = node[0], node.b
    axes = distinct(x, node.attr("axes", range(x.rank)))
    is_nearest = choice(node, "mode", "nearest", "nearest linear bilinear cubic") == "nearest"
    default = "half_pixel" if node.opset >= 11 else "asymmetric"
    transform = choice(node, "coordinate_transformation_mode", default, _TRANSFORMS)
    rois = node[1].to(F32).reshape((2, len(axes))) if transform == "tf_crop_and_resize" else None
    if not is_nearest:
        x = as_float(x)
    within = b.constant(True)
    for place, stretch in enumerate(_stretches(node, axes)):
        if stretch.ratio == 1 and rois is None:
            continue
        enough = stretch.old - sym.minimum(stretch.new, 1)
        b.check([enough], f"axis {stretch.axis} of {node[0]} has no element to repeat")
        roi = rois and rois.narrow(1, place, 1).reshape((2,))
        coordinates = _coordinates(b, stretch, transform, roi)
        if is_nearest:
            x = _nearest(node, x, stretch, transform, coordinates)
        else:
            x = _interpolate(node, x, stretch, coordinates)
        if rois:
            within = within & inside(coordinates, stretch.old).along(stretch.axis, x.rank)
    if rois:
        x = x.where(within, node.attr("extrapolation_value", 0.0))
    if not is_nearest and not dtypes.is_float(node[0].dtype):
        x = x.apply("roundeven").clip(*dtypes.limits(node[0].dtype))
    return x.to(node[0].dtype)
