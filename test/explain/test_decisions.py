"""What passes choose, and why they decline, reaches the report and every form of explain."""

import json

import pytest

import fusewright
from fusewright import pipeline
from fusewright.cli.main import main
from support.graphs import Net

PLUGIN = """
from fusewright.dialects import loop
from fusewright.plugin import FunctionPass, Plugin, Refusal, origin_of
from fusewright.transforms.passes import Choice

plugin = Plugin()

@plugin.add_pass(after="loop-pipeline")
class Decide(FunctionPass):
    name, takes = "decide", "loop"

    def run(self, function):
        first, second = (origin_of(x) for x in function.walk() if isinstance(x, loop.KernelOp))
        self.remark(function, first, Choice("rows of 4"))
        self.remark(function, first, Choice("rows of 4"))
        self.remark(function, second, Refusal("too small"))
        self.remark(function, first + second, Choice("one buffer"))
        self.remark(function, first + second, Refusal("far apart"))
"""


@pytest.fixture
def model(save):
    net = Net()
    x = net.input((4, 8))
    return save(net.model(net.Exp(x, name="exp"), net.Sin(net.input((3, 5)), name="sin")))


@pytest.fixture
def plugin(tmp_path):
    (path := tmp_path / "decide.py").write_text(PLUGIN)
    return path


def test_the_report_keeps_choices_apart_from_refusals_when_saved(model, plugin, tmp_path):
    fusewright.compile(model, plugins=plugin, backend="interpreter").save(tmp_path / "m.fwm")
    record = fusewright.load(tmp_path / "m.fwm").report.passes["decide"]
    assert (record.matched, record.applied) == (5, 3)
    found = [(match.choice, match.reason) for match in record.matches[1:3]]
    assert found == [("rows of 4", None), (None, "too small")]


def test_a_decision_is_told_with_its_kernel(explain, save, model, plugin):
    written = explain(model, "--load", plugin, "--format", "json")
    (entry,) = (entry for entry in json.loads(written)["passes"] if entry["name"] == "decide")
    assert entry["level"] == "loop"
    assert [match["kernel"] for match in entry["matches"]] == [0, 0, 1, None, None]
    text = explain(saved := save(written))
    first, second = text.split("\n\n")[1].split("Kernel 1")
    assert "    decide: rows of 4 (2 times)\n" in first and "too small" not in first
    assert "    decide declined: too small" in second
    assert "Applied by decide: one buffer\n  exp, sin\n" in text
    assert "Declined by decide: far apart\n  exp, sin\n" in text
    assert text.count("too small") == 1
    story = explain(saved, "--node", "exp")
    assert story.count("rows of 4") == 1 and "too small" not in story
    assert "decide matched exp, sin\n  applied: one buffer" in story


def test_json_without_the_newer_fields_is_read(explain, save, model, plugin):
    found = json.loads(explain(model, "--load", plugin, "--format", "json"))
    for entry in found["passes"]:
        del entry["level"]
        for match in entry["matches"]:
            del match["choice"], match["kernel"]
    assert "Declined by decide: too small\n  sin\n" in explain(save(json.dumps(found)))


@pytest.mark.parametrize("level", pipeline.LEVELS)
def test_ir_of_each_level_is_explained_or_refused_by_its_level(level, explain, model, tmp_path):
    assert main(["compile", str(model), "--emit", level, "-o", str(ir := tmp_path / "m.mlir")]) == 0
    if level in ("graph", "fusion"):
        assert "2 nodes in, 2 kernels out" in explain(ir)
    else:
        assert f"is at the {level} level, which is past fusion" in explain(ir, fails=True)
