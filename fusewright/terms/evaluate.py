"""Evaluating a term over its whole iteration space with NumPy, for work done at compile time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.core.errors import RunError
from fusewright.core.weights import aligned_empty
from fusewright.terms import primitives
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term

# Elements computed at a time. Temporaries of this size stay in the cache.
_CHUNK = 1 << 18


def evaluate(body: Term, axes: Sequence[Axis], array_of: Callable[[Source], Array]) -> Array:
    """The array whose element at `axes` is `body`. Every extent must be a number."""
    shape = tuple(int(sym.evaluate(axis.extent, {})) for axis in axes)
    result = aligned_empty(shape, body.dtype)
    grid = dict(zip((axis.name for axis in axes), np.indices(shape, sparse=True)))
    if not result.size:
        return result
    reductions = (term.data[1] for term in T.walk(body) if term.op == "reduce")
    depth = max((math.prod(n for _, n in reduced) for reduced in reductions), default=1)
    # Pieces of the first axis are whole in memory, and those of the longest are smallest.
    along = int(np.argmax(shape if depth > 1 else [n > 1 for n in shape])) if shape else None
    with np.errstate(all="ignore"):
        if along is None:
            result[...] = _value(body, grid, 0, array_of).view(body.dtype)
            return result
        step = max(1, _CHUNK * shape[along] // (result.size * depth))
        for start in range(0, shape[along], step):
            part = (slice(None),) * along + (slice(start, start + step),)
            chunk = grid | {axes[along].name: grid[axes[along].name][part]}
            result[part] = _value(body, chunk, len(shape), array_of).view(body.dtype)
    return result


def _value(
    root: Term, grid: dict[str, Any], rank: int, array_of: Callable[[Source], Array]
) -> Array:
    """`grid` holds an array of `rank` dimensions for each axis."""
    grid = dict(grid)
    values: dict[Term, Array] = {}
    for term in T.walk(root):
        if not term.symbols <= grid.keys():
            continue  # It lies inside a reduction, which evaluates it.
        grid.update({T.Lookup(t).key: values[t] for t in term.inputs[len(term.args) :]})
        index = [sym.evaluate(i, grid) for i in term.index]
        holds = primitives.all_hold([sym.evaluate(condition, grid) for condition in term.guard])
        if term.op == "constant":
            value = term.value
        elif term.op == "position":
            value = np.asarray(index[0], np.int64)
        elif term.op == "holds":
            value = np.asarray(holds)
        elif term.op == "read":
            value = _read(array_of(term.data), index, holds)
        elif term.op == "reduce":
            value = _reduce(term, grid, rank, array_of)
        else:
            args = [values[arg] for arg in term.args]
            if term.op == "checked" and np.any(holds & ~args[0]):
                raise RunError(term.data)
            value = T.compute(term.op.replace("checked", "select"), term.dtype, term.data, args)
        values[term] = primitives.signless(value)
    return values[root]


def _read(array: Array, index: list[Any], holds: Any) -> Array:
    if np.all(holds):
        return np.asarray(array[tuple(index)])
    inside = tuple(np.clip(i, 0, size - 1) for i, size in zip(index, array.shape))
    return np.where(holds, array[inside], np.zeros((), array.dtype))


def _reduce(
    term: Term, grid: dict[str, Any], rank: int, array_of: Callable[[Source], Array]
) -> Array:
    """The reduced axes go in front, so that the outer ones still broadcast."""
    combiner, axes = term.data
    shape = tuple(axis.extent for axis in axes)
    inner = np.indices(shape + (1,) * rank, sparse=True)
    grid = grid | {axis.name: values for axis, values in zip(axes, inner)}
    body = _value(term.args[0], grid, len(axes) + rank, array_of)
    body = np.broadcast_to(body, np.broadcast_shapes(body.shape, shape + (1,) * rank))
    return np.asarray(primitives.fold(combiner, body, tuple(range(len(axes))))[(0,) * len(axes)])
