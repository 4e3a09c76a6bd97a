"""Ops that read an image at coordinates which are data."""

from __future__ import annotations

import math
from functools import reduce

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.lists import LARGEST_SIZE
from fusewright.frontends.compositions.arithmetic import as_float
from fusewright.frontends.compositions.sampling import (
    nearest_index,
    plane_numbers,
    sampled,
    taps_around,
    weighted_corners,
)
from fusewright.frontends.compositions.windows import window_counts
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
    strides, dilations, pads = geometry.values()
    sizes = window_counts(x.shape[2:], window, geometry)
    # Samples have the axes [N, offset group, channel in it, *window, *sizes].
    shape = (batch, shared, 1, *window, *sizes)
    offsets = node[2].widened().conform((batch, shared * count * rank, *sizes))
    offsets = offsets.reshape((batch, shared * count, rank, *sizes))
    taps = []
    for n in range(rank):
        start = b.positions(shape, 3 + rank + n) * strides[n] - pads[n]
        regular = start + b.positions(shape, 3 + n) * dilations[n]
        taps.append(taps_around(regular.to(x.dtype) + offsets.narrow(2, n, 1).reshape(shape)))
    planes = plane_numbers(x, 2).reshape((batch, shared, channels // shared, *(1,) * 2 * rank))
    samples = reduce(Tensor.__add__, weighted_corners(x, planes, taps, zeros=True))
    if mask := node.optional(4):
        samples = samples * mask.widened().reshape(shape)
    depth = w.shape[1] * count
    columns = samples.reshape((batch, groups, depth, sym.product(sizes)))
    result = w.reshape((groups, w.shape[0] // groups, depth)) @ columns
    result = result.reshape((batch, w.shape[0], *sizes))
    if bias := node.optional(3):
        result = result + bias.widened().along(1, x.rank)
    return result.to(node[0].dtype)


def _image_of_each(x: Tensor, images: Tensor) -> Tensor:
    require(x.rank == 4, f"expected [N, C, H, W], found {x}")
    is_valid = (images >= 0) & (images < x.builder.scalar(x.shape[0]))
    x.builder.check_all(is_valid, f"a batch index is outside a batch of {x.shape[0]}")
    return images


@converts("RoiAlign")
def roi_align(node: OnnxNode) -> Tensor:
    """Samples have the axes [R, C, bin y, bin x, sample y, sample x]."""
    x, b, count = node[0].widened(), node.b, node[2].size
    images = _image_of_each(x, node[2].to(I64)).along(0, 6)
    default = "half_pixel" if node.opset >= 16 else "output_half_pixel"
    transform = choice(
        node, "coordinate_transformation_mode", default, "half_pixel output_half_pixel"
    )
    boxes = node[1].widened().conform((count, 4)) * node.attr("spatial_scale", 1.0)
    boxes = boxes - 0.5 if transform == "half_pixel" else boxes
    taps, used, on_image, samples = [], b.constant(True), b.constant(True), b.constant(1, x.dtype)
    for n, name in enumerate(("output_height", "output_width")):
        bins, last = node.attr(name, 1), b.scalar(x.shape[2 + n] - 1, x.dtype)
        start, end = (boxes.narrow(1, column - n, 1).along(0, 6) for column in (1, 3))
        step = (end - start if transform == "half_pixel" else (end - start).maximum(1)) / bins
        ratio = node.attr("sampling_ratio", 0)
        # Without a ratio, each box has its own, and all take as many samples as the largest.
        grid = b.constant(ratio, x.dtype) if ratio > 0 else step.apply("ceil").maximum(0)
        most = nearest_index(grid, LARGEST_SIZE).reduce("max", range(grid.rank)).maximum(0)
        sample = b.iota(b.indices(most, signed=False)[0]).to(x.dtype).along(4 + n, 6)
        at = start + b.iota(bins).to(x.dtype).along(2 + n, 6) * step + (sample + 0.5) * step / grid
        taps.append(taps_around(at.clip(0, last)))
        used, samples = used & (sample < grid), samples * grid
        on_image = on_image & (at >= -1) & (at <= last + 1)
    planes = images * b.scalar(x.shape[1]) + b.iota(x.shape[1]).along(1, 6)
    corners = weighted_corners(x, planes, taps, zeros=False)
    if choice(node, "mode", "avg", "avg max") == "avg":
        values = reduce(Tensor.__add__, corners).where(used & on_image, 0)
        result = values.reduce("add", [4, 5]) / samples.maximum(1)
    else:
        values = reduce(Tensor.maximum, corners).where(on_image, 0).where(used, -math.inf)
        result = values.reduce("max", [4, 5]).where(samples > 0, 0)
    return result.squeeze(4, 5).to(node[0].dtype)


@converts("MaxRoiPool")
def max_roi_pool(node: OnnxNode) -> Tensor:
    """Each box's image is folded along its width and then its height, bin by bin."""
    x, b, bins = node[0].widened(), node.b, node.attr("pooled_shape")
    require(len(bins) == 2 and min(bins) > 0, f"expected two positive sizes, found {bins}")
    rois = node[1].widened().conform((node[1].size // 5, 5))
    x = x.gather(_image_of_each(x, rois.narrow(1, 0, 1).squeeze(1).to(I64)), 0)
    scaled = rois * node.attr("spatial_scale", 1.0)
    boxes = (scaled + 0.5).where(scaled > 0, scaled - 0.5).apply("trunc")
    filled = b.constant(True)
    for n in (1, 0):
        start, end = (boxes.narrow(1, column - n, 1).along(0, 5) for column in (2, 4))
        step = (end - start + 1).maximum(1) / bins[n]
        number = b.iota(bins[n]).to(x.dtype).along(2 + n, 5)
        pixel = b.iota(x.shape[2 + n]).to(x.dtype).along(3 + n, 5) - start
        within = (pixel >= (number * step).apply("floor")) & (pixel < (number + 1) * step)
        x = x.unsqueeze(2 + n).where(within, -math.inf).reduce("max", [3 + n]).squeeze(3 + n)
        filled = filled & within.reduce("max", [3 + n]).squeeze(3 + n)
    return x.where(filled, 0).to(node[0].dtype)
