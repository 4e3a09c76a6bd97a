"""Loops whose last axis is an open size: cut where their indices bend, and masked at their ends."""

import numpy as np
import pytest

import fusewright
from support.graphs import Net, assert_agree, run_onnxruntime

WIDTHS = (1, 2, 3, 15, 16, 17, 40, 8200)


@pytest.mark.parametrize(
    ("backend", "dtype"),
    [
        ("c", np.float32),
        ("interpreter", np.float32),
        pytest.param("c", np.uint8, marks=pytest.mark.slow),
        pytest.param("c", np.float16, marks=pytest.mark.slow),
    ],
)
def test_bent_indices(backend, dtype):
    net, modes = Net(), ("edge", "reflect", "wrap")
    x = net.input(np.zeros((2, 9), dtype), [2, "n"])
    outputs = [net.Pad(x, np.array([0, 3, 0, 20]), mode=mode) for mode in modes]
    outputs.append(net.Tile(x, np.array([1, 3])))
    outputs.append(net.Reshape(net.Concat(x, x, axis=1), np.array([-1])))
    model = fusewright.compile(net.model(*outputs), backend=backend)
    for width in WIDTHS[: None if backend == "c" else -1]:
        rows = net.rng.integers(0, 200, (2, width)).astype(dtype)
        expected = [np.pad(rows, ((0, 0), (3, 20)), mode) for mode in modes]
        expected += [np.tile(rows, (1, 3)), np.hstack([rows, rows]).ravel()]
        assert_agree(model.run({x: rows}), dict(zip(outputs, expected)), 0)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.bool_])
def test_narrow_transposes(dtype):
    net = Net()
    values = net.rng.integers(-100, 100, (37, 50)).clip(0).astype(dtype)
    net.check(net.Transpose(net.input(values)), tolerance=0)


def test_strided_windows():
    net = Net()
    x = net.input((1, 2, 9), [1, 2, "n"])
    pools = (net.MaxPool(x, kernel_shape=[3], strides=[n], pads=[1, 1]) for n in (2, 3, 4))
    model = net.model(*pools)
    compiled = fusewright.compile(model)
    for width in WIDTHS:
        feeds = {x: net.random(1, 2, width)}
        assert_agree(compiled.run(feeds), run_onnxruntime(model, feeds), 0)


@pytest.mark.parametrize(("turned", "half"), [(0, 8), (0, "half"), (12, "half")])
def test_rotary_embedding_with_an_open_head(turned, half):
    net = Net(23)
    x = net.input((2, 3, 5, 16), ["batch", 3, "tokens", "head"])
    tables = [net.input((9, turned // 2 or 8), [9, half]) for _ in range(2)]
    places = net.input(net.rng.integers(0, 9, (2, 5)), [None, None])
    model = net.check(net.RotaryEmbedding(x, *tables, places, rotary_embedding_dim=turned))
    with pytest.raises(fusewright.Error, match="RotaryEmbedding"):
        model.run(net.feeds | {x: net.random(2, 3, 5, 10)})
