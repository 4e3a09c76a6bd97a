"""Compile a model and run it once.

It prints a line about each output. Inputs that are not given get seeded values.
"""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fusewright.cli import flags, running
from fusewright.core import files
from fusewright.core.errors import Error
from fusewright.core.text import one_line

if TYPE_CHECKING:
    import onnx

    from fusewright.core.dtypes import Array
    from fusewright.measure.agreement import Tolerance
    from fusewright.measure.peers import Job
    from fusewright.options import Options

_VALUES_SHOWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_compile_flags(parser)
    running.add_input_flags(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="OUT.npz", help="save the outputs")
    parser.add_argument(
        "--check",
        action="store_true",
        help="compare with ONNX Runtime or, without it, with onnx.reference; or with eager PyTorch",
    )


def run(args: argparse.Namespace) -> int:
    from fusewright import compiler
    from fusewright.measure import agreement, feeds, peers

    path = running.file_for_peers(args.model) if args.check else None
    options = flags.tuned_options(args)
    model = compiler.compile_with(args.model, options)
    inputs = running.feeds_of(args, model)
    outputs = model.run(inputs)
    if args.output:
        files.write(args.output, lambda file: feeds.save(file, outputs))
    for name, array in feeds.as_arrays(outputs).items():
        print(f"{one_line(name)}: {feeds.spell(array)} = {_preview(array)}")
    if path:
        oracle, expected = peers.reference(job := running.job_of(args, path, model, inputs))
        tolerance = running.tolerance_of(args, model)
        verdict = agreement.compare(outputs, expected, tolerance)
        outcome = agreement.describe(verdict, oracle, tolerance)
        if not verdict.agrees:
            raise Error("\n  ".join([outcome, *_parting(options, job, tolerance)]))
        print(outcome)
    return 0


def _parting(options: Options, job: Job, tolerance: Tolerance) -> list[str]:
    """Give lines that say at which node the engines first differ, if the model is ONNX."""
    from fusewright import compiler
    from fusewright.core.debug import Debug
    from fusewright.frontends.torch.sources import is_archive
    from fusewright.measure import parting

    options = replace(options, debug=Debug())

    def run_whole(model: onnx.ModelProto) -> dict[str, Any]:
        return compiler.compile_with(model, options).run(job.feeds)

    if is_archive(job.model):
        return []
    print("fusewright: the results differ; looking for the first node that does", file=sys.stderr)
    return parting.describe(job, run_whole, tolerance)


def _preview(array: Array) -> str:
    first = array.flat[:_VALUES_SHOWN].tolist()
    shown = [f"{value:.6g}" if isinstance(value, float) else repr(value) for value in first]
    return f"[{', '.join(shown + ['...'] * (array.size > len(shown)))}]"
