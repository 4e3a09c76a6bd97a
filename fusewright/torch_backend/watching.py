"""Noticing every write to a parameter that was compiled in.

PyTorch's version counters miss writes through `.data`, and inference tensors have none. So a
snapshot shares the parameter's memory, copy on write. Whatever then asks PyTorch for leave to
write moves the parameter to new memory, and one look at its address tells.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from fusewright.frontends.torch.memory import array_of

address_of: Callable[[Any], int] = torch.Tensor.const_data_ptr

# A line of /proc/self/maps for a private mapping of a file.
_PRIVATE_FILE = re.compile(r"^(\w+)-(\w+) ...p \S+ \S+ [1-9]", re.MULTILINE)
# The tensor, and the Python object of its storage.
_OWN_REFERENCES = 2


class Camera:
    """Takes snapshots, all at about one time."""

    @cached_property
    def _files(self) -> list[range]:
        with suppress(OSError):
            found = _PRIVATE_FILE.findall(Path("/proc/self/maps").read_text(errors="replace"))
            return [range(int(start, 16), int(end, 16)) for start, end in found]
        return []

    def snapshot(self, tensor: torch.Tensor) -> torch.Tensor | None:
        """Take a copy-on-write clone, or give None if NumPy or another process can write unseen."""
        storage = tensor.untyped_storage()
        if storage.is_shared():
            return None
        if not storage.resizable():
            if any(address_of(tensor) in mapped for mapped in self._files):
                _move_to_heap(storage)
            elif torch._C._storage_Use_Count(storage._cdata) > _OWN_REFERENCES:
                return None
        try:
            return torch._lazy_clone(tensor.detach())
        except RuntimeError:  # The memory is not PyTorch's own.
            return None


def _move_to_heap(storage: Any) -> None:
    """Checkpoints are loaded as private mappings, which PyTorch cannot copy on write."""
    other = storage.clone()
    storage._swap_data_ptr_(other)
    storage._fusewright_mapping = other  # An older pointer into the file stays valid.


def is_same(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether two tensors of one type and shape have the same bits."""
    return address_of(a) == address_of(b) or array_of(a).tobytes() == array_of(b).tobytes()
