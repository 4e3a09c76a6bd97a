"""What a model costs beside its speed: memory, and the time for each item of a batch.

    python -m benchmarks.footprint [--threads N]

Each figure of memory is the peak resident size of a process of its own.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import fusewright
from benchmarks import memory, published
from benchmarks.case import Case
from fusewright.core.target import usable_cores
from fusewright.measure import tables, timing

_BATCH = 16
_PROCESS = """
import sys, numpy
feeds, threads = dict(numpy.load("feeds.npz")), int(sys.argv[1])
{}
"""
_COMPILE = "import fusewright; fusewright.compile('model.onnx').save('model.fwm')"
_RUNS = {
    "fusewright": """import fusewright
model = fusewright.load('model.fwm', threads=threads)
for _ in range(5): model.run(feeds)""",
    "ONNX Runtime": """import onnxruntime as ort
options = ort.SessionOptions()
options.intra_op_num_threads = threads
session = ort.InferenceSession('model.onnx', options, ['CPUExecutionProvider'])
for _ in range(5): session.run(None, feeds)""",
}


def _process(code: str, folder: str, threads: int) -> str:
    """Its peak memory."""
    peak = memory.peak_of_code(_PROCESS.format(code), str(threads), folder=Path(folder))
    return f"{peak >> 20} MiB"


def _row(case: Case, threads: int) -> list[str]:
    feeds = dict(case.feeds or {})
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(case.loaded(), Path(folder, "model.onnx"))
        np.savez(Path(folder, "feeds.npz"), allow_pickle=False, **feeds)
        _process(_COMPILE, folder, threads)
        running = [_process(code, folder, threads) for code in _RUNS.values()]
    model = case.opened()
    batched = {name: np.repeat(array, _BATCH, 0) for name, array in feeds.items()}
    calls = []
    for inputs in (feeds, batched):
        shapes = {name: array.shape for name, array in inputs.items()}
        calls.append(partial(fusewright.compile(model, shapes=shapes, threads=threads).run, inputs))
    one, many = (times.median for times in timing.interleave(calls, 3.0))
    return [*running, f"{many / _BATCH / one:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=usable_cores())
    threads = parser.parse_args().threads
    os.environ |= {"FUSEWRIGHT_CACHE_SIZE": "0", "ORT_DISABLE_TELEMETRY": "1"}
    header = ["model", *(f"running, {name}" for name in _RUNS)]
    builders = (published.resnet50, published.minilm)
    rows = [[build.__name__, *_row(build(), threads)] for build in builders]
    print(tables.table([*header, f"time of an item in {_BATCH}, over one alone"], rows))


if __name__ == "__main__":
    main()
