"""Reads at affine indices as strided views of an array, which need no array of indices.

Constant folding lays out every weight anew through such reads.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.core.symbolic import Index, Shape

# Fewer elements are gathered in less time than it takes to find a view of them.
FEWEST_ELEMENTS = 1 << 12
# A padded copy is not worth making if it has over this many elements for each one that is read.
_SPARSEST_COPY = 4


def strided(array: Array, indices: Shape, grid: Mapping[str, Any], may_leave: bool) -> Array | None:
    """`array[indices]` at all points of `grid`, if the indices are affine. It is read-only.

    `grid` has a number for each size and, for each axis, a run of numbers along one dimension.
    With `may_leave`, what lies outside the array is zero.
    """
    runs = {name: grid[name] for name in sym.symbols(*indices) if np.ndim(grid[name])}
    if math.prod(run.size for run in runs.values()) < FEWEST_ELEMENTS:
        return None
    sizes = {name: int(grid[name]) for name in sym.symbols(*indices) - runs.keys()}
    indices = tuple(sym.substitute(index, sizes) for index in indices)
    if not all(map(_is_affine, indices)):
        return None
    shape = np.broadcast_shapes(*(run.shape for run in runs.values()))
    # How far each index moves with one step along each dimension of the view.
    steps = np.zeros((len(indices), len(shape)), np.int64)
    for name, run in runs.items():
        if run.size > 1:
            along = int(np.argmax(run.shape)) - run.ndim
            steps[:, along] = [sym.terms(index).get((sym.Symbol(name),), 0) for index in indices]
    corner = {name: int(run.flat[0]) for name, run in runs.items()}
    first = np.array([sym.evaluate(index, corner) for index in indices])
    reach = steps * (np.array(shape) - 1)
    low, end = first + reach.clip(max=0).sum(1), first + reach.clip(min=0).sum(1) + 1
    if (low < 0).any() or (end > array.shape).any():
        if not may_leave or math.prod((end - low).tolist()) > _SPARSEST_COPY * math.prod(shape):
            return None
        array, first = _window(array, low, end), first - low
    start = array[tuple(slice(i, None) for i in first)]
    return as_strided(start, shape, (np.array(array.strides) @ steps).tolist(), writeable=False)


def _is_affine(index: Index) -> bool:
    return all(
        len(monomial) <= 1 and all(isinstance(atom, sym.Symbol) for atom in monomial)
        for monomial in sym.terms(index)
    )


def _window(array: Array, low: Array, end: Array) -> Array:
    """A copy of `array[low:end]`, with zeros where that lies outside the array."""
    window = np.zeros(end - low, array.dtype)
    start, stop = low.clip(0, array.shape), end.clip(0, array.shape)
    if (start < stop).all():
        window[tuple(map(slice, start - low, stop - low))] = array[tuple(map(slice, start, stop))]
    return window
