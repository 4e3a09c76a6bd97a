"""The `fusewright-opt` command. It answers --help and --version before it loads the compiler."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from contextlib import nullcontext

import fusewright
from fusewright.cli import process
from fusewright.cli.main import execute
from fusewright.options import LEVELS

_HELP = """\
usage: fusewright-opt [FILE.mlir] [-p PASS,PASS{option=value}] [-o OUT.mlir]

Parse and verify IR text, run passes on it, and print it. Without a file, it reads stdin.

options:
  -p PASSES               our passes and xDSL's; LEVEL-pipeline is the passes of one level, and
                          compile is all of them; the levels are %s
  --load FILE.py          load a plug-in
  --insert-before A=B     run the passes B before the first run of A
  --insert-after A=B      run the passes B after the last run of A
  --print-pipeline        print the passes that would run, and exit
  -o OUT.mlir             write the text there, and its weights beside it
  --print-between-passes  print the IR after each pass
  --print-op-generic      print MLIR's generic form
  --time-passes           print each pass's time
  --dump-ir DIR           write the IR after each pass that changes it
  --verify-each           run the IR after each pass, and name the first that changes a result
  --input NAME=FILE.npy   an input for --verify-each, in the place of a seeded one
  --split-input-file      take each part between lines of `// -----` by itself
  --verify-diagnostics    print a verifier's error in place of the IR, and go on
  --list-passes           list our passes, and exit
  --help-all              list all of xDSL's options and passes too, and exit
  --version               print the version, and exit"""


def _run(args: argparse.Namespace) -> int:
    words = set(args.words)
    if words & {"-h", "--help"}:
        print(_HELP % ", ".join(LEVELS))
    elif "--version" in words:
        print(f"fusewright-opt {fusewright.__version__}")
    else:
        from fusewright.cli import opt_tool

        if "--list-passes" not in words:
            return opt_tool.run(["--help"] if "--help-all" in words else args.words)
        print(opt_tool.list_passes())
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    # Plug-ins come first: xDSL registers dialects before it reads its arguments.
    parser = argparse.ArgumentParser("fusewright-opt", add_help=False, allow_abbrev=False)
    parser.add_argument("--load", action="append", default=[], metavar="FILE.py")
    args, words = parser.parse_known_args(arguments)
    with process.tuned() if arguments is None else nullcontext():
        return execute(_run, argparse.Namespace(load=args.load, words=words))


if __name__ == "__main__":
    sys.exit(main())
