"""Paired products are as accurate as plain ones, on any operands."""

from dataclasses import replace

import numpy as np
import pytest

import fusewright
from fusewright.core import target as targets
from fusewright.dialects import tile
from support import upstream
from support.graphs import Net, assert_agree, run_onnxruntime
from support.lowering import lowered, saved_as_portable

DEPTH, COLUMNS = 400, 576
pytestmark = pytest.mark.skipif(
    targets.resolve("native").machine != "x86_64", reason="the widths are those of x86-64"
)


@pytest.fixture(autouse=True)
def adders(monkeypatch):
    monkeypatch.setattr(targets, "has_adders", lambda: True)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def powers(low, high, *shape):
    return (10 ** np.random.default_rng(1).uniform(low, high, shape)).astype(np.float32)


def multiplier(weights, refusal=None, **options):
    net = Net()
    x = net.input((1, len(weights)), ["rows", len(weights)], name="x")
    model = fusewright.compile(net.model(net.MatMul(x, weights)), **options)
    (outcome,) = model.report.passes["pair-products"].matches
    assert refusal in outcome.reason if refusal else outcome.reason is None
    return lambda rows: next(iter(model.run({"x": rows}).values()))


@pytest.fixture(scope="module", params=["c", "interpreter"])
def backend(request):
    return request.param


def assert_each_close(found, a, b):
    """Each result is held to the sizes of its own products, which is what bounds a plain sum."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    assert (np.abs(found - a @ b) <= 2e-5 * np.sqrt(a**2 @ b**2) + 1e-44).all()


def test_rows_columns_and_depth_of_any_scale(backend):
    depth = powers(-6, 6, DEPTH)
    b = normal(DEPTH, COLUMNS) * powers(-6, 6, COLUMNS) / depth[:, None]
    b[:, 3] = b[7] = 0
    multiply = multiplier(b, backend=backend)
    for count in (1, 4, 5, 37):
        a = normal(count, DEPTH, seed=count) * powers(-22, 22, count, 1) * depth
        a[2:3], a[:, 7] = 0, 1e30
        found = multiply(a)
        assert_each_close(found, a, b)
        assert not found[:, 3].any()


def test_outliers_and_operands_of_one_sign(backend):
    b = np.abs(normal(3072, COLUMNS))
    b[::97, ::5] *= 1000
    a = np.abs(normal(6, 3072))
    a[0, :2], a[1, 12], a[2], a[3, 1:] = 1e6, -1e9, 1, 0
    found, expected = multiplier(b, backend=backend)(a), a.astype(np.float64) @ b
    assert (np.abs(found - expected).max(axis=1) <= 2e-5 * np.abs(expected).max(axis=1)).all()


@pytest.mark.parametrize("depth", [DEPTH, 6000])
def test_infinities_and_nan_reach_their_own_rows_alone(depth, backend):
    a, b = normal(13, depth), normal(depth, COLUMNS)
    b[0, :9] = 0
    multiply = multiplier(b, backend=backend)
    clean = multiply(a)
    a[0, 0], a[3, 1], a[6, -1], a[7, 5], a[12, :2] = np.inf, -np.inf, np.inf, np.nan, np.inf
    lost = ~np.isfinite(a).all(axis=1)
    found = multiply(a)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(found[lost], (a[lost, :, None] * b).sum(axis=1))
    np.testing.assert_array_equal(found[~lost], clean[~lost])


def test_weights_that_are_not_finite_or_mostly_zero_are_left_alone():
    # No narrower type holds a third, so the weights are still f32 when the pass sees them.
    a, b = normal(30, DEPTH), np.eye(DEPTH, COLUMNS, dtype=np.float32) / 3
    found = multiplier(b, "most weights are 0", backend="interpreter")(a)
    np.testing.assert_array_equal(found[:, :DEPTH], a * b[0, 0])
    b = normal(DEPTH, COLUMNS)
    b[4, 5] = np.inf
    assert np.isinf(multiplier(b, "not finite", backend="interpreter")(a)[:, 5]).all()


@pytest.mark.parametrize("where", [np.s_[::2, 3], np.s_[5, 3]], ids=["column", "weight"])
def test_a_few_large_weights_cost_other_columns_no_digits(where):
    a, b = normal(30, DEPTH, seed=1), normal(DEPTH, COLUMNS)
    b[where] *= 1e6
    assert_each_close(multiplier(b, "dwarf the rest", backend="interpreter")(a), a, b)


def layers(net):
    """Two products with one epilogue, the depth of the second in two axes."""
    x = net.input((1, 8, 50, 29))
    image = net.Conv(net.Reshape(x, [1, DEPTH, 29, 1]), net.weight(COLUMNS, DEPTH, 1, 1))
    rows = net.Reshape(net.Transpose(net.Tanh(x), perm=[0, 3, 2, 1]), [29, DEPTH])
    product = net.MatMul(rows, net.weight(DEPTH, COLUMNS, fan_in=DEPTH))
    return net.model(net.Relu(net.Add(net.Transpose(net.Reshape(image, [-1, 29])), product)))


@pytest.mark.parametrize("name", ["x86-64-v3", "x86-64-v4"])
def test_the_tiles_of_each_width_run_from_their_text(name, backend, tmp_path):
    model, target = layers(net := Net()), replace(targets.TARGETS[name], adders=True)
    module = lowered(model, target, "graph-pipeline,fusion-pipeline,tile-pipeline")
    products = [op for op in module.walk() if isinstance(op, tile.ProductOp)]
    steps = 6 if name == "x86-64-v3" else 3
    assert [op.over.data[-1].extent for op in products if op.paired] == [steps, steps]
    path = saved_as_portable(module, target, tmp_path)
    found = fusewright.compile(path, backend=backend).run(net.feeds)
    assert_agree(found, run_onnxruntime(model, net.feeds), 1e-5)


@pytest.mark.parametrize("name", ["pair-products", "choose-register-tiles", "pack-panels"])
def test_a_pass_can_be_left_out(name):
    model = layers(net := Net())
    found = fusewright.compile(model, disable=[name]).run(net.feeds)
    assert_agree(found, run_onnxruntime(model, net.feeds), 1e-5)


@pytest.mark.slow
@upstream.needs_mlir
def test_mlir_runs_the_export():
    model = layers(net := Net())
    assert_agree(
        upstream.run(*upstream.export(model), net.feeds), run_onnxruntime(model, net.feeds)
    )
