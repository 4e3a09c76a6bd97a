"""A short run of the differential tester. `make fuzz` runs it long."""

import random
from dataclasses import replace

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from fusewright.dialects.graph import movement
from support.fuzz.__main__ import main
from support.fuzz.case import KINDS, Case
from support.fuzz.graph import Graph


# A case shrinks itself, in far fewer compiles than Hypothesis would take.
@settings(max_examples=25, phases=[Phase.generate])
@given(st.randoms().map(Case.draw))
def test_a_random_graph_agrees_with_onnx_runtime(case):
    assert not case.fault(), case.shrunk().report()


# Hypothesis favours extremes and near copies, and these follow the steps' weights.
# 157 has a fold whose result is empty.
@pytest.mark.parametrize("seed", [*range(15), 157])
def test_a_seeded_graph_agrees_with_onnx_runtime(seed):
    case = Case.of_seed(seed)
    assert not case.fault(), case.shrunk().report()


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("graphs", "paths")])
def test_a_graph_of_each_kind_agrees(kind):
    case = replace(Case.of_seed(1, kind), backends=("c",), optimisation=0)
    assert not case.fault(), case.shrunk().report()


@pytest.mark.slow
def test_a_run_reports_each_fast_path_that_it_reached(capsys):
    assert main(["--kind", "dense", "--count", "8", "--backend", "interpreter"]) == 0
    rows = {line[:32].strip(): line[32:].split() for line in capsys.readouterr().out.splitlines()}
    assert any(map(int, rows["pair-products"])) and not any(map(int, rows["online-softmax"]))


def test_a_fault_is_shrunk_to_its_node(monkeypatch):
    g = Graph(random.Random(0))
    x = g.leaf([g.fixed(5), g.fixed(5)], constant_chance=0)
    turned = g.add("Transpose", g.add("Neg", x), perm=[1, 0])
    case = replace(Case.of_seed(0), outputs=(g.add("Abs", x), g.add("Abs", turned)))
    assert not case.fault()

    def untransposed(op, at):
        return movement.element_of(op.input, at)

    monkeypatch.setattr(movement.TransposeOp, "element", untransposed)
    assert isinstance(case.fault(), AssertionError)
    assert [node.op_type for node in case.shrunk().model().graph.node] == ["Transpose"]
