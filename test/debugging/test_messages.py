"""Mistakes in IR get their place, and a plug-in's bugs their traceback."""

import subprocess
import sys
from pathlib import Path

import pytest

GRAPH = """// A title, with an é.
func.func @main(%x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4]> {
  %a = graph.abs %x : f32[4]
    %b = graph.tanh %a : f32[4]
  func.return %b : !graph.tensor<f32[4]>
}
"""


@pytest.mark.parametrize("command", ["opt", "run"])
@pytest.mark.parametrize(
    ("old", "new", "place", "cause"),
    [
        ("%x : f32[4]", "%x : f32[5]", "3:3", "expected the result f32[4], found f32[5]"),
        ("graph.tanh", "graph.tahn", "4:21", "graph.tahn"),
        ("tanh %a", "tanh %a, %a", "4:5", "expected 1 operands"),
        ("abs %x", "abs %b", "3:", "%b"),
    ],
)
def test_a_mistake_has_its_place(tool, command, old, new, place, cause):
    Path("a.mlir").write_bytes(("\ufeff" + GRAPH.replace(old, new)).replace("\n", "\r\n").encode())
    done = tool(command, "a.mlir")
    assert done.status == 1
    assert f"a.mlir:{place}" in done.err
    assert cause in done.err


def test_lines_count_from_the_start_of_a_split_file(tool):
    Path("a.mlir").write_text(f"{GRAPH}// -----\n{GRAPH.replace('%x : f32', '%x : f64')}")
    assert "a.mlir:10:3: " in tool("opt", "a.mlir", "--split-input-file").err


@pytest.mark.parametrize(
    ("passes", "status", "text"),
    [
        ("fuse", 1, "a.mlir:3:3: the pass fuse takes the fusion level, and graph.abs is at the"),
        ("vectorize", 1, "run convert-graph-to-fusion,convert-fusion-to-loops first"),
        ("compile,simplify", 1, "a.mlir:2:1: the pass simplify takes the graph level"),
        ("fusion-pipeline,simplify", 0, "warning: a.mlir:2:1: the pass simplify takes the graph"),
        ("choose-blocks", 1, "takes the fusion level"),
        ("convert-fusion-to-loops", 1, "run convert-graph-to-fusion first"),
        ("compile,convert-graph-to-fusion", 1, "give it earlier IR"),
    ],
)
def test_a_pass_of_another_level(tool, caplog, passes, status, text):
    Path("a.mlir").write_text(GRAPH)
    done = tool("opt", "a.mlir", "-p", passes)
    assert (done.status, text in done.err + caplog.text) == (status, True), done.err


@pytest.mark.parametrize("command", ["opt", "run"])
def test_a_plug_ins_bug_keeps_its_traceback_and_spoils_no_file(tool, command):
    Path("a.mlir").write_text(GRAPH)
    Path("out").write_text("older")
    with pytest.raises(FileNotFoundError) as caught:
        tool(command, "a.mlir", "-p", "crash,compile", "-o", "out")
    assert caught.traceback[-1].path.name == "wrong_passes.py"
    assert caught.value.__notes__ == ["This happened in the pass crash."]
    assert Path("out").read_text() == "older"


def test_the_opt_tool_imports_only_what_it_needs(tmp_path):
    """Importing everything takes twice as long as xdsl-opt takes to run."""
    (path := tmp_path / "a.mlir").write_text(GRAPH)
    code = f"""
import sys
from fusewright.cli import opt
assert opt.main([{str(path)!r}]) == 0
assert opt.main([{str(path)!r}, "-p", "merge-duplicates,cse"]) == 0
assert not {{"fusewright.pipeline", "xdsl.dialects.arith"}} & set(sys.modules)
assert opt.main([{str(path)!r}, "-p", "compile"]) == 0
assert not (slow := {{"ml_dtypes", "onnx", "cffi", "tqdm"}} & set(sys.modules)), slow
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
