"""Times models that went out as linalg, through `mlir-opt --canonicalize` and in again."""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import fusewright
from benchmarks import published
from fusewright.cli.main import main as command
from fusewright.measure import race, tables
from fusewright.measure.agreement import Tolerance

_ROUTES = {"after fusion": (), "before fusion": ("--disable", "fuse")}


def _files(source: Path, folder: Path, opt: str) -> Iterator[tuple[str, Path]]:
    yield "original", source
    written, back = folder / "out.mlir", folder / "back.mlir"
    for route, flags in _ROUTES.items():
        if command(["compile", str(source), "--emit", "linalg", "-o", str(written), *flags]):
            raise SystemExit(1)
        subprocess.run([opt, "--canonicalize", written, "-o", back], check=True)
        yield route, back


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.linalg", description=__doc__)
    parser.add_argument("--opt", default="mlir-opt-19", metavar="PROGRAM")
    parser.add_argument("--seconds", type=float, default=2, help="for each model")
    args = parser.parse_args()
    for build in (published.resnet18, published.minilm):
        case = build()
        with tempfile.TemporaryDirectory() as folder:
            files = _files(case.file(Path(folder)), Path(folder), args.opt)
            models = {route: fusewright.compile(path) for route, path in files}
        contenders = {route: race.contender(x, case.feeds or {}) for route, x in models.items()}
        results = race.race(contenders, contenders["original"].outputs, Tolerance(), args.seconds)
        for route, (_, taken, verdict) in results.items():
            if not (verdict and verdict.agrees):
                raise SystemExit(f"{build.__name__}, {route}: the outputs are not the original's")
            ratio = taken.median / results["original"].timing.median
            print(
                f"{build.__name__}, {route}: {models[route].report.kernel_count} kernels, "
                f"{tables.duration(taken.median)}, {ratio:.2f} times"
            )


if __name__ == "__main__":
    main()
