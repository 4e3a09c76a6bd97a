"""Named arrays, kept outside the IR, and the file that holds them.

The file is `MAGIC`, the length of a JSON table as 8 little-endian bytes, the table, the arrays
and a digest. The table maps each name to its type, shape and offset from the first array. The
digest is the SHA-256 of the table and of each array's checksum.
"""

from __future__ import annotations

import ctypes
import hashlib
import json
import math
import mmap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fusewright.core import dtypes
from fusewright.core.checksums import checksum
from fusewright.core.dtypes import Array, DType
from fusewright.core.errors import ModelError

MAGIC = b"\x89FWW\r\n\x1a\n"
# Files of the first version start so, and have no digest.
_FIRST_MAGIC = b"fwweight"
# Bytes. A cache line, and the widest vector.
ALIGNMENT = 64
# Bytes that `gather` holds twice.
_PIECE = 1 << 25
# Bytes of replaced weights after which their memory goes back to the system.
_LEFT_TO_THE_HEAP = 1 << 26


def align(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def aligned_empty(shape: tuple[int, ...], dtype: DType) -> Array:
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def layout(arrays: Iterable[Array]) -> list[int]:
    """The offsets of arrays laid end to end, each aligned, followed by the total size."""
    offsets = [0]
    for array in arrays:
        offsets.append(offsets[-1] + align(array.nbytes))
    return offsets


def gather(arrays: list[Array]) -> Array:
    """Copy arrays into one block, at the offsets that `layout` gives, and empty the list.

    The memory of an array that nothing else holds is given back while it is being copied.
    """
    offsets = layout(arrays)
    block, freed = aligned_empty((offsets[-1],), dtypes.U8), _PIECE
    while arrays:
        if freed >= _PIECE:
            trim_heap()
            freed = 0
        size = arrays[-1].nbytes
        start, end = offsets[len(arrays) - 1 : len(arrays) + 1]
        block[start + size : end] = 0
        _move_last(arrays, block[start : start + size])
        freed += size
    return block


def _move_last(arrays: list[Array], target: Array) -> None:
    """Pop the last array, and copy it. A large one goes in pieces, and shrinks behind them."""
    data = np.ascontiguousarray(arrays.pop()).reshape(-1).view(np.uint8)
    memory = data.base
    is_own = isinstance(memory, np.ndarray) and memory.flags.owndata and memory.dtype == np.uint8
    if len(data) <= _PIECE or not is_own or memory.ndim != 1:  # type: ignore[union-attr]
        target[:] = data
        return
    assert isinstance(memory, np.ndarray)
    first, end = data.ctypes.data - memory.ctypes.data, len(data)
    del data
    for start in reversed(range(0, end, _PIECE)):
        target[start:end] = memory[first + start : first + end]
        end = start
        with suppress(ValueError):  # NumPy refuses if anything else refers to the memory.
            memory.resize(first + end)


def trim_heap() -> None:
    """Return freed memory to the system. glibc would keep it, though no larger array fits it."""
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)


def write_arrays(file: BinaryIO, arrays: Iterable[Array]) -> None:
    """Write arrays at the offsets that `layout` gives."""
    for array in arrays:
        file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        file.write(bytes(align(array.nbytes) - array.nbytes))


def write(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    entries = {
        name: [dtypes.NAME[array.dtype], array.shape, offset]
        for (name, array), offset in zip(arrays.items(), layout(arrays.values()))
    }
    table = json.dumps(entries).encode()
    table = table.ljust(align(len(MAGIC) + 8 + len(table)) - len(MAGIC) - 8)
    file.write(MAGIC + len(table).to_bytes(8, "little") + table)
    write_arrays(file, arrays.values())
    file.write(_digest(table, arrays.values()))


def _digest(table: bytes, arrays: Iterable[Array]) -> bytes:
    return hashlib.sha256(table + "".join(map(checksum, arrays)).encode()).digest()


def read(path: Path) -> dict[str, Array]:
    """Map a weights file into memory, and check it."""
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if (magic := data.read(len(MAGIC))) not in (MAGIC, _FIRST_MAGIC):
            raise ValueError("it is not a weights file")
        table = data.read(int.from_bytes(data.read(8), "little"))
        arrays = {
            name: np.ndarray(shape, dtypes.BY_NAME[dtype], data, data.tell() + offset)
            for name, (dtype, shape, offset) in json.loads(table).items()
        }
        if magic == MAGIC and data[-len(digest := _digest(table, arrays.values())) :] != digest:
            raise ValueError("it is damaged, and does not match its checksum")
        return arrays
    except (OSError, ValueError, TypeError, KeyError, OverflowError, AttributeError) as error:
        raise ModelError(
            f"cannot read the weights file {path}: {error}. "
            "Keep the file that was written beside the IR text with it."
        ) from error


class Weights:
    """A module's large constants. Those in its file are read only when first needed."""

    def __init__(self, file: str = "", folder: Path = Path()) -> None:
        self.file = file
        self.folder = folder
        self.changed = False
        # Bytes that have been added since `keep_only` last ran, and before that.
        self.added = self._replaced = 0

    @cached_property
    def arrays(self) -> dict[str, Array]:
        return read(self.folder / self.file) if self.file else {}

    def __getitem__(self, name: str) -> Array:
        if name not in self.arrays:
            where = f"in {self.file}" if self.file else "here: the IR names no weights file"
            raise ModelError(f"the weight {name!r} is not {where}")
        return self.arrays[name]

    def add(self, array: Array, hint: str) -> str:
        """Store an array under a new name that starts with `hint`."""
        name, suffix = hint, len(self.arrays)
        while name in self.arrays:
            name, suffix = f"{hint}.{suffix}", suffix + 1
        self.arrays[name] = array
        self.changed = True
        self.added += array.nbytes
        return name

    def keep_only(self, names: Iterable[str]) -> None:
        """Free the arrays that no op refers to any more."""
        self._replaced, self.added = self._replaced + self.added, 0
        if self.changed:
            self.arrays = {name: self.arrays[name] for name in names if name in self.arrays}
        if self._replaced > _LEFT_TO_THE_HEAP:
            self._replaced = 0
            trim_heap()
