"""Resize and Upsample, one axis at a time.

Coordinates are worked out in f32, as ONNX Runtime does, so that ties round the same way.
"""

from __future__ import annotations

from collections.abc import Iterator

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import as_float
from fusewright.frontends.compositions.resize import (
    Stretch,
    exact_nearest,
    exact_ratio,
    interpolate,
    rounded_down,
    source_coordinates,
    to_size,
    turn,
)
from fusewright.frontends.compositions.sampling import inside, nearest_index, take
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.axes import distinct
from fusewright.frontends.onnx.node import OnnxNode, converts

_TRANSFORMS = (
    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
    "tf_half_pixel_for_nn tf_crop_and_resize"
)
# A coordinate this close to a half is a tie, as in ONNX Runtime.
_TIE = 1e-6


def _by_scales(x: Tensor, axes: list[int], scales: Tensor) -> Iterator[Stretch]:
    b, scales = x.builder, scales.conform((len(axes),), f"expected {len(axes)} scales")
    b.check_all(scales > 0, "expected positive scales")
    for place, axis in enumerate(axes):
        old, scale = x.shape[axis], scales.narrow(0, place, 1).reshape(())
        if (ratio := exact_ratio(scale)) is not None:
            new = old * ratio.numerator // ratio.denominator
        else:
            new = rounded_down(scale * b.scalar(old, F32))
        yield Stretch(axis, old, new, scale, ratio)


def _by_sizes(x: Tensor, axes: list[int], given: Tensor, policy: str) -> Iterator[Stretch]:
    b, olds = x.builder, [x.shape[axis] for axis in axes]
    news = b.extents(given.conform((len(axes),), f"expected {len(axes)} sizes"))
    if policy != "stretch":
        scales = b.sizes(news).to(F32) / b.sizes(olds).to(F32)
        scale = scales.reduce("min" if policy == "not_larger" else "max", [0]).reshape(())
        for axis, old in zip(axes, olds):
            yield Stretch(axis, old, rounded_down(scale * b.scalar(old, F32) + 0.5), scale, None)
        return
    yield from (to_size(x, axis, new) for axis, new in zip(axes, news))


def _stretches(node: OnnxNode, axes: list[int]) -> Iterator[Stretch]:
    x = node[0]
    if node.opset < 11:
        return _by_scales(x, axes, node.optional(1) or node.b.constant(node.attr("scales"), F32))
    scales, sizes = (y if y and y.size != 0 else None for y in map(node.optional, (2, 3)))
    require((scales is None) != (sizes is None), "expected either scales or sizes")
    if scales:
        return _by_scales(x, axes, scales)
    policy = choice(node, "keep_aspect_ratio_policy", "stretch", "stretch not_larger not_smaller")
    return _by_sizes(x, axes, node[3], policy)


def _rounded(coordinates: Tensor, rounding: str) -> Tensor:
    if rounding in ("floor", "ceil"):
        return coordinates.apply(rounding)
    low = coordinates.apply("floor")
    rest = coordinates - low - 0.5
    if rounding == "round_prefer_floor":
        return low.where(rest <= _TIE, low + 1)
    return low.where(rest < -_TIE, low + 1)


def _rounding(node: OnnxNode, stretch: Stretch) -> tuple[str, Tensor | None]:
    """How the nearest element is chosen, and where the opset rounds up in spite of that."""
    if node.opset >= 11:
        modes = "round_prefer_floor round_prefer_ceil floor ceil"
        return choice(node, "nearest_mode", "round_prefer_floor", modes), None
    if stretch.ratio:
        return "ceil" if stretch.ratio < 1 else "floor", None
    return "floor", stretch.scale < 1


def _nearest(
    node: OnnxNode, x: Tensor, stretch: Stretch, transform: str, coordinates: Tensor
) -> Tensor:
    rounding, rounds_up = _rounding(node, stretch)
    if (exact := exact_nearest(x, stretch, transform, rounding)) is not None:
        return exact
    nearest = _rounded(coordinates, rounding)
    if rounds_up is not None:
        nearest = coordinates.apply("ceil").where(rounds_up, nearest)
    return take(x, nearest_index(nearest, stretch.old).along(-1, stretch.axis + 1), stretch.axis)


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
    for place, stretch in sorted(enumerate(_stretches(node, axes)), key=lambda x: turn(x[1])):
        if stretch.ratio == 1 and rois is None:
            continue
        enough = stretch.old - sym.minimum(stretch.new, 1)
        b.check([enough], f"axis {stretch.axis} of {node[0]} has no element to repeat")
        roi = rois and rois.narrow(1, place, 1).reshape((2,))
        coordinates = source_coordinates(b, stretch, transform, roi)
        if is_nearest:
            x = _nearest(node, x, stretch, transform, coordinates)
        else:
            cubic = node.attr("cubic_coeff_a", -0.75) if node.attr("mode") == "cubic" else None
            modes = (node.attr(name, 0) for name in ("antialias", "exclude_outside"))
            x = interpolate(x, stretch, coordinates, cubic, *modes)
        if rois:
            within = within & inside(coordinates, stretch.old).along(stretch.axis, x.rank)
    if rois:
        x = x.where(within, node.attr("extrapolation_value", 0.0))
    if not is_nearest and not dtypes.is_float(node[0].dtype):
        x = x.apply("roundeven").clip(*dtypes.limits(node[0].dtype))
    return x.to(node[0].dtype)
