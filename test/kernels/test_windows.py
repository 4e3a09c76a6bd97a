"""Windows that run without register tiles, on images so small that most of them is border."""

import numpy as np
import pytest

from fusewright.backends.c import printer
from fusewright.dialects import loop
from support.graphs import Net
from support.lowering import ir_of


def block(net, dims, window):
    x = net.Conv(net.input((2, 8, 3, 29), dims), (16, 8, 1, 1))
    depthwise = net.Conv(net.Relu(x), (16, 1, *window["kernel_shape"]), group=16, **window)
    single = net.Conv(x, (1, 16, *window["kernel_shape"]), **window)
    return net.Conv(depthwise, (8, 16, 1, 1)), single, net.MaxPool(x, **window)


@pytest.mark.parametrize(
    ("dims", "window"),
    [
        (None, {"kernel_shape": [5, 5], "pads": [2] * 4}),
        (["n", 8, "h", "w"], {"kernel_shape": [3, 3], "pads": [1, 2, 1, 0], "strides": [2, 2]}),
        (None, {"kernel_shape": [3, 4], "pads": [2, 3, 2, 1], "dilations": [2, 3]}),
    ],
)
def test_shortened_windows_agree(dims, window):
    net = Net()
    net.check(*block(net, dims, window))


def test_padding_along_the_rows_of_a_reshaped_input():
    """The index looks like a dilated window's, but only the tap says what is padding."""
    net = Net()
    x = net.Reshape(net.input((33, 4, 18)), [1, 33, 2, 4, 9])
    net.check(net.Conv(x, (16, 33, 3, 1, 1), pads=[1, 0, 0] * 2, strides=[2] * 3))


@pytest.mark.parametrize("sides", [(5, 3), (3, 5), (7, 2, 3)])
@pytest.mark.parametrize("is_pool", [False, True])
def test_windows_of_different_sizes_in_one_stage(sides, is_pool):
    """Their taps have the same names, and each keeps its own guards."""
    net = Net()
    x, total = net.input((1, 16, 12, 12)), None
    for side in sides:
        how = {"kernel_shape": [side] * 2, "pads": [side // 2] * 2 + [(side - 1) // 2] * 2}
        y = net.MaxPool(x, **how) if is_pool else net.Conv(x, (16, 1, side, side), group=16, **how)
        total = net.Add(total, y) if total else y
    assert net.check(total).report.passes["inline-windows"].applied


def test_no_tap_of_a_depthwise_window_is_guarded():
    net = Net()
    y, *_ = block(net, None, {"kernel_shape": [5, 5], "pads": [2] * 4})
    module = ir_of(net.model(y), target="x86-64-v3")
    folds = [op for op in module.walk() if isinstance(op, loop.ReduceOp)]
    loads = [op for fold in folds for op in fold.walk() if isinstance(op, loop.LoadOp)]
    assert loads
    assert not any(load.conditions for load in loads)


def test_padding_times_an_infinity_is_nan():
    net = Net()
    weights = net.random(2, 10)
    weights[0, 0] = np.inf
    y = net.ReduceSum(net.Mul(net.Pad(net.input((2, 6)), [0, 2, 0, 2]), net.input(weights)), [1])
    assert np.isnan(net.check(y).run(net.feeds)[y]).ravel().tolist() == [True, False]


def test_lanes_that_the_run_guards_are_not_unrolled():
    """Nine taps of sixteen branches each, in every segment, took gcc minutes."""
    net = Net()
    x = net.Transpose(net.input((1, 3, 21, 9), [1, 3, "w", 9]), perm=[0, 3, 1, 2])
    y = net.MaxPool(x, kernel_shape=[3, 3], pads=[2] * 4)
    net.check(y)
    module = ir_of(net.model(y), target="x86-64-v4")
    text = printer.print_module(module).text()
    assert "FW_LANE_BY_LANE if" in text
    assert "FW_EACH_LANE if" not in text


@pytest.mark.parametrize("dims", [None, ["n", 3, "h", "w"]])
def test_wide_windows_over_planes(dims):
    net = Net()
    x = net.input((2, 3, 17, 21), dims)
    passes = net.check(
        net.MaxPool(x, kernel_shape=[9, 7], pads=[4, 1, 2, 5], strides=[2, 1], dilations=[1, 2]),
        net.AveragePool(x, kernel_shape=[7, 7], pads=[3] * 4),
        net.Conv(x, (3, 1, 7, 7), group=3, pads=[3] * 4),
    ).report.passes
    assert passes["pad-windows"].applied


@pytest.mark.parametrize("dims", [None, [2, "c", 6, 7]])
def test_boxes_are_sampled_in_all_channels_at_once(dims):
    net = Net(16)
    x, corners = net.input((2, 35, 6, 7), dims), net.rng.uniform(-1, 4, (9, 2))
    boxes = net.input(np.float32(np.hstack([corners, corners + net.rng.uniform(0, 7, (9, 2))])))
    y = net.RoiAlign(x, boxes, net.input(np.arange(9) % 2), output_height=3, output_width=2)
    assert net.check(y).report.passes["gather-rows"].applied == 1
