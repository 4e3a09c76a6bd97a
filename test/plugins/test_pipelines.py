"""Giving, printing and extending the pipeline, in both tools."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli import opt
from fusewright.cli.main import main
from fusewright.core.extensions import Insertion
from fusewright.options import Options
from fusewright.pass_manager import planning
from support.graphs import Net, assert_agree, run_onnxruntime
from support.shipping import ROOT

BARE = "convert-graph-to-fusion,convert-fusion-to-loops"


@pytest.fixture(autouse=True)
def net(tmp_path, monkeypatch):
    net = Net()
    product = net.MatMul(net.input((3, 8)), net.weight(8, 20))
    monkeypatch.chdir(tmp_path)
    onnx.save(net.model(net.Abs(net.Relu(product))), "m.onnx")
    return net


@pytest.fixture
def said(capsys):
    def run(*words, tool=main):
        status, (out, err) = tool(list(words)), capsys.readouterr()
        assert status == 0, err
        return out

    return run


def test_the_printed_pipeline_gives_the_same_ir_in_both_tools(said):
    load = ["--load", str(ROOT / "examples/plugins/merge_lora.py")]
    flags = ["--precision", "bf16", "--disable", "FIXPIPEFUSIONPASS", "--target", "x86-64-v3"]
    flags += ["--insert-after", "fold-constants=dce", *load]
    text = said("run", "m.onnx", "--print-pipeline", *flags)
    assert text.startswith('set-target{target="x86-64-v3"},')
    for part in (
        'fuse{without="fuse-epilogues"}',
        'store-halves{precision="bf16"}',
        "merge-lora",
        "dce",
    ):
        assert text.count(part) == 1
    assert said("bench", "m.onnx", "--print-pipeline", "--pipeline", text, *load) == text

    said("compile", "m.onnx", "--emit", "graph", "-o", "raw.mlir", "--pipeline", "")
    for folder in "abc":
        Path(folder).mkdir()
    said("compile", "m.onnx", "--emit", "loop", "-o", "a/m.mlir", *flags)
    said("compile", "m.onnx", "--emit", "loop", "-o", "b/m.mlir", "--pipeline", text, *load)
    said("raw.mlir", "-o", "c/m.mlir", "-p", text, *load, tool=opt.main)
    assert len({Path(folder, "m.mlir").read_text().strip() for folder in "abc"}) == 1
    assert len({Path(folder, "m.weights").read_bytes() for folder in "abc"}) == 1


def test_a_pipeline_replaces_the_default_one(net, said):
    model = fusewright.compile("m.onnx", pipeline=BARE)
    assert model.report.kernel_count == 3
    assert_agree(model.run(net.feeds), run_onnxruntime("m.onnx", net.feeds))
    fused = f"\n{BARE.replace(',', ' , fuse,  ')},\n"
    default, apart, together = (
        said("explain", "m.onnx", "--format", "groups", "-p", x) for x in ("compile", BARE, fused)
    )
    assert default == together != apart
    after = {"convert-graph-to-fusion": "fuse"}
    again = fusewright.compile("m.onnx", pipeline=BARE, insert_after=after, backend="interpreter")
    assert again.report.kernel_count == 1


@pytest.mark.parametrize(
    ("insertion", "expected"),
    [
        (("before", "simplify", "dce"), "dce,simplify,cse,simplify,fold-conv-norm"),
        (("after", "simplify", "dce,dce"), "simplify,cse,simplify,dce,dce,fold-conv-norm"),
        (("after", "conv_bn_fuse", "dce"), "simplify,cse,simplify,fold-conv-norm,dce"),
    ],
)
def test_an_insertion_goes_before_the_first_or_after_the_last(insertion, expected):
    options = Options(insertions=(Insertion(*insertion),))
    assert planning.expand("simplify,cse,simplify,conv_bn_fuse", options) == expected


def test_a_disabled_pass_and_a_named_pipeline_are_places_too():
    rows = ("after", "fuse", "dce"), ("before", "loop-pipeline", "cse"), ("after", "fuse", "cse")
    insertions = tuple(Insertion(*row) for row in rows)
    text = planning.expand("compile", Options(disable=["fuse"], insertions=insertions))
    assert ",convert-graph-to-fusion,dce,cse," in text
    assert ",cse,outline-kernels,convert-fusion-to-tile," in text


@pytest.mark.parametrize(
    ("text", "marked", "message"),
    [
        ("simplify, fold-konstants", "fold-konstants", "the nearest are fold-constants"),
        ("fuse{withot=a}", "withot=a", "no option 'withot'; its options are without (tuple"),
        ("dce,simplify{n=1}", "n=1", "it takes none"),
        ("set-target{target=3}", "target=3", "its options are target (str, default 'native')"),
        ("set-target{target=a target=b}", "target=b", "given twice"),
        ("set-target{target=a/b}", "target=a/b", "quotes around text"),
        ("dce,fuse{without=a}", "fuse", "no part 'a'; it has join-in-place"),
        ('fuse{without="a}', "{", "is not closed"),
        ("simplify fuse", "f", "expected a comma"),
        ("simplify,,fuse", ",", "expected the name of a pass"),
        ("compile{a=1}", "compile", "takes no options"),
        ("compile," * 9 + "\n" + "dce," * 30 + "x" + ",dce" * 30, "x", "line 2, column 121"),
    ],
)
def test_a_mistake_is_pointed_at_alike_by_both_tools(text, marked, message, capsys):
    assert main(["run", "m.onnx", "--pipeline", text]) == 1
    ours = capsys.readouterr().err
    assert opt.main(["-p", text]) == 1
    assert capsys.readouterr().err.partition("error:")[2] == ours.partition("error:")[2]
    first, shown, carets = ours.splitlines()
    assert message in first
    assert shown[slice(*re.search(r"\^+", carets).span())] == marked


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pipeline": "simplify"}, "column 9: it stops at the graph.*Add fusion-pipeline,loop-"),
        ({"pipeline": "fusion-pipeline"}, "stops at the fusion level.*Add loop-pipeline"),
        ({"pipeline": "dce,loop-pipeline"}, "column 5: .* needs convert-graph-to-fusion before"),
        ({"pipeline": "compile,compile"}, "column 9: the IR is at the loop level here"),
        ({"pipeline": BARE, "precision": "fp16"}, "needs store-halves"),
        ({"pipeline": "set-target,compile", "target": "generic"}, "contradicts the target"),
        ({"pipeline": ["fuse"]}, "passes are given as text"),
        ({"insert_after": "fuse"}, "insert_after must be like"),
        ({"insert_after": {"fuze": "dce"}}, "not in the pipeline; the nearest are fuse"),
        ({"insert_before": {"fuse": "dce,x"}}, "the insertion before fuse, column 5"),
    ],
)
def test_a_pipeline_that_cannot_do_the_job_is_refused(options, message):
    with pytest.raises(fusewright.Error, match=message):
        fusewright.compile("m.onnx", backend="interpreter", **options)


@pytest.mark.parametrize("level", ["graph", "fusion", "loop"])
def test_edited_ir_of_any_level_runs_and_is_timed(level, said):
    said("compile", "m.onnx", "--emit", level, "-o", "m.mlir")
    text = Path("m.mlir").read_text()
    Path("m.mlir").write_text(
        text.replace("graph.abs", "graph.neg").replace("math.absf", "arith.negf")
    )
    said("run", "m.mlir", "--backend", "interpreter", "-o", "y.npz")
    (y,) = np.load("y.npz").values()
    assert y.min() < 0 == y.max()
    assert "fusewright" in said("bench", "m.mlir", "--seconds", "0.01", "--threads", "1")
