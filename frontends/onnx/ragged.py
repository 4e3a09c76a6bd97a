"""Sequences whose length and whose items' shapes only the run knows, as tensor ops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Builder, Tensor, replaced
from fusewright.frontends.compositions.cumulative import marks_passed
from fusewright.frontends.compositions.movement import flat
from fusewright.frontends.compositions.scatter import scatter
from fusewright.frontends.onnx import narrow
from fusewright.frontends.onnx.values import (
    AnySequence,
    Outline,
    Ragged,
    Rows,
    TensorList,
    totals_before,
    typed_like,
)

Outlines = frozenset[Outline] | None


def outline_of(shape: Iterable[Index | str | None]) -> Outline:
    return tuple(size if isinstance(size, int) else None for size in shape)


def merged(outlines: Iterable[Outlines]) -> Outlines:
    """What the items of several sequences have in common, for each rank."""
    by_rank: dict[int, Outline] = {}
    for known in outlines:
        if known is None:
            return None
        for new in known:
            old = by_rank.get(len(new), new)
            by_rank[len(new)] = tuple(a if a == b else None for a, b in zip(old, new))
    return frozenset(by_rank.values())


def outlines_of(sequence: AnySequence) -> Outlines:
    if isinstance(sequence, Ragged):
        return sequence.outlines
    if isinstance(sequence, Rows):
        return frozenset([outline_of(sequence.stack.shape[1:])])
    return merged(frozenset([outline_of(x.shape)]) for x in sequence.items)


def length_of(sequence: AnySequence) -> Index:
    if isinstance(sequence, TensorList):
        return len(sequence.items)
    return (sequence.stack if isinstance(sequence, Rows) else sequence.shapes).shape[0]


def widened(shapes: Tensor, width: Index) -> Tensor:
    return (
        shapes if shapes.shape[1] == width else shapes.pad((0, 0), (0, width - shapes.shape[1]), -1)
    )


def _repeated(b: Builder, shape: Shape, count: Index) -> Tensor:
    return b.sizes(shape or [-1]).broadcast((count, max(len(shape), 1)))


def as_ragged(b: Builder, sequence: AnySequence) -> Ragged:
    if isinstance(sequence, Ragged):
        return sequence
    if isinstance(sequence, Rows):
        stack = sequence.stack
        shapes = _repeated(b, stack.shape[1:], stack.shape[0])
        return Ragged.of(typed_like(stack, flat(stack)), shapes, outlines_of(sequence))
    if not sequence.items:
        data = narrow.typed(b.full((0,), 0, narrow.held_in(sequence.code)), sequence.code)
        return Ragged.of(data, b.full((0, 1), 0, I64), frozenset())
    data = typed_like(sequence.items[0], b.concat([*map(flat, sequence.items)], 0))
    width = max(1, *(x.rank for x in sequence.items))
    sizes = [size for x in sequence.items for size in (*x.shape, *[-1] * (width - x.rank))]
    if sym.symbols(*sizes):
        shapes = b.concat([widened(_repeated(b, x.shape, 1), width) for x in sequence.items], 0)
    else:
        shapes = b.sizes(sizes, I64, (len(sequence.items), width))
    return Ragged.of(data, shapes, outlines_of(sequence))


def chained(parts: Sequence[Ragged]) -> Ragged:
    """One sequence with the items of each part, in turn."""
    b, width = parts[0].data.builder, sym.maximum(1, *(x.shapes.shape[1] for x in parts))
    data = typed_like(parts[0].data, b.concat([x.data for x in parts], 0))
    shapes = b.concat([widened(x.shapes, width) for x in parts], 0)
    return Ragged.of(data, shapes, merged(x.outlines for x in parts))


def _span(sequence: Ragged, first: Index, last: Index) -> Tensor:
    """The elements of the items from `first` to before `last`."""
    b, data = sequence.data.builder, sequence.data
    ends = b.concat([sequence.starts.narrow(0, place, 1) for place in (first, last)], 0)
    start, stop = b.indices(ends.maximum(0), signed=False)
    b.check(
        [stop - start, data.size - stop], "its sequence has fewer elements than its shapes need"
    )
    return typed_like(data, data.narrow(0, start, sym.maximum(stop - start, 0)))


def between(sequence: Ragged, first: Index, last: Index) -> Ragged:
    """The items from `first` to before `last`. The caller makes sure that they are there."""
    shapes = sequence.shapes.narrow(0, first, sym.maximum(last - first, 0))
    return Ragged.of(_span(sequence, first, last), shapes, sequence.outlines)


def _outline(sequence: Ragged) -> Outline:
    if sequence.outlines is None:
        raise UnsupportedError(
            "the items of its sequence have no declared shape; give the input that they come from "
            "the shape of an item with `shapes`"
        )
    require(sequence.outlines, "its sequence is empty")
    if len(sequence.outlines) > 1:
        ranks = sorted(map(len, sequence.outlines))
        raise UnsupportedError(f"the items of its sequence must have one rank, found {ranks}")
    return next(iter(sequence.outlines))


def _common_shape(shapes: Tensor, outline: Outline, free: int | None = None) -> Shape:
    """The shape that all the rows must state, but along the axis `free`, where it gives 0."""
    b, rank = shapes.builder, len(outline)
    shapes = widened(shapes, rank + 1)
    first = flat(shapes.pad((0, 0), (1 - shapes.shape[0], 0)))
    shape = tuple(
        0 if n == free else size if size is not None else _size_at(first, n)
        for n, size in enumerate(outline)
    )
    fits = shapes.equals(b.sizes([*shape, -1]))
    if free is not None:
        fits = (shapes >= 0).where(b.iota(rank + 1).equals(free), fits)
    others = "" if free is None else f", but along axis {free}"
    b.check_all(fits, f"expected items of one shape like {list(outline)}{others}")
    return shape


def _size_at(sizes: Tensor, place: int) -> Index:
    return sizes.builder.indices(sizes.narrow(0, place, 1).maximum(0), signed=False)[0]


def item_at(sequence: Ragged, place: Index) -> Tensor:
    """One item. The caller makes sure that it is there."""
    shape = _common_shape(sequence.shapes.narrow(0, place, 1), _outline(sequence))
    data, start, size = (
        sequence.data,
        _size_at(sequence.starts.narrow(0, place, 1), 0),
        sym.product(shape),
    )
    data.builder.check([data.size - start - size], "its sequence has too few elements")
    return typed_like(data, data.narrow(0, start, size).reshape(shape))


def stacked(sequence: Ragged) -> Tensor:
    shape = _common_shape(sequence.shapes, _outline(sequence))
    return typed_like(sequence.data, sequence.data.reshape((length_of(sequence), *shape)))


def _sources(lengths: Tensor, shape: Shape, axis: int) -> Tensor:
    """For a tensor that joins items along an axis, where each element lies in their data."""
    b, (outer, inner) = lengths.builder, map(sym.product, (shape[:axis], shape[axis + 1 :]))
    size, firsts = shape[axis], totals_before(lengths)
    ends = firsts.narrow(0, 1, lengths.size).clip(0, b.scalar(size))
    owners = marks_passed(ends, size)
    first, length = firsts.gather(owners, 0), lengths.gather(owners, 0)
    rows = first * b.scalar(outer - 1) + b.iota(size) + b.iota(outer).unsqueeze(1) * length
    return (rows.unsqueeze(2) * b.scalar(inner) + b.iota(inner)).reshape(shape)


def concatenated(sequence: Ragged, axis: int) -> Tensor:
    data, outline = sequence.data, _outline(sequence)
    rank = len(outline)
    require(-rank <= axis < rank, f"expected an axis below {rank}, found {axis}")
    shape = _common_shape(sequence.shapes, outline, axis := axis % rank)
    lengths = flat(widened(sequence.shapes, rank).narrow(1, axis, 1))
    shape = replaced(shape, axis, _size_at(lengths.reduce("add", [0]), 0))
    if sym.product(shape[:axis]) == 1:
        return typed_like(data, data.reshape(shape))
    return typed_like(data, data.gather(_sources(lengths, shape, axis), 0))


def split(x: Tensor, axis: int, lengths: Tensor) -> Ragged:
    """`x` cut along an axis into items. The caller makes sure that the lengths fill the axis."""
    b, data = x.builder, flat(x)
    if sym.product(x.shape[:axis]) != 1:
        data = scatter(data, [flat(_sources(lengths, x.shape, axis))], data, "none")
    shapes = lengths.unsqueeze(1).where(b.iota(x.rank).equals(axis), b.sizes(x.shape))
    outline = outline_of(None if n == axis else size for n, size in enumerate(x.shape))
    return Ragged.of(typed_like(x, data), shapes, frozenset([outline]))
