"""Gives each reader damaged files. A fault is any outcome but a result or a fusewright.Error.

From the folder `test`: `python -m support.mutations [FORMAT...]`.
"""

import argparse
import faulthandler
import sys
import tempfile
import traceback
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from support.mutations import trial
from support.mutations.samples import samples


def _fault_of(error):
    """Its kind, and the innermost two places in fusewright."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "/fusewright/" in f.filename]
    places = (f"{Path(f.filename).name}:{f.lineno} {f.name}" for f in frames[:-3:-1])
    return f"{type(error).__name__} in {', from '.join(places)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help="default: all")
    parser.add_argument("--count", type=int, default=1000, help="files of each format")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--keep", type=Path, help="a folder for the first file of each fault")
    args = parser.parse_args()
    faulthandler.enable()
    faults = Counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with_torch = "pt2" in args.formats or (not args.formats and find_spec("torch"))
        found = samples(folder, not args.formats or "onnx-ops" in args.formats, with_torch)
        for kind in args.formats or found:
            outcomes = Counter(read=0, refused=0, faults=0)
            for seed in range(args.first, args.first + args.count):
                sample, data = trial.damaged(found[kind], seed)
                try:
                    outcomes["refused" if trial.refusal(sample, data, folder) else "read"] += 1
                except (Exception, trial.Overdue) as error:
                    outcomes["faults"] += 1
                    faults[fault := _fault_of(error)] += 1
                    if faults[fault] == 1:
                        print(f"{kind}, seed {seed}: {fault}: {error!s:.160}", flush=True)
                    if faults[fault] == 1 and args.keep:
                        (args.keep / f"{kind}_{seed}").write_bytes(data)
            print(f"{kind}: {', '.join(f'{n} {word}' for word, n in outcomes.items())}", flush=True)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
