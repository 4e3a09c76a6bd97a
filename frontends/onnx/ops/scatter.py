"""Ops that write elements to places that data names."""

from __future__ import annotations

from collections.abc import Sequence

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.sequential import ScatterOp
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.windows import given_geometry

_COMBINERS = {"none": None, "add": "add", "mul": "mul", "max": "max", "min": "min"}
_LOGICAL_COMBINERS = _COMBINERS | {"add": "max", "mul": "min"}


def scatter(x: Tensor, places: Sequence[Tensor], updates: Tensor, reduction: str) -> Tensor:
    """`x[*places] = updates`, as in NumPy. The places have been checked to be in range."""
    lead, rest = x.shape[: len(places)], x.shape[len(places) :]
    outer, width = updates.shape[: updates.rank - len(rest)], sym.product(rest)
    offset = x.builder.constant(0, I64)
    for place, size in zip(places, lead):
        offset = offset * x.builder.scalar(size) + place
    rows = offset.broadcast(outer).reshape([sym.product(outer)])
    matrix, updates = x.reshape((sym.product(lead), width)), updates.reshape((rows.size, width))
    if reduction == "mean":
        return _mean(matrix, rows, updates).reshape(x.shape)
    combiners = _LOGICAL_COMBINERS if x.dtype == BOOL else _COMBINERS
    return ScatterOp.emit(matrix, rows, updates, combine=combiners[reduction]).reshape(x.shape)


def _mean(x: Tensor, rows: Tensor, updates: Tensor) -> Tensor:
    """The old value counts as one of the values. Integers round down."""
    if x.dtype == BOOL:
        raise UnsupportedError("booleans have no mean")
    ones = (x.builder.full((tensor.shape[0], 1), 1, I64) for tensor in (x, rows))
    counts = ScatterOp.emit(next(ones), rows, next(ones), combine="add")
    if dtypes.is_float(x.dtype):
        total = ScatterOp.emit(x.to(dtypes.F64), rows, updates.to(dtypes.F64), combine="add")
        return (total / counts.to(dtypes.F64)).to(x.dtype)

    # Quotients and remainders are summed apart, since the values' own sum may overflow.
    wide = I64 if x.dtype.kind == "i" else dtypes.U64
    shares = counts.to(wide), counts.gather(rows, 0).to(wide)
    values = x.to(wide), updates.to(wide)
    wholes = [_floor_divide(value, share) for value, share in zip(values, shares)]
    rests = [value.apply("mod", share) for value, share in zip(values, shares)]
    whole, rest = (ScatterOp.emit(old, rows, new, combine="add") for old, new in (wholes, rests))
    return (whole + rest / shares[0]).to(x.dtype)


def _floor_divide(x: Tensor, positive: Tensor) -> Tensor:
    return x / positive - (x.apply("rem", positive) < 0).to(x.dtype)


def _checked(indices: Tensor, size: Index) -> Tensor:
    """Indices counted from the start of an axis. One outside it ends the run."""
    return indices.builder.iota(size).gather(indices, 0)


def _checked_unsigned(indices: Tensor, size: Index) -> Tensor:
    """The same where no index may count from the end."""
    b = indices.builder
    return _checked(b.select(indices < 0, b.scalar(size), indices.to(I64)), size)


def _reduction(node: OnnxNode) -> str:
    return choice(node, "reduction", "none", "none add mul max min mean")


@converts("Scatter", "ScatterElements")
def scatter_elements(node: OnnxNode) -> Tensor:
    x, indices = node[0], node[1]
    axis = x.axis(node.attr("axis", 0))
    message = f"expected indices that fit in {x}, found {indices}"
    require(indices.rank == x.rank, message)
    room = (x.shape[n] - indices.shape[n] for n in range(x.rank) if n != axis)
    node.b.check(room, message)
    places = [node.b.positions(indices.shape, n) for n in range(x.rank)]
    places[axis] = _checked(indices, x.shape[axis])
    return scatter(x, places, node[2].conform(indices.shape), _reduction(node))


@converts("ScatterND")
def scatter_nd(node: OnnxNode) -> Tensor:
    x, indices = node[0], node[1]
    require(indices.rank > 0, f"expected indices with an axis, found {indices}")
    *outer, depth = indices.shape
    if not isinstance(depth, int):
        # The updates' rank tells how many axes an index covers.
        depth = len(outer) + x.rank - node[2].rank
    require(0 <= depth <= x.rank, f"expected indices into the axes of {x}, found {indices}")
    indices = indices.conform((*outer, depth))
    places = [_checked(indices.narrow(-1, n, 1).squeeze(-1), x.shape[n]) for n in range(depth)]
    updates = node[2].conform((*outer, *x.shape[depth:]))
    return scatter(x, places, updates, _reduction(node))


@converts("TensorScatter")
def tensor_scatter(node: OnnxNode) -> Tensor:
    cache, mode = node[0], choice(node, "mode", "linear", "linear circular")
    axis = cache.axis(node.attr("axis", -2))
    require(axis > 0, "expected an axis other than the batch's")
    require(node[1].rank == cache.rank, f"expected an update like {cache}, found {node[1]}")
    room, length = cache.shape[axis], node[1].shape[axis]
    node.b.check([room - length], f"the update {node[1]} is longer than the cache {cache}")
    update = node[1].conform((*cache.shape[:axis], length, *cache.shape[axis + 1 :]))
    *places, step = (node.b.positions(update.shape[: axis + 1], n) for n in range(axis + 1))
    if starts := node.optional(2):
        step = step + starts.conform(cache.shape[:1]).reshape(places[0].shape)
    if mode == "circular":
        step = step.apply("mod", node.b.scalar(sym.maximum(room, 1)))
    return scatter(cache, [*places, _checked_unsigned(step, room)], update, "none")


@converts("MaxUnpool")
def max_unpool(node: OnnxNode) -> Tensor:
    x, window = node[0], tuple(node.attr("kernel_shape"))
    strides, _, pads = given_geometry(node, x.rank, window).values()
    sides = zip(x.shape[2:], strides, window, pads, pads[len(window) :])
    shape = (*x.shape[:2], *((n - 1) * step + k - a - b for n, step, k, a, b in sides))
    if given := node.optional(2):
        shape = node.b.indices(given)
    require(len(shape) == x.rank, f"expected an output shape of rank {x.rank}, found {len(shape)}")
    node.b.check(shape, "the output would have a negative size")
    zeros = node.b.full((sym.product(shape),), 0, x.dtype)
    places = _checked_unsigned(node[1].conform(x.shape), zeros.size)
    return scatter(zeros, [places], x, "none").reshape(shape)
