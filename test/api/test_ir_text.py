"""IR that is printed at any level parses back, goes on down the pipeline, and runs."""

import io
import sys

import onnx
import pytest

import fusewright
from fusewright.cli import opt
from fusewright.cli.main import main
from fusewright.measure.layers import Layers
from support.graphs import assert_agree, run_onnxruntime

LEVELS = ("graph", "fusion", "tile", "loop")


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """A folder with a model's IR at each level, and a check of anything that claims to be it."""
    net = Layers()
    x = net.input((2, 4, 6, 6), dims=["batch size", 4, 6, 6], name='the "image"')
    y = net.Flatten(net.Relu(net.conv_norm(x, (4, 8), 3), name="ré\nlu"))
    model = net.model(net.Softmax(net.linear(y, 288, 10)))
    expected = run_onnxruntime(model, net.feeds)
    folder = tmp_path_factory.mktemp("levels")
    onnx.save(model, source := folder / "model.onnx")
    for level in LEVELS:
        assert main(["compile", str(source), "--emit", level, "-o", f"{folder}/{level}.mlir"]) == 0

    def check(path, backend="interpreter"):
        compiled = fusewright.compile(path, backend=backend)
        assert compiled.inputs[0].shape == ("batch size", 4, 6, 6)
        assert any(n.name == "ré\nlu" for group in compiled.report.groups for n in group.nodes)
        assert_agree(compiled.run(net.feeds), expected)

    return folder, check


@pytest.mark.parametrize("level", LEVELS)
def test_each_level_prints_as_it_was_read_and_runs(printed, level, capsys):
    folder, check = printed
    path = folder / f"{level}.mlir"
    assert opt.main([str(path)]) == 0
    assert capsys.readouterr().out.strip() == path.read_text().strip()
    check(path, "c" if level == "loop" else "interpreter")


def test_the_weights_follow_the_text_into_another_folder(printed, tmp_path):
    folder, check = printed
    fused, loops = tmp_path / "fused.mlir", tmp_path / "loops.mlir"
    assert opt.main([str(folder / "graph.mlir"), "-p", "fusion-pipeline", "-o", str(fused)]) == 0
    assert opt.main([str(fused), "-p", "loop-pipeline", "-o", str(loops)]) == 0
    fused.with_suffix(".weights").unlink()
    check(loops)


def test_the_weights_follow_the_text_through_a_pipe(printed, tmp_path, capsys, monkeypatch):
    folder, check = printed
    assert opt.main([str(folder / "graph.mlir"), "-p", "fusion-pipeline"]) == 0
    piped = io.BytesIO(capsys.readouterr().out.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert opt.main(["-p", "loop-pipeline"]) == 0
    (path := tmp_path / "piped.mlir").write_text(capsys.readouterr().out)
    check(path)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r").rstrip(),
        lambda text: "\n\n// My model\n\n" + text.replace("\n", " \n\n").replace("  ", "\t"),
    ],
    ids=["BOM", "CRLF", "CR and no last line end", "comment, blank lines and tabs"],
)
@pytest.mark.parametrize("level", ["graph", "tile"])
def test_text_as_editors_save_it_is_the_same_model(printed, saved, level):
    folder, check = printed
    path = folder / "edited.txt"
    path.write_bytes(saved((folder / f"{level}.mlir").read_text()).encode())
    assert opt.main([str(path)]) == 0
    check(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("graph.relu", "graph.rely", r"(?s)bad\.mlir:\d+.*graph\.rely"),
        ("graph.relu %", "graph.relu %absent", "%absent.* is not defined"),
        ('graph.weights<"', 'graph.weights<"absent', r"absentgraph\.weights"),
        ("%0:", '%0: "', r"bad\.mlir:2: a string has no closing quote"),
        ('weights<"', 'weights<"' + "a" * 60 + "\\models", r"bad\.mlir:1: .*lone backslash"),
        ("version = 2", "version = 99", "format version 99.*upgrade"),
    ],
)
def test_faults_in_the_text_are_named(printed, old, new, message):
    path = printed[0] / "bad.mlir"
    path.write_text((printed[0] / "graph.mlir").read_text().replace(old, new))
    with pytest.raises(fusewright.Error, match=message):
        fusewright.compile(path, backend="interpreter")
    assert opt.main([str(path), "-p", "compile"]) == 1


def test_the_opt_tool_names_a_missing_file(tmp_path, capsys):
    assert opt.main([str(tmp_path / "absent.mlir")]) == 1
    assert "absent.mlir" in capsys.readouterr().err
