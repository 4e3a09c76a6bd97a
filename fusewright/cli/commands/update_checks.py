"""Write a lit test's CHECK lines from what its RUN lines print.

It runs those lines in bash, and replaces the CHECK lines that the file has. Other comments stay.
"""

from __future__ import annotations

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tests", nargs="+", type=Path, metavar="TEST.mlir")


def run(args: argparse.Namespace) -> int:
    from fusewright.debugging import check_lines

    for path in args.tests:
        print(f"{path}: {'updated' if check_lines.update(path) else 'unchanged'}")
    return 0
