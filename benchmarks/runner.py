"""Race fusewright against other engines, and print a Markdown table for each suite.

The engines take turns on the same inputs with equal threads. Times are medians, "vs" columns say
how many times faster fusewright is, and "error" is its largest difference from unoptimised ONNX
Runtime, over the output's largest magnitude. A synthetic case, whose graph or weights are made up,
is marked so, and has no part in a mean of real models.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import decoders, suites, summary
from benchmarks.case import Case
from benchmarks.summary import Row
from fusewright import compiler
from fusewright.cli import main as cli
from fusewright.cli import running
from fusewright.core import files, target
from fusewright.core.errors import Error
from fusewright.core.progress import Progress
from fusewright.measure import agreement, feeds, peaks, peers, profile, race
from fusewright.options import PRECISIONS, TARGET_NAMES, Options


def _words(text: str) -> list[str]:
    return [word for word in text.split(",") if word]


def _numbers(text: str) -> list[int]:
    return [*map(int, _words(text))]


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="suites or cases; default: all but operators")
    add("--list", action="store_true", help="list the suites and their cases")
    add("--folder", type=Path, help="also run the ONNX files in this folder, on seeded inputs")
    add("--threads", type=_numbers, default=[1, 2], metavar="1,2")
    add("--against", type=_words, default=list(peers.PEERS), metavar=",".join(peers.PEERS))
    add("--unfused", action="store_true", help="also time fusewright with fusion off")
    add("--symbolic", action="store_true", help="also time it with open batch and image sizes")
    add("--tuned", action="store_true", help="also time it with measured schedules")
    add("--disable", type=_words, default=[], metavar="PASS[,PASS]")
    add("--precision", choices=PRECISIONS, default="f32")
    add("--target", choices=TARGET_NAMES, default="native")
    add("--seconds", type=running.positive, default=2.0, help="for each engine and case")
    add("--profile", action="store_true", help="also print each kernel's time")
    add("--json", type=Path, metavar="FILE", help="also write the figures to this file")
    decoders.add_arguments(parser)
    return parser


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _rows(
    name: str, case: Case, synthetic: bool, args: argparse.Namespace
) -> Iterator[tuple[int, Row]]:
    """A row for each thread count. Every engine may compile the inputs' shapes in."""
    inputs = case.feeds or feeds.complete(compiler.compile(case.model), {})
    job = peers.Job(case.model, inputs, list(inputs), precision=args.precision)
    _, expected = peers.reference(job)
    shapes = {port: array.shape for port, array in inputs.items()}
    options = Options(shapes, args.threads[0], "c", args.disable, args.precision, args.target)
    start = time.perf_counter()
    built = {race.OURS: compiler.compile_with(case.model, options)}
    seconds = time.perf_counter() - start
    for label, variant in (
        ("unfused", replace(options, disable=[*args.disable, "fuse"])),
        ("symbolic", replace(options, shapes={})),
        ("tuned", replace(options, tune=True)),
    ):
        if getattr(args, label):
            source = case.opened() if label == "symbolic" else case.model
            built[label] = compiler.compile_with(source, variant)
    for threads in args.threads:
        models = {label: model._with_threads(threads) for label, model in built.items()}
        contenders = {label: race.contender(model, inputs) for label, model in models.items()}
        model = models[race.OURS]
        for peer in args.against:
            try:
                contenders[peer] = peers.PEERS[peer](replace(job, threads=threads))
            except peers.PeerError as error:
                _note(f"{name}: {error}")
        for label, floor in case.floors.items():
            call = floor(target.resolve(args.target), threads)
            contenders[label] = peers.Contender(label, call, None)
        tolerance = agreement.tolerance_for(model, args.precision)
        results = race.race(contenders, expected, tolerance, args.seconds)
        if args.profile:
            with Progress() as progress:
                module = compiler.lower(case.model, options, "loop", progress)
            kernels = profile.profile(model, inputs, module, args.seconds)
            most = peaks.measure(target.resolve(args.target), threads)
            print(f"### {name}, threads={threads}\n\n{profile.table(kernels, most)}\n", flush=True)
        yield threads, Row(name, model.report.kernel_count, seconds, results, synthetic)


def _machine(args: argparse.Namespace) -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    versions = (f"{name} {peers.load(name).__version__.partition('-')[0]}" for name in args.against)
    return ", ".join(
        [
            found[1] if found else platform.machine(),
            f"{target.usable_cores()} cores",
            f"target {target.resolve(args.target).name}",
            args.precision,
            *versions,
        ]
    )


def run(args: argparse.Namespace) -> int:
    if args.decoder:
        return decoders.run(args)
    chosen = suites.select(suites.all_suites(args.folder), args.names)
    if args.list:
        print("\n".join(f"{suite}: {' '.join(cases)}" for suite, cases in chosen.items()))
        return 0
    os.environ["FUSEWRIGHT_CACHE_SIZE"] = "0"  # The compile times are cold ones.
    machine = _machine(args)
    print(f"{machine}\n", flush=True)
    failed, records = [], []
    headline: dict[int, list[Row]] = defaultdict(list)
    for suite, cases in chosen.items():
        by_threads: dict[int, list[Row]] = defaultdict(list)
        for name, build in cases.items():
            _note(f"running {name}")
            try:
                for threads, row in _rows(name, build(), suites.is_synthetic(suite, build), args):
                    by_threads[threads].append(row)
            except Error as error:
                _note(f"{name}: {error}")
                failed.append(name)
        for threads, rows in by_threads.items():
            print(f"## {suite}, threads={threads}\n\n{summary.table(rows)}\n", flush=True)
            failed += [row.case for row in rows if row.speed_against(race.OURS) is None]
            if suite in suites.HEADLINE:
                headline[threads] += [row for row in rows if not row.synthetic]
            for row in rows:
                results = {name: race.as_json(result) for name, result in row.results.items()}
                record = {"suite": suite, "threads": threads, **row._asdict(), "results": results}
                records.append(record)
    if all(suite in chosen for suite in suites.HEADLINE):
        for threads, rows in headline.items():
            print(f"## real models, threads={threads}\n\n{summary.table(rows)}\n", flush=True)
    if args.json:
        files.write(args.json, json.dumps({"machine": machine, "rows": records}, indent=2).encode())
    if failed:
        raise Error(f"these failed or gave wrong results: {', '.join(dict.fromkeys(failed))}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return cli.execute(run, build_parser().parse_args(arguments))
