"""The time of a run, beside that of the code that another version of fusewright generates.

    python -m benchmarks.versions FOLDER [NAME ...] [--folder DIR] [--threads N]

FOLDER is a checkout of that version. It saves each case, and this version loads the file, native
code included. The names and `--folder` are as for `python -m benchmarks`.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import fusewright
from benchmarks import suites
from benchmarks.case import Case
from fusewright.measure import agreement, feeds, tables, timing


def _row(case: Case, args: argparse.Namespace, folder: Path) -> list[str]:
    source = case.file(folder)
    command = [sys.executable, "-m", "fusewright", "compile", str(source), "-o", "m.fwm"]
    environment = os.environ | {"PYTHONPATH": str(args.checkout.resolve())}
    with subprocess.Popen(command, cwd=folder, env=environment) as other:
        fusewright.compile(source).save(folder / "ours.fwm")
    if other.returncode:
        return ["", "it cannot compile this", "", ""]
    models = [fusewright.load(folder / x, threads=args.threads) for x in ("ours.fwm", "m.fwm")]
    inputs = case.feeds or feeds.complete(models[0], {})
    calls = [partial(model.run, inputs) for model in models]
    verdict = agreement.compare(calls[0](), calls[1](), agreement.tolerance_for(models[0]))
    ours, theirs = (found.median for found in timing.interleave(calls, args.seconds))
    cells = [*map(tables.duration, (ours, theirs)), f"{ours / theirs:.2f}"]
    return [*cells, "agree" if verdict.agrees else "differ"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--folder", type=Path, metavar="DIR")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1.0)
    args = parser.parse_args()
    os.environ["FUSEWRIGHT_CACHE_SIZE"] = "0"
    rows = []
    for cases in suites.select(suites.all_suites(args.folder), args.names).values():
        for name, build in cases.items():
            with tempfile.TemporaryDirectory() as folder:
                rows.append([name, *_row(build(), args, Path(folder))])
            print(*rows[-1], sep="  ", file=sys.stderr)
    print(tables.table(["case", "time", "the other's", "ratio", "outputs"], rows))


if __name__ == "__main__":
    main()
