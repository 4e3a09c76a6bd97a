"""The graph level, written as ONNX, gives ONNX Runtime the results of the original model."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import fusewright
from fusewright import ir
from fusewright.backends.onnx_export import export
from fusewright.cli.main import main
from support.graphs import Net, assert_agree, run_onnxruntime
from support.lowering import ir_of


def exported(net, *outputs, **options):
    original = net.model(*outputs)
    model = export(ir_of(original, "graph", **options))
    onnx.checker.check_model(model, full_check=True)
    assert_agree(run_onnxruntime(model, net.feeds), run_onnxruntime(original, net.feeds))
    return model


def test_the_rewrites_show_in_the_model():
    net = Net()
    padded = net.Pad(net.input((2, 4, 6, 6), ["batch size", 4, 6, 6]), [0, 0, 1, 1] * 2)
    conv = net.Conv(padded, (4, 1, 3, 3), group=4)
    y = net.Relu(net.BatchNormalization(conv, (4,), (4,), (4,), np.ones(4, np.float32)))
    graph = exported(net, y).graph
    assert [node.op_type for node in graph.node] == ["Conv", "Relu"]
    assert graph.input[0] == net.inputs[0]
    assert graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch size"


@pytest.mark.parametrize("disable", [[], ["conv-transpose-to-conv", "expand-norm"]])
def test_windows_with_symbolic_sizes(disable):
    net = Net()
    x = net.input((2, 3, 7, 6), ["n", 3, "h", "w"])
    exported(
        net,
        net.Conv(x, (4, 3, 3, 3), (4,), strides=[2, 2], auto_pad="SAME_UPPER"),
        net.ConvTranspose(x, (3, 2, 3, 3), (2,), strides=[2, 2], output_padding=[1, 0]),
        net.MaxPool(x, kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1),
        net.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4),
        net.BatchNormalization(x, (3,), (3,), (3,), np.ones(3, np.float32)),
        disable=disable,
    )


def test_moves_and_shapes():
    net = Net()
    x, other = net.input((4, 6), ["n", "m"]), net.input((1, 6), ["k", "m"])
    exported(
        net,
        x,
        net.Shape(x),
        net.Reshape(net.Add(x, other), [2, -1]),
        net.Slice(x, [-1, 1], [-100, 100], [0, 1], [-2, 2]),
        net.Pad(x, [1, 2, 0, 1], mode="reflect"),
        net.Tile(net.Transpose(x), [2, 1]),
        net.Trilu(x),
        net.Gather(x, [-1, 0]),
        net.Expand(other, net.input(np.array([3, 6]))),
        net.Softmax(net.Clip(x, -1.0, 1.0)),
    )


@pytest.mark.parametrize("name", ["log1p", "expm1"])
def test_functions_that_are_there_for_tiny_values_keep_them(name):
    x = np.float32([1e-30, -1e-10, 3e-7, 1e-3, -0.5, 0, -1, 20, np.inf])
    module = ir.build(lambda x: x.apply(name), x=(np.float32, [9]))
    (found,) = run_onnxruntime(export(module), {"x": x}).values()
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(found, getattr(np, name)(x), rtol=1e-6)


def test_integers():
    net = Net(opset=18)
    a = net.input(np.array([7, -7, 100, -128], np.int8))
    b = net.input(np.array([3, 3, -7, 5], np.int8))
    image = net.input(net.rng.integers(0, 256, (1, 2, 4, 4)).astype(np.uint8))
    weights = net.rng.integers(0, 256, (3, 2, 3, 3)).astype(np.uint8)
    exported(
        net,
        net.Mod(a, b),
        net.Mod(a, b, fmod=1),
        net.BitwiseXor(a, b),
        net.BitShift(image, np.uint8(3), direction="LEFT"),
        net.BitShift(image, np.uint8(3), direction="RIGHT"),
        net.ConvInteger(image, weights, np.uint8(7), np.uint8(130), pads=[1] * 4),
    )


def test_ops_between_kernels():
    net = Net()
    x = net.input((3, 5), ["n", 5])
    exported(
        net,
        net.CumSum(x, 1),
        *net.TopK(x, [2], outputs=2),
        net.ArgMax(x, axis=1),
        net.NonZero(net.Relu(x)),
        net.ScatterND(x, [[2], [0]], (2, 5), reduction="add"),
    )


def subgraph(nodes, inputs, outputs):
    infos = ([helper.make_tensor_value_info(*port) for port in x] for x in (inputs, outputs))
    return helper.make_graph(nodes, "inner", *infos)


@pytest.mark.parametrize("condition", [True, False])
def test_branches_and_loops(condition):
    net, f32, flag = Net(), TensorProto.FLOAT, TensorProto.BOOL
    x, limit = net.input(np.ones(3, np.float32), ["n"]), net.constant(20.0)
    twice = subgraph([helper.make_node("Concat", [x, x], ["a"], axis=0)], [], [("a", f32, None)])
    negated = subgraph([helper.make_node("Neg", [x], ["b"])], [], [("b", f32, None)])
    chosen = net.If(net.input(np.array(condition)), then_branch=twice, else_branch=negated)
    body = subgraph(
        [
            helper.make_node("Add", ["state", "state"], ["next"]),
            helper.make_node("ReduceSum", ["next"], ["total"], keepdims=0),
            helper.make_node("Less", ["total", limit], ["again"]),
        ],
        [("i", TensorProto.INT64, []), ("going", flag, []), ("state", f32, [None])],
        [("again", flag, []), ("next", f32, [None]), ("total", f32, [])],
    )
    last, totals = net.Loop(net.input(np.array(5)), np.array(True), chosen, body=body, outputs=2)
    exported(net, net.Abs(last), net.Tile(totals, [2]))


def test_what_onnx_cannot_state_is_refused_by_name():
    net = Net()
    y = net.NonMaxSuppression(net.input((1, 4, 4)), net.input((1, 1, 4)), [2], name="boxes")
    with pytest.raises(fusewright.Error, match=r"'boxes': graph\.suppress cannot be written"):
        exported(net, y)


def test_an_optional_input_stays_optional(tmp_path):
    net = Net()
    gain = net.constant((3,))
    model = net.model(net.Mul(net.input((2, 3)), net.Exp(gain)))
    model.graph.input.append(helper.make_tensor_value_info(gain, TensorProto.FLOAT, [3]))
    old, new = tmp_path / "old.onnx", tmp_path / "new.onnx"
    onnx.save(model, old)
    assert main(["compile", str(old), "--emit", "onnx", "-o", str(new)]) == 0
    for feeds in (net.feeds, net.feeds | {gain: net.random(3)}):
        assert_agree(run_onnxruntime(new, feeds), run_onnxruntime(old, feeds))
