"""Runs pickled jobs, in a process that starts with a sanitizer's runtime loaded."""

import pickle
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fusewright.core.report import Report
from fusewright.runtime import state, upkeep
from fusewright.runtime.model import Model
from fusewright.runtime.native import NativeEngine
from support.exposed import Exposed


class Job(NamedTuple):
    """Each of the `callers` makes all the runs, at the same time as the others."""

    name: str
    built: Exposed
    all_feeds: list
    threads: int = 1
    callers: int = 1

    def run(self):
        print("running", self.name, file=sys.stderr, flush=True)
        # NumPy gets each copy from malloc, so it has a sanitizer's red zones on both sides.
        model = self.built.model(np.copy, self.threads)
        with ThreadPoolExecutor(self.callers) as pool:
            others = [pool.submit(self._runs, model) for _ in range(1, self.callers)]
            return [self._runs(model), *(other.result() for other in others)]

    def _runs(self, model):
        return [model.run(feeds) for feeds in self.all_feeds]


class Scenario(NamedTuple):
    """One of the functions below, the code of its model, and its other arguments."""

    function: Callable
    built: Exposed
    arguments: tuple

    def run(self):
        print("running", self.function.__name__, file=sys.stderr, flush=True)
        code, signature, _ = self.built
        model = Model(signature, NativeEngine(code, signature, 3), Report())
        return self.function(model, *self.arguments)


class _HeapPages:
    """A state's memory from malloc, of its exact size. No sanitizer watches the ends of a map."""

    def __init__(self, dtype):
        self._flat = np.zeros(0, dtype)

    def shaped(self, shape):
        if (size := int(np.prod(shape))) > len(self._flat):
            self._flat = np.pad(self._flat, (0, size - len(self._flat)))
        return self._flat[:size].reshape(shape)


def at_once(action, count):
    with ThreadPoolExecutor(count) as pool:
        return [*pool.map(lambda _: action(), range(count))]


def streams(model, steps, count):
    """Several at once, each of which is reset after its first step."""
    state.Pages = _HeapPages

    def follow():
        (stream := model.stream()).run(steps[0])
        stream.reset()
        return [stream.run(feeds) for feeds in steps]

    return at_once(follow, count)


def bound_buffers(model, all_feeds, count):
    """Each run fills arrays of the caller's, which malloc gave at their exact sizes."""

    def fill(feeds):
        return model.run(feeds, {name: np.empty_like(x) for name, x in model.run(feeds).items()})

    return at_once(lambda: [fill({k: np.copy(x) for k, x in f.items()}) for f in all_feeds], count)


def giving_back(model, all_feeds, count):
    """Memory is freed as soon as it may be, both by the callers and behind their backs."""
    upkeep.PATIENCE = 0.003
    return at_once(lambda: [model.run(feeds) for feeds in all_feeds], count)


def interrupted(model, endless, short):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        return model.run(endless)
    except KeyboardInterrupt:
        return model.run(short)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps([job.run() for job in pickle.loads(path.read_bytes())]))
