"""`fusewright run`."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli.main import main
from fusewright.runtime.model import Model
from support.graphs import Net
from support.onnx_text import parse

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    """A model of file = x * scale + y, and values for x."""
    net = Net()
    x, y = (net.input(X, dims=["n", 3], name=name) for name in ("x", "y=1"))
    net.Add(net.Mul(x, net.input((), name="scale")), y)
    net.nodes[-1].output[0] = "file"
    monkeypatch.chdir(tmp_path)
    onnx.save(net.model("file"), "model.onnx")
    np.save("x.npy", X)


def run(*arguments):
    return main(["run", "model.onnx", "--backend", "interpreter", *arguments])


def test_given_inputs_give_the_saved_and_printed_outputs(capsys):
    inputs = ["--input", "x=x.npy", "--input", "y=1=x.npy", "--input", "scale=2"]
    assert run(*inputs, "-o", "out.npz") == 0
    np.testing.assert_array_equal(np.load("out.npz")["file"], 3 * X, strict=True)
    assert capsys.readouterr() == ("file: float32[2, 3] = [0, 3, 6, 9, 12, 15]\n", "")


def test_an_archive_gives_several_inputs():
    np.savez("in.npz", **{"x": X, "y=1": -X})
    assert run("--input", "in.npz", "--input", "scale=0.5", "-o", "out.npz") == 0
    np.testing.assert_array_equal(np.load("out.npz")["file"], -X / 2)


def test_the_other_inputs_are_seeded_to_fit_and_it_says_so(capsys):
    assert run("--input", "x=x.npy") == 0
    first = capsys.readouterr()
    assert "seeded inputs: y=1 float32[2, 3], scale float32[]\n" in first.err
    assert run("--input", "x=x.npy") == 0
    assert capsys.readouterr() == first


def test_a_check_names_its_oracle(capsys, monkeypatch):
    assert run("--check", "--shape", "x=5x3") == 0
    assert "float32[5, 3]" in (out := capsys.readouterr().out)
    assert "Agrees with ONNX Runtime" in out
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert run("--check") == 0
    assert "Agrees with onnx.reference" in capsys.readouterr().out


def test_a_check_fails_on_a_wrong_result(capsys, monkeypatch):
    right = Model.run
    monkeypatch.setattr(Model, "run", lambda *args: {n: y * 1.001 for n, y in right(*args).items()})
    assert run("--check") == 1
    assert "'file' differs from that of ONNX Runtime" in capsys.readouterr().err
    assert run("--check", "--tolerance", "0.01") == 0


def test_a_saved_model_runs_but_has_no_oracle(capsys):
    fusewright.compile("model.onnx").save("model.fwm")
    assert main(["run", "model.fwm"]) == 0
    assert main(["run", "model.fwm", "--check"]) == 1
    assert "Give the ONNX file" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--input z=x.npy", "no input 'z'; its inputs are ['x', 'y=1', 'scale']"),
        ("--input x.npy", "write --input NAME=x.npy"),
        ("--input x=absent.npy", "cannot read absent.npy: No such file"),
        ("--input x=model.onnx", "model.onnx is not a whole .npy or .npz file"),
        ("--input x=cut.npy", "cut.npy is not a whole .npy or .npz file"),
        ("--input x=objects.npy", "plain arrays"),
        ("--input x=doubles.npy", "'x' must be float32, not float64"),
        ("--input x=[1,2,3]", "'x' must have the shape ['n', 3], not [3]"),
        ("--input x=x.npy --input x=x.npy", "'x' is given twice"),
        ("--shape x=2x4", "'x' has the shape ['n', 3], not [2, 4]"),
        ("-o absent/out.npz", "cannot write absent/out.npz"),
    ],
)
def test_a_mistake_ends_in_one_line(arguments, message, capsys, tmp_path):
    np.save("doubles.npy", X.astype(float))
    np.save("objects.npy", X.astype(object))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-4])
    assert run(*arguments.split()) == 1
    out, err = capsys.readouterr()
    assert not out
    assert err.splitlines()[-1].startswith("fusewright: error: ")
    assert message in err.splitlines()[-1]


def test_a_name_outside_the_terminals_encoding_is_escaped(monkeypatch):
    model = onnx.load("model.onnx")
    model.graph.node[-1].output[0] = model.graph.output[0].name = "résultat"
    onnx.save(model, "model.onnx")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    assert run() == 0
    assert written.getvalue().startswith(rb"r\xe9sultat: float32")


def test_the_program_exits_with_the_status_and_no_traceback():
    command = [sys.executable, "-m", "fusewright", "run", "absent.onnx"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "absent.onnx" in done.stderr


def test_a_check_names_the_first_node_that_differs(capsys):
    text = """g (float[64] x) => (float[64] y) {
        [first] a = Exp(x) [second] b = Tanh(a) [third] y = Neg(b)
    }"""
    onnx.save(parse(text), "model.onnx")
    Path("wrong.py").write_text(
        "from fusewright.plugin import Plugin\n"
        "plugin = Plugin()\n"
        "plugin.converts('Tanh', domain='')(lambda node: node[0].apply('sigmoid'))\n"
    )
    assert run("--check", "--load", "wrong.py") == 1
    message = capsys.readouterr().err
    assert "first part at Tanh node 'second': its output 'b'" in message
    assert "ONNX Runtime differs from itself by" in message and "ill-conditioned" not in message


def test_a_check_says_where_the_model_is_ill_conditioned(capsys):
    text = """g (float[999] x) => (float[999] y) <float large = {1e7}> {
        a = Tanh(x) b = Mul(a, large) [wave] y = Sin(b)
    }"""
    onnx.save(parse(text), "model.onnx")
    assert run("--check") == 1
    message = capsys.readouterr().err
    assert "first part at Sin node 'wave'" in message and "ill-conditioned" in message
