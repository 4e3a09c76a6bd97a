"""Picking elements by their values."""

from __future__ import annotations

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.dialects.graph.sequential import CompactOp, SortOp
from fusewright.frontends.compositions.movement import flat


def true_places(mask: Tensor) -> Tensor:
    """The row-major places of the elements that are not zero."""
    b, mask = mask.builder, flat(mask.to(BOOL))
    if (array := mask.array) is not None:
        return b.constant(np.flatnonzero(array), I64)
    (count,) = b.indices(mask.to(I64).reduce("add", [0]), signed=False)
    return CompactOp.emit(mask, count=count)


def coordinates(places: Tensor, shape: Shape) -> list[Tensor]:
    """Row-major places as an index for each axis."""

    def divisor(size: sym.Index) -> Tensor:
        return places.builder.scalar(sym.maximum(size, 1))

    steps = zip(sym.strides(shape), shape)
    return [(places / divisor(stride)).apply("rem", divisor(size)) for stride, size in steps]


def true_coordinates(mask: Tensor, axis: int) -> Tensor:
    """A matrix with the indices of each element that is not zero. Those run along `axis`."""
    b, places = mask.builder, true_places(mask)
    if not mask.rank:
        return b.full(replaced((places.size,) * 2, axis, 0), 0, I64)
    return b.concat([index.unsqueeze(axis) for index in coordinates(places, mask.shape)], axis)


def first_in_order(x: Tensor, axis: int, k: Index, descending: bool) -> list[Tensor]:
    """The first `k` elements along an axis once it is sorted, and the places that they had."""
    rows = x.move_axis(axis, -1)
    *outer, size = rows.shape
    x.builder.check([k, size - k], f"k must be from 0 to the size of axis {axis} of {x}")
    order = "descending" if descending else "ascending"
    indices = SortOp.emit(rows.reshape((sym.product(outer), size, 1)), order=order, count=k)
    indices = indices.reshape((*outer, k)).move_axis(-1, axis)
    return [x.gather_elements(indices, axis), indices]
