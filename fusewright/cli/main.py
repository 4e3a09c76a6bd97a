"""The `fusewright` command."""

from __future__ import annotations

import argparse
import io
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

import fusewright
from fusewright.cli import commands
from fusewright.extending import loading

_INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fusewright", description="An operator-fusion compiler for neural networks."
    )
    version = f"fusewright {fusewright.__version__}"
    parser.add_argument("--version", action="version", version=version)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{found.name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(found.name, help=summary, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(command=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(arguments)
    return execute(args.command, args)


def execute(command: Callable[[argparse.Namespace], int], args: argparse.Namespace) -> int:
    """A command's exit status. A user's mistake ends in a line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may be outside its encoding.
    try:
        with loading.activated(getattr(args, "load", ())):
            status = command(args)
        sys.stdout.flush()
        return status
    except fusewright.Error as error:
        print(f"fusewright: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python would report the closed pipe again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
