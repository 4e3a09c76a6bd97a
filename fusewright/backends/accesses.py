"""The interpreter's loads and stores, for many iterations at once.

Along most loops an address grows by a steady step. The elements along those loops form a block,
which NumPy moves whole, so only the addresses at which blocks start are ever computed.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array


class Access(NamedTuple):
    """The addresses `start + offset`. One that is wanted and outside the memory is an IndexError.

    Each symbol in `counters` is an array that counts up along its first axis, and has no other.
    """

    offset: sym.Index
    start: Any
    symbols: Mapping[str, Any]
    counters: tuple[str, ...]

    def read(self, memory: Array, wanted: Any) -> Array:
        """An element that is not wanted may have any value. The result may be a view."""
        blocks = self._blocks(())
        if not blocks.lie_within(memory):
            if not wanted.any():
                return np.zeros((), memory.dtype)
            shared = [n for n in range(-wanted.ndim, 0) if _length(blocks.shape, n) == 1]
            wanted = wanted.any(tuple(shared), keepdims=True)
            blocks = self._blocks(wanted.shape)
            some = np.max(np.where(wanted, blocks.starts, np.iinfo(np.int64).min))
            blocks = blocks._replace(starts=np.where(wanted, blocks.starts, some))
        if blocks.starts.size == 1:
            return blocks.view(memory)
        first: tuple[Any, ...] = (..., *[0] * len(blocks.axes))
        return np.asarray(blocks.swapped(blocks.windows(memory)[blocks.starts])[first])

    def write(self, memory: Array, value: Array, wanted: Any) -> None:
        if is_whole := wanted.all():
            wanted = np.True_
        blocks = self._blocks(wanted.shape)
        shape = np.broadcast_shapes(blocks.shape, value.shape, wanted.shape)
        if is_whole and blocks.starts.size == 1 and shape == blocks.shape:
            blocks.view(memory)[...] = value
            return
        outer = tuple(1 if n in blocks.axes else shape[n] for n in range(-len(shape), 0))
        blocks = blocks._replace(starts=np.broadcast_to(blocks.starts, outer))
        value = blocks.swapped(np.broadcast_to(value, shape)[(..., *[None] * len(blocks.axes))])
        if not is_whole:
            wanted = np.broadcast_to(wanted, outer)
            blocks, value = blocks._replace(starts=blocks.starts[wanted]), value[wanted]
        if blocks.starts.size:
            blocks.windows(memory)[blocks.starts] = value

    def _blocks(self, apart: tuple[int, ...]) -> _Blocks:
        """No block runs along an axis on which the shape `apart` is longer than 1."""
        rest, factors = _linear_part(self.offset, self.counters)
        starts = self.start + sym.evaluate(rest, self.symbols)
        steps = [(self.symbols[name], sym.evaluate(x, self.symbols)) for name, x in factors]
        shapes = (apart, *(getattr(x, "shape", ()) for x in (starts, *(x for _, x in steps))))
        uneven = {n for shape in shapes for n in range(-len(shape), 0) if shape[n] != 1}
        axes, rank = {}, max(map(len, shapes))
        for counter, step in steps:
            rank, is_steady = max(rank, counter.ndim), getattr(step, "size", 1) == 1
            if is_steady and -counter.ndim not in uneven and (step := int(np.ravel(step)[0])) >= 0:
                axes[-counter.ndim] = len(counter), step
                starts = starts + counter.item(0) * step
            else:
                starts = starts + counter * step
        starts = np.asarray(starts, np.int64)
        return _Blocks(starts.reshape((1,) * (rank - starts.ndim) + starts.shape), axes)


class _Blocks(NamedTuple):
    starts: Array
    # The length of a block and its step along some axes, outermost first. They count from the
    # last one, -1, and `starts` has a length of 1 on them.
    axes: dict[int, tuple[int, int]]

    @property
    def shape(self) -> tuple[int, ...]:
        shape = list(self.starts.shape)
        for axis, (length, _) in self.axes.items():
            shape[axis] = length
        return tuple(shape)

    @property
    def reach(self) -> int:
        """How far a block's last element is from its first."""
        return sum([(length - 1) * step for length, step in self.axes.values()])

    def lie_within(self, memory: Array) -> bool:
        starts = self.starts
        low, high = (starts.item(),) * 2 if starts.size == 1 else (starts.min(), starts.max())
        return bool(low >= 0 and high < len(memory) - self.reach)

    def _check(self, memory: Array) -> None:
        if not self.lie_within(memory):
            low, high = self.starts.min(), int(self.starts.max()) + self.reach
            raise IndexError(f"index {low if low < 0 else high}, of {len(memory)} elements")

    def view(self, memory: Array) -> Array:
        """The only block."""
        self._check(memory)
        size, strides = memory.itemsize, [0] * self.starts.ndim
        for axis, (_, step) in self.axes.items():
            strides[axis] = step * size
        return np.ndarray(self.shape, memory.dtype, memory, self.starts.item() * size, strides)

    def windows(self, memory: Array) -> Array:
        """A view whose item at each address is the block that starts there."""
        self._check(memory)
        lengths, steps = zip((len(memory) - self.reach, 1), *self.axes.values())
        return np.ndarray(lengths, memory.dtype, memory, 0, [n * memory.itemsize for n in steps])

    def swapped(self, array: Array) -> Array:
        """Each of a block's axes changes places with one of those after the axes of `starts`."""
        order = list(range(array.ndim))
        for last, axis in enumerate(self.axes, rank := self.starts.ndim):
            order[rank + axis], order[last] = last, rank + axis
        return array.transpose(order)


def _length(shape: tuple[int, ...], axis: int) -> int:
    return shape[axis] if -axis <= len(shape) else 1


@lru_cache(1 << 12)
def _linear_part(
    index: sym.Index, counters: tuple[str, ...]
) -> tuple[sym.Index, tuple[tuple[str, sym.Index], ...]]:
    """The rest of an index, and the factor of each counter in which it is linear."""
    factors = []
    for name in counters:
        if (factor := sym.coefficient(index, name)) is not None and factor != 0:
            factors.append((name, factor))
            index = index - factor * sym.symbol(name)
    return index, tuple(factors)
