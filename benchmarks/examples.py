"""The time of each kernel or algorithm in examples/plugins, over that of the built-in way.

python -m benchmarks.examples [NAME ...] [--threads N]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import fusewright
from benchmarks import published
from benchmarks.case import Case
from fusewright.measure import agreement, tables, timing
from fusewright.measure.net import Net

_FOLDER = Path(__file__).parents[1] / "examples" / "plugins"


def _attention(is_own: bool) -> Case:
    net = Net()
    q, k, v = (net.input((8, 1500, 64)) for _ in range(3))
    if is_own:
        return Case(net.model(net.FlashAttention(q, k, v, domain="com.example")), net.feeds)
    scores = net.Mul(net.MatMul(q, net.Transpose(k, perm=[0, 2, 1])), 0.125)
    return Case.of(net, net.MatMul(net.Softmax(scores), v))


def _sparse(_: bool) -> Case:
    net = Net()
    weights = np.where(net.rng.random((1024, 1024)) < 0.1, net.random(1024, 1024), 0)
    return Case.of(net, net.MatMul(weights, net.input((1024, 256))))


# The plug-in's file, and the case with it and without it.
_CASES: dict[str, tuple[str, Callable[[bool], Case]]] = {
    "flash": ("flash", _attention),
    "csr": ("csr", _sparse),
    "intrinsics": ("intrinsics", lambda _: published.minilm()),
    "post_dominators_minilm": ("post_dominators", lambda _: published.minilm()),
    "post_dominators_resnet50": ("post_dominators", lambda _: published.resnet50()),
}


def _row(name: str, threads: int) -> list[str]:
    plugin, build = _CASES[name]
    calls, kernels = [], []
    for plugins in ([_FOLDER / f"{plugin}.py"], []):
        source, inputs, _ = build(bool(plugins))
        shapes = {port: array.shape for port, array in (inputs or {}).items()}
        model = fusewright.compile(source, shapes=shapes, threads=threads, plugins=plugins)
        calls.append(partial(model.run, inputs or {}))
        kernels.append(str(model.report.kernel_count))
    found, expected = ({str(n): x for n, x in enumerate(call().values())} for call in calls)
    verdict = agreement.compare(found, expected, agreement.tolerance_for(model))
    own, built_in = (result.median for result in timing.interleave(calls, 2))
    ratio = f"{own / built_in:.2f}" if verdict.agrees else "wrong"
    return [name, *kernels, *map(tables.duration, (own, built_in)), ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(_CASES))
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    header = ["example", "its kernels", "ours", "its time", "ours", "ratio"]
    print(tables.table(header, [_row(name, args.threads) for name in args.names or _CASES]))


if __name__ == "__main__":
    main()
