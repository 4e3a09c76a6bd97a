"""Tuning keeps the numbers, and keeps a candidate only where it measures faster."""

import pytest

import fusewright
from fusewright import compiler
from fusewright.core.target import TARGETS
from fusewright.measure import tuning
from fusewright.options import Options
from support.graphs import Net


def two_products(net):
    return net.MatMul(net.input((9, 8)), (8, 40)), net.MatMul(net.input((5, 6)), (6, 7))


def test_a_tuned_model_agrees():
    net = Net()
    net.check(*two_products(net), backends=["c"], tune=True)


def test_each_kernel_keeps_its_own_fastest_candidate(monkeypatch):
    net = Net()
    model = net.model(*two_products(net))

    def build(schedules):
        built = compiler.compile_with(model, Options(backend="interpreter", schedules=schedules))
        built.schedules = "".join(schedules)
        return built

    def times(built, _):
        first, second = (group.nodes for group in built.report.groups)
        gains = {"set-schedule{block=8}": 0.1, "set-schedule{block=24}": 0.3}
        return {first: 1 - gains.get(built.schedules, 0), second: 0.99 if built.schedules else 1}

    monkeypatch.setattr(tuning, "_times", times)
    assert tuning.best_schedules(build, TARGETS["x86-64-v3"]) == ("set-schedule{nodes=0 block=24}",)


def test_the_interpreter_cannot_be_tuned():
    net = Net()
    with pytest.raises(fusewright.Error, match="tuning measures C code"):
        fusewright.compile(net.model(*two_products(net)), backend="interpreter", tune=True)
