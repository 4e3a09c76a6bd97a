"""The time and the memory of cold compiles, beside those of another version of fusewright.

    python -m benchmarks.compiling [MODEL.onnx ...] [--against FOLDER] [--rounds N]

FOLDER is a checkout of that version. Each compile is a process of its own, with an empty cache,
and the versions take turns. Without files, it takes ResNet-50 with open sizes, MiniLM (also under
--verify-each), 12 and 120 small transformer layers, and wide models of 26 and 260 parts.
"""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import onnx

from benchmarks import memory, published, widths
from benchmarks.layers import layers
from fusewright.measure import tables

_HERE = Path(__file__).parents[1]
_PROCESS = """
import sys
from fusewright.cli.main import main
if status := main():
    sys.exit(status)
"""


class _Cost(NamedTuple):
    seconds: float
    megabytes: float


def _cost(checkout: Path, arguments: list[str], folder: Path) -> _Cost:
    settings = {"PYTHONPATH": str(checkout), "FUSEWRIGHT_CACHE": str(folder / "cache")}
    # An installed package has its bytecode.
    unset = ("PYTHONDONTWRITEBYTECODE", "FUSEWRIGHT_CACHE_SIZE")
    environment = {name: x for name, x in os.environ.items() if name not in unset} | settings
    words = ["compile", *arguments, "-o", "model.fwm"]
    start = time.perf_counter()
    peak = memory.peak_of_code(_PROCESS, *words, folder=folder, environment=environment)
    cost = _Cost(time.perf_counter() - start, peak / 1e6)
    shutil.rmtree(folder / "cache", ignore_errors=True)
    (folder / "model.fwm").unlink()
    return cost


def _saved(model: onnx.ModelProto, path: Path) -> str:
    onnx.save(model, path)
    return str(path)


def _built_in(folder: Path) -> dict[str, list[str]]:
    minilm = str(published.minilm().model)
    return {
        "resnet50": [_saved(published.resnet50().opened(), folder / "resnet50.onnx")],
        "minilm": [minilm],
        "minilm, --verify-each": [minilm, "--verify-each"],
        **{f"{n} layers": [_saved(layers(n), folder / f"{n}.onnx")] for n in (12, 120)},
        **{
            f"{n} {build.__name__}": [_saved(build(n), folder / f"{build.__name__}{n}.onnx")]
            for build in widths.MODELS
            for n in (26, 260)
        },
    }


def _row(checkouts: list[Path], arguments: list[str], folder: Path, rounds: int) -> list[str]:
    turns = []
    for number in range(rounds):
        order = checkouts[:: -1 if number % 2 else 1]
        costs = {checkout: _cost(checkout, arguments, folder) for checkout in order}
        turns.append([costs[checkout] for checkout in checkouts])
    cells = [f"{os.path.getsize(arguments[0]) / 1e6:.0f} MB"]
    for found in zip(*turns):
        seconds, megabytes = map(statistics.median, zip(*found))
        cells += [f"{seconds:.1f} s", f"{megabytes:.0f} MB"]
    ratios = [ours.seconds / theirs.seconds for ours, *others in turns for theirs in others]
    return cells + ([f"{statistics.median(ratios):.2f}"] if ratios else [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--against", type=Path, metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    checkouts = [_HERE, *([args.against.resolve()] if args.against else [])]
    header = ["model", "its file", "time", "memory"]
    header += ["the other's time", "its memory", "ratio of times"] if args.against else []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = {path.stem: [str(path.absolute())] for path in args.models} or _built_in(folder)
        _row(checkouts, [_saved(layers(1), folder / "warm.onnx")], folder, 1)
        rows = []
        for label, arguments in cases.items():
            rows.append([label, *_row(checkouts, arguments, folder, args.rounds)])
            print(*rows[-1], sep="  ", file=sys.stderr)
    print(tables.table(header, rows))


if __name__ == "__main__":
    main()
