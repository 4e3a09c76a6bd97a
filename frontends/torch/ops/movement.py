"""Views, joins and pads, and the ops that write into a view."""

from __future__ import annotations

from typing import Any

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.graph import lists
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.frontends.compositions.movement import (
    flat,
    padded_with_itself,
    parts_of,
    strided,
    tiled,
    transposed_back,
)
from fusewright.frontends.compositions.scatter import scatter
from fusewright.frontends.torch.call import Scalar, TorchCall, converts, with_axis


@converts("view _unsafe_view")
def view(call: TorchCall, x: Tensor, shape: list[Index]) -> Tensor:
    sizes = [given if known is None else known for given, known in zip(shape, call.sizes)]
    return x.reshape(lists.reshaped(x.shape, sizes, copies_zeros=False))


@converts("squeeze.dim squeeze.dims unsqueeze")
def with_other_ones(call: TorchCall, x: Tensor, axes: Any) -> Tensor:
    return x.reshape(call.shape)


@converts("expand")
def expand(call: TorchCall, x: Tensor, shape: list[Index], implicit: bool) -> Tensor:
    return x.broadcast(call.shape)


@converts("broadcast_in_dim", "prims")
def broadcast_in_dim(call: TorchCall, x: Tensor, shape: list[Index], axes: list[int]) -> Tensor:
    return x.unsqueeze(*(n for n in range(len(shape)) if n not in axes)).broadcast(call.shape)


@converts("permute")
def permute(call: TorchCall, x: Tensor, axes: list[int]) -> Tensor:
    return x.transpose(map(x.axis, axes))


@converts("transpose.int t")
def transpose(call: TorchCall, x: Tensor, first: int = 0, second: int = -1) -> Tensor:
    x = with_axis(x)
    swap = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    return x.transpose(swap.get(axis, axis) for axis in range(x.rank))


@converts("flip")
def flip(call: TorchCall, x: Tensor, axes: list[int]) -> Tensor:
    for axis in axes if x.rank else ():
        x = x.flipped(axis)
    return x


def _span(size: Index, start: Index | None, end: Index | None, step: Index) -> tuple[Index, Index]:
    """The first place and the length of a Python slice."""
    bounds = (0 if start is None else start,), (lists.LARGEST_SIZE if end is None else end,)
    (first,), (length,), _ = lists.sliced((size,), *bounds)
    return first, sym.ceil_div(length, step)


def _place(x: Tensor, axis: int, index: Index) -> Index:
    """An index, which may count from the end, counted from the start."""
    size = x.shape[axis]
    place = index + size * ranges.simplify(sym.minimum(sym.maximum(-index, 0), 1), {})
    x.builder.check(ranges.within(place, size), f"the index {index} is outside a size of {size}")
    return place


@converts("slice.Tensor")
def slice_(
    call: TorchCall, x: Tensor, axis: int, start: Index | None, end: Index | None, step: Index
) -> Tensor:
    first, length = _span(x.shape[axis], start, end, step)
    # PyTorch may know that no bound is clamped, which makes for plainer sizes.
    if (known := call.sizes[axis]) is not None:
        call.b.check_equal(length, known, f"expected a slice of {known} elements, found {length}")
    return x.narrow(axis, first, length if known is None else known, step)


@converts("select.int")
def select(call: TorchCall, x: Tensor, axis: int, index: Index) -> Tensor:
    return x.narrow(axis, _place(x, axis, index), 1).squeeze(axis)


@converts("slice_scatter")
def slice_scatter(
    call: TorchCall,
    x: Tensor,
    part: Tensor,
    axis: int,
    start: Index | None,
    end: Index | None,
    step: Index,
) -> Tensor:
    axis = x.axis(axis)
    first, length = _span(x.shape[axis], start, end, step)
    part = call.tensor(part).conform(replaced(x.shape, axis, length))
    return _with_part(x, part, axis, first, step)


@converts("select_scatter")
def select_scatter(call: TorchCall, x: Tensor, part: Tensor, axis: int, index: Index) -> Tensor:
    axis = x.axis(axis)
    return _with_part(x, call.tensor(part).unsqueeze(axis), axis, _place(x, axis, index), 1)


def _with_part(x: Tensor, part: Tensor, axis: int, first: Index, step: Index) -> Tensor:
    if part.shape[axis] == 0 or (part.shape, first, step) == (x.shape, 0, 1):
        return x if part.shape[axis] == 0 else part

    def is_written(*at: Index) -> Shape:
        past = at[axis] - first
        return (*ranges.within(past, (part.shape[axis] - 1) * step + 1), -(past % step))

    placed = part.reindex(
        x.shape, lambda *at: replaced(at, axis, (at[axis] - first) // step), is_written
    )
    line = replaced((1,) * x.rank, axis, x.shape[axis])
    return placed.where(x.builder.constant(True).reindex(line, lambda *at: (), is_written), x)


@converts("split_with_sizes")
def split(call: TorchCall, x: Tensor, sizes: list[Index], axis: int) -> list[Tensor]:
    return parts_of(x, x.axis(axis), sizes)


@converts("cat")
def cat(call: TorchCall, parts: list[Tensor], axis: int) -> Tensor:
    """An empty vector may stand among tensors of any rank."""
    kept = [call.tensor(x) for x in parts if x.shape != (0,)] or [parts[0]]
    return call.b.concat(kept, axis) if len(kept) > 1 else kept[0]


@converts("repeat")
def repeat(call: TorchCall, x: Tensor, repeats: list[Index]) -> Tensor:
    return tiled(x.unsqueeze(*range(len(repeats) - x.rank)), tuple(repeats))


def _amounts(x: Tensor, pads: list[Index]) -> tuple[Shape, Shape]:
    """PyTorch lists a pair for each axis, from the last one back."""
    zeros = (0,) * (x.rank - len(pads) // 2)
    return (*zeros, *pads[-2::-2]), (*zeros, *pads[::-2])


@converts("constant_pad_nd")
def pad(call: TorchCall, x: Tensor, pads: list[Index], value: Scalar) -> Tensor:
    return x.pad(*_amounts(x, pads), call.tensor(value)) if any(n != 0 for n in pads) else x


@converts(" ".join(f"reflection_pad{n}d replication_pad{n}d" for n in (1, 2, 3)))
def pad_with_itself(call: TorchCall, x: Tensor, pads: list[Index]) -> Tensor:
    """What a negative amount cuts still repeats at the other end."""
    mode = "reflect" if call.name.startswith("reflection") else "edge"
    added = [sym.maximum(amount, 0) for amount in pads]
    padded = padded_with_itself(x, *_amounts(x, added), mode)
    return pad(call, padded, [amount - more for amount, more in zip(pads, added)], 0)


@converts("diagonal")
def diagonal(call: TorchCall, x: Tensor, offset: int, rows: int, columns: int) -> Tensor:
    pair = x.axis(rows), x.axis(columns)
    x = x.transpose([*(axis for axis in range(x.rank) if axis not in pair), *pair])
    down, right = max(-offset, 0), max(offset, 0)
    length = sym.maximum(sym.minimum(x.shape[-2] - down, x.shape[-1] - right), 0)
    return x.reindex((*x.shape[:-2], length), lambda *at: (*at[:-1], at[-1] + down, at[-1] + right))


@converts("diagonal_scatter")
def diagonal_scatter(call: TorchCall, x: Tensor, part: Tensor, *which: int) -> Tensor:
    places = diagonal(call, call.b.iota(x.size).reshape(x.shape), *which)
    return scatter(flat(x), [places], call.tensor(part), "none").reshape(x.shape)


@converts("unfold")
def unfold(call: TorchCall, x: Tensor, axis: int, size: Index, step: Index) -> Tensor:
    if not x.rank:
        return x.broadcast((size,))
    axis = x.axis(axis)
    shape = (*replaced(x.shape, axis, (x.shape[axis] - size) // step + 1), size)
    return x.reindex(shape, lambda *at: replaced(at[:-1], axis, at[axis] * step + at[-1]))


def _strided(memory: Tensor, shape: list[Index], steps: list[Index], offset: Index) -> Tensor:
    last = offset + sym.total((size - 1) * step for size, step in zip(shape, steps))
    room = sym.maximum(memory.size - 1 - last, -sym.product(shape))
    memory.builder.check([room], "the view reaches past the end of its tensor")
    return strided(memory, tuple(shape), steps, offset)


@converts("as_strided")
def as_strided(call: TorchCall, x: Tensor, order: list[int], *view: Any) -> Tensor:
    """`capture` adds the order in which the axes of `x` lie in memory."""
    return _strided(flat(x.transpose(order)), *view)


@converts("as_strided_scatter")
def as_strided_scatter(
    call: TorchCall, x: Tensor, order: list[int], part: Tensor, *view: Any
) -> Tensor:
    stored = x.transpose(order)
    written = scatter(flat(stored), [_strided(call.b.iota(x.size), *view)], part, "none")
    return transposed_back(written.reshape(stored.shape), order)


@converts("resize")
def resize(call: TorchCall, x: Tensor, shape: list[Index]) -> Tensor:
    return flat(x).pad((0,), (sym.product(shape) - x.size,)).reshape(shape)
