"""`fusewright bench` and the demo. Nothing here depends on how long anything takes."""

import importlib.util
import json
import sys

import onnx
import pytest

from fusewright.cli import demo
from fusewright.cli.main import main
from fusewright.runtime.model import Model
from support.graphs import Net
from support.onnx_text import parse


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    net = Net()
    x = net.input((12, 32), dims=["rows", 32], name="x")
    y = net.Relu(net.MatMul(x, (32, 64), name="a|b"), name="relu")
    path = tmp_path_factory.mktemp("bench") / "model.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(net.model(y)), path)
    return str(path)


def bench(path, *arguments):
    return main(["bench", path, "--seconds", "0.01", "--threads", "1", *arguments])


def test_json_has_each_engine_and_each_kernel(path, capsys):
    assert bench(path, "--against", "onnxruntime", "--shape", "x=12x32", "--profile", "--json") == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["threads"], record["inputs"]) == (1, {"x": [12, 32]})
    assert list(record["engines"]) == ["fusewright", "onnxruntime"]
    for engine in record["engines"].values():
        assert engine["agrees"]
        assert 0 < engine["fastest_seconds"] <= engine["median_seconds"]
    (kernel,) = record["kernels"]
    assert [node["name"] for node in kernel["nodes"]] == ["a|b", "relu"]
    assert kernel["seconds"] > 0
    assert kernel["flops"] >= 2 * 12 * 32 * 64
    assert min(record["peaks"].values()) > 0


def test_an_input_may_be_a_sequence(tmp_path, capsys):
    model = parse("""g (seq(float[4]) s, float[n] x) => (float[] y) {
        at = Constant <value_int = 0> ()  first = SequenceAt(s, at)  y = Add(first, x) }""")
    onnx.save(model, path := str(tmp_path / "model.onnx"))
    assert bench(path, "--against", "onnxruntime", "--shape", "x=4", "--json") == 0
    assert json.loads(capsys.readouterr().out)["inputs"]["s.1"] == [4]


def test_names_cannot_steer_the_terminal(tmp_path, capsys):
    net = Net()
    model = net.model(net.Relu(net.input((4,), name="x\x1b[2J"), name="relu\x1b[2J"))
    onnx.save(model, path := str(tmp_path / "model.onnx"))
    assert bench(path, "--profile") == 0
    out, err = capsys.readouterr()
    assert r"relu\x1b[2J (Relu)" in out
    assert r"x\x1b[2J float32[4]" in err


def test_the_tables_name_engines_and_nodes(path, capsys):
    assert bench(path, "--against", "onnxruntime", "--profile") == 0
    out = capsys.readouterr().out
    assert "| ONNX Runtime" in out
    assert r"a\|b (MatMul), relu (Relu)" in out


def test_a_wrong_result_fails_the_benchmark(path, capsys, monkeypatch):
    right = Model.run
    monkeypatch.setattr(Model, "run", lambda *args: {k: -y for k, y in right(*args).items()})
    assert bench(path, "--against", "onnxruntime", "--backend", "interpreter") == 1
    out, err = capsys.readouterr()
    assert "(wrong)" in out
    assert "differs from that of ONNX Runtime" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--against tvm", "unknown engine 'tvm'; choose from onnxruntime, openvino"),
        ("--against openvino", "openvino is not installed"),
        ("--profile --backend interpreter", "only C code has a profile"),
    ],
)
def test_a_mistake_is_named(path, arguments, message, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    assert bench(path, *arguments.split()) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("openvino"), reason="OpenVINO is not installed")
def test_openvino_computes_in_f32_and_has_no_telemetry(path, capsys):
    assert bench(path, "--against", "openvino", "--json") == 0
    assert json.loads(capsys.readouterr().out)["engines"]["openvino"]["error"] < 1e-5
    assert sys.modules["openvino_telemetry"] is None


def test_the_demo_shows_what_fused_and_checks_the_result(capsys):
    assert demo.main([]) == 0
    out = capsys.readouterr().out
    assert "Conv BatchNormalization Add Relu" in out
    assert "Agrees with ONNX Runtime" in out


def test_the_demo_takes_a_model(path, capsys):
    assert demo.main([path]) == 0
    assert "1 x MatMul Relu" in capsys.readouterr().out
    assert demo.main(["absent.onnx"]) == 1
