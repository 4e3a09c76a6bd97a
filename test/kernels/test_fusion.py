"""What fuses into how many kernels, with the numbers checked in both backends."""

import numpy as np
import pytest
from onnx import TensorProto

import fusewright
from support.graphs import Net


def six_abs(net):
    x = net.input((4, 5, 10))
    for _ in range(6):
        x = net.Abs(x)
    return [x]


def several_results(net):
    shared = net.Tanh(net.Add(net.input((9, 1, 11)), net.input((7, 1))))
    return [shared, net.Exp(shared), net.Mul(shared, shared)]


def reindexing(net):
    x = net.Transpose(net.Reshape(net.input((6, 20)), [3, 2, 4, 5]), perm=[2, 0, 3, 1])
    x = net.Pad(net.Slice(x, [3], [0], [0], [-2]), [0, 1, 0, 0, 0, 0, 2, 0], 1.5)
    x = net.Gather(net.Concat(x, net.input((2, 4, 7, 3)), axis=3), net.input([4, -5, 1]), axis=3)
    return [net.Relu(x)]


def spelled_out_softmax(net):
    x = net.input((5, 3, 19))
    powers = net.Exp(net.Sub(x, net.ReduceMax(x, axes=[1])))
    return [net.Div(powers, net.ReduceSum(powers, [1]))]


def layer_norm_with_residual(net):
    x = net.Add(net.input((2, 9, 35)), net.input((2, 9, 35)))
    return [x, net.LayerNormalization(x, (35,), (35,))]


def rms_norm(net):
    x = net.input((9, 35))
    root = net.Sqrt(net.Add(net.ReduceMean(net.Mul(x, x), axes=[-1]), 1e-6))
    return [net.Mul(net.Div(x, root), (35,))]


def siblings(net):
    x = net.input((2, 9, 24))
    return [net.Add(net.MatMul(x, (24, 40)), (40,)) for _ in "qkv"]


def gated(net):
    x = net.input((9, 24))
    gate = net.MatMul(x, (24, 40))
    return [net.Mul(net.Mul(gate, net.Sigmoid(gate)), net.MatMul(x, (24, 40)))]


def attention(net):
    q, k, v = (net.input((2, 3, 21, 8), ["batch", 3, "length", 8]) for _ in "qkv")
    scores = net.Add(
        net.MatMul(q, net.Transpose(k, perm=[0, 1, 3, 2])),
        net.input((2, 1, 1, 21), ["batch", 1, 1, "length"]),
    )
    return [net.MatMul(net.Softmax(net.Mul(scores, 0.35)), v)]


def attention_with_merged_heads(net):
    q, k, v = (net.input((6, 21, 8)) for _ in "qkv")
    scores = net.Reshape(net.MatMul(q, net.Transpose(k, perm=[0, 2, 1])), [2, 3, 21, 21])
    weights = net.Softmax(net.Add(scores, net.input((2, 1, 21, 21))))
    return [net.MatMul(net.Reshape(weights, [6, 21, 21]), v)]


def prologue(net):
    x = net.Add(net.input((2, 8, 9, 9)), net.input((2, 8, 9, 9)))
    return [net.Conv(x, net.input((12, 8, 3, 3)))]


def epilogue_through_a_reshape(net):
    x = net.Reshape(net.Gemm(net.input((12, 10)), (10, 18), (18,)), [3, 4, 18])
    return [net.Cast(net.Add(net.Erf(x), net.input((3, 4, 18))), to=TensorProto.DOUBLE)]


def flattened_convolution(net):
    return [net.Flatten(net.Tanh(net.Conv(net.input((2, 3, 6, 6)), (8, 3, 3, 3))))]


def residual_convolution(net):
    x = net.input((1, 8, 6, 6))
    return [net.Relu(net.Add(net.Conv(x, (8, 8, 3, 3), (8,), pads=[1] * 4), x))]


@pytest.mark.parametrize(
    "build",
    [
        *(six_abs, several_results, reindexing, spelled_out_softmax, layer_norm_with_residual),
        *(rms_norm, siblings, gated, attention, prologue, epilogue_through_a_reshape),
        *(attention_with_merged_heads, flattened_convolution, residual_convolution),
    ],
)
def test_one_kernel(build):
    net = Net()
    outputs = build(net)
    assert net.check(*outputs).report.kernel_count == 1
    unfused = net.check(*outputs, backends=["interpreter"], disable=["fuse"])
    assert unfused.report.kernel_count > 1


def test_a_reshape_between_kernels_is_no_kernel():
    net = Net()
    x = net.Relu(net.Reshape(net.Tanh(net.input((4, 6))), [2, 12]))
    assert net.check(x, disable=["fuse"]).report.kernel_count == 2


def test_fusion_makes_no_cycle():
    net = Net()
    p, q = (net.Tanh(net.input((20, 20))) for _ in "pq")
    left, right = net.Add(p, net.MatMul((20, 20), q)), net.Mul(q, net.MatMul((20, 20), p))
    assert net.check(left, right).report.kernel_count >= 2


def test_each_unfused_edge_has_a_reason():
    net = Net()
    x = net.Relu(net.Conv(net.input((1, 4, 12, 12)), (8, 4, 3, 3), name="first"), name="relu")
    report = net.check(net.Conv(x, (8, 8, 5, 5), name="second")).report
    (unfused,) = (match for match in report.passes["fuse"].matches if match.reason)
    assert [node.name for node in unfused.nodes] == ["relu", "second"]
    assert "window of 5x5 reaches across tiles" in unfused.reason


def requantised(net):
    a = net.input(net.rng.integers(0, 256, (7, 20)).astype(np.uint8))
    sums = net.MatMulInteger(a, net.rng.integers(-8, 8, (20, 18)).astype(np.int8))
    scaled = net.Relu(net.Mul(net.Cast(sums, to=TensorProto.FLOAT), 2.0**-5))
    return [net.QuantizeLinear(scaled, 0.5, np.uint8(3))]


def transposed_cast(net):
    return [net.Cast(net.Transpose(net.input((3, 9, 10)), perm=[1, 2, 0]), to=TensorProto.FLOAT16)]


def concatenated_convolutions(net):
    x = net.input((2, 4, 7, 7))
    parts = [net.Relu(net.Conv(x, (n, 4, k, k), pads=[k // 2] * 4)) for n, k in ((9, 1), (5, 3))]
    joined = net.Concat(*parts, net.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), axis=1)
    return [net.Conv(joined, (6, 18, 3, 3)), net.Conv(parts[0], (6, 9, 2, 2))]


def concatenated_output(net):
    x = net.input((2, 4, 7, 7), ["batch", 4, "height", 7])
    return [net.Concat(net.Conv(x, (9, 4, 1, 1)), net.Conv(x, (5, 4, 3, 3), pads=[1] * 4), axis=1)]


def kernels_with(report, *op_types):
    return sum({*op_types} <= {node.op_type for node in group.nodes} for group in report.groups)


@pytest.mark.parametrize(
    ("name", "build", "ends"),
    [
        ("FIXPIPEFUSIONPASS", gated, ("MatMul", "Mul")),
        ("FIXPIPEAPREQUANTFUSIONPASS", requantised, ("MatMulInteger", "QuantizeLinear")),
        ("TransdataCastFusionPass", transposed_cast, ("Transpose", "Cast")),
    ],
)
def test_a_named_pass_fuses_its_edge(name, build, ends):
    net = Net()
    outputs = build(net)
    on, off = (net.check(*outputs, disable=disable).report for disable in ([], [name]))
    assert on.passes[name].applied >= 1
    assert off.passes[name].matched == 0
    assert (kernels_with(on, *ends), kernels_with(off, *ends)) == (1, 0)


def test_a_concatenation_of_convolutions_is_in_no_kernel():
    net = Net()
    outputs = concatenated_output(net)
    on, off = (net.check(*outputs, disable=disable).report for disable in ([], ["join-in-place"]))
    assert (kernels_with(on, "Concat"), kernels_with(off, "Concat")) == (0, 1)


@pytest.mark.parametrize(
    "name", ["ConvConcatFusionPass", "ConvFormatRefreshFusionPass", "ARefreshCubeC0FusionPass"]
)
def test_a_named_layout_pass_keeps_the_numbers(name):
    net = Net()
    x = net.Conv(net.input((2, 4, 7, 7)), (8, 4, 1, 1))
    parts = [net.Relu(net.Conv(x, (n, 8, k, k), pads=[k // 2] * 4)) for n, k in ((9, 5), (5, 1))]
    outputs = [
        net.Conv(net.Concat(*parts, axis=1), (6, 14, 2, 2)),
        net.Conv(parts[0], (6, 9, 2, 2)),
    ]
    assert net.check(*outputs).report.passes[name].applied >= 1
    assert net.check(*outputs, disable=[name]).report.passes[name].matched == 0


def test_a_concatenation_with_a_pooled_part_agrees():
    net = Net()
    net.check(*concatenated_convolutions(net))


def test_runs_give_the_same_bits_whatever_the_threads():
    net = Net()
    model = net.model(*attention(net), *layer_norm_with_residual(net))
    first, *others = (fusewright.compile(model, threads=n).run(net.feeds) for n in (1, 2, 4))
    for other in others:
        for name, array in first.items():
            assert array.tobytes() == other[name].tobytes()


@pytest.mark.parametrize("dims", [None, ["a", "b", "c"]])
def test_transposes_agree_on_and_off_the_edges_of_their_squares(dims):
    net = Net()
    x, whole = (
        net.input((2, 35, 19), dims),
        net.input(net.rng.integers(9, size=(32, 48), dtype="i4")),
    )
    swapped = net.Transpose(x, perm=[0, 2, 1])
    net.check(net.Relu(swapped), net.Transpose(whole), net.Pad(swapped, [0, 0, 3, 0, 0, 2]))


def test_split_convolutions_that_differ_need_no_copies():
    net, name = Net(), "SplitConvConcatFusionPass"
    left, right = net.Split(net.input((1, 8, 6, 6)), [3, 5], axis=1, outputs=2)
    parts = net.Conv(left, (4, 3, 3, 3), pads=[1] * 4), net.Conv(right, (6, 5, 1, 1))
    joined = net.Concat(*parts, axis=1)
    on, off = (net.check(joined, disable=disable).report for disable in ([], [name]))
    assert (on.passes[name].applied, on.kernel_count) == (1, 2)
    assert off.passes[name].matched == 0
    assert off.kernel_count > 2


def test_a_cast_joins_the_packing_of_a_convolutions_input():
    net, name = Net(), "TransdataCastFusionPass"
    x = net.Cast(net.input(net.random(1, 3, 6, 6).astype(np.float16)), to=TensorProto.FLOAT)
    conv = net.Conv(x, (8, 3, 3, 3))
    on, off = (net.check(conv, disable=disable).report for disable in ([], [name]))
    assert (on.passes[name].applied, on.kernel_count, off.kernel_count) == (1, 1, 2)


def test_a_long_chain_of_reindexing_is_cut_before_its_indices_explode():
    net = Net()
    x = net.input((6, 10, 7))
    for _ in range(14):
        x = net.Reshape(net.Transpose(x, perm=[2, 0, 1]), [10, 6, 7])
        x = net.Reshape(net.Transpose(x, perm=[1, 2, 0]), [6, 10, 7])
    assert net.check(x).report.kernel_count <= 14
