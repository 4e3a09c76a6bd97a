"""The shortcuts between quantised ops move a value by one step at most, and seldom."""

import numpy as np
import pytest

import fusewright
from fusewright import ir
from support.graphs import Net, run_onnxruntime


def residual(net, zero):
    def scale(number):
        return np.float32(number)

    x, skip = (net.input(net.rng.integers(0, 256, (50, n), np.uint8)) for n in (32, 40))
    weights = net.rng.integers(-64, 65, (32, 40), np.int8)
    y = net.MatMul(
        net.DequantizeLinear(x, scale(0.0213), np.uint8(120)),
        net.DequantizeLinear(weights, scale(0.0071), np.int8(0)),
    )
    y = net.DequantizeLinear(net.QuantizeLinear(y, scale(0.0317), zero), scale(0.0317), zero)
    total = net.Add(y, net.DequantizeLinear(skip, scale(0.0123), np.uint8(77)))
    return net.QuantizeLinear(net.Relu(total), scale(0.0419), np.uint8(3))


@pytest.mark.parametrize("zero", [np.uint8(130), np.int8(-9)])
def test_a_product_with_a_residual(zero):
    net = Net()
    model = net.model(y := residual(net, zero))
    ir.apply(module := ir.read(model), "graph-pipeline")
    casts = [op.result.type.dtype for op in module.walk() if op.name == "graph.cast"]
    assert "graph.div" not in ir.text(module) and [x.itemsize for x in casts].count(1) == 1

    found = fusewright.compile(model).run(net.feeds)[y]
    stored = fusewright.compile(model, disable=["skip-bytes"]).run(net.feeds)[y]
    np.testing.assert_array_equal(found, stored)
    off = np.abs(found.astype(int) - run_onnxruntime(model, net.feeds)[y])
    assert off.max() <= 1 and off.mean() < 0.002
