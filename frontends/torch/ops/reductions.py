"""Reductions, running totals, softmaxes and normalisations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.elementwise import BatchNormOp
from fusewright.frontends.compositions import reductions
from fusewright.frontends.compositions.cumulative import running
from fusewright.frontends.compositions.movement import flat
from fusewright.frontends.compositions.selection import coordinates, true_places
from fusewright.frontends.torch.call import Scalar, TorchCall, converts, with_axis

Axes = Sequence[int] | int | None

_FOLDS = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min", "max": "max", "min": "min"}


def _axes(x: Tensor, axes: Axes) -> list[int]:
    """No axes at all stand for every axis."""
    listed = [axes] if isinstance(axes, int) else axes
    return [*map(x.axis, listed)] if listed and x.rank else [*range(x.rank)]


def _kept(x: Tensor, axes: Sequence[int], keepdim: bool) -> Tensor:
    return x if keepdim else x.squeeze(*axes)


def _count(call: TorchCall, x: Tensor, axes: Sequence[int]) -> Tensor:
    return call.operand(sym.product(x.shape[axis] for axis in axes))


@converts("sum.dim_IntList prod prod.dim_int amax amin max min")
def fold(call: TorchCall, x: Tensor, dims: Axes = None, keepdim: bool = False) -> Tensor:
    axes, kind = _axes(x, dims), _FOLDS[call.name]
    if call.dtype == BOOL:
        kind = {"add": "max", "mul": "min"}.get(kind, kind)
    return _kept(call.tensor(x).reduce(kind, axes), axes, keepdim)


@converts("any any.dim any.dims all all.dim all.dims")
def quantify(call: TorchCall, x: Tensor, dims: Axes = None, keepdim: bool = False) -> Tensor:
    """Here an empty list names no axis."""
    axes = [] if dims == [] else _axes(x, dims)
    return _kept(x.to(BOOL).reduce("max" if call.name == "any" else "min", axes), axes, keepdim)


@converts("mean mean.dim")
def mean(call: TorchCall, x: Tensor, dims: Axes = None, keepdim: bool = False) -> Tensor:
    axes = _axes(x, dims)
    return _kept(call.operand(x).reduce("add", axes) / _count(call, x, axes), axes, keepdim)


@converts("var.correction var_mean.correction")
def variance(
    call: TorchCall, x: Tensor, dims: Axes, correction: Scalar | None, keepdim: bool
) -> Tensor | list[Tensor]:
    axes = _axes(x, dims)
    middle = mean(call, x, axes, True)
    centred = call.operand(x) - middle
    count = _count(call, x, axes) - call.operand(1 if correction is None else correction)
    spread = _kept((centred * centred).reduce("add", axes) / count.maximum(0), axes, keepdim)
    return spread if call.name == "var" else [spread, _kept(middle, axes, keepdim)]


@converts("var.dim")
def variance_by_flag(call: TorchCall, x: Tensor, dims: Axes, unbiased: bool, keepdim: bool) -> Any:
    return variance(call, x, dims, unbiased, keepdim)


@converts("argmax argmin")
def place_of_extreme(call: TorchCall, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if dim is None or not x.rank:
        return reductions.arg_extreme(flat(x), call.name[-3:], 0).reshape(call.shape)
    return _kept(reductions.arg_extreme(x, call.name[-3:], x.axis(dim)), [dim], keepdim)


@converts("max.dim min.dim")
def extreme(call: TorchCall, x: Tensor, dim: int, keepdim: bool) -> list[Tensor]:
    return [fold(call, x, dim, keepdim), place_of_extreme(call, x, dim, keepdim)]


@converts("cumsum cumprod")
def cumulative(call: TorchCall, x: Tensor, dim: int) -> Tensor:
    return running(call.operand(with_axis(call.tensor(x))), dim, _FOLDS[call.name[3:]])


@converts("cummax cummin")
def running_extreme(call: TorchCall, x: Tensor, dim: int) -> list[Tensor]:
    """Of equal elements, it names the last."""
    x = call.operand(with_axis(x))
    extremes, places = running(x, dim, call.name[3:]), call.b.positions(x.shape, x.axis(dim))
    return [extremes, running(places.where(reductions.attains(x, extremes), 0), dim, "max")]


@converts("_softmax _log_softmax")
def softmax(call: TorchCall, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    function = reductions.softmax if call.name == "_softmax" else reductions.log_softmax
    return function(call.operand(x), _axes(x, dim))


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x * weight.to(x.dtype) if weight else x
    return x + bias.to(x.dtype) if bias else x


@converts("native_layer_norm")
def layer_norm(
    call: TorchCall,
    x: Tensor,
    shape: list[Index],
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
) -> list[Tensor]:
    axes = range(x.rank - len(shape), x.rank)
    unit, *statistics = reductions.standardize(call.operand(x), axes, epsilon)
    return [_affine(unit, weight, bias), *statistics]


@converts("native_group_norm")
def group_norm(
    call: TorchCall, x: Tensor, weight: Tensor | None, bias: Tensor | None, *numbers: Any
) -> list[Tensor]:
    *_, groups, epsilon = numbers
    grouped = call.operand(x).reshape((x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    unit, *statistics = reductions.standardize(grouped, range(2, grouped.rank), epsilon)
    result = _affine(unit.reshape(x.shape), *(y and y.along(1, x.rank) for y in (weight, bias)))
    return [result, *(y.reshape(y.shape[:2]) for y in statistics)]


@converts("_native_batch_norm_legit_no_training")
def batch_norm(
    call: TorchCall,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    epsilon: float,
) -> list[Tensor]:
    scale = weight or call.b.full(mean.shape, 1, mean.dtype)
    shift = bias or call.b.full(mean.shape, 0, mean.dtype)
    unused = call.b.full((0,), 0, mean.dtype)
    result = call.b.emit(BatchNormOp, x, scale, shift, mean, variance.widened() + epsilon)
    return [result, unused, unused]


def norm(x: Tensor, p: float) -> Tensor:
    """Along the last axis, which goes."""
    if p in (0, 1, math.inf):
        terms = (~x.equals(0)).to(x.dtype) if p == 0 else x.apply("abs")
        return terms.reduce("max" if p == math.inf else "add", [-1]).maximum(0).squeeze(-1)
    if p == 2:
        return (x * x).reduce("add", [-1]).apply("sqrt").squeeze(-1)
    return x.apply("abs").apply("pow", p).reduce("add", [-1]).apply("pow", 1 / p).squeeze(-1)


@converts("_cdist_forward")
def distances(call: TorchCall, a: Tensor, b: Tensor, p: float, mode: int | None) -> Tensor:
    return norm(call.operand(a).unsqueeze(-2) - call.operand(b).unsqueeze(-3), p)


@converts("_pdist_forward")
def distances_within(call: TorchCall, x: Tensor, p: float) -> Tensor:
    numbers, count = call.b.iota(x.shape[0]), x.shape[0]
    pairs = true_places(numbers.unsqueeze(1) < numbers).conform((count * (count - 1) // 2,))
    first, second = (x.gather(rows.to(I64), 0) for rows in coordinates(pairs, (count, count)))
    return norm(call.operand(first) - call.operand(second), p)
