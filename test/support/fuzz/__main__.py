"""Try many seeds, and print each fault with a small graph that shows it.

From the folder `test`: `python -m support.fuzz [--first SEED] [--count N]`.
"""

import argparse
import faulthandler
import gc
import multiprocessing
import os
import sys
import zlib
from dataclasses import replace
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np
import onnx

from fusewright.core.target import usable_cores
from support.fuzz.case import BACKENDS, Case

# Seconds. A case that takes longer, shrinking included, counts as a hang.
PATIENCE = 600
_FORK = multiprocessing.get_context("fork")


def is_clean(seed, args):
    start = sum(os.times()[:4])
    case = replace(Case.of_seed(seed), backends=(args.backend,) if args.backend else BACKENDS)
    if fault := case.fault():
        case = case if args.brief else case.shrunk()
        text = " ".join(repr(fault).split())[:300] if args.brief else case.report()
        print(f"seed {seed}: {text}", flush=True)
    if fault and args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model(), args.keep / f"{seed}.onnx")
        for run in range(len(case.outputs[0].arrays)):
            np.savez(args.keep / f"{seed}_{run}.npz", **case.feeds(run))
    if args.log:
        digest = zlib.crc32(case.model().SerializeToString())
        outcome, seconds = "failed" if fault else "clean", sum(os.times()[:4]) - start
        with args.log.open("a") as log:
            print(f"{seed} {digest:08x} {outcome} {seconds:.2f}", file=log)
    return not fault


def serve(pipe, args):
    faulthandler.enable()
    # IR is full of cycles, and the default would walk it again and again as it is built.
    gc.freeze()
    gc.set_threshold(200_000, 2, 2)
    while True:
        seed = pipe.recv()
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        pipe.send(is_clean(seed, args))


class Worker:
    """A process that tries seed after seed, so that a crash or a hang is one more fault."""

    def __init__(self, args):
        self.pipe, other_end = _FORK.Pipe()
        self.process = _FORK.Process(target=serve, args=(other_end, args), daemon=True)
        self.process.start()
        other_end.close()

    def fileno(self):
        return self.pipe.fileno()


def failures(seeds, args):
    idle, busy = [], {}
    while seeds or busy:
        while seeds and len(busy) < args.jobs:
            worker = idle.pop() if idle else Worker(args)
            busy[worker], seeds = seeds[0], seeds[1:]
            worker.pipe.send(busy[worker])
        for worker in wait(busy):
            seed = busy.pop(worker)
            try:
                if not worker.pipe.recv():
                    yield seed
                idle.append(worker)
            except EOFError:
                worker.process.join()
                print(f"seed {seed}: exit code {worker.process.exitcode}", flush=True)
                yield seed
    for worker in idle:
        worker.process.terminate()


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many graphs")
    parser.add_argument("--backend", choices=BACKENDS, help="by default, both")
    parser.add_argument("--jobs", type=int, default=usable_cores())
    parser.add_argument("--brief", action="store_true", help="one line a fault, and no shrinking")
    parser.add_argument("--keep", type=Path, help="a folder for failing models and their inputs")
    parser.add_argument(
        "--log", type=Path, help="a file that gets each seed, checksum, outcome and CPU time"
    )
    args = parser.parse_args(argv)
    os.environ["FUSEWRIGHT_CACHE_SIZE"] = "0"
    failed = sorted(failures(range(args.first, args.first + args.count), args))
    print(f"{args.count} graphs, {len(failed)} failed", *failed)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
