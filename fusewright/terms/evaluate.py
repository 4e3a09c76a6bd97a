"""Evaluating a term over its whole iteration space with NumPy, to fold it or to check passes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.core.errors import RunError
from fusewright.core.weights import aligned_empty
from fusewright.terms import primitives, views
from fusewright.terms import term as T
from fusewright.terms.axes import without_divisions
from fusewright.terms.contraction import factors
from fusewright.terms.term import Axis, Source, Term

# Elements computed at a time. Temporaries of this size stay in the cache.
_CHUNK = 1 << 18
# Axes are split up to this many. NumPy 1 has arrays of at most 32, and reductions add their own.
_MOST_AXES = 12


def evaluate(
    body: Term,
    axes: Sequence[Axis],
    array_of: Callable[[Source], Array],
    sizes: Mapping[str, int] | None = None,
) -> Array:
    """The array whose element at `axes` is `body`. `sizes` has the other symbols' values."""
    sizes = sizes or {}
    shape = _extents(axes, sizes)
    if math.prod(shape) >= views.FEWEST_ELEMENTS:
        axes, body = without_divisions([*map(Axis, dict(axes), shape)], body, sizes, _MOST_AXES)
    return _in_chunks(body, axes, array_of, sizes).reshape(shape)


def _in_chunks(
    body: Term, axes: Sequence[Axis], array_of: Callable[[Source], Array], sizes: Mapping[str, int]
) -> Array:
    shape = _extents(axes, sizes)
    result = aligned_empty(shape, body.dtype)
    grid: dict[str, Any] = {
        **sizes,
        **dict(zip((axis.name for axis in axes), np.indices(shape, sparse=True))),
    }
    if not result.size:
        return result
    largest = max(_largest_array(body, axes, sizes), result.size)
    along = _cut_axis(body, axes, shape, largest) if shape else None
    with np.errstate(all="ignore"):
        if along is None:
            result[...] = _value(body, grid, 0, array_of).view(body.dtype)
            return result
        step = max(1, _CHUNK * shape[along] // largest)
        for start in range(0, shape[along], step):
            part = (slice(None),) * along + (slice(start, start + step),)
            chunk = grid | {axes[along].name: grid[axes[along].name][part]}
            result[part] = _value(body, chunk, len(shape), array_of).view(body.dtype)
    return result


def _cut_axis(body: Term, axes: Sequence[Axis], shape: tuple[int, ...], largest: int) -> int:
    """The axis along which to cut the result into chunks.

    Pieces of the first axis are contiguous in memory, and those of the longest are smallest. In a
    transpose, a piece of the first would take a few elements from every row of its source.
    """
    first = int(np.argmax([n > 1 for n in shape]))
    matrices = (read for read in T.reads(body) if len(read.indices) > 1)
    is_across = any(axes[first].name in sym.symbols(read.indices[-1]) for read in matrices)
    return int(np.argmax(shape)) if is_across or largest > math.prod(shape) else first


def _extents(axes: Sequence[Axis], sizes: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(max(int(sym.evaluate(axis.extent, sizes)), 0) for axis in axes)


def _largest_array(body: Term, axes: Sequence[Axis], sizes: Mapping[str, int]) -> int:
    """The elements of the largest temporary, if all of `axes` were evaluated at once."""
    terms = list(T.walk(body))
    axes = [*axes, *(axis for term in terms if isinstance(term, T.Reduce) for axis in term.axes)]
    extents = dict(zip((axis.name for axis in axes), _extents(axes, sizes)))
    held = set(terms) - {term.args[0] for term in terms if factors(term)}
    return max(math.prod(extents.get(name, 1) for name in term.symbols) for term in held)


def _value(
    root: Term, grid: dict[str, Any], rank: int, array_of: Callable[[Source], Array]
) -> Array:
    """A term's value at all points of `grid`, whose arrays have `rank` dimensions."""
    grid = dict(grid)
    values: dict[Term, Array] = {}
    for term in T.walk(root):
        if not term.symbols <= grid.keys():
            continue  # It lies inside a reduction, which evaluates it.
        grid.update({T.Lookup(t).key: values[t] for t in term.looked_up})
        holds = primitives.all_hold([sym.evaluate(condition, grid) for condition in term.guard])
        if isinstance(term, T.Constant):
            value = term.value
        elif isinstance(term, T.Position):
            value = np.asarray(sym.evaluate(term.indices[0], grid), np.int64)
        elif isinstance(term, T.Holds):
            value = np.asarray(holds)
        elif isinstance(term, T.Read):
            value = _read(array_of(term.source), term.indices, grid, holds)
        elif isinstance(term, T.Reduce):
            value = _reduce(term, grid, rank, array_of)
        elif isinstance(term, T.Checked):
            ok, *sides = (values[arg] for arg in term.args)
            if np.any(holds & ~ok):
                raise RunError(term.message)
            value = np.where(ok, *sides)
        else:
            assert isinstance(term, T.Computed)
            value = term.compute(*(values[arg] for arg in term.args))
        values[term] = primitives.signless(value)
    return values[root]


def _read(array: Array, indices: sym.Shape, grid: Mapping[str, Any], holds: Any) -> Array:
    always = bool(np.all(holds))
    if (view := views.strided(array, indices, grid, may_leave=not always)) is not None:
        return view if always else np.where(holds, view, np.zeros((), array.dtype))
    index = [sym.evaluate(i, grid) for i in indices]
    if always:
        return np.asarray(array[tuple(index)])
    if not array.size:
        return np.zeros(np.shape(holds), array.dtype)
    inside = tuple(np.clip(i, 0, size - 1) for i, size in zip(index, array.shape))
    return np.where(holds, array[inside], np.zeros((), array.dtype))


def _reduce(
    term: T.Reduce, grid: dict[str, Any], rank: int, array_of: Callable[[Source], Array]
) -> Array:
    """The reduced axes go in front, so that the outer ones still broadcast."""
    combiner, axes = term.combiner, term.axes
    shape = _extents(axes, grid)
    inner = np.indices(shape + (1,) * rank, sparse=True)
    grid = grid | {axis.name: values for axis, values in zip(axes, inner)}
    if pair := factors(term):
        values = {x: _value(x, grid, len(axes) + rank, array_of) for x in dict.fromkeys(pair)}
        return _sum_of_products(values[pair[0]], values[pair[1]], shape)
    body = _value(term.args[0], grid, len(axes) + rank, array_of)
    body = np.broadcast_to(body, np.broadcast_shapes(body.shape, shape + (1,) * rank))
    return np.asarray(primitives.fold(combiner, body, tuple(range(len(axes))))[(0,) * len(axes)])


def _sum_of_products(a: Array, b: Array, depth: tuple[int, ...]) -> Array:
    """The sum of `a * b` over their leading `depth`, computed as a batch of matrix products."""
    if a.shape == b.shape and a.shape[: len(depth)] == depth and a.dtype == b.dtype == np.float64:
        # Dot products, in the operands' own layout. Narrower sums need BLAS's order to round well.
        labels: Any = [*range(len(depth)), ...]
        return np.asarray(np.einsum(a, labels, b, labels, labels[-1:]))
    outer = [x.shape[len(depth) :] for x in (a, b)]
    a, b = (
        np.broadcast_to(x, depth + own).reshape(math.prod(depth), *own, 1, 1)
        for x, own in zip((a, b), outer)
    )
    # The last dimension that each has to itself. The two added ones stand in where it has none.
    row, column = (
        max(
            (n for n in range(1, x.ndim - 2) if x.shape[n] > y.shape[n] == 1), default=x.ndim - back
        )
        for x, y, back in ((a, b, 2), (b, a, 1))
    )
    if row > column:
        a, b, row, column = b, a, column, row
    rows = np.ascontiguousarray(np.moveaxis(a, (column, row, 0), (0, -2, -1))[0])
    columns = np.ascontiguousarray(np.moveaxis(b, (row, 0, column), (0, -2, -1))[0])
    products: Array = rows @ columns
    return np.moveaxis(products, (-2, -1), (row - 1, column - 1))[..., 0, 0]
