"""The flags that watch the passes, which both tools take."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from fusewright.cli import running
from fusewright.core.debug import Debug


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("debugging")
    group.add_argument(
        "--verify-each",
        action="store_true",
        help="verify and run the IR after each pass, and name the first that changes a result",
    )
    group.add_argument("--time-passes", action="store_true", help="print each pass's time")
    group.add_argument(
        "--dump-ir", type=Path, metavar="DIR", help="write the IR after each pass that changes it"
    )


def of(args: argparse.Namespace) -> Debug:
    """Gather the flags. --verify-each also uses the command's --input and --tolerance, if any."""
    if not args.verify_each:
        return Debug(False, args.time_passes, args.dump_ir)
    inputs = partial(running.given_inputs, getattr(args, "input", ()))
    return Debug(True, args.time_passes, args.dump_ir, inputs, getattr(args, "tolerance", None))
