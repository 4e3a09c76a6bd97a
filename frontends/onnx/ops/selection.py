"""Ops that pick elements by their values. Data decides the size of most of their results."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, F32, F64, I64
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.sequential import SortOp, SuppressOp
from fusewright.frontends.compositions.cumulative import running
from fusewright.frontends.compositions.movement import flat
from fusewright.frontends.compositions.scatter import scatter
from fusewright.frontends.compositions.selection import (
    coordinates,
    first_in_order,
    true_coordinates,
    true_places,
)
from fusewright.frontends.onnx.node import OnnxNode, converts


def _order(keys: Tensor) -> Tensor:
    """The order that sorts a vector, or the rows of a matrix."""
    count, *parts = keys.shape
    lists = keys.reshape((1, count, sym.product(parts)))
    return flat(SortOp.emit(lists, order="ascending", count=count))


def _along_axis(node: OnnxNode) -> tuple[Tensor, int]:
    """The input and its axis; without an axis, the input as a vector."""
    axis = node.attr("axis", None)
    return (flat(node[0]), 0) if axis is None else (node[0], node[0].axis(axis))


@converts("Compress")
def compress(node: OnnxNode) -> Tensor:
    x, axis = _along_axis(node)
    # A condition that is longer than the axis selects nothing past its end, as in ONNX Runtime.
    mask = flat(node[1]).narrow(0, 0, sym.minimum(node[1].size, x.shape[axis]))
    return x.gather(true_places(mask), axis)


@converts("NonZero")
def non_zero(node: OnnxNode) -> Tensor:
    return true_coordinates(node[0], 0)


@converts("TopK")
def top_k(node: OnnxNode) -> list[Tensor]:
    axis = node[0].axis(node.attr("axis", -1))
    (k,) = node.b.indices(node[1].reshape([1])) if node.optional(1) else (node.attr("k"),)
    return first_in_order(node[0], axis, k, node.attr("largest", 1))


def _first_of_equals(rows: Tensor) -> Tensor:
    """Whether each row of a matrix differs from the row before it. NaN equals NaN here."""
    before = rows.pad((1, 0), (-1, 0))
    differs = ~rows.equals(before) & (rows.equals(rows) | before.equals(before))
    return flat(differs.reduce("max", [1])) | rows.builder.iota(rows.shape[0]).equals(0)


def _unsorted(values: Tensor, order: Tensor) -> Tensor:
    """The vector that gives `values` when it is gathered by the permutation `order`."""
    return scatter(values, [order], values, "none")


@converts("Unique")
def unique(node: OnnxNode) -> list[Tensor]:
    x, axis = _along_axis(node)
    size, *others = x.move_axis(axis, 0).shape
    rows = x.move_axis(axis, 0).reshape((size, sym.product(others)))
    order = _order(rows)
    is_first = _first_of_equals(rows.gather(order, 0))
    starts = true_places(is_first)
    indices = order.gather(starts, 0)
    counts = starts.pad((-1,), (1,), node.b.scalar(size)) - starts
    groups = running(is_first.to(I64)) - 1
    if not node.attr("sorted", 1):
        by_place = _order(indices)
        indices, counts = indices.gather(by_place, 0), counts.gather(by_place, 0)
        groups = _unsorted(node.b.iota(starts.size), by_place).gather(groups, 0)
    return [x.gather(indices, axis), indices, _unsorted(groups, order), counts]


def _corners(boxes: Tensor, is_centred: bool) -> Tensor:
    """Each box as its low corner, then its high one."""
    a, b = boxes.narrow(1, 0, 2), boxes.narrow(1, 2, 2)
    ends = [a - b / 2, a + b / 2] if is_centred else [a.minimum(b), a.maximum(b)]
    return boxes.builder.concat(ends, 1)


@converts("NonMaxSuppression")
def non_max_suppression(node: OnnxNode) -> Tensor:
    b, scores = node.b, node[1]
    require(scores.rank == 3, f"expected scores by batch, class and box, found {scores}")
    batches, classes, count = scores.shape
    boxes = node[0].conform((batches, count, 4)).reshape((batches * count, 4))

    def setting(place: int) -> Tensor:
        return (node.optional(place) or b.constant(0)).reshape(())

    # Only the boxes that pass the score threshold are sorted: by batch and class, then by score.
    passes = scores > setting(4) if node.optional(4) else b.full(scores.shape, True, BOOL)
    places = true_places(passes)
    group, _ = coordinates(places, (batches * classes, count))
    parts = [group.to(F64), -flat(scores).gather(places, 0).to(F64)]
    order = _order(b.concat([part.unsqueeze(1) for part in parts], 1))
    places, group = places.gather(order, 0), group.gather(order, 0)

    batch, _, box = coordinates(places, scores.shape)
    ranked = boxes.gather(batch * b.scalar(count) + box, 0)
    corners = _corners(ranked, node.attr("center_point_box", 0))
    keeps = SuppressOp.emit(corners, group, setting(3).to(F32), setting(2))
    columns = coordinates(places.gather(true_places(keeps), 0), scores.shape)
    return b.concat([column.unsqueeze(1) for column in columns], 1)
