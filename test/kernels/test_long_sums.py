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
