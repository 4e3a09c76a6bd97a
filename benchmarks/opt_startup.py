"""How long `fusewright-opt` takes on a tiny input, beside `xdsl-opt` on one like it.

python -m benchmarks.opt_startup [--rounds N]
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sysconfig
import time
from pathlib import Path

from fusewright.measure import tables

_FUNCTION = "func.func @f(%x: {0}) -> {0} {{\n  %y = {1}\n  func.return %y : {0}\n}}"
_THEIRS = _FUNCTION.format("f32", "arith.negf %x : f32")
_OURS = _FUNCTION.format("!graph.tensor<f32[4]>", "graph.neg %x : f32[4]")
# For each tool, its input and its passes.
_CASES = {
    "an empty module": (("builtin.module {}", ""),) * 2,
    "one op": ((_THEIRS, ""), (_OURS, "")),
    "one op and a pass": ((_THEIRS, "cse"), (_OURS, "merge-duplicates")),
}


def _seconds(tool: str, text: str, passes: str) -> tuple[float, float]:
    """On the clock, and of the CPU."""
    command = [str(Path(sysconfig.get_path("scripts"), tool)), "-p", passes]
    start, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, input=text.encode(), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    rounds, rows = parser.parse_args().rounds, []
    for name, (theirs, ours) in _CASES.items():
        # The first round writes the bytecode.
        _, *turns = (
            (*_seconds("xdsl-opt", *theirs), *_seconds("fusewright-opt", *ours))
            for _ in range(1 + rounds)
        )
        wall, cpu, our_wall, our_cpu = map(statistics.median, zip(*turns))
        times = map(tables.duration, (wall, our_wall))
        rows.append([name, *times, f"{our_wall / wall:.2f}", f"{our_cpu / cpu:.2f}"])
    print(tables.table(["case", "xdsl-opt", "fusewright-opt", "ratio", "ratio of CPU time"], rows))


if __name__ == "__main__":
    main()
