"""The passes without a report name, outside the tile level: each acts, and keeps the result.

test_named_passes.py and test_tile_level.py do the same for the others.
"""

import numpy as np
import pytest

from fusewright import pipeline
from fusewright.dialects import program
from support import kernel_kinds
from support.graphs import INTERPRETED, Net
from support.lowering import ir_of

# A named target gives every machine the same decisions.
TARGET = "x86-64-v3"


def constant_arithmetic(net):
    return net.Add(net.input((40, 50)), net.Exp((40, 50)))


def twins(net):
    x = net.input((5,))
    return net.Mul(net.Exp(x), net.Exp(x))


def checked_sizes(net):
    return net.Conv(net.input((1, 2, 7), [1, 2, "n"]), (3, 2, 3))


def scaled_convolution(net):
    return net.Add(net.Mul(net.Conv(net.input((1, 2, 7)), (3, 2, 3)), (3, 1)), (3, 1))


def lone_norm(net):
    return net.BatchNormalization(net.input((2, 3, 4)), (3,), (3,), (3,), [1.0, 2.0, 3.0])


def two_transposes(net):
    return net.Transpose(net.Transpose(net.input((2, 3, 4)), perm=[1, 0, 2]), perm=[0, 2, 1])


def requantised(net):
    """Its scales are powers of two, so that no value can round another way."""
    x, weights = (net.rng.integers(0, 16, shape, np.uint8) for shape in ((7, 20), (20, 18)))
    sums = net.Cast(net.MatMulInteger(net.input(x), weights), to=1)
    return net.QuantizeLinear(net.Mul(sums, 2.0**-5), 0.5, np.uint8(3))


def wide_pool(net):
    return net.MaxPool(net.input((1, 2, 20, 21)), kernel_shape=[9, 7], pads=[4, 1, 3, 2])


def quotient(net):
    return net.Div(net.input((5,)), 3.0)


def four_bits(net):
    return kernel_kinds.four_bits(net, net.input((3, 64)))


def attention(net):
    """It has too few keys to take them by blocks."""
    return net.MatMul(net.Softmax(net.Mul(net.input((19, 32)), 9.0)), net.input((32, 8)))


def flattened_scan(net):
    return net.CumSum(net.Reshape(net.CumSum(net.input((3, 4)), 0), [2, 6]), 1)


def strided_pool(net):
    x = net.input((2, 3, 9, 9), ["n", 3, "h", "w"])
    return net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])


def three_columns(net):
    return net.Transpose(net.input((3, 100)))


def padded_edges(net):
    return net.Pad(net.input((2, 40), [2, "n"]), [0, 3, 0, 5], mode="edge")


def square(net):
    return net.Transpose(net.input((32, 48)))


def small_pool(net):
    return net.MaxPool(net.input((1, 2, 40)), kernel_shape=[3])


def long_sum(net):
    return net.ReduceSum(net.Abs(net.input((3, 20_000))), [1])


def open_patches(net):
    return kernel_kinds.winograd(net, 5)[0]


def gathered_rows(net):
    return net.Gather((7, 48), net.input(np.array([6, 0, -1])))


# A model that each pass changes.
CHANGED_BY = {
    "fold-constants": constant_arithmetic,
    "merge-duplicates": twins,
    "settle-sizes": checked_sizes,
    "fold-into-conv": scaled_convolution,
    "expand-norm": lone_norm,
    "simplify": two_transposes,
    "merge-scales": requantised,
    "separate-pools": wide_pool,
    "multiply-by-reciprocals": quotient,
    "pack-weights": four_bits,
    "divide-late": attention,
    "make-views": flattened_scan,
    "name-sizes": strided_pool,
    "order-loops": three_columns,
    "straighten-loops": padded_edges,
    "vectorize": square,
    "transpose-loads": square,
    "unroll": small_pool,
    "block-sums": long_sum,
    "hoist-divisions": open_patches,
    "hoist-checks": gathered_rows,
    "plan-memory": flattened_scan,
}
# The file whose test shows that each of the rest acts.
ELSEWHERE = {
    "quantize-weights": "test_packed_weights.py",
    "conv-transpose-to-conv": "test_conv_transpose.py",
    "skip-bytes": "test_requantising.py",
    "keep-state-in-place": "test_streams.py",
    "merge-products": "test_streams.py",
    "fuse": "test_fusion.py",
    "scatter-in-place": "test_selection.py",
    "choose-winograd": "test_winograd.py",
    "lower-added-ops": "test_kernels.py",
}
LEVEL_OF = {
    step.name: level
    for level, steps in pipeline.LEVELS.items()
    for step in steps
    if level != "tile" and step.optional and not step.report_name
}


def test_every_pass_has_a_model():
    assert LEVEL_OF.keys() == {*CHANGED_BY, *ELSEWHERE, "remove-dead-code"}


@pytest.mark.parametrize("name", CHANGED_BY)
def test_a_pass_acts_and_can_be_left_out(name):
    net = Net()
    y, texts = CHANGED_BY[name](net), []
    for disable in ([], [name]):
        options = {"target": TARGET, "disable": disable}
        module = ir_of(net.model(y), LEVEL_OF[name], **options)
        texts.append(program.to_text(program.main_function(module)))
        net.check(y, **INTERPRETED, **options)
    assert texts[0] != texts[1]


def test_dead_code_goes_and_the_rest_stays():
    """Other passes drop dead ops too, so this one runs alone."""
    net = Net()
    net.Exp(x := net.input((5,)))
    model = net.model(y := net.Neg(x))
    kept, gone = (ir_of(model, "graph", pipeline=text) for text in ("", "remove-dead-code"))
    assert "graph.exp" in program.to_text(kept) and "graph.exp" not in program.to_text(gone)
    net.check(y, pipeline="remove-dead-code,fusion-pipeline,loop-pipeline", **INTERPRETED)
