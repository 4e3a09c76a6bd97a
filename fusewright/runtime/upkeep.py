"""Giving back memory that is kept for later runs, once none has needed it for a while.

One thread does that for all models, and lives only while one of them keeps such memory.
"""

from __future__ import annotations

import os
import threading
import time
from contextlib import suppress
from typing import Protocol
from weakref import WeakSet

from fusewright.core.weights import trim_heap

# Seconds. Memory that is made anew this seldom costs a small share of the time in page faults.
PATIENCE = 3.0


class Keeper(Protocol):
    def trim(self) -> bool:
        """Free what no run has needed for `PATIENCE`, and say whether more is left."""


class _Upkeep:
    def __init__(self) -> None:
        self._start_anew()
        os.register_at_fork(after_in_child=self._start_anew)

    def _start_anew(self) -> None:
        # A signal's handler may run a model while its thread has the lock.
        self._keepers, self._lock = WeakSet[Keeper](), threading.RLock()
        self._thread: threading.Thread | None = None

    def watch(self, keeper: Keeper) -> None:
        with self._lock:
            self._keepers.add(keeper)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._work, name="fusewright", daemon=True)
                with suppress(RuntimeError):  # Python is ending, or may have no more threads.
                    self._thread.start()

    def _work(self) -> None:
        while True:
            time.sleep(PATIENCE / 3)
            self._visit()
            with self._lock:
                if not self._keepers:
                    self._thread = None
                    return

    def _visit(self) -> None:
        with self._lock:
            keepers, self._keepers = [*self._keepers], WeakSet()
        left = [keeper for keeper in keepers if keeper.trim()]
        with self._lock:
            self._keepers.update(left)
        if len(left) < len(keepers):
            trim_heap()


# Has a keeper's `trim` called now and then, until nothing is left.
watch = _Upkeep().watch
