"""What `precision` rounds to halves, and what it must leave as it is."""

import numpy as np
import pytest

import fusewright
from support.graphs import Net, two_convolutions


@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 2e-3), ("bf16", 2e-2)])
def test_halves_round_what_is_stored(precision, tolerance):
    net = Net()
    y = two_convolutions(net)
    model = net.check(y, precision=precision, tolerance=tolerance)
    assert model.report.passes["ForceFp16CastFusionPass"].applied == 3
    exact = net.check(y, backends=["interpreter"], precision=precision, disable=["store-halves"])
    assert exact.report.passes["ForceFp16CastFusionPass"].applied == 0
    assert exact.report.kernel_count == model.report.kernel_count
    assert not np.array_equal(model.run(net.feeds)[y], exact.run(net.feeds)[y])


def test_an_integer_sum_is_not_stored_as_a_half_before_its_scale():
    net = Net()
    x = net.input((1, 8))
    large = net.Cast(net.Add(net.Cast(x, to=6), np.full((1, 8), 100_000, np.int32)), to=1)
    net.check(net.Mul(large, np.float32(0.001)), precision="fp16", disable=["fuse"])


@pytest.mark.parametrize("is_dequantised", [False, True])
def test_halves_leave_the_results_of_a_quantised_product_exact(is_dequantised):
    net = Net()
    x, w = (net.rng.integers(0, 256, shape, np.uint8) for shape in ((40, 8), (8, 31)))
    result = np.float32(1 / 4), np.uint8(0)
    of_x, of_w = ((np.float32(scale), np.uint8(0)) for scale in (1 / 32, 1 / 128))
    y = net.QLinearMatMul(net.input(x), *of_x, w, *of_w, *result)
    y = net.DequantizeLinear(y, *result) if is_dequantised else y
    net.check(y, backends=["interpreter"], precision="fp16", disable=["fuse"], tolerance=0)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_a_peak_still_equals_the_maximum_around_it(precision):
    net = Net()
    x = net.input((1, 2, 20, 36))
    y = net.Equal(x, net.MaxPool(x, kernel_shape=[5, 5], pads=[2] * 4))
    net.check(y, backends=["interpreter"], precision=precision)


def test_halves_are_joined_in_place():
    net = Net()
    x = net.input((1, 8, 6, 6))
    parts = [net.Conv(x, net.weight(16, 8, size, size), auto_pad="SAME_UPPER") for size in (1, 3)]
    y = net.Conv(net.Concat(*parts, axis=1), net.weight(8, 32, 3, 3))
    report = net.check(y, precision="fp16", tolerance=2e-3).report
    assert report.passes["ConvConcatFusionPass"].applied == 1


def test_halves_are_summed_in_f32():
    net = Net()
    # A sum of halves would stop at 2048.
    y = net.MatMul(net.input(np.ones((2, 5000), np.float32)), np.full((5000, 8), 1.0001, "f4"))
    model = fusewright.compile(net.model(y), precision="fp16")
    np.testing.assert_array_equal(model.run(net.feeds)[y], np.full((2, 8), 5000, np.float32))


def test_a_weight_beyond_the_range_of_halves_stays():
    net = Net()
    y = net.MatMul(net.input((2, 8)), net.random(8, 8) * 1e6)
    record = net.check(y, backends=["interpreter"], precision="fp16").report.passes
    assert [m.reason for m in record["ForceFp16CastFusionPass"].matches] == [
        "a weight lies beyond f16's range"
    ]
