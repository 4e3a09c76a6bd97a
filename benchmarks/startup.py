"""The time from a new process to a first result, and the overhead of one run.

    python -m benchmarks.startup [MODEL.onnx] [--threads N]

The model is ResNet-50 unless one is named. Files are in the page cache. The clock starts after
NumPy's import, which every engine needs, and so includes the engine's own import.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import fusewright
from benchmarks import published
from fusewright.core.target import usable_cores
from fusewright.measure import peers, timing
from fusewright.measure.layers import Layers

_PROCESS = """
import sys, time, numpy
feeds, threads = dict(numpy.load("feeds.npz")), int(sys.argv[2])
start = time.perf_counter()
{}
seconds = time.perf_counter() - start
assert not {{"xdsl", "onnx"}} & set(sys.modules)
print(seconds)
"""
_PEER = "ONNX Runtime, session and run"
_LOAD = "fusewright, load and run"
_HIT = "fusewright, cached compile and run"
_WAYS = {
    _PEER: """import onnxruntime as ort
options = ort.SessionOptions()
options.intra_op_num_threads = threads
ort.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"]).run(None, feeds)""",
    _LOAD: "import fusewright; fusewright.load('model.fwm', threads=threads).run(feeds)",
    _HIT: "import fusewright; fusewright.compile(sys.argv[1], threads=threads).run(feeds)",
}


def _first_results(model: Path, folder: str, threads: int, rounds: int) -> dict[str, float]:
    compiled = fusewright.compile(model)
    compiled.save(Path(folder, "model.fwm"))
    shapes = [[size if isinstance(size, int) else 1 for size in x.shape] for x in compiled.inputs]
    feeds = {x.name: np.ones(shape, x.dtype) for x, shape in zip(compiled.inputs, shapes)}
    np.savez(Path(folder, "feeds.npz"), allow_pickle=False, **feeds)
    seconds: dict[str, list[float]] = {way: [] for way in _WAYS}
    for _ in range(1 + rounds):
        for way, code in _WAYS.items():
            command = [sys.executable, "-c", _PROCESS.format(code), str(model), str(threads)]
            seconds[way].append(float(subprocess.check_output(command, cwd=folder)))
    return {way: statistics.median(found[1:]) for way, found in seconds.items()}


def _overheads() -> list[float]:
    """Seconds for a run of one small Relu: ours, then ONNX Runtime's."""
    net = Layers()
    model, feeds = net.model(net.Relu(net.input((1, 8)))), net.feeds
    ours = fusewright.compile(model)
    theirs = peers.load("onnxruntime").InferenceSession(model.SerializeToString())
    calls = [lambda: ours.run(feeds), lambda: theirs.run(None, feeds)]
    return [times.median for times in timing.interleave(calls, 1.0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FUSEWRIGHT_CACHE"] = folder
        os.environ.pop("FUSEWRIGHT_CACHE_SIZE", None)
        ours, theirs = _overheads()
        model = args.model.resolve() if args.model else published.resnet50().file(Path(folder))
        seconds = _first_results(model, folder, args.threads, args.rounds)
    for way, median in seconds.items():
        print(f"{way:<36}{median * 1e3:8.0f} ms")
    print(f"load against ONNX Runtime           {seconds[_LOAD] / seconds[_PEER]:8.2f} x the time")
    print(f"cached compile against load         {seconds[_HIT] / seconds[_LOAD]:8.2f} x the time")
    print(f"one small op: {ours * 1e6:.1f} us a run, and {theirs * 1e6:.1f} us in ONNX Runtime")


if __name__ == "__main__":
    main()
