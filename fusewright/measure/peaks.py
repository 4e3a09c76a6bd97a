"""The most that this machine can do: multiply-adds in registers, and reads from memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fusewright.backends.c import library
from fusewright.backends.c.source import MAIN, Function, Source
from fusewright.core.dtypes import F32, U8
from fusewright.core.signature import Signature
from fusewright.core.target import Target
from fusewright.core.weights import aligned_empty
from fusewright.measure import timing
from fusewright.runtime.native import NativeCode, NativeEngine

# Independent sums: more than two FMA units with a latency of five cycles need.
_CHAINS = 12
# For each thread. They take a few milliseconds.
_OPERATIONS = 1 << 28
# Bytes. Several times the last-level cache of most machines.
_MEMORY = 256 << 20

# Tile `begin` makes `steps` multiply-adds on each chain, then reads its `count` vectors.
_PROBE = """
typedef float wide __attribute__((vector_size(4 * FW_LANES)));
#define EACH_CHAIN _Pragma("GCC unroll 16") for (int c = 0; c < CHAINS; c++)

static void probe(const fw_task *task, int64_t begin, int64_t end, char *scratch) {
    const int64_t steps = task->sizes[1], count = task->sizes[2] / CHAINS;
    for (; begin < end; begin++) {
        wide *memory = (wide *)task->buffers[0] + begin * task->sizes[2];
        wide sums[CHAINS], total = {0};
        const wide factor = memory[0];
        EACH_CHAIN sums[c] = memory[c];
        for (int64_t step = 0; step < steps; step++) EACH_CHAIN sums[c] = sums[c] * factor + factor;
        for (int64_t at = 0; at < count; at++) EACH_CHAIN sums[c] += memory[at * CHAINS + c];
        EACH_CHAIN total += sums[c];
        *(volatile wide *)scratch = total;
    }
}

MAIN {
    fw_begin(run);
    fw_parallel(probe, &(fw_task){run, ports, sizes}, sizes[0], 64);
    return fw_end(run);
}
"""


class Peaks(NamedTuple):
    """The f32 operations and the bytes read in one second, over all the threads."""

    operations: float
    traffic: float


class Probe:
    """Does a given amount of one kind of work and nothing else, shared among the threads."""

    def __init__(self, target: Target, threads: int) -> None:
        text = _PROBE.replace("MAIN", MAIN).replace("CHAINS", str(_CHAINS))
        source = Source(target.lanes, [Function(MAIN, text)])
        code = NativeCode(library.build(source, target), np.empty(0, U8), ())
        self._engine = NativeEngine(code, Signature((), ()), threads)
        self._target, self._threads = target, threads

    def multiplying(self, operations: int) -> Callable[[], object]:
        """A call that makes this many f32 operations, of which a multiply-add is two."""
        steps = operations // (2 * self._target.lanes * _CHAINS * self._threads)
        return self._call(_CHAINS * self._target.vector_bytes, steps, 0)

    def reading(self, size: int) -> Callable[[], object]:
        """A call that reads this many bytes."""
        return self._call(size, 0, size // self._target.vector_bytes // self._threads)

    def _call(self, size: int, steps: int, vectors: int) -> Callable[[], object]:
        memory = aligned_empty((size // F32.itemsize,), F32)
        memory[:] = np.float32(0.5)
        return partial(self._engine.run, [memory], (self._threads, steps, vectors))


def measure(target: Target, threads: int, seconds: float = 0.3) -> Peaks:
    probe, operations = Probe(target, threads), _OPERATIONS * threads
    calls = [probe.multiplying(operations), probe.reading(_MEMORY)]
    arithmetic, reading = timing.interleave(calls, seconds)
    return Peaks(operations / arithmetic.fastest, _MEMORY / reading.fastest)
