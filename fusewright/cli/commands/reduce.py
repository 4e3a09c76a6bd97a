"""Shrink an ONNX model that fails to a few nodes that fail in the same way.

A model fails if compiling or running it with these flags ends in an error or a crash, or if its
outputs are not those of ONNX Runtime. The values at each cut become inputs, which are saved too.
"""

from __future__ import annotations

import argparse
import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from fusewright.cli import flags, running
from fusewright.core.debug import Debug
from fusewright.core.errors import OptionError
from fusewright.core.text import one_line


def _command(text: str) -> list[str]:
    if not (words := shlex.split(text)):
        raise argparse.ArgumentTypeError("expected a command")
    return words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_compile_flags(parser)
    running.add_input_flags(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="SMALL.onnx",
        help="the small model; its inputs go beside it, in SMALL.npz",
    )
    parser.add_argument(
        "--test",
        type=_command,
        metavar="COMMAND",
        help="your own test: it gets a model's path, and exits with a status other than 0 if "
        "that model fails",
    )


def run(args: argparse.Namespace) -> int:
    from fusewright.frontends import hub
    from fusewright.reducing import failures, shrinking

    def say(text: str) -> None:
        print(f"fusewright: {text}", file=sys.stderr)

    options = flags.tuned_options(args)
    path = hub.locate(args.model)
    if not args.output.parent.is_dir() or args.output.resolve() == path.resolve():
        raise OptionError(f"cannot write {args.output}: name a new file, in a folder that exists")
    case = shrinking.reproducer_of(path, options.shapes, partial(running.given_inputs, args.input))
    debug = Debug(args.verify_each, tolerance=args.tolerance)
    failure_of = (
        partial(failures.of_command, args.test)
        if args.test
        else partial(failures.of_compiler, replace(options, shapes={}, debug=debug), args.tolerance)
    )
    small, failure, trials = shrinking.reduce(case, failure_of, say)
    inputs = failures.save(small, args.output)

    nodes = small.model.graph.node
    print(f"Kept {len(nodes)} of {len(case.model.graph.node)} nodes, in {trials} trials:")
    for node in nodes:
        print(f"  {one_line(node.op_type)} {node.name or next(iter(node.output), '')!r}")
    print(f"They fail so: {failure.text}")
    if args.test:
        again = [*args.test, args.output]
    else:
        again = ["fusewright", "run", args.output, "--input", inputs, *_compile_flags(args)]
        again += ["--check"] if failure.kind == failures.DISAGREEMENT else []
    print(f"To reproduce it:\n  {shlex.join(map(str, again))}")
    return 0


def _compile_flags(args: argparse.Namespace) -> list[str]:
    """Give the command's own flags, without those that the small model no longer needs."""
    parser = argparse.ArgumentParser(add_help=False)
    for names in ("-o", "--output"), ("--input",), ("--shape",):
        parser.add_argument(*names)
    words = parser.parse_known_args(args.words[1:])[1]
    words.remove(args.model)
    return words
