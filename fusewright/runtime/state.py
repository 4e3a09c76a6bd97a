"""The memory of a state that grows in place."""

from __future__ import annotations

import ctypes
import math
import mmap
from typing import Any, NamedTuple

import numpy as np

from fusewright.core.dtypes import Array, DType
from fusewright.core.state import Layout

# ctypes makes a class for each length, which only the garbage collector frees.
_ANY_BYTES = ctypes.c_char * (1 << 48)


class Pages:
    """Memory that grows without a copy, and costs nothing until it is written."""

    def __init__(self, dtype: DType) -> None:
        self._map = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
        self._array: Array = np.empty(0, dtype)

    def shaped(self, shape: tuple[int, ...]) -> Array:
        """View the memory as an array, which is invalid after the next call with another shape."""
        if shape != self._array.shape:
            dtype = self._array.dtype
            if (size := math.prod(shape) * dtype.itemsize) > len(self._map):
                self._grow(size)
            # An array of the map itself would pin it, for as long as some traceback held that.
            address = ctypes.addressof(ctypes.c_char.from_buffer(self._map))
            memory = memoryview(_ANY_BYTES.from_address(address))[:size]
            self._array = np.ndarray(shape, dtype, memory)
        return self._array

    def _grow(self, size: int) -> None:
        try:
            self._map.resize(size)
        except SystemError:  # Only Linux can move pages. Elsewhere, doubling makes copies rare.
            old, self._map = self._map, mmap.mmap(-1, 2 * size, flags=mmap.MAP_PRIVATE)
            self._map.write(old)


class Held(NamedTuple):
    """A state's value while it lies in its layout. Later values of the state share its pages."""

    shape: tuple[int, ...]
    layout: Layout
    pages: Pages

    @staticmethod
    def of(array: Array, layout: Layout) -> Held:
        held = Held(array.shape, layout, Pages(layout.dtype))
        if array.size:
            memory, index = held._elements()
            memory[index] = array
        return held

    def _elements(self) -> tuple[Array, Any]:
        shape: Any = self.layout.shape(self.shape)
        grid: Any = np.indices(self.shape, sparse=True)
        return self.pages.shaped(shape), self.layout.place(grid)

    def array(self, dtype: DType) -> Array:
        """Copy it into an array with the usual layout."""
        memory, index = self._elements()
        return np.ascontiguousarray(memory[index], dtype)
