"""Show what fused, and why the rest did not.

FILE is a model, or a report to summarise: a fusion_result.json, a group listing, a fusion switch
file, or this command's JSON.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from fusewright.cli import flags
from fusewright.core import files
from fusewright.core import text as texts
from fusewright.core.errors import OptionError
from fusewright.explaining import prose, reports
from fusewright.explaining.reports import Facts
from fusewright.formats import fusion_result, group_listing

if TYPE_CHECKING:
    from fusewright.explaining.analysis import Analysis
    from fusewright.options import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_compile_flags(parser, "FILE")
    parser.add_argument(
        "--format", choices=("text", "groups", "fusion-result", "json", "html"), default="text"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="PATH", help="default: stdout")
    focus = parser.add_mutually_exclusive_group()
    focus.add_argument("--node", metavar="NAME", help="tell one node's story")
    focus.add_argument("--against", metavar="FILE", help="compare with another report or model")
    parser.add_argument(
        "--profile", action="store_true", help="also build the C, run it, and time each kernel"
    )
    for flag, what in (("--fuse", "in one kernel"), ("--split", "kept apart")):
        parser.add_argument(
            flag,
            action="append",
            default=[],
            metavar="A,B",
            help=f"show the model with node A and its reader B {what}, beside how it was",
        )


def run(args: argparse.Namespace) -> int:
    if args.node is not None and args.format != "text":
        raise OptionError("--node writes text; leave out --format")
    if args.against is not None and args.format not in ("text", "json"):
        raise OptionError("--against writes text or json; choose one of those for --format")
    data = _written(args).encode(errors="backslashreplace")
    if args.output is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    else:
        files.write(args.output, data)
    return 0


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _written(args: argparse.Namespace) -> str:
    facts, analysis = _read(args.model, args)
    if args.against is not None:
        found = reports.comparison(facts, _read(args.against, args)[0])
        is_json = args.format == "json"
        return _lines([json.dumps(found, indent=2)] if is_json else reports.comparison_text(found))
    explanation = facts.explanation
    match args.format:
        case "text" if args.node is not None:
            if explanation is None:
                raise OptionError(f"--node needs a model, and {facts.name} is a report")
            return _lines(prose.story(explanation, args.node))
        case "text":
            return _lines(prose.report(explanation) if explanation else reports.summary_text(facts))
        case "json" if explanation:
            return explanation.to_json()
        case "json":
            return _lines([json.dumps(reports.summary(facts), indent=2)])
        case "groups" if facts.listing is not None:
            return group_listing.write(facts.listing)
        case "fusion-result" if facts.records is not None:
            return fusion_result.write(facts.records)
        case "html" if analysis:
            from fusewright.explaining import html

            return html.page(analysis)
    raise OptionError(f"{facts.name} does not hold what --format {args.format} needs; give a model")


def _read(name: str, args: argparse.Namespace) -> tuple[Facts, Analysis | None]:
    from fusewright.frontends import hub
    from fusewright.runtime import image

    path: Path = hub.locate(name)
    data = texts.contents(path)
    if data.startswith(image.MAGIC):
        raise OptionError(f"{name} is a saved model; explain the model that it was made from")
    if (kind := texts.format_of(data)) in reports.FORMATS:
        assert kind is not None
        if (args.fuse or args.split) and name == args.model:
            raise OptionError(f"--fuse and --split need a model, and {name} is a report")
        return reports.read(kind, texts.decode(data), name), None
    del data
    saved_as = args.save_schedule if name == args.model else None
    analysis = _analyse(path, flags.tuned(flags.options_of(args, path), path, saved_as), args)
    return Facts.of(name, analysis.explanation), analysis


def _analyse(path: Path, given: Options, args: argparse.Namespace) -> Analysis:
    from fusewright.core.cases import FIRST_CASE
    from fusewright.core.progress import Progress
    from fusewright.explaining import measuring, trials
    from fusewright.explaining.analysis import analyse
    from fusewright.measure import timing

    runs: list[measuring.Run] = []

    def analysed(options: Options, is_shown: bool) -> Analysis:
        with_text, fed, case = is_shown and args.format == "html", None, FIRST_CASE
        if args.profile:
            runs.append(run := measuring.Run.of(path, options))
            fed, case = run.shapes, run.case
        with Progress() as progress:
            analysis = analyse(path, options, progress, with_text, fed, case)
        if args.profile:
            measuring.add_profile(analysis, run)
        return analysis

    requests = [*(f"--fuse {x}" for x in args.fuse), *(f"--split {x}" for x in args.split)]
    before = analysed(given, not requests)
    if not requests:
        return before
    after = analysed(trials.forced(before, args.fuse, args.split), True)
    trials.require_splits(after.explanation, args.split)
    times = [x.median for x in timing.interleave(runs, measuring.SECONDS)] if runs else [None] * 2
    sides = before.explanation, after.explanation
    after.explanation.what_if = trials.compared(requests, sides, times)
    return after
