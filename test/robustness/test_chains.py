"""Long chains of nodes: nothing recurses along one."""

import inspect
import sys
from contextlib import contextmanager

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli.main import main
from support.graphs import Net, assert_agree, run_onnxruntime

ELEMENTWISE = [
    lambda net, x: net.Add(x, "row"),
    lambda net, x: net.Abs(x),
    lambda net, x: net.Neg(x),
    lambda net, x: net.Max(x, "x"),
]
REINDEXING = [
    lambda net, x: net.Transpose(x, perm=[1, 0]),
    lambda net, x: net.Reshape(x, "shape"),
    lambda net, x: net.Pad(x, "grow"),
    lambda net, x: net.Pad(x, "cut"),
]
CHAINS = {
    "elementwise": ELEMENTWISE,
    "reindexing": REINDEXING,
    "collapsing": [lambda net, x: net.Transpose(x, perm=[1, 0])],
    "mixed": [*ELEMENTWISE * 24, *REINDEXING[:2], lambda net, x: net.MatMul(x, "shuffle")],
}


def chain(kind, length):
    """Its values are small integers, so that no error adds up."""
    net = Net()
    x = net.input(net.rng.integers(-9, 9, (4, 6)).astype(np.float32), name="x")
    constants = {
        "row": np.arange(6, dtype=np.float32) - 2,
        "shuffle": np.eye(6, dtype=np.float32)[::-1],
        "shape": np.array([4, 6]),
        "grow": np.array([0, 1, 0, 0]),
        "cut": np.array([0, -1, 0, 0]),
    }
    net.initializers += map(onnx.numpy_helper.from_array, constants.values(), constants)
    for place in range(length):
        x = CHAINS[kind][place % len(CHAINS[kind])](net, x)
    return net.model(x), net.feeds


@contextmanager
def shallow_stack(frames):
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def through_everything(kind, length, folder):
    model, feeds = chain(kind, length)
    source, text = str(folder / "chain.onnx"), str(folder / "chain.mlir")
    onnx.save(model, source)
    assert main(["explain", source, "-o", str(folder / "explained")]) == 0
    assert f"{length:,} nodes in" in (folder / "explained").read_text()
    assert main(["compile", source, "--emit", "graph", "-o", text]) == 0
    fusewright.compile(text).save(folder / "saved")
    for backend in ("c", "interpreter"):
        compiled = fusewright.compile(folder / "saved", backend=backend)
        assert_agree(compiled.run(feeds), run_onnxruntime(model, feeds), tolerance=0)


@pytest.mark.parametrize("kind", CHAINS)
def test_a_chain_is_longer_than_the_stack_is_deep(kind, tmp_path):
    through_everything(kind, 2, tmp_path)  # Imports need a deep stack.
    with shallow_stack(130):
        through_everything(kind, 160, tmp_path)


@pytest.mark.slow
def test_a_chain_of_20000_nodes_compiles():
    model, feeds = chain("mixed", 20_000)
    assert_agree(fusewright.compile(model).run(feeds), run_onnxruntime(model, feeds), tolerance=0)
