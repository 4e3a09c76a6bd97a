"""Try many seeds, and print each fault with a small graph that shows it.

From the folder `test`: `python -m support.fuzz [--first SEED] [--count N]`.
"""

import argparse
import faulthandler
import gc
import math
import multiprocessing
import os
import random
import sys
import time
import zlib
from collections import Counter, defaultdict
from dataclasses import replace
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np
import onnx

from fusewright.core.target import usable_cores
from support.fuzz import tally
from support.fuzz.case import BACKENDS, KINDS, Case

# Seconds. A case that takes longer, shrinking included, counts as a hang.
PATIENCE = 600
_FORK = multiprocessing.get_context("fork")


def case_of(seed, args):
    """The slow checks each get a share of the seeds, unless the run is thorough."""
    dice = random.Random(f"checks of {seed}")
    kind = dice.choice([*["paths"] * 8, *["graphs"] * 3, "halves"])
    case = Case.of_seed(seed, args.kind or kind, args.batch)
    if not args.thorough:
        case = replace(
            case,
            backends=BACKENDS if dice.random() < 0.1 else ("c",),
            is_explained=case.is_explained and dice.random() < 0.1,
            optimisation=2 if dice.random() < 0.1 and not case.has_stand_in else 0,
        )
    return replace(case, backends=(args.backend,)) if args.backend else case


def trial(seed, args):
    """Whether the seed is clean, its target's name, and what fired."""
    start, fired = sum(os.times()[:4]), Counter()
    if fault := (case := case_of(seed, args)).fault(fired):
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
    return not fault, case.target.name, fired


def serve(pipe, args):
    os.environ["FUSEWRIGHT_CACHE_SIZE"] = "0"
    faulthandler.enable(sys.__stderr__)
    # IR is full of cycles, and the default would walk it again and again as it is built.
    gc.freeze()
    gc.set_threshold(200_000, 2, 2)
    while True:
        seed = pipe.recv()
        faulthandler.dump_traceback_later(PATIENCE, exit=True, file=sys.__stderr__)
        pipe.send(trial(seed, args))


class Worker:
    """A process that tries seed after seed, so that a crash or a hang is one more fault."""

    def __init__(self, args):
        self.pipe, other_end = _FORK.Pipe()
        self.process = _FORK.Process(target=serve, args=(other_end, args), daemon=True)
        self.process.start()
        other_end.close()

    def fileno(self):
        return self.pipe.fileno()


def outcomes(seeds, args, by_target):
    """Each seed that was tried, and whether it was clean."""
    idle, busy, end = [], {}, time.monotonic() + args.seconds
    while seeds or busy:
        while seeds and len(busy) < args.jobs:
            worker = idle.pop() if idle else Worker(args)
            busy[worker], seeds = seeds[0], seeds[1:]
            worker.pipe.send(busy[worker])
        for worker in wait(busy):
            seed = busy.pop(worker)
            try:
                is_clean, target, fired = worker.pipe.recv()
                by_target[target].update(fired)
                yield seed, is_clean
                idle.append(worker)
            except EOFError:
                worker.process.join()
                print(f"seed {seed}: exit code {worker.process.exitcode}", flush=True)
                yield seed, False
        seeds = seeds if time.monotonic() < end else ()
    for worker in idle:
        worker.process.terminate()
        worker.process.join()


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200, help="how many seeds")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no seed after these")
    parser.add_argument("--batch", type=int, default=5, help="the graphs of a seed's one compile")
    parser.add_argument("--kind", choices=KINDS, help="by default, each seed draws one")
    parser.add_argument("--thorough", action="store_true", help="every check on every seed")
    parser.add_argument("--backend", choices=BACKENDS, help="only this one")
    parser.add_argument("--jobs", type=int, default=usable_cores())
    parser.add_argument("--brief", action="store_true", help="one line a fault, and no shrinking")
    parser.add_argument("--keep", type=Path, help="a folder for failing models and their inputs")
    parser.add_argument(
        "--log", type=Path, help="a file that gets each seed, checksum, outcome and CPU time"
    )
    args = parser.parse_args(argv)
    by_target = defaultdict(Counter)
    tried = dict(outcomes(range(args.first, args.first + args.count), args, by_target))
    failed = sorted(seed for seed, is_clean in tried.items() if not is_clean)
    print(tally.table(by_target))
    graphs, seconds = len(tried) * args.batch, sum(os.times()[2:4])
    print(f"{graphs} graphs in {seconds:.0f} s of CPU time; {len(failed)} seeds failed", *failed)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
