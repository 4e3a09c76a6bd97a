"""Ops that pick elements: by bounds and steps, or by indices."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.dialects.base import require
from fusewright.dialects.graph.assuming import length_of
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.lists import LARGEST_SIZE, sliced
from fusewright.dialects.graph.movement import SliceOp
from fusewright.frontends.onnx import axes as fed
from fusewright.frontends.onnx.axes import distinct
from fusewright.frontends.onnx.node import OnnxNode, converts


def _fed_slice(node: OnnxNode) -> Tensor:
    """A Slice whose axes or steps only the run knows, so that any axis may change."""
    x, b, count = node[0], node.b, length_of(node[1])
    sizes = b.sizes(x.shape)
    axes, steps = node.optional(3) or b.iota(count), node.optional(4) or b.full((count,), 1, I64)
    start, end, step = fed.spread(axes, x.rank, (node[1], 0), (node[2], sizes), (steps, 1))
    b.check_all(~step.equals(0), "a step is 0")
    step = step.clip(-LARGEST_SIZE, LARGEST_SIZE)
    low = step.clip(-1, 0)
    first = (start + sizes).where(start < 0, start).clip(0, sizes + low)
    last = (end + sizes).where(end < 0, end).clip(low, sizes + low)
    counts = ((last - first + step - step.clip(-1, 1)) / step).maximum(0)
    starts = b.indices(first.maximum(0), signed=False)
    return x.slice(starts, b.indices(counts, signed=False), b.indices(step))


@converts("Slice")
def slice_(node: OnnxNode) -> Tensor:
    if fed.is_fed(node.optional(3)) or fed.is_fed(node.optional(4)):
        return _fed_slice(node)
    x, starts, ends = node[0], node.indices("starts", 1), node.indices("ends", 2)
    axes = distinct(x, node.numbers("axes", 3, list(range(len(starts)))))
    steps = node.numbers("steps", 4, [1] * len(starts))
    cut = sliced(x.shape, starts, ends, tuple(axes), steps)
    if cut != ((0,) * x.rank, x.shape, (1,) * x.rank) and (given := node.lists(1, 2, 3, 4)):
        return node.b.emit(SliceOp, x, *given)
    return x.slice(*cut)


@converts("Gather")
def gather(node: OnnxNode) -> Tensor:
    return node[0].gather(node[1], node.attr("axis", 0))


@converts("GatherElements")
def gather_elements(node: OnnxNode) -> Tensor:
    return node[0].gather_elements(node[1], node.attr("axis", 0))


@converts("GatherND")
def gather_nd(node: OnnxNode) -> Tensor:
    """The batch axes and the indexed ones become one axis, for a plain gather."""
    x, tuples, b, batch = node[0], node[1].to(I64), node.b, node.attr("batch_dims", 0)
    require(0 <= batch < min(x.rank, tuples.rank), f"batch_dims is {batch} for {x} and {tuples}")
    depth = length_of(b.iota(tuples.shape[-1]))
    require(batch + depth <= x.rank, f"expected at most {x.rank - batch} indices, found {depth}")
    tuples = tuples.conform((*x.shape[:batch], *tuples.shape[batch:]))
    leading, rows = x.shape[: batch + depth], sym.product(x.shape[: batch + depth])
    batches = b.iota(sym.product(leading[:batch]))
    row = batches.reshape((*leading[:batch], *(1,) * (tuples.rank - batch)))
    inside = b.constant(True)
    for place, size in enumerate(map(b.scalar, leading[batch:])):
        i = tuples.narrow(-1, place, 1)
        inside = inside & (i >= -size) & (i < size)
        row = row * size + (i + size).where(i < 0, i)
    # A row past the end makes the gather report the index.
    row = row.where(inside, b.scalar(rows)).reshape(tuples.shape[:-1])
    return x.reshape((rows, *x.shape[len(leading) :])).gather(row, 0)


@converts("ReverseSequence")
def reverse_sequence(node: OnnxNode) -> Tensor:
    x, b = node[0], node.b
    time, batch = x.axis(node.attr("time_axis", 0)), x.axis(node.attr("batch_axis", 1))
    lengths = node[1].to(I64).conform((x.shape[batch],)).along(batch, x.rank)
    fit = (lengths >= 0) & (lengths <= b.scalar(x.shape[time]))
    b.check_all(fit, f"expected sequence lengths from 0 to {x.shape[time]}")
    steps = b.positions(x.shape, time)
    source = (lengths - 1 - steps).where(steps < lengths, steps)
    return x.gather_elements(source.broadcast(x.shape), time)
