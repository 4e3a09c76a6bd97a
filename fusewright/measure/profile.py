"""Where a run's time goes, kernel by kernel."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from fusewright.core.dtypes import Array
from fusewright.core.errors import OptionError
from fusewright.core.origin import Origin
from fusewright.core.text import one_line
from fusewright.measure import tables, timing
from fusewright.measure.peaks import Peaks
from fusewright.measure.work import Work, work_of
from fusewright.runtime.model import Model
from fusewright.runtime.native import NativeEngine

_LEAST_RUNS, _MOST_RUNS = 3, 1000
_NODES_SHOWN = 3


class Kernel(NamedTuple):
    nodes: Origin
    seconds: float
    work: Work | None


class _Stopwatch:
    """An engine that runs a model's C code, and notes the time of each kernel in each run."""

    def __init__(self, model: Model) -> None:
        if not isinstance(model._engine, NativeEngine):
            raise OptionError("only C code has a profile; leave out --backend interpreter")
        self._engine, self._kernels = model._engine, model.report.kernel_count
        self.runs: list[Array] = []
        # The value of each symbol in the last run.
        self.sizes: dict[str, int] = {}

    def run(self, arrays: list[Array], sizes: Sequence[int]) -> list[Array]:
        self.runs.append(np.zeros(self._kernels))
        self.sizes = dict(zip(self._engine.signature.given, sizes))
        return self._engine.run(arrays, sizes, self.runs[-1])


def sizes_in(model: Model, feeds: Mapping[str, Array]) -> dict[str, int]:
    """Run a model once, and give the value that each of its symbols has on these inputs."""
    Model(model._signature, stopwatch := _Stopwatch(model), model.report).run(feeds)
    return stopwatch.sizes


def profile(
    model: Model, feeds: Mapping[str, Array], module: ModuleOp | None, seconds: float
) -> list[Kernel]:
    """Measure each kernel's median time. With the model's loop-level `module`, count its work."""
    stopwatch, groups = _Stopwatch(model), model.report.groups
    watched = Model(model._signature, stopwatch, model.report)
    timing.await_quiet()
    deadline = time.perf_counter() + seconds
    for number in range(1, _MOST_RUNS):
        watched.run(feeds)
        if number >= _LEAST_RUNS and time.perf_counter() > deadline:
            break
    work = [None] * len(groups) if module is None else work_of(module, stopwatch.sizes)
    medians = np.median(stopwatch.runs, axis=0).tolist()
    return [*map(Kernel, (group.nodes for group in groups), medians, work)]


def node_names(nodes: Origin) -> str:
    """List a kernel's nodes. Of many, name the first and the last, and the types of the rest."""
    names = [node.typed_label for node in nodes]
    if len(names) > _NODES_SHOWN:
        kinds = one_line(" ".join(dict.fromkeys(node.op_type for node in nodes[1:-1])))
        names[1:-1] = [f"{len(names) - 2} more ({kinds})"]
    return ", ".join(names)


def table(kernels: Sequence[Kernel], peaks: Peaks) -> str:
    total = sum(kernel.seconds for kernel in kernels)

    def row(label: str, seconds: float, work: Work | None, nodes: str) -> list[str]:
        cells = [label, tables.duration(seconds), f"{seconds / (total or 1):.1%}"]
        for amount, peak in zip(work or (0, 0), peaks):
            rate = amount / seconds if seconds else 0
            cells += [f"{rate / 1e9:.1f}", f"{rate / peak:.0%}"] if rate else ["", ""]
        return [*cells, nodes]

    rows = [row(str(n), k.seconds, k.work, node_names(k.nodes)) for n, k in enumerate(kernels)]
    known = [kernel.work for kernel in kernels if kernel.work]
    whole = Work(*map(sum, zip(*known))) if known and len(known) == len(kernels) else None
    header = ["kernel", "time", "share", "GFLOP/s", "of peak", "GB/s", "of peak", "nodes"]
    return (
        f"Peaks measured here: {peaks.operations / 1e9:.1f} GFLOP/s in f32, and "
        f"{peaks.traffic / 1e9:.1f} GB/s from memory (the caches give more).\n\n"
        + tables.table(header, [*rows, row("all", total, whole, "")], left=[header.index("nodes")])
    )
