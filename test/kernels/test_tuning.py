"""Tuning keeps the numbers, and keeps a candidate only where it measures faster."""

import math

import onnx
import pytest

import fusewright
from fusewright import plugin as fw
from fusewright.cli.main import main
from fusewright.measure import tuning
from support.graphs import Net
from support.onnx_text import parse


def three_products(net):
    x = net.input((9, 8), ["n", 8])
    twice = (
        net.MatMul(net.input((5, 6)), (6, 7), name='a "b"'),
        net.MatMul(net.input((5, 6)), (6, 7)),
    )
    return net.MatMul(net.Reshape(net.Concat(x, x, axis=0), [-1, 4]), (4, 40)), *twice


def test_a_tuned_model_agrees():
    net = Net()
    net.check(*three_products(net), backends=["c"], tune=2)


def test_an_input_may_be_a_sequence():
    source = parse("g (seq(float[4]) s, int64 at) => (float[] y) { y = SequenceAt(s, at) }")
    model = fusewright.compile(source, tune=0.01)
    assert model.run({"s": [[1, 2, 3, 4]], "at": 0})["y"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(("in_model", "applied"), [(0.5, 3), (0.99, 0)])
def test_what_wins_alone_must_win_in_the_model_too(in_model, applied, monkeypatch, tmp_path):
    def times(model, inputs, seconds):
        is_tuned, groups = "follow-schedule" in model.report.passes, model.report.groups
        share = in_model if len(groups) > 1 else 0.5
        return {group.nodes: share if is_tuned else 1 for group in groups}

    monkeypatch.setattr(tuning, "_times", times)
    monkeypatch.setattr(tuning, "one_at_a_time", lambda space, measure: measure({"rows": 2}))
    monkeypatch.chdir(tmp_path)
    net = Net()
    onnx.save(net.model(*(outputs := three_products(net))), "model.onnx")
    (mine := tmp_path / "model.schedule").write_text("# Mine")
    assert main(["run", "model.onnx", "--tune"]) == 0
    assert mine.read_text() == "# Mine"
    passes = net.check(*outputs, schedule=tmp_path / "model.2.schedule").report.passes
    assert (passes["follow-schedule"].applied if "follow-schedule" in passes else 0) == applied


def test_a_plugin_searches_each_distinct_kernel():
    net, plugin, found = Net(), fw.Plugin(), []

    @plugin.searches
    def search(space, measure):
        assert {"block", "rows", "sizes", "split", "without"} <= space.keys()
        found.append((measure({"rows": 2}), measure({"winograd": 2})))

    net.check(*three_products(net), backends=["c"], tune=600, plugins=plugin)
    assert [(0 < legal < math.inf, illegal) for legal, illegal in found] == [(True, math.inf)] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [({"backend": "interpreter", "tune": True}, "measures C code"), ({"tune": -1}, "of seconds")],
)
def test_what_cannot_be_tuned(options, message):
    net = Net()
    with pytest.raises(fusewright.Error, match=message):
        fusewright.compile(net.model(*three_products(net)), **options)
