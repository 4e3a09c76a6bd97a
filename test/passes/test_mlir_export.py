"""MLIR's own tools lower and run what `convert-loops-to-mlir` writes, and the numbers agree."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import fusewright
from fusewright.cli.main import main
from fusewright.frontends import ir_text
from support import kernel_kinds, upstream
from support.graphs import Net, assert_agree, run_onnxruntime


def network(net):
    x = net.input((2, 3, 9, 11), ["batch", 3, 9, "width"])
    x = net.Relu(net.Conv(x, net.weight(10, 3, 3, 3), net.random(10), pads=[1] * 4))
    x = net.Conv(x, net.weight(10, 1, 3, 3), group=10, strides=[2, 2], pads=[1] * 4)
    x = net.ReduceMax(x, axes=[2, 3], keepdims=0)
    turned = net.Transpose(net.input((16, 24)))
    return [net.Softmax(net.MatMul(x, net.random(10, 13))), net.Erf(turned)]


def numbers(net):
    """Integer products, narrow types, and the cases that `arith` leaves undefined."""
    x, rng = net.input((3, 11)), net.rng
    ints = net.input(np.array([-7, 7, 0, 1, -1, 100, -(2**31) + 1, 5, 9], np.int32))
    bits = net.input(np.array([1, 200, 255, 3], np.uint8))
    a = net.input(rng.integers(0, 255, (7, 18)).astype(np.uint8))
    positive = net.Greater(x, 0.0)
    return [
        net.MatMulInteger(a, rng.integers(-60, 60, (18, 20)).astype(np.int8)),
        net.Div(ints, np.array([2, -1, 3, -1, 5, -7, -1, 2, 4], np.int32)),
        net.Mod(ints, np.array(4, np.int32)),
        net.Pow(ints, np.array([2, 3, 0, 5, 3, 2, 0, 1, 4], np.int32)),
        net.BitShift(bits, np.array([1, 3, 7, 0], np.uint8), direction="RIGHT"),
        net.Cast(bits, to=TensorProto.DOUBLE),
        net.Cast(net.Mul(x, 30.0), to=TensorProto.INT8),
        net.Cast(x, to=TensorProto.FLOAT16),
        net.Cast(net.Cast(x, to=TensorProto.BFLOAT16), to=TensorProto.FLOAT),
        net.Xor(positive, net.input(rng.random((3, 11)) < 0.5)),
        net.Where(positive, net.Mod(x, 0.3, fmod=1), net.Asinh(net.Tanh(x))),
        net.ArgMax(x, axis=1),
        net.Gather(x, net.input(np.array([-1, 3, 0, 10, 4])), axis=1),
    ]


@pytest.mark.slow
@upstream.needs_mlir
def test_floats_that_no_integer_holds_are_cast_as_the_backends_cast_them():
    net = Net()
    x = net.input(np.float32([np.nan, np.inf, -1e30, 3e9, -5e9, 2**63, 1e19, 2**64, -7.5]))
    types = (TensorProto.INT8, TensorProto.UINT32, TensorProto.INT64, TensorProto.UINT64)
    model = net.model(*(net.Cast(x, to=to) for to in types))
    expected = fusewright.compile(model, backend="interpreter").run(net.feeds)
    for name, found in upstream.run(*upstream.export(model), net.feeds).items():
        np.testing.assert_array_equal(found, expected[name])


def control(net):
    """A loop that ends early, whose stack grows, and outputs whose sizes only the run finds."""
    x = net.input((5,), ["n"])
    body = helper.make_graph(
        [
            helper.make_node("Add", ["state", x], ["next"]),
            helper.make_node("Less", ["step", net.constant(np.array(6))], ["more"]),
            helper.make_node("Neg", ["next"], ["row"]),
        ],
        "body",
        [
            helper.make_tensor_value_info("step", TensorProto.INT64, []),
            helper.make_tensor_value_info("go", TensorProto.BOOL, []),
            helper.make_tensor_value_info("state", TensorProto.FLOAT, ["n"]),
        ],
        [
            helper.make_tensor_value_info("more", TensorProto.BOOL, []),
            helper.make_tensor_value_info("next", TensorProto.FLOAT, ["n"]),
            helper.make_tensor_value_info("row", TensorProto.FLOAT, ["n"]),
        ],
    )
    last, rows = net.Loop(net.input(np.array(50)), np.array(True), x, body=body, outputs=2)
    found = net.NonZero(net.Greater(x, 0.0))
    return [last, rows, found, net.TopK(x, [3], outputs=2)[1], net.CumSum(x, np.array(0))]


@pytest.mark.slow
@upstream.needs_mlir
@pytest.mark.parametrize(
    ("build", "target"),
    [(network, "x86-64-v3"), (network, "generic"), (numbers, "x86-64-v3"), (control, "x86-64-v3")],
)
def test_mlir_runs_the_export(build, target):
    net = Net()
    model = net.model(*build(net))
    found = upstream.run(*upstream.export(model, target=target), net.feeds)
    assert_agree(found, run_onnxruntime(model, net.feeds))


@pytest.mark.slow
@upstream.needs_mlir
@pytest.mark.parametrize("build", [kernel_kinds.packed_products, kernel_kinds.long_attention])
def test_mlir_runs_packed_products_and_sweeps(build):
    net = Net()
    model = net.model(*build(net, 37))
    found = upstream.run(*upstream.export(model, target="x86-64-v3"), net.feeds)
    assert_agree(found, run_onnxruntime(model, net.feeds))


@pytest.mark.slow
@upstream.needs_mlir
def test_a_check_that_fails_ends_the_exported_run():
    net = Net()
    model = net.model(net.Gather(net.input((4,)), net.input(np.array([1, 3]))))
    exported = upstream.export(model)
    assert_agree(upstream.run(*exported, net.feeds), run_onnxruntime(model, net.feeds))
    with pytest.raises(subprocess.CalledProcessError, match="SIGABRT"):
        upstream.run(*exported, net.feeds | {"x1": np.array([1, 4])})


@pytest.mark.parametrize("build", [network, numbers, control])
def test_nothing_of_our_dialects_is_left(build):
    net = Net()
    text, _ = upstream.export(net.model(*build(net)))
    assert "func.func @main(" in text
    assert not [name for name in ("loop.", "scalar.", "graph.", "fusion.") if name in text]


def test_the_command_line_writes_one_file_that_holds_the_weights(tmp_path):
    net = Net()
    scale = net.random(100)
    onnx.save(net.model(net.Mul(net.input((100,)), scale)), tmp_path / "model.onnx")
    output = tmp_path / "out.mlir"
    assert main(["compile", str(tmp_path / "model.onnx"), "--emit", "mlir", "-o", str(output)]) == 0
    assert scale.tobytes().hex() in output.read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "out.mlir"]


def test_an_op_of_another_dialect_is_refused_by_name():
    text = """func.func @main(%x: memref<?xf32>)
        attributes {inputs = #graph.ports<["x" f32[4]]>, outputs = #graph.ports<[]>} {
      %a = loop.load %x[0] : f32
      %b = math.cbrt %a : f32
      func.return
    }"""
    with pytest.raises(fusewright.Error, match=r"math\.cbrt cannot be exported"):
        upstream.export(ir_text.parse(text.encode(), Path("other.mlir"), {}))


def test_strings_are_refused_by_name():
    net = Net()
    words = net.input(np.array(["cat"], object), name="words")
    table = {"cats_strings": ["the", "cat"], "cats_int64s": [0, 1], "default_int64": 2}
    model = net.model(net.CategoryMapper(words, domain="ai.onnx.ml", **table))
    with pytest.raises(fusewright.Error, match="'words' holds strings"):
        upstream.export(model)
