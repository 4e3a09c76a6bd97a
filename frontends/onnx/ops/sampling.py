"""Ops that read an image at coordinates which are data."""

from __future__ import annotations

import math
from collections.abc import Sequence

from fusewright.core import symbolic as sym
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import as_float
from fusewright.frontends.compositions.resize import rounded_down
from fusewright.frontends.compositions.sampling import (
    inside,
    offsets_of,
    sampled,
    take,
    taps_around,
    weighted_corners,
)
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.windows import given_geometry


@converts("GridSample")
def grid_sample(node: OnnxNode) -> Tensor:
    x, grid = as_float(node[0]), node[1].widened()
    modes = "linear bilinear nearest cubic bicubic"
    mode = choice(node, "mode", "linear", modes).removeprefix("bi")
    padding = choice(node, "padding_mode", "zeros", "zeros border reflection")
    return sampled(x, grid, mode, padding, node.attr("align_corners", 0)).to(node[0].dtype)


@converts("AffineGrid")
def affine_grid(node: OnnxNode) -> Tensor:
    b, size = node.b, node.b.extents(node[1])
    require(len(size) in (4, 5), f"expected a size of 4 or 5 axes, found {list(size)}")
    rank = len(size) - 2
    theta = node[0].widened().conform((size[0], rank, rank + 1))
    theta = theta.unsqueeze(*range(1, rank + 1))
    grid = theta.narrow(-1, rank, 1)
    for axis, count in enumerate(size[2:]):
        i, length = b.iota(count).to(theta.dtype), b.scalar(count, theta.dtype)
        if node.attr("align_corners", 0):
            unit = i * 2 / (length - 1).maximum(1) - 1
        else:
            unit = (i * 2 + 1) / length - 1
        grid = grid + theta.narrow(-1, rank - 1 - axis, 1) * unit.along(1 + axis, theta.rank)
    return grid.squeeze(-1).to(node[0].dtype)


@converts("DeformConv")
def deform_conv(node: OnnxNode) -> Tensor:
    """The sampled windows times the filter."""
    x, w, b = node[0].widened(), node[1].widened(), node.b
    groups, shared = node.attr("group", 1), node.attr("offset_group", 1)
    require(
        x.rank == w.rank > 2 and min(groups, shared) > 0, f"expected a filter for {x}, found {w}"
    )
    (batch, channels), window, rank = x.shape[:2], w.shape[2:], x.rank - 2
    geometry, count = given_geometry(node, x.rank, window), sym.product(window)
    sizes = geometry.counts(x.shape[2:])
    # Samples have the axes [N, offset group, channel in it, *window, *sizes].
    shape = (batch, shared, 1, *window, *sizes)
    offsets = node[2].widened().conform((batch, shared * count * rank, *sizes))
    offsets = offsets.reshape((batch, shared * count, rank, *sizes))
    coordinates = []
    for n in range(rank):
        start = b.positions(shape, 3 + rank + n) * geometry.strides[n] - b.scalar(geometry.pads[n])
        regular = start + b.positions(shape, 3 + n) * geometry.dilations[n]
        coordinates.append(regular.to(x.dtype) + offsets.narrow(2, n, 1).reshape(shape))
    planes = x.reshape((batch, shared, channels // shared, *x.shape[2:]))
    corners = weighted_corners(planes, taps_around(coordinates, 3), zeros=True)
    samples = corners.reduce("add", [3]).squeeze(3)
    if mask := node.optional(4):
        samples = samples * mask.widened().reshape(shape)
    depth = w.shape[1] * count
    columns = samples.reshape((batch, groups, depth, sym.product(sizes)))
    result = w.reshape((groups, w.shape[0] // groups, depth)) @ columns
    result = result.reshape((batch, w.shape[0], *sizes))
    if bias := node.optional(3):
        result = result + bias.widened().along(1, x.rank)
    return result.to(node[0].dtype)


def _in_images(x: Tensor, images: Tensor, places: Sequence[Tensor]) -> Tensor:
    """[R, C, ...]: for each box, the elements of its image nearest to places of [R, 1, ...]."""
    batch, channels, *sizes = x.shape
    x.builder.check_all(inside(images, batch), f"a batch index is outside a batch of {batch}")
    pixels = x.move_axis(1, 0).reshape((1, channels, batch * sym.product(sizes)))
    pixels = pixels.broadcast((images.size, *pixels.shape[1:]))
    image = images.to(x.dtype).along(0, places[0].rank)
    return take(pixels, offsets_of([image, *places], (batch, *sizes)), 2)


def _most(counts: Tensor) -> Tensor:
    """The numbers from 0 to the largest of some whole floats, without it."""
    largest = counts.where(counts > 0, 0).reduce("max", range(counts.rank))
    return counts.builder.iota(rounded_down(largest)).to(counts.dtype)


@converts("RoiAlign")
def roi_align(node: OnnxNode) -> Tensor:
    """Samples have the axes [R, C, sample y, sample x, bin y, bin x]."""
    x, b, count = node[0].widened(), node.b, node[2].size
    require(x.rank == 4, f"expected [N, C, H, W], found {x}")
    default = "half_pixel" if node.opset >= 16 else "output_half_pixel"
    transform = choice(
        node, "coordinate_transformation_mode", default, "half_pixel output_half_pixel"
    )
    boxes = node[1].widened().conform((count, 4)) * node.attr("spatial_scale", 1.0)
    boxes = boxes - 0.5 if transform == "half_pixel" else boxes
    coordinates, used, on_image = [], b.constant(True), b.constant(True)
    samples = b.constant(1, x.dtype)
    for n, name in enumerate(("output_height", "output_width")):
        bins, last = node.attr(name, 1), b.scalar(x.shape[2 + n] - 1, x.dtype)
        start, end = (boxes.narrow(1, column - n, 1).along(0, 6) for column in (1, 3))
        step = (end - start if transform == "half_pixel" else (end - start).maximum(1)) / bins
        ratio = node.attr("sampling_ratio", 0)
        # Without a ratio, each box has its own, and all take as many samples as the largest.
        grid = b.constant(ratio, x.dtype) if ratio > 0 else step.apply("ceil").maximum(0)
        sample = _most(grid).along(2 + n, 6)
        at = start + b.iota(bins).to(x.dtype).along(4 + n, 6) * step + (sample + 0.5) * step / grid
        coordinates.append(at.clip(0, last))
        used, samples = used & (sample < grid), samples * grid
        on_image = on_image & (at >= -1) & (at <= last + 1)
    down, across = taps_around(coordinates, 2)
    corners = _in_images(x, node[2], [down.place, across.place]) * (down.weight * across.weight)
    used, on_image, samples = used.unsqueeze(2), on_image.unsqueeze(2), samples.along(0, 7)
    if choice(node, "mode", "avg", "avg max") == "avg":
        result = corners.where(used & on_image, 0).reduce("add", [2, 3, 4]) / samples.maximum(1)
    else:
        values = corners.where(on_image, 0).where(used, -math.inf)
        result = values.reduce("max", [2, 3, 4]).where(samples > 0, 0)
    return result.squeeze(2, 3, 4).to(node[0].dtype)


@converts("MaxRoiPool")
def max_roi_pool(node: OnnxNode) -> Tensor:
    """Pixels have the axes [R, C, y, x, bin y, bin x]. A bin that is smaller repeats its last."""
    x, b, bins = node[0].widened(), node.b, node.attr("pooled_shape")
    require(x.rank == 4, f"expected [N, C, H, W], found {x}")
    require(len(bins) == 2 and min(bins) > 0, f"expected two positive sizes, found {bins}")
    rois = node[1].widened().conform((node[1].size // 5, 5))
    scaled = rois * node.attr("spatial_scale", 1.0)
    boxes = (scaled + 0.5).where(scaled > 0, scaled - 0.5).apply("trunc")
    places, filled = [], b.constant(True)
    for n in range(2):
        start, end = (boxes.narrow(1, column - n, 1).along(0, 6) for column in (2, 4))
        step, size = (end - start + 1).maximum(1) / bins[n], b.scalar(x.shape[2 + n], x.dtype)
        number = b.iota(bins[n]).to(x.dtype).along(4 + n, 6)
        low = ((number * step).apply("floor") + start).clip(0, size)
        high = (((number + 1) * step).apply("ceil") + start).clip(0, size)
        places.append((low + _most(high - low).along(2 + n, 6)).minimum(high - 1))
        filled = filled & (low < high)
    pixels = _in_images(x, rois.narrow(1, 0, 1).apply("trunc"), places)
    return pixels.reduce("max", [2, 3]).where(filled, 0).squeeze(2, 3).to(node[0].dtype)
