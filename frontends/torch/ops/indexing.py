"""Ops that read or write elements at places that data names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64, U8
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import floor_quotient
from fusewright.frontends.compositions.cumulative import marks_passed, running
from fusewright.frontends.compositions.movement import flat, transposed_back
from fusewright.frontends.compositions.scatter import (
    checked,
    checked_unsigned,
    row_major,
    scatter,
    scatter_along,
    unsigned,
)
from fusewright.frontends.compositions.selection import (
    coordinates,
    first_in_order,
    true_coordinates,
    true_places,
)
from fusewright.frontends.torch.call import Scalar, TorchCall, converts, with_axis
from fusewright.frontends.torch.ops.creation import spread
from fusewright.frontends.torch.ops.reductions import norm

_COMBINERS = {"sum": "add", "mean": "add", "prod": "mul", "amax": "max", "amin": "min"}
_COMBINERS |= {"add": "add", "multiply": "mul"}


@converts("embedding")
def embedding(call: TorchCall, table: Tensor, indices: Tensor, *for_gradients: Any) -> Tensor:
    return table.gather(unsigned(indices, table.shape[0]), 0)


@converts("embedding_renorm")
def renormalised(call: TorchCall, table: Tensor, indices: Tensor, most: float, p: float) -> Tensor:
    """The rows in use are scaled down to a norm of `most`."""
    rows = table.gather(flat(indices), 0)
    norms = norm(call.operand(rows), p).unsqueeze(1)
    shrunk = call.tensor(call.operand(rows) * (most / (norms + 1e-7))).where(norms > most, rows)
    return scatter(table, [checked(flat(indices), table.shape[0])], shrunk, "none")


@converts("index_select")
def index_select(call: TorchCall, x: Tensor, axis: int, indices: Tensor) -> Tensor:
    x = with_axis(x)
    return x.gather(unsigned(with_axis(indices), x.shape[axis]), axis)


@converts("gather")
def gather(call: TorchCall, x: Tensor, axis: int, indices: Tensor, sparse_grad: bool) -> Tensor:
    if indices.size == 0:
        return call.tensor(0).broadcast(indices.shape)
    x = with_axis(x)
    return x.gather_elements(unsigned(with_axis(indices), x.shape[axis]), axis)


def _by_axis(indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    """The integer indices of each indexed axis. A mask indexes as many axes as it has."""
    found: list[Tensor | None] = []
    for index in indices:
        if index is not None and index.dtype in (BOOL, U8):
            found += coordinates(true_places(index), index.shape)
        else:
            found.append(index)
    return {axis: index for axis, index in enumerate(found) if index is not None}


def _indexed_first(x: Tensor, indices: dict[int, Tensor]) -> tuple[list[int], list[Tensor], int]:
    """The order with the indexed axes first, their checked indices, and their result's place."""
    axes = [*indices]
    places = [checked(index, x.shape[axis]) for axis, index in indices.items()]
    shape = x.builder.common_shape(*(place.shape for place in places))
    order = [*axes, *(axis for axis in range(x.rank) if axis not in indices)]
    are_neighbours = axes[-1] - axes[0] < len(axes)
    return order, [place.broadcast(shape) for place in places], axes[0] if are_neighbours else 0


def _moved(rank: int, count: int, place: int) -> list[int]:
    """The order that moves the first `count` axes behind `place` others."""
    return [*range(count, count + place), *range(count), *range(count + place, rank)]


@converts("index.Tensor _unsafe_index.Tensor")
def index(call: TorchCall, x: Tensor, given: list[Tensor | None]) -> Tensor:
    if len(indices := _by_axis(given)) == 1:
        ((axis, only),) = indices.items()
        return x.gather(only, axis)
    order, places, start = _indexed_first(x, indices)
    x = x.transpose(order)
    row = row_major(places, x.shape)
    rows = x.reshape((sym.product(x.shape[: len(places)]), *x.shape[len(places) :])).gather(row, 0)
    return rows.transpose(_moved(rows.rank, row.rank, start))


@converts("index_put _unsafe_index_put")
def index_put(
    call: TorchCall, x: Tensor, given: list[Tensor | None], values: Tensor, accumulate: bool
) -> Tensor:
    values, (mask, *others) = call.tensor(values), [i for i in given if i is not None]
    if mask.dtype == BOOL and not others and values.size == 1 and not accumulate:
        before = given.index(mask)
        ones = (*range(before), *range(before + mask.rank, x.rank))
        return values.reshape(()).where(mask.unsqueeze(*ones), x)
    order, places, start = _indexed_first(x, _by_axis(given))
    x = x.transpose(order)
    shape = (*places[0].shape, *x.shape[len(places) :])
    moved = _moved(len(shape), places[0].rank, start)
    values = transposed_back(spread(values, tuple(shape[axis] for axis in moved)), moved)
    written = scatter(x, places, values, "add" if accumulate else "none")
    return transposed_back(written, order)


def _scattered(x: Tensor, axis: int, indices: Tensor, source: Tensor, reduction: str) -> Tensor:
    """Only as much of the source counts as there are indices."""
    if indices.size == 0:
        return x
    rows, indices = with_axis(x), with_axis(indices)
    updates = source.slice((0,) * source.rank, indices.shape) if source.rank else source
    places = unsigned(indices, rows.shape[axis])
    written = scatter_along(
        rows, rows.axis(axis), places, updates.broadcast(places.shape), reduction
    )
    return written.reshape(x.shape)


@converts("scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_add")
def scatter_(
    call: TorchCall, x: Tensor, axis: int, indices: Tensor, source: Scalar, reduce: str = ""
) -> Tensor:
    reduction = "add" if call.name == "scatter_add" else _COMBINERS.get(reduce, "none")
    return _scattered(x, axis, indices, call.tensor(source), reduction)


@converts("scatter_reduce.two")
def scatter_reduce(
    call: TorchCall,
    x: Tensor,
    axis: int,
    indices: Tensor,
    source: Tensor,
    reduce: str,
    include_self: bool,
) -> Tensor:
    combiner, (low, high) = _COMBINERS[reduce], dtypes.limits(x.dtype)
    if not include_self:
        neutral = {"add": 0, "mul": 1, "max": low, "min": high}[combiner]
        x = _scattered(x, axis, indices, call.tensor(neutral), "none")
    result = _scattered(x, axis, indices, source, combiner)
    if reduce != "mean":
        return result
    own = call.b.full(x.shape, include_self, I64)
    counts = call.operand(_scattered(own, axis, indices, call.tensor(1, I64), "add").maximum(1))
    total = call.operand(result)
    return total / counts if dtypes.is_float(x.dtype) else floor_quotient(total, counts)


@converts("masked_scatter")
def masked_scatter(call: TorchCall, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    shape = call.b.common_shape(x.shape, mask.shape)
    places = running(flat(mask.broadcast(shape).to(I64))).reshape(shape)
    return flat(source).pad((1,), (0,)).gather(places, 0).where(mask, x)


@converts("nonzero")
def nonzero(call: TorchCall, x: Tensor) -> Tensor:
    return true_coordinates(x, 1)


@converts("masked_select")
def masked_select(call: TorchCall, x: Tensor, mask: Tensor) -> Tensor:
    shape = call.b.common_shape(x.shape, mask.shape)
    return flat(x.broadcast(shape)).gather(true_places(mask.broadcast(shape)), 0)


@converts("repeat_interleave.Tensor")
def repeated_places(call: TorchCall, repeats: Tensor, output_size: Index | None) -> Tensor:
    call.b.check_all(repeats >= 0, "expected repeats of zero or more")
    (count,) = call.b.extents(repeats.to(I64).reduce("add", [0]))
    return _passed(running(repeats.to(I64)), count)


def _passed(marks: Tensor, count: Index) -> Tensor:
    return marks_passed(checked_unsigned(marks, count + 1), count)


@converts("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    call: TorchCall,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    weights: Tensor | None,
    include_last_offset: bool,
    padding: int,
) -> list[Tensor]:
    """The modes are sum, mean and max. Row 0 takes the padding, and the last what is in no bag."""
    b, count, rows = call.b, offsets.size + 1, call.operand(embedding(call, table, indices))
    bags = _passed(offsets, indices.size).where(~indices.equals(padding), 0)
    rows = rows * call.operand(weights).unsqueeze(1) if weights else rows
    zeros, ones = b.full((count,), 0, I64), b.full(bags.shape, 1, I64)
    sizes = scatter(zeros, [bags], ones, "add").unsqueeze(1)
    start = b.full((count, rows.shape[1]), -float("inf") if mode == 2 else 0, rows.dtype)
    totals = scatter(start, [bags], rows, "max" if mode == 2 else "add").where(sizes > 0, 0)
    totals = totals / call.operand(sizes.maximum(1)) if mode == 1 else totals
    return [totals.narrow(0, 1, offsets.size - include_last_offset)]


@converts("sort sort.stable")
def sort(
    call: TorchCall, x: Tensor, *args: Any, stable: bool = True, **keywords: Any
) -> list[Tensor]:
    axis, descending = *args, *keywords.values()
    x = with_axis(x)
    return first_in_order(x, x.axis(axis), x.shape[axis], descending)


@converts("searchsorted.Tensor searchsorted.Scalar")
def search_sorted(
    call: TorchCall,
    rows: Tensor,
    values: Scalar,
    out_int32: bool,
    right: bool,
    side: str | None,
    sorter: Tensor | None,
) -> Tensor:
    """It counts the elements that come before each value, which their order cannot change."""
    rows, sought = call.promoted(rows, values)
    rows, sought = rows.unsqueeze(-2) if rows.rank > 1 else rows, sought.unsqueeze(-1)
    after = rows > sought if right or side == "right" else rows >= sought
    return call.tensor(~after).reduce("add", [-1]).squeeze(-1)


@converts("topk")
def topk(
    call: TorchCall, x: Tensor, k: Index, axis: int, largest: bool, sorted: bool
) -> list[Tensor]:
    x = with_axis(x)
    return first_in_order(x, x.axis(axis), k if call.result[0].shape else 1, largest)
