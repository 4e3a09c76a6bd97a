"""Sums so long that one running total would lose its terms' last digits."""

import numpy as np
import pytest

import fusewright
from support.graphs import Net


@pytest.mark.parametrize(
    ("shape", "dims", "axes"),
    [((3_000_001,), None, [0]), ((50_003, 16), None, [0]), ((301, 8, 307), ["h", 8, "w"], [0, 2])],
)
def test_a_long_mean_keeps_its_digits(shape, dims, axes):
    net = Net()
    x = net.input(shape, dims)
    net.feeds[x] = (0.1 + 1e-4 * net.feeds[x]).astype(np.float32)
    model = net.model(y := net.ReduceMean(x, axes=axes, keepdims=0))
    exact = net.feeds[x].astype(np.float64).mean(tuple(axes))
    for backend in ("c", "interpreter"):
        found = fusewright.compile(model, backend=backend).run(net.feeds)[y]
        np.testing.assert_allclose(found, exact, rtol=3e-6)


@pytest.mark.parametrize("dims", [None, ["n"]])
def test_threads_share_a_long_sum_and_change_no_bits(dims):
    net = Net()
    x = net.input((300_007,), dims)
    model = net.model(y := net.Sub(x, net.ReduceMean(x)), top := net.ReduceMax(x))
    models = [fusewright.compile(model, threads=threads) for threads in (1, 3)]
    assert models[0].report.passes["split-reductions"].applied == 2
    for array in [net.feeds[x], *(net.feeds[x][:n] for n in (1, 1 << 15) if dims)]:
        one, three = (compiled.run({x: array}) for compiled in models)
        np.testing.assert_array_equal(one[y], three[y])
        np.testing.assert_allclose(one[y], array - array.mean(dtype=np.float64), atol=1e-6)
        assert three[top] == array.max()


def test_a_long_softmax_works_in_its_result():
    net = Net()
    compiled = net.check(net.Softmax(net.input((3, 20_003))), tolerance=1e-6)
    assert compiled.report.passes["reuse-buffers"].applied


@pytest.mark.parametrize(("op", "dims"), [("ReduceMean", None), ("ReduceMax", ["n", 2011, 531])])
def test_the_columns_of_a_large_matrix_are_folded_in_bands(op, dims):
    net = Net()
    y = getattr(net, op)(net.input((2, 2011, 531), dims), axes=[1])
    assert net.check(y, backends=["c"]).report.passes["split-reductions"].applied == 1
