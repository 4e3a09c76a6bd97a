"""Writing elements to places that data names."""

from __future__ import annotations

from collections.abc import Sequence

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.sequential import ScatterOp

_COMBINERS = {"none": None, "add": "add", "mul": "mul", "max": "max", "min": "min"}
_LOGICAL_COMBINERS = _COMBINERS | {"add": "max", "mul": "min"}


def row_major(places: Sequence[Tensor], shape: Shape) -> Tensor:
    """The offsets of the elements that have these indices along each axis."""
    offset = places[0]
    for place, size in zip(places[1:], shape[1:]):
        offset = offset * offset.builder.scalar(size) + place
    return offset


def scatter(x: Tensor, places: Sequence[Tensor], updates: Tensor, reduction: str) -> Tensor:
    """`x[*places] = updates`, as in NumPy. The places have been checked to be in range."""
    lead, rest = x.shape[: len(places)], x.shape[len(places) :]
    outer, width = updates.shape[: updates.rank - len(rest)], sym.product(rest)
    offset = row_major(places, lead) if places else x.builder.constant(0, I64)
    rows = offset.broadcast(outer).reshape([sym.product(outer)])
    matrix, updates = x.reshape((sym.product(lead), width)), updates.reshape((rows.size, width))
    if reduction == "mean":
        return _mean(matrix, rows, updates).reshape(x.shape)
    combiners = _LOGICAL_COMBINERS if x.dtype == BOOL else _COMBINERS
    return ScatterOp.emit(matrix, rows, updates, combine=combiners[reduction]).reshape(x.shape)


def _mean(x: Tensor, rows: Tensor, updates: Tensor) -> Tensor:
    """The mean of each row's old value and its updates. Integers round down."""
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


def checked(indices: Tensor, size: Index) -> Tensor:
    """Indices counted from the start of an axis. One outside it ends the run."""
    return indices.builder.iota(size).gather(indices, 0)


def unsigned(indices: Tensor, size: Index) -> Tensor:
    """For an op whose indices cannot count from the end: a negative one is put out of range."""
    b = indices.builder
    return b.select(indices < 0, b.scalar(size), indices.to(I64))


def checked_unsigned(indices: Tensor, size: Index) -> Tensor:
    """As `checked`, but a negative index ends the run too."""
    return checked(unsigned(indices, size), size)


def scatter_along(x: Tensor, axis: int, indices: Tensor, updates: Tensor, reduction: str) -> Tensor:
    """Each update goes to its own place, but along one axis to the place that its index names."""
    message = f"expected indices that fit in {x}, found {indices}"
    require(indices.rank == x.rank, message)
    room = (x.shape[n] - indices.shape[n] for n in range(x.rank) if n != axis)
    x.builder.check(room, message)
    places = [x.builder.positions(indices.shape, n) for n in range(x.rank)]
    places[axis] = checked(indices, x.shape[axis])
    return scatter(x, places, updates, reduction)
