"""`--time-passes` and `--dump-ir`."""

import re
from pathlib import Path

import numpy as np
import pytest

import fusewright
from support.graphs import Net, assert_agree, run_onnxruntime

ROW = re.compile(r"^ +(\d+\.\d{4}) \( *(\d+\.\d)%\)  (.+)$", re.MULTILINE)


@pytest.fixture
def case():
    net = Net()
    x = net.Conv(net.input((1, 8, 5, 5)), net.weight(16, 8, 3, 3))
    x = net.BatchNormalization(x, *(np.abs(net.random(16)) + 1 for _ in range(4)))
    return net.model(net.MatMul(net.Flatten(net.Tanh(x)), net.weight(144, 64))), net.feeds


@pytest.mark.parametrize("command", ["compile", "explain", "opt"])
def test_the_report_has_each_pass_once_in_order(tool, case, command):
    source, words = case[0], ["--emit", "loop"] * (command == "compile")
    if command == "opt":
        tool("compile", source, "--emit", "graph", "-o", source := "model.mlir")
        words = ["-p", "fusion-pipeline"]
    passes = tool(command, source, *words, "--print-pipeline").out.strip().split(",")
    done = tool(command, source, *words, "--time-passes")
    *rows, total = ROW.findall(done.err)
    assert [name for _, _, name in rows[1 : len(passes) + 1]] == [p.split("{")[0] for p in passes]
    assert total[1:] == ("100.0", "Total")
    assert sum(float(share) for _, share, _ in rows) == pytest.approx(100, abs=0.05 * len(rows))
    assert "Total" not in done.out


def test_the_flags_bypass_the_cache(tool, case, monkeypatch):
    monkeypatch.delenv("FUSEWRIGHT_CACHE_SIZE")
    assert tool("run", case[0]).status == 0
    assert "Waiting for the C compiler" in tool("run", "model.onnx", "--time-passes").err


def test_each_dump_runs_and_weights_are_kept_once(tool, case):
    model, feeds = case
    assert tool("compile", model, "--emit", "loop", "--dump-ir", "a/b").status == 0
    dumps = sorted(Path("a/b").glob("*.mlir"))
    names = [path.stem.partition("-")[2] for path in dumps]
    assert names[0] == "input"
    assert {"fold-conv-norm", "fuse", "vectorize"} <= set(names)
    assert "tidy-concats" not in names
    expected = run_onnxruntime(model, feeds)
    for path in dumps:
        assert_agree(fusewright.compile(path, backend="interpreter").run(feeds), expected)
    (weights,) = Path("a/b").glob("*.weights")
    assert weights.stat().st_size < 3 * model.ByteSize()  # As given, folded, and packed.


def test_a_name_that_changes_its_content_keeps_both(tool, case):
    model, feeds = case
    wrong = ("--insert-after", "simplify=scale-weights", "--verify-each")
    assert tool("compile", model, "--emit", "graph", "--dump-ir", "d", *wrong).status == 1
    *_, before, after = sorted(Path("d").glob("*.mlir"))
    assert after.name.endswith("scale-weights.mlir")
    expected = run_onnxruntime(model, feeds)
    assert_agree(fusewright.compile(before, backend="interpreter").run(feeds), expected)
    with pytest.raises(AssertionError):
        assert_agree(fusewright.compile(after, backend="interpreter").run(feeds), expected)


def test_a_dump_replaces_an_older_one_and_nothing_else(tool, case):
    tool("compile", case[0], "--emit", "fusion", "--dump-ir", "d")
    Path("d/01-mine.mlir").write_text("// mine")
    tool("compile", "model.onnx", "--emit", "graph", "--dump-ir", "d")
    assert not list(Path("d").glob("*fuse*"))
    assert Path("d/01-mine.mlir").exists()
    done = tool("compile", "model.onnx", "--emit", "graph", "--dump-ir", "model.onnx")
    assert "cannot dump IR into model.onnx" in done.err
