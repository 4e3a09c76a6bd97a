"""Pools, resizes and sampling."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, F64
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.frontends.compositions import resize, windows
from fusewright.frontends.compositions.reductions import arg_extreme
from fusewright.frontends.compositions.sampling import nearest_index, sampled
from fusewright.frontends.compositions.windows import Geometry
from fusewright.frontends.torch.call import TorchCall, converts, per_axis


def _rank(call: TorchCall) -> int:
    """The number of spatial axes, which is the digit in the op's name."""
    return int(next(filter(str.isdigit, call.name)))


def _batched(x: Tensor, rank: int) -> Tensor:
    return x if x.rank == rank + 2 else x.unsqueeze(0)


def _as_given(result: Tensor, x: Tensor) -> Tensor:
    return result if result.rank == x.rank else result.squeeze(0)


def _geometry(
    rank: int, window: list[int], stride: list[int], padding: list[int], dilation: list[int]
) -> Geometry:
    if not all(isinstance(n, int) for n in (*stride, *dilation, *([] if stride else window))):
        raise UnsupportedError("its strides and dilations must be constants")
    window, stride, padding, dilation = (
        per_axis(values, rank) for values in (window, stride or window, padding, dilation)
    )
    return Geometry(tuple(window), stride, dilation, padding * 2)


@converts("max_pool2d_with_indices max_pool3d_with_indices")
def max_pool(call: TorchCall, x: Tensor, *settings: Any) -> list[Tensor]:
    *lists, ceil_mode = settings
    images, geometry = _batched(x, _rank(call)), _geometry(_rank(call), *lists)
    geometry = geometry.rounded_up() if ceil_mode else geometry
    largest = windows.pooled(images, "max", geometry)
    area = call.b.scalar(sym.maximum(sym.product(images.shape[2:]), 1))
    places = windows.max_places(images, largest, geometry, False).apply("rem", area)
    return [_as_given(largest, x), _as_given(places, x)]


@converts("avg_pool1d avg_pool2d avg_pool3d")
def average_pool(
    call: TorchCall,
    x: Tensor,
    window: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    counts_pads: bool,
    divisor: int | None = None,
) -> Tensor:
    images = _batched(x, _rank(call))
    geometry = _geometry(_rank(call), window, stride, padding, [1])
    if divisor is None:
        return _as_given(windows.averages(images, geometry, ceil_mode, counts_pads), x)
    geometry = geometry.rounded_up() if ceil_mode else geometry
    return _as_given(windows.pooled(images.widened(), "add", geometry) / divisor, x)


def _bins(x: Tensor, axis: int, count: Index) -> tuple[Tensor, Tensor]:
    """`x` with `count` bins along an axis, their taps in a new last one, and which are inside."""
    size = x.shape[axis]
    is_even = size // count * count == size
    taps = size // count if is_even else sym.ceil_div(size, count) + 1

    def start(i: Index) -> Index:
        return i * taps if is_even else i * size // count

    def is_inside(*at: Index) -> Shape:
        end = sym.ceil_div((at[axis] + 1) * size, count)
        return () if is_even else (end - 1 - start(at[axis]) - at[-1],)

    shape = (*replaced(x.shape, axis, count), taps)
    line = (*replaced((1,) * x.rank, axis, count), taps)
    return (
        x.reindex(shape, lambda *at: replaced(at[:-1], axis, start(at[axis]) + at[-1]), is_inside),
        x.builder.constant(True).reindex(line, lambda *at: (), is_inside),
    )


@converts("adaptive_avg_pool1d _adaptive_avg_pool2d _adaptive_avg_pool3d")
def adaptive_average_pool(call: TorchCall, x: Tensor, sizes: list[Index]) -> Tensor:
    x = call.operand(x)
    for axis, count in enumerate(sizes, x.rank - len(sizes)):
        if count == 0:
            x = x.narrow(axis, 0, 0)
        elif count != x.shape[axis]:
            bins, inside = _bins(x, axis, count)
            x = (bins.reduce("add", [-1]) / inside.to(x.dtype).reduce("add", [-1])).squeeze(-1)
    return x


@converts("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(call: TorchCall, x: Tensor, sizes: list[Index]) -> list[Tensor]:
    """The last axis goes first, so that of equal elements the first in memory wins."""
    image = x.shape[-len(sizes) :]
    places = call.b.iota(sym.product(image)).reshape(image).broadcast(x.shape)
    for axis, count in reversed([*enumerate(sizes, x.rank - len(sizes))]):
        bins, inside = _bins(x, axis, count)
        bins = bins.where(inside, -math.inf)
        best = arg_extreme(bins, "max", x.rank)
        places = _bins(places, axis, count)[0].gather_elements(best, -1).squeeze(-1)
        x = bins.reduce("max", [-1]).squeeze(-1)
    return [x, places]


@converts("im2col")
def image_to_columns(
    call: TorchCall, x: Tensor, window: list[int], dilation: Any, padding: Any, stride: Any
) -> Tensor:
    images, geometry = _batched(x, 2), _geometry(2, window, stride, padding, dilation)
    counts = geometry.counts(images.shape[2:])
    taps = windows.taps_of(images, counts, geometry).transpose((0, 1, 4, 5, 2, 3))
    return taps.reshape((*x.shape[:-3], sym.product(taps.shape[1:4]), sym.product(counts)))


@converts("col2im")
def columns_to_image(call: TorchCall, x: Tensor, image: list[Index], *settings: Any) -> Tensor:
    window, dilation, padding, stride = settings
    geometry = _geometry(2, window, stride, padding, dilation)
    result = windows.added_windows(_batched(x, 1), tuple(image), geometry)
    return result if x.rank == 3 else result.squeeze(0)


def _stretches(
    call: TorchCall, x: Tensor, sizes: list[Index] | None, factors: list[float] | None
) -> list[resize.Stretch]:
    """An axis that keeps its size is copied, whatever its factor."""
    found = []
    for axis, old in enumerate(x.shape[2:], 2):
        if sizes:
            found.append(resize.to_size(x, axis, sizes[axis - 2]))
            continue
        assert factors
        factor, new = factors[axis - 2], call.sizes[axis]
        scale = call.tensor(factor, F32)
        ratio = resize.exact_ratio(scale)
        if new is None and ratio:
            new = old * ratio.numerator // ratio.denominator
        elif new is None:
            new = resize.rounded_down(call.tensor(old, F64) * call.tensor(factor, F64))
        found.append(resize.Stretch(axis, old, new, scale, ratio))
    return [stretch for stretch in found if stretch.old != stretch.new]


def _step(stretch: resize.Stretch, is_sized: bool) -> Tensor:
    """The input's distance between two elements of the result, rounded as PyTorch does."""
    b = stretch.scale.builder
    return (
        b.scalar(stretch.old, F32) / b.scalar(stretch.new, F32) if is_sized else 1 / stretch.scale
    )


@converts(" ".join(f"upsample_nearest{n}d.vec _upsample_nearest_exact{n}d.vec" for n in (1, 2, 3)))
def nearest(
    call: TorchCall, x: Tensor, sizes: list[Index] | None, factors: list[float] | None
) -> Tensor:
    is_centred = "exact" in call.name
    for stretch in _stretches(call, x, sizes, factors):
        # A step that f32 rounds down can fall short of an element that it should land on.
        if stretch.ratio and Fraction(float(np.float32(1 / stretch.ratio))) >= 1 / stretch.ratio:
            transform = "tf_half_pixel_for_nn" if is_centred else "asymmetric"
            if (moved := resize.exact_nearest(x, stretch, transform, "floor")) is not None:
                x = moved
                continue
        at = (call.b.iota(stretch.new).to(F32) + 0.5 * is_centred) * _step(stretch, bool(sizes))
        x = x.gather(nearest_index(at.apply("floor"), stretch.old), stretch.axis)
    return x


@converts("upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec")
@converts("upsample_bicubic2d.vec _upsample_bilinear2d_aa.vec _upsample_bicubic2d_aa.vec")
def interpolate(
    call: TorchCall,
    x: Tensor,
    sizes: list[Index] | None,
    align_corners: bool,
    factors: list[float] | None,
) -> Tensor:
    smooths = call.name.endswith("_aa")
    if not dtypes.is_float(x.dtype) or (smooths and align_corners):
        raise UnsupportedError("it takes only floats, and antialias only without align_corners")
    cubic = (-0.5 if smooths else -0.75) if "cubic" in call.name else None
    transform, x = "align_corners" if align_corners else "half_pixel", x.widened()
    for stretch in _stretches(call, x, sizes, factors):
        at = resize.source_coordinates(call.b, stretch, transform, None)
        x = resize.interpolate(x, stretch, at, cubic, smooths, smooths)
    return x


@converts("grid_sampler_2d grid_sampler_3d")
def grid_sample(
    call: TorchCall, x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool
) -> Tensor:
    modes = ("linear", "nearest", "cubic")[mode], ("zeros", "border", "reflection")[padding]
    return sampled(x.widened(), grid.widened(), *modes, align_corners)
