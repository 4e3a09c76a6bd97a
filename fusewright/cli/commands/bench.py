"""Time a model, alone or beside other engines.

The engines take turns, with the same inputs and the same number of threads, and each one's
outputs are checked against unoptimised ONNX Runtime, or eager PyTorch for a .pt2 file.
"""

from __future__ import annotations

import argparse
import json
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fusewright.cli import flags, running
from fusewright.core.debug import Debug
from fusewright.core.errors import Error

if TYPE_CHECKING:
    from fusewright.core.dtypes import Array
    from fusewright.measure.race import Result
    from fusewright.options import Options
    from fusewright.runtime.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_compile_flags(parser)
    running.add_input_flags(parser)
    parser.add_argument(
        "--against",
        action="extend",
        default=[],
        type=lambda text: [name.strip().lower() for name in text.split(",")],
        metavar="onnxruntime,openvino",
        help="other engines to time; for a .pt2 file, torch and inductor",
    )
    parser.add_argument(
        "--seconds", type=running.positive, default=2.0, help="for each engine; default: 2"
    )
    parser.add_argument("--profile", action="store_true", help="also time each kernel")
    parser.add_argument("--json", action="store_true", help="print JSON, not tables")


def run(args: argparse.Namespace) -> int:
    from fusewright import compiler
    from fusewright.measure import agreement, peers, race
    from fusewright.measure.feeds import as_arrays
    from fusewright.options import thread_count

    for name in args.against:
        peers.load(name)
    path = running.file_for_peers(args.model) if args.against else None
    engines = peers.engines_for(path, args.against) if path else {}
    start = time.perf_counter()
    options = flags.tuned_options(args)
    model = compiler.compile_with(args.model, options)
    record: dict[str, Any] = {
        "model": args.model,
        "threads": thread_count(args.threads),
        "kernel_count": model.report.kernel_count,
        "compile_seconds": time.perf_counter() - start,
    }
    feeds, tolerance = running.feeds_of(args, model), running.tolerance_of(args, model)
    contenders = {race.OURS: race.contender(model, feeds)}
    oracle, expected = None, None
    if path:
        job = running.job_of(args, path, model, feeds)
        oracle, expected = peers.reference(job)
        contenders |= {name: engine(job) for name, engine in engines.items()}
    profile, profile_table = _profile(args, options, model, feeds) if args.profile else ({}, "")
    results = race.race(contenders, expected, tolerance, args.seconds)

    if args.json:
        record["inputs"] = {name: list(x.shape) for name, x in as_arrays(feeds).items()}
        record["reference"] = oracle
        record["engines"] = {name: race.as_json(result) for name, result in results.items()}
        print(json.dumps(record | profile, indent=2))
    else:
        title = (
            "{model}: kernels {kernel_count}, threads {threads}, ready in {compile_seconds:.1f} s"
        )
        parts = [title.format(**record), _table(results), profile_table]
        print("\n\n".join(filter(None, parts)))
    if oracle and (verdict := results[race.OURS].verdict) and not verdict.agrees:
        raise Error(agreement.describe(verdict, oracle, tolerance))
    return 0


def _table(results: Mapping[str, Result]) -> str:
    from fusewright.measure import race, tables

    ours = results[race.OURS].timing.median
    header = ["engine", "median", "fastest", "spread", "runs"]
    rows = []
    for name, (title, timing, verdict) in results.items():
        times = map(tables.duration, (timing.median, timing.fastest))
        rows.append([title, *times, f"{timing.spread:.0%}", str(timing.runs)])
        if verdict:
            error = f"{verdict.error:.1e}" if math.isfinite(verdict.error) else "all"
            rows[-1].append("" if name == race.OURS else f"{timing.median / ours:.2f}x")
            rows[-1].append(error if verdict.agrees else f"{error} (wrong)")
    return tables.table([*header, "our speed", "error"][: len(rows[0])], rows)


def _profile(
    args: argparse.Namespace, options: Options, model: Model, feeds: Mapping[str, Array]
) -> tuple[dict[str, Any], str]:
    """The profile as JSON, and as a table."""
    from fusewright import compiler
    from fusewright.core import target
    from fusewright.core.progress import Progress
    from fusewright.measure import peaks, profile
    from fusewright.options import thread_count

    case, model = model._case_of(feeds)
    with Progress() as progress:
        options = replace(options, debug=Debug())  # The compile was watched.
        module = compiler.lower(args.model, options, "loop", progress, case)
    kernels = profile.profile(model, feeds, module, args.seconds)
    most = peaks.measure(target.resolve(args.target), thread_count(args.threads))
    record = {
        "peaks": {"flops_per_second": most.operations, "bytes_per_second": most.traffic},
        "kernels": [
            {
                "nodes": [{"name": node.label, "op_type": node.op_type} for node in nodes],
                "seconds": seconds,
                "flops": work and work.operations,
                "bytes": work and work.traffic,
            }
            for nodes, seconds, work in kernels
        ],
    }
    return record, profile.table(kernels, most)
