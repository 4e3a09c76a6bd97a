"""The flags that load plug-ins and insert passes, which both tools take."""

from __future__ import annotations

import argparse
from functools import partial
from typing import Literal

from fusewright.core.extensions import Insertion


def _insertion(side: Literal["before", "after"], text: str) -> Insertion:
    anchor, equals, passes = text.partition("=")
    if not equals or not passes.strip() or "{" in anchor:
        raise argparse.ArgumentTypeError(
            f"expected PASS=PASSES, as in fuse=my-pass, found {text!r}"
        )
    return Insertion(side, anchor.strip(), passes)


def add(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("plug-ins and passes")
    group.add_argument(
        "--load", action="append", default=[], metavar="FILE.py", help="load a plug-in"
    )
    sides: dict[Literal["before", "after"], str] = {"before": "first", "after": "last"}
    for side, which in sides.items():
        group.add_argument(
            f"--insert-{side}",
            action="append",
            dest="insertions",
            default=[],
            type=partial(_insertion, side),
            metavar="PASS=PASSES",
            help=f"run PASSES {side} the {which} run of PASS",
        )
    return group
