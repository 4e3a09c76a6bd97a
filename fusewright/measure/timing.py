"""Timing several engines fairly in one process.

They take turns, so a machine whose speed drifts treats them alike. Within its turn an engine runs
back to back with its own settings, spinning threads included. The next turn starts once those
threads are at rest.
"""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

# Seconds. A turn is this long, or one run if that is longer.
_TURN = 0.1
_LEAST_ROUNDS = 3
# The share of a turn that wakes the engine's threads and refills the caches, and is not timed.
_WARM_UP = 0.2
# Seconds. The system may count another thread's time only at a tick, which is up to 10 ms.
_QUIET_WINDOW = 0.02
_MOST_QUIET_WINDOWS = 100
# A process that uses less than this share of one core is at rest.
_QUIET_SHARE = 0.1


class Timing(NamedTuple):
    """Seconds for one run. `spread` is the interquartile range, over the median."""

    median: float
    fastest: float
    spread: float
    runs: int


def await_quiet() -> None:
    """Return once no thread of this process is using a core."""
    for _ in range(_MOST_QUIET_WINDOWS):
        before = time.process_time()
        time.sleep(_QUIET_WINDOW)
        if time.process_time() - before < _QUIET_SHARE * _QUIET_WINDOW:
            return


def _repeat(call: Callable[[], object], seconds: float) -> list[float]:
    clock = time.perf_counter
    samples: list[float] = []
    deadline = clock() + seconds
    while True:
        start = clock()
        call()
        end = clock()
        samples.append(end - start)
        if end >= deadline:
            return samples


def interleave(calls: Sequence[Callable[[], object]], seconds: float) -> list[Timing]:
    """Time each call for about `seconds`."""
    samples: list[list[float]] = [[] for _ in calls]
    turn = min(_TURN, seconds / _LEAST_ROUNDS)
    rounds, collects = 0, gc.isenabled()
    gc.disable()
    try:
        spent = 0.0
        while rounds < _LEAST_ROUNDS or spent < seconds * len(calls):
            # Each round starts with another engine.
            for number in np.roll(range(len(calls)), rounds):
                await_quiet()
                start = time.perf_counter()
                _repeat(calls[number], _WARM_UP * turn)
                samples[number] += _repeat(calls[number], (1 - _WARM_UP) * turn)
                spent += time.perf_counter() - start
            rounds += 1
    finally:
        if collects:
            gc.enable()
    return [_summary(found) for found in samples]


def _summary(samples: list[float]) -> Timing:
    low, median, high = map(float, np.quantile(samples, [0.25, 0.5, 0.75]))
    return Timing(median, min(samples), (high - low) / median, len(samples))
