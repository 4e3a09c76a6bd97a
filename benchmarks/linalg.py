"""Times models that went out as linalg, through `mlir-opt --canonicalize` and in again."""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import fusewright
from benchmarks import published
from fusewright.cli.main import main as command
from fusewright.measure import timing

_ROUTES = {"after fusion": (), "before fusion": ("--disable", "fuse")}
_TOLERANCE = 1e-4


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
        source, feeds, _ = build()
        assert feeds is not None
        with tempfile.TemporaryDirectory() as folder:
            if isinstance(source, onnx.ModelProto):
                onnx.save(source, Path(folder, "model.onnx"))
                source = Path(folder, "model.onnx")
            files = _files(Path(source), Path(folder), args.opt)
            models = {route: fusewright.compile(path) for route, path in files}
        expected = models["original"].run(feeds)
        found = timing.interleave([partial(x.run, feeds) for x in models.values()], args.seconds)
        for (route, model), taken in zip(models.items(), found):
            for name, array in model.run(feeds).items():
                most = _TOLERANCE * np.abs(expected[name]).max()
                np.testing.assert_allclose(array, expected[name], rtol=0, atol=most)
            print(
                f"{build.__name__}, {route}: {model.report.kernel_count} kernels, "
                f"{taken.median * 1e3:.2f} ms, {taken.median / found[0].median:.2f} times"
            )


if __name__ == "__main__":
    main()
