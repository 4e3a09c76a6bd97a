"""What a model costs beside its speed: compile time, memory, and the time for each of a batch.

    python -m benchmarks.footprint [--threads N]

Each figure of memory is the peak resident size of a process of its own.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import fusewright
from benchmarks import published
from benchmarks.case import Case
from fusewright.core.target import usable_cores
from fusewright.measure import tables, timing
from fusewright.measure.net import Net

_BATCH = 16
_PROCESS = """
import sys, time, numpy
feeds, threads, start = dict(numpy.load("feeds.npz")), int(sys.argv[1]), time.perf_counter()
{}
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.perf_counter() - start, peak.split()[1])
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


def _process(code: str, folder: str, threads: int) -> tuple[float, str]:
    """Its seconds, and its peak memory."""
    command = [sys.executable, "-c", _PROCESS.format(code), str(threads)]
    seconds, kibibytes = subprocess.check_output(command, cwd=folder).split()
    return float(seconds), f"{int(kibibytes) >> 10} MiB"


def _row(case: Case, threads: int) -> list[str]:
    model = case.model if isinstance(case.model, onnx.ModelProto) else onnx.load(case.model)
    feeds = dict(case.feeds or {})
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "model.onnx"))
        np.savez(Path(folder, "feeds.npz"), allow_pickle=False, **feeds)
        seconds, compiling = _process(_COMPILE, folder, threads)
        running = [_process(code, folder, threads)[1] for code in _RUNS.values()]
    model = case.opened()
    batched = {name: np.repeat(array, _BATCH, 0) for name, array in feeds.items()}
    calls = []
    for inputs in (feeds, batched):
        shapes = {name: array.shape for name, array in inputs.items()}
        calls.append(partial(fusewright.compile(model, shapes=shapes, threads=threads).run, inputs))
    one, many = (times.median for times in timing.interleave(calls, 3.0))
    return [f"{seconds:.1f} s", compiling, *running, f"{many / _BATCH / one:.2f}"]


def _compile_seconds(layers: int) -> float:
    net = Net()
    x = net.input((4, 16))
    for _ in range(layers):
        x = net.Softmax(net.Add(x, net.Relu(net.MatMul(x, (16, 16)))))
    start = time.perf_counter()
    fusewright.compile(net.model(x))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=usable_cores())
    threads = parser.parse_args().threads
    os.environ |= {"FUSEWRIGHT_CACHE_SIZE": "0", "ORT_DISABLE_TELEMETRY": "1"}
    header = ["model", "cold compile", "its memory", *(f"running, {name}" for name in _RUNS)]
    builders = (published.resnet50, published.minilm)
    rows = [[build.__name__, *_row(build(), threads)] for build in builders]
    print(tables.table([*header, f"time of an item in {_BATCH}, over one alone"], rows))
    small, large = map(_compile_seconds, (25, 250))
    print(f"\n1,000 nodes take {large / small:.1f} times as long to compile as 100.")


if __name__ == "__main__":
    main()
