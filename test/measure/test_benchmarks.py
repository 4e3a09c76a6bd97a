"""The benchmarks' models are valid and compile right, and the runner reports them truly."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import fusewright
from benchmarks import kinds, memory, memory_bound, published, runner, suites, summary
from benchmarks.case import Case
from fusewright.measure.agreement import Verdict
from fusewright.measure.race import Result
from fusewright.measure.timing import Timing
from support.graphs import Net, assert_agree, run_onnxruntime

SEEDED = (*memory_bound.GRAPHS, *kinds.MODELS, published.mobilenet_v2)


@pytest.mark.slow
@pytest.mark.parametrize("build", SEEDED, ids=lambda build: build.__name__)
def test_a_seeded_model_is_valid_and_agrees(build):
    source, feeds, _ = build()
    onnx.checker.check_model(source, full_check=True)
    expected = run_onnxruntime(source, feeds)
    assert all(np.isfinite(array).all() and array.any() for array in expected.values())
    assert_agree(fusewright.compile(source).run(feeds), expected)


def test_the_runner_takes_cases_and_files(tmp_path, capsys):
    net = Net()
    onnx.save(net.model(net.Abs(net.Neg(net.input((4,), ["n"])))), tmp_path / "mine.onnx")
    arguments = f"one_op files --folder {tmp_path} --json {tmp_path}/out.json --unfused"
    arguments += " --threads 1 --against onnxruntime --seconds 0.01"
    assert runner.main(arguments.split()) == 0
    assert "## files, threads=1" in capsys.readouterr().out
    rows = json.loads((tmp_path / "out.json").read_text())["rows"]
    assert [(row["case"], row["kernels"]) for row in rows] == [("one_op", 1), ("mine", 1)]
    assert list(rows[1]["results"]) == ["fusewright", "unfused", "onnxruntime"]
    assert all(result["agrees"] for row in rows for result in row["results"].values())


def test_an_unknown_name_gets_the_known_ones(capsys):
    assert runner.main(["resnet"]) == 1
    assert "resnet50" in capsys.readouterr().err


def _row(seconds, agrees=True, synthetic=False):
    results = {
        name: Result(name, Timing(time, time, 0, 1), Verdict("y", 0, ok))
        for name, time, ok in (("fusewright", 1, agrees), ("peer", seconds, True))
    }
    return summary.Row("case", 1, 0, results, synthetic)


def _cells(table):
    """The case and the speed against the last engine, of each line below the header."""
    lines = (line.strip("|").split("|") for line in table.strip().splitlines()[2:])
    return [(cells[0].strip(), cells[-2].strip()) for cells in lines]


def test_the_mean_is_geometric_and_leaves_wrong_results_out_in_plain_sight():
    *_, wrong, mean = summary.table([_row(2), _row(8), _row(100, agrees=False)]).splitlines()
    assert "(wrong)" in wrong
    assert "4.00x (2 of 3)" in mean


def test_synthetic_cases_stand_apart_with_a_mean_of_their_own():
    rows = [_row(9, synthetic=True), _row(2), _row(25, synthetic=True), _row(8)]
    assert _cells(summary.table(rows)) == [
        ("case", "2.00x"),
        ("case", "8.00x"),
        ("geometric mean", "4.00x"),
        ("case (synthetic)", "9.00x"),
        ("case (synthetic)", "25.00x"),
        ("geometric mean (synthetic)", "15.00x"),
    ]


def test_only_published_weights_count_as_real():
    real = [
        name
        for suite, cases in suites.all_suites().items()
        for name, build in cases.items()
        if not suites.is_synthetic(suite, build)
    ]
    quantised = ["minilm_int8", "resnet50_qdq", "resnet50_qoperator"]
    assert real == ["resnet18", "resnet50", "minilm", "dinov2", *quantised]


def test_the_headline_has_the_real_models_of_both_suites_and_no_other(
    tmp_path, capsys, monkeypatch
):
    def small():
        net = Net()
        return Case.of(net, net.Abs(net.input((4,))))

    cases = {"models": {"seeded": lambda: small(), "trained": small}, "files": {"mine": small}}
    monkeypatch.setattr(suites, "all_suites", lambda folder: cases)
    monkeypatch.setattr(published, "WITH_REAL_WEIGHTS", (small,))
    arguments = f"--json {tmp_path}/out.json --threads 1 --against onnxruntime --seconds 0.01"
    assert runner.main(arguments.split()) == 0
    _, headline = capsys.readouterr().out.split("## real models, threads=1")
    assert [case for case, _ in _cells(headline)] == ["trained", "mine", "geometric mean"]
    rows = json.loads((tmp_path / "out.json").read_text())["rows"]
    assert [row["case"] for row in rows if row["synthetic"]] == ["seeded"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_peak_memory_is_that_of_the_one_process_at_its_largest(tmp_path):
    fill = "b'x' * (64 << 20)"
    start = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
    own, childs = (memory.peak_of_code(code, fill, folder=tmp_path) for code in (fill, start))
    assert childs < 64 << 20 < own < 128 << 20
    with pytest.raises(subprocess.CalledProcessError, match="status 3"):
        memory.peak_of_code("raise SystemExit(3)", folder=tmp_path)
