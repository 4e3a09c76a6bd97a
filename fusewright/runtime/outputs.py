"""Memory for a run's outputs: the caller's own, or that of outputs which the caller has dropped."""

from __future__ import annotations

import math
import time
import weakref
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fusewright.core.dtypes import U8, Array, DType
from fusewright.core.errors import InputError
from fusewright.core.weights import aligned_empty
from fusewright.runtime import upkeep

# Bytes. The heap reuses smaller blocks by itself, and gets larger ones from the system each time.
SMALLEST = 1 << 17
# Bytes. Blocks from this size on are kept only for a while.
_LARGE = 1 << 22
# A caller often holds one run's output while the next run fills another.
_KEPT = 2


class _Block:
    """Some memory, with the description that NumPy takes it by, which is slow to make."""

    def __init__(self, size: int) -> None:
        self.size, self._memory = size, aligned_empty((size,), U8)
        self.interface = self._memory.__array_interface__


class _Loan:
    """The base of an output and of all its views. It gives its block back when they are gone."""

    def __init__(self, block: _Block, spare: deque[_Block]) -> None:
        self.__array_interface__ = block.interface
        self._block, self._spare = block, weakref.ref(spare)

    def __del__(self) -> None:
        if (spare := self._spare()) is not None:
            spare.append(self._block)


class Recycler:
    """Gives the arrays for one output. New memory would cost a page fault for each page."""

    def __init__(self) -> None:
        self._spare: deque[_Block] = deque(maxlen=_KEPT)
        self._needed = 0.0

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        if (size := math.prod(shape) * dtype.itemsize) < SMALLEST:
            return np.empty(shape, dtype)
        if size >= _LARGE:
            self._needed = time.monotonic()
            upkeep.watch(self)
        try:
            while not size <= (block := self._spare.pop()).size <= 2 * size:
                pass
        except IndexError:
            # An output that grows from run to run, as a cache does, then fits for a while.
            block = _Block(size + size // 8)
        return np.ndarray(shape, dtype, np.asarray(_Loan(block, self._spare)))

    def trim(self) -> bool:
        if time.monotonic() - self._needed < upkeep.PATIENCE:
            return True
        self._spare = deque(maxlen=_KEPT)  # Blocks that are still on loan do not come back either.
        return False


def require_targets(out: object, kinds: Mapping[str, DType]) -> None:
    """Check the `out` of a run. `kinds` has the type of each output, by its name."""
    if not isinstance(out, Mapping):
        raise InputError(f"out must be a dict of arrays by name, not {type(out).__name__}")
    for number, (name, array) in enumerate(out.items()):
        if name not in kinds:
            raise InputError(f"out names {name!r}, but the outputs are {[*kinds]}")
        if not (isinstance(array, np.ndarray) and array.flags.writeable):
            raise InputError(f"out[{name!r}] must be a NumPy array that can be written")
        if array.dtype != kinds[name]:
            raise InputError(f"out[{name!r}] holds {array.dtype}, and the output {kinds[name]}")
        if any(n > 1 and not step for n, step in zip(array.shape, array.strides)) and array.size:
            raise InputError(f"out[{name!r}] is broadcast, so its elements share their memory")
        if any(np.shares_memory(array, x) for x in [*out.values()][:number]):
            raise InputError(f"out[{name!r}] shares its memory with another output")


def require_shape(name: str, array: Array, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise InputError(
            f"out[{name!r}] has the shape {list(array.shape)}, and the output {list(shape)}"
        )


def can_fill(array: Array, dtype: DType, inputs: Iterable[Any]) -> bool:
    """Whether kernels can write straight into an array of the caller's."""
    is_plain = type(array) is np.ndarray and array.dtype == dtype and array.flags.carray
    return is_plain and not any(
        type(x) is np.ndarray and np.may_share_memory(array, x) for x in inputs
    )
