"""Keeping Python's collector of cycles from going through the IR again and again."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Objects made between collections. Little of a module is garbage before its compile ends, and
# looking for that little takes up to a quarter of the time. Few models have this many.
YOUNG_OBJECTS = 2_000_000

_lock = threading.Lock()
# For each compile that is under way, the thresholds from before the first of them.
_before: list[tuple[int, int, int]] = []


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Collect garbage seldom meanwhile. The program's thresholds return after the last compile."""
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
