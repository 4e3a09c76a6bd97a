"""Compile a model, show what fused, run it and check the result."""

from __future__ import annotations

import argparse
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import onnx

import fusewright
from fusewright.cli import main as cli
from fusewright.cli import running
from fusewright.core.errors import OptionError
from fusewright.core.report import Report
from fusewright.core.target import usable_cores
from fusewright.frontends.torch.sources import is_archive
from fusewright.measure import agreement, feeds, peers, race, tables
from fusewright.measure.layers import Layers

_WIDTH = 100
_SECONDS = 0.5


def small_network() -> onnx.ModelProto:
    """An image classifier: a convolutional stem, a residual block and a transformer block."""
    net = Layers()
    x = net.Relu(net.conv_norm(net.input((1, 3, 96, 96), name="image"), (3, 32), 3, 2))
    x = net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    x = net.Relu(net.Add(x, net.conv_norm(net.silu(net.conv_norm(x, (32, 32), 3)), (32, 32), 3)))
    patches = net.Reshape(net.conv(x, (32, 96), 3, 2), [1, 96, -1])
    x = net.transformer_block(net.Transpose(patches, perm=[0, 2, 1]), 96, heads=3)
    return net.model(net.Softmax(net.linear(net.ReduceMean(x, axes=[1], keepdims=0), 96, 10)))


def _kernels(report: Report) -> str:
    """Kernels with the same ops share a line."""
    kinds = Counter(" ".join(node.op_type for node in group.nodes) for group in report.groups)
    return "\n".join(
        textwrap.fill(
            ops or "(a copy)", _WIDTH, initial_indent=f"{n:5} x ", subsequent_indent=" " * 8
        )
        for ops, n in kinds.items()
    )


def show(args: argparse.Namespace) -> int:
    source = running.file_for_peers(args.model) if args.model else small_network()
    if is_archive(source):
        raise OptionError(f"the demo takes ONNX; try `fusewright bench {source} --against torch`")
    print(f"Compiling {args.model or 'a small image classifier with seeded weights'}", flush=True)
    start = time.perf_counter()
    model = fusewright.compile(source)
    seconds = time.perf_counter() - start
    inputs = feeds.complete(model, {})
    job = peers.Job(source, inputs, threads=usable_cores())
    nodes, kernels = len(job.proto().graph.node), model.report.kernel_count
    print(f"\n{nodes} nodes became {kernels} kernels of C in {seconds:.1f} s:\n")
    print(_kernels(model.report))

    contenders = {race.OURS: race.contender(model, inputs)}
    with suppress(peers.PeerError):
        contenders["onnxruntime"] = peers.PEERS["onnxruntime"](job)
    oracle, expected = peers.reference(job)
    tolerance = agreement.tolerance_for(model)
    listed = feeds.spell_all(inputs)
    print(f"\nRunning on seeded inputs ({listed}), with threads={job.threads}:\n", flush=True)
    results = race.race(contenders, expected, tolerance, _SECONDS)
    for result in results.values():
        print(f"  {result.title:<22}{tables.duration(result.timing.median):>9}")

    verdict = agreement.compare(model.run(inputs), expected, tolerance)
    outcome = agreement.describe(verdict, oracle, tolerance)
    if not verdict.agrees:
        raise fusewright.Error(outcome)
    print(f"\n{outcome}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m fusewright.cli.demo", description=__doc__)
    parser.add_argument(
        "model",
        nargs="?",
        metavar="MODEL",
        help="an ONNX file, or hf:owner/repo/file.onnx; default: a small built-in network",
    )
    return cli.execute(show, parser.parse_args(arguments))


if __name__ == "__main__":
    sys.exit(main())
