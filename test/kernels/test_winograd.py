"""Winograd's algorithm, where the cost model chooses it and in every form that it can take."""

from dataclasses import replace

import numpy as np
import pytest

import fusewright
from fusewright.core.target import TARGETS
from fusewright.dialects import loop
from support.graphs import Net, assert_agree, run_onnxruntime
from support.lowering import lowered, saved_as_portable


@pytest.mark.parametrize(
    ("shape", "dims", "outputs", "pads"),
    [
        ((1, 32, 14, 15), None, 48, [1, 1, 1, 1]),
        ((2, 24, 41, 30), None, 20, [0, 1, 2, 0]),
        ((1, 96, 7, 7), None, 96, [1, 1, 1, 1]),
        ((2, 32, 9, 5), ["n", 32, "h", "w"], 32, [1, 1, 1, 1]),
    ],
)
def test_a_chosen_patch_agrees(shape, dims, outputs, pads):
    net = Net()
    x = net.Conv(net.input(shape, dims), (shape[1], shape[1], 1, 1))
    conv = net.Conv(x, (outputs, shape[1], 3, 3), (outputs,), pads=pads)
    compiled = net.check(conv, net.Mul(conv, net.Sigmoid(conv)), tolerance=2e-5)
    assert compiled.report.passes["choose-winograd"].applied == 1


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_a_result_that_is_cropped_and_padded_again_has_zeros_at_its_border(axis):
    net = Net()
    conv = net.Conv(net.input((1, 32, 15, 16)), (32, 32, 3, 3), pads=[1] * 4)
    y = net.Pad(net.Slice(conv, [1], [-1], [axis]), [int(n == axis) for n in range(4)] * 2)
    assert net.check(net.Add(y, conv)).report.passes["expand-winograd"].applied == 1


def test_a_shallow_convolution_whose_epilogue_has_the_image_innermost_agrees():
    net = Net()
    conv = net.Conv(net.input((1, 7, 11)), (64, 7, 2), pads=[1, 1])
    y = net.Sub(conv, net.input((1, 64, 12)))
    compiled = net.check(y, schedule="set-schedule{winograd=2}")
    assert compiled.report.passes["expand-winograd"].applied == 1


@pytest.mark.parametrize(
    ("side", "image", "taps", "attributes"),
    [
        (2, (23,), (7,), {"pads": [6, 0]}),
        (5, (200,), (11,), {"dilations": [3], "pads": [15, 15]}),
        (6, (700,), (3,), {"dilations": [5]}),
        (7, (41,), (3,), {"strides": [2], "pads": [1, 1]}),
        (4, (50,), (10,), {"strides": [5]}),
        (2, (9, 12), (5, 5), {"pads": [2] * 4}),
        (3, (13, 11), (7, 2), {"dilations": [1, 2], "pads": [3, 0, 1, 1]}),
        (5, (15, 22), (3, 3), {"strides": [2, 2], "pads": [1] * 4}),
        (4, (6, 9), (1, 7), {"pads": [0, 3, 0, 3]}),
        (4, (4, 7, 6), (3, 3, 3), {"pads": [1] * 6}),
    ],
)
def test_each_form_agrees(side, image, taps, attributes):
    """Every other form has open sizes."""
    net = Net()
    dims = ["n", 10, *"dhw"[: len(image)]] if side % 2 else None
    y = net.Relu(net.Conv(net.input((2, 10, *image), dims), (12, 10, *taps), (12,), **attributes))
    forced = {"choose-winograd": f"set-schedule{{winograd={side}}}"}
    direct = net.check(y, disable=["choose-winograd"], backends=["interpreter"]).run(net.feeds)
    found = net.check(y, tolerance=2e-5, insert_after=forced).run(net.feeds)
    assert abs(found[y] - direct[y]).max() > 0


@pytest.mark.parametrize("backend", ["c", "interpreter"])
@pytest.mark.parametrize("side", [2, 4])
def test_integers_stay_exact_at_the_ends_of_their_range(side, backend):
    net = Net()
    image = net.rng.choice(np.uint8([0, 255]), (1, 114, 9, 12))
    taps = net.rng.choice(np.int8([-128, 127]), (20, 114, 3, 3))
    image[..., :4, :4], taps[0], taps[1] = 255, -128, 127
    y = net.ConvInteger(net.input(image), taps, np.uint8(3), pads=[1] * 4)
    forced = {"choose-winograd": f"set-schedule{{winograd={side}}}"}
    compiled = fusewright.compile(net.model(y), backend=backend, insert_after=forced)
    assert compiled.report.passes["expand-winograd"].applied == 1
    padded = np.pad(image.astype(np.int32) - 3, [(0, 0)] * 2 + [(1, 1)] * 2)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    expected = np.einsum("nchwij,ocij->nohw", windows, taps.astype(np.int32))
    np.testing.assert_array_equal(compiled.run(net.feeds)[y], expected)


def test_patches_of_bf16_go_into_dot_products(tmp_path):
    net = Net()
    model = net.model(net.Conv(net.input((1, 64, 14, 14)), net.weight(64, 64, 3, 3), pads=[1] * 4))
    target = replace(TARGETS["x86-64-v4"], features=("avx512_bf16",))
    forced = "graph-pipeline,fusion-pipeline,set-schedule{winograd=2},tile-pipeline,loop-pipeline"
    module = lowered(model, target, forced, precision="bf16")
    tiles = [op for op in module.walk() if isinstance(op, loop.ContractOp)]
    assert {(op.group, op.over.indices()) for op in tiles} == {(2, (32, 2))}
    path = saved_as_portable(module, target, tmp_path)
    assert_agree(fusewright.compile(path).run(net.feeds), run_onnxruntime(model, net.feeds), 0.01)
