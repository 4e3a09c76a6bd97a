"""The three plug-ins in examples/plugins, on numbers."""

import json

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli.main import main
from support.graphs import Net, assert_agree
from support.shipping import ROOT, only

EXAMPLES = ROOT / "examples" / "plugins"
LORA, SNAKE, DSP = (EXAMPLES / f"{name}.py" for name in ("merge_lora", "snake", "dsp"))


@pytest.mark.parametrize(
    ("files", "most"), [([LORA], 30), ([SNAKE], 30), ([DSP, DSP.with_suffix(".mlir")], 100)]
)
def test_they_stay_short(files, most):
    assert sum(len(file.read_text().splitlines()) for file in files) <= most


def lora_layers():
    """The sum in either order, and then with a product that is an output too."""
    net = Net()
    x = net.input((2, 5, 16), ["batch", 5, 16])
    for number in range(3):
        base = net.MatMul(x, net.weight(16, 16), name=f"base{number}")
        adapter = net.MatMul(net.MatMul(x, net.weight(16, 2)), net.weight(2, 16))
        x = net.Tanh(net.Add(*[base, adapter][:: 1 if number else -1]))
    return net, (x, base)


def test_a_pattern_rewrites_and_says_why_it_did_not(tmp_path, capsys):
    net, outputs = lora_layers()
    model = net.check(*outputs, backends=["interpreter"], plugins=[LORA])
    record = model.report.passes["merge-lora"]
    assert (record.matched, record.applied) == (3, 2)

    onnx.save(net.model(*outputs), path := tmp_path / "lora.onnx")
    assert main(["explain", str(path), "--load", str(LORA)]) == 0
    told = capsys.readouterr().out
    assert "Declined by merge-lora: the result of MatMul node 'base2' is also used" in told
    assert main(["compile", str(path), "--emit", "graph", "--load", str(LORA)]) == 0
    assert capsys.readouterr().out.count("graph.matmul") == 1 + 1 + 3


def snake_model():
    net = Net()
    x, alpha = net.input((2, 6, 37), ["batch", 6, "time"]), np.arange(1, 7, dtype=np.float32)
    y = net.Snake(net.Neg(x), alpha, name="snake", domain="com.example")
    model, x, alpha = net.model(y := net.Abs(y)), -net.feeds[x], alpha[:, None]
    return model, net.feeds, {y: np.abs(x + np.sin(alpha * x) ** 2 / alpha)}


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_a_new_op_fuses_and_is_saved_without_its_plugin(backend, tmp_path):
    source, feeds, expected = snake_model()
    model = fusewright.compile(source, plugins=SNAKE, backend=backend)
    assert_agree(model.run(feeds), expected)
    (kernel,) = model.report.groups
    assert [node.op_type for node in kernel.nodes] == ["Neg", "Snake", "Abs"]
    model.save(tmp_path / "saved.fwm")
    assert_agree(fusewright.load(tmp_path / "saved.fwm").run(feeds), expected)
    with pytest.raises(fusewright.Error, match=r"unsupported ops.*com\.example\.Snake"):
        fusewright.compile(source, backend=backend)


def test_a_new_op_prints_parses_back_and_is_explained(tmp_path, monkeypatch, capsys):
    source, feeds, expected = snake_model()
    monkeypatch.chdir(tmp_path)
    onnx.save(source, "m.onnx")
    load = ["--load", str(SNAKE)]
    assert main(["compile", "m.onnx", "--emit", "graph", "-o", "m.mlir", *load]) == 0
    assert "= audio.snake %" in (tmp_path / "m.mlir").read_text()
    again = fusewright.compile("m.mlir", plugins=[SNAKE], backend="interpreter")
    assert_agree(again.run(feeds), expected)
    assert main(["explain", "m.onnx", "--format", "json", *load]) == 0
    nodes = json.loads(capsys.readouterr().out)["nodes"]
    assert [node["kernels"] for node in nodes if node["name"] == "snake"] == [[0]]

    assert main(["run", "m.mlir"]) == 1
    assert "audio.snake is of no known dialect. If a plug-in" in capsys.readouterr().err
    assert main(["compile", "m.onnx", "--emit", "onnx", "-o", "out.onnx", *load]) == 1
    assert "audio.snake" in capsys.readouterr().err


def high_pass_model():
    net = Net()
    x = net.input((3, 21), ["rows", "steps"])
    return net.model(net.Abs(net.HighPass(x, decay=0.75, domain="com.example")))


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_a_new_dialect_is_lowered_by_its_rule_and_its_loops(backend):
    model = fusewright.compile(high_pass_model(), plugins=[DSP], backend=backend)
    for shape in [(3, 21), (1, 1), (2, 0)]:
        x = Net().random(*shape)
        low = np.zeros((shape[0], shape[1] + 1), np.float32)
        for t in range(shape[1]):
            low[:, t + 1] = 0.75 * low[:, t] + 0.25 * x[:, t]
        np.testing.assert_allclose(only(model.run({"x0": x})), abs(x - low[:, 1:]), atol=1e-6)


def test_a_new_dialect_is_watched_and_checked_as_ours_are(tmp_path, capsys):
    onnx.save(source := high_pass_model(), path := tmp_path / "m.onnx")
    command = ["run", str(path), "--load", str(DSP), "--backend", "interpreter"]
    assert main([*command, "--verify-each", "--shape", "x0=2x5"]) == 0, capsys.readouterr().err
    assert main([*command, "--disable", "lower-dsp"]) == 1
    assert "dsp.high_pass cannot be lowered to loops" in capsys.readouterr().err
    source.graph.node[0].attribute[0].f = 2
    with pytest.raises(fusewright.Error, match=r"HighPass .*expected a decay in \[0, 1\)"):
        fusewright.compile(source, plugins=[DSP], backend="interpreter")
