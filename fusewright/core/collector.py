"""Keeping Python's collector of cycles from going through the IR again and again."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Objects made between collections. At Python's 700, collecting takes a twentieth of a compile.
YOUNG_OBJECTS = 200_000

_lock = threading.Lock()
# For each compile that is under way, the thresholds from before the first of them.
_before: list[tuple[int, int, int]] = []


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """The program's own thresholds return when the last compile ends."""
    with _lock:
        _before.append(_before[0] if _before else gc.get_threshold())
        # A threshold of 0 says that the program wants no collections at all.
        if 0 < _before[0][0] < YOUNG_OBJECTS:
            gc.set_threshold(YOUNG_OBJECTS)
    try:
        yield
    finally:
        with _lock:
            thresholds = _before.pop()
            if not _before:
                gc.set_threshold(*thresholds)
