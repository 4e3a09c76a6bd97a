"""A model that is written as linalg means the same to MLIR, and to us when it comes back."""

import numpy as np
import onnx
import pytest

import fusewright
from benchmarks import published
from fusewright.cli.main import main
from fusewright.core.errors import RunError
from support import kernel_kinds, linalg, upstream
from support.graphs import Net, assert_agree, run_onnxruntime
from support.hub import fetched

FUSION = pytest.mark.parametrize("flags", [(), ("--disable", "fuse")], ids=["fused", "unfused"])


def network(net):
    x = net.input((2, 3, 7, 9), ["batch", 3, 7, "width"])
    x = net.Relu(net.Conv(x, net.weight(6, 3, 3, 3), net.random(6), pads=[1] * 4))
    x = net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = net.ReduceMax(net.Conv(x, net.weight(4, 3, 1, 1), group=2), axes=[2, 3], keepdims=0)
    scores = net.Softmax(net.MatMul(net.Concat(x, net.Neg(x), axis=1), net.random(8, 5)))
    table = net.input(np.arange(250, 256).astype(np.uint8))
    return [net.Reshape(scores, [-1]), net.Gather(table, net.input(np.array([-1, 3]), name="ids"))]


def numbers(net):
    x, rng = net.input((3, 13)), net.rng
    ints = net.input(np.array([-7, 7, 0, 1, -1, 100, -(2**31) + 1], np.int32))
    bytes_ = net.input(rng.integers(0, 255, (7, 18)).astype(np.uint8))
    return [
        net.MatMulInteger(bytes_, rng.integers(-60, 60, (18, 20)).astype(np.int8)),
        net.Div(ints, np.array([2, -1, 3, -1, 5, -7, -1], np.int32)),
        net.ReduceMax(bytes_, axes=[1]),
        net.Cast(x, to=onnx.TensorProto.FLOAT16),
        net.Where(rng.random((3, 13)) < 0.5, net.Mod(x, 0.3, fmod=1), net.Tanh(x)),
        net.Xor(net.Greater(x, 0.0), np.array([[True], [False], [True]])),
        net.Max(x, np.array([[-np.inf], [1e-30], [0.1]], np.float32)),
        net.ArgMax(x, axis=1),
        net.Range(np.array(0), net.input(np.array(4)), np.array(1)),
    ]


def saved(build, folder):
    net = Net()
    onnx.save(model := net.model(*build(net)), path := folder / "model.onnx")
    return path, net.feeds, run_onnxruntime(model, net.feeds)


@FUSION
def test_a_model_comes_back_with_its_ports_results_and_checks(flags, tmp_path):
    path, feeds, expected = saved(network, tmp_path)
    model = fusewright.compile(linalg.emit(path, tmp_path / "out", *flags), backend="interpreter")
    assert tuple(model.inputs[0].shape) == ("batch", 3, 7, "width")
    assert_agree(model.run(feeds), expected)
    with pytest.raises(RunError, match="an index is outside"):
        model.run(feeds | {"ids": np.array([0, 6])})


def test_an_op_that_no_generic_states_is_refused_by_name(tmp_path, capsys):
    path, _, _ = saved(lambda net: [net.CumSum(net.input((9,)), np.array(0))], tmp_path)
    assert main(["compile", str(path), "--emit", "linalg"]) == 1
    assert "CumSum node" in (error := capsys.readouterr().err) and "graph.scan" in error


def _of_kind(kind):
    return lambda net: kind(net, 13)


KINDS = "elementwise products integer_products packed_products windows"
BUILDS = {"network": network, "numbers": numbers}
BUILDS |= {name: _of_kind(getattr(kernel_kinds, name)) for name in KINDS.split()}


@pytest.mark.slow
@upstream.needs_mlir
@FUSION
@pytest.mark.parametrize("name", BUILDS)
def test_mlir_runs_it_and_canonicalizes_it_to_the_same_results(name, flags, tmp_path):
    path, feeds, _ = saved(BUILDS[name], tmp_path)
    expected = fusewright.compile(path).run(feeds)
    written = linalg.emit(path, tmp_path / "out.mlir", *flags)
    assert_agree(fusewright.compile(linalg.canonicalized(written)).run(feeds), expected)
    # Our driver for MLIR's runner passes no booleans in.
    if all(x.dtype != bool for x in feeds.values()):
        found = linalg.run_upstream(written.read_text(), *feeds.values())
        assert_agree(dict(zip(expected, found)), expected)


@pytest.mark.slow
@upstream.needs_mlir
@FUSION
@pytest.mark.parametrize("build", [published.resnet18, published.minilm])
def test_a_published_model_goes_through_mlir_opt(build, flags, tmp_path):
    path, feeds, _ = fetched(build)
    if isinstance(source := path, onnx.ModelProto):
        onnx.save(source, path := tmp_path / "model.onnx")
    back = linalg.canonicalized(linalg.emit(path, tmp_path / "out.mlir", *flags))
    model, original = fusewright.compile(back), fusewright.compile(path)
    others = [published.sentences(3, 17)] if build is published.minilm else []
    for given in (feeds, *others):
        assert_agree(model.run(given), original.run(given))
        assert_agree(model.run(given), run_onnxruntime(path, given))
    assert model.report.kernel_count <= original.report.kernel_count * 1.25
