"""The pass manager follows the table of levels, here one with a made-up level before the loops."""

from dataclasses import dataclass

import pytest

from fusewright import options, pipeline
from fusewright.core.errors import OptionError
from fusewright.core.extensions import Insertion
from fusewright.dialects import program
from fusewright.frontends import reading
from fusewright.options import Options
from fusewright.pass_manager import planning
from fusewright.pass_manager.level_check import LevelCheck
from fusewright.transforms.passes import FunctionPass
from support.graphs import Net


def idle(name, takes=None, gives=None):
    members = {"name": name, "takes": takes, "gives": gives, "run": lambda self, function: None}
    return dataclass(frozen=True)(type(name, (FunctionPass,), members))


@pytest.fixture
def mid(monkeypatch):
    table = {
        "graph": [idle("g", "graph")],
        "fusion": [idle("to-fusion", "graph", "fusion"), idle("f", "fusion")],
        "mid": [idle("to-mid", "fusion", "mid"), idle("m", "mid")],
        "loop": [idle("to-loops", "mid", "loop"), idle("l", "loop")],
    }
    monkeypatch.setattr(pipeline, "LEVELS", table)
    monkeypatch.setattr(pipeline, "LONG_CONVERSIONS", {"long": ("fusion", "loop")})


@pytest.fixture
def graph():
    net = Net()
    module = reading.read(net.model(net.Relu(net.input((3, 8)))), {})
    program.set_target(module, program.target_of(module))
    return module


def test_each_level_has_one_conversion_and_holds_passes_that_take_it():
    assert tuple(pipeline.LEVELS) == options.LEVELS
    for above, level in zip(options.LEVELS, options.LEVELS[1:]):
        steps = pipeline.LEVELS[level]
        (conversion,) = (step for step in steps if step.gives)
        place = steps.index(conversion)
        others = steps[place + 1 :]
        assert {step.takes for step in steps[:place]} <= {above, None}
        assert (conversion.takes, conversion.gives) == (above, level)
        assert {(step.takes, step.gives) for step in others} <= {(level, None), (None, None)}


@pytest.mark.parametrize(
    ("text", "level", "expected"),
    [
        ("mid-pipeline", "fusion", "to-mid,m"),
        ("long", "fusion", "to-mid,m,to-loops"),
        ("loop-pipeline", "fusion", "to-mid,m,to-loops,l"),
        ("loop-pipeline", "mid", "to-loops,l"),
        ("mid-pipeline,loop-pipeline", "fusion", "to-mid,m,to-loops,l"),
        ("fusion-pipeline,loop-pipeline", "graph", "to-fusion,f,to-mid,m,to-loops,l"),
        ("compile", "graph", "g,to-fusion,f,to-mid,m,to-loops,l"),
    ],
)
def test_a_named_pipeline_has_the_passes_that_the_ir_needs(mid, text, level, expected):
    assert planning.expand(text, Options(), level) == expected


def test_a_long_conversion_is_an_anchor(mid):
    insertions = Insertion("before", "long", "cse"), Insertion("after", "long", "dce")
    text = planning.expand("loop-pipeline", Options(insertions=insertions), "fusion")
    assert text == "cse,to-mid,m,to-loops,dce,l"


def test_schedules_come_at_the_end_of_fusion_and_after_the_last_conversion(mid):
    text = planning.expand("compile", Options(schedule="dce,set-schedule{block=8}"))
    assert text == "g,to-fusion,f,set-schedule{block=8},to-mid,m,to-loops,dce,l"


def test_a_plan_stops_at_any_level(mid, graph):
    assert planning.text_for(graph, Options(), "mid") == "to-fusion,f,to-mid,m"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"pipeline": "long"}, "long needs to-fusion before it"),
        ({"pipeline": "to-fusion,to-loops"}, "to-loops needs to-mid before it"),
        ({"pipeline": "to-fusion,to-mid,long"}, "at the mid level here, past long"),
        ({"pipeline": "to-fusion"}, r"stops at the fusion level.*Add loop-pipeline\."),
        ({"disable": ["long"]}, "'long' cannot be disabled"),
    ],
)
def test_a_plan_that_cannot_reach_the_loops_is_refused(mid, graph, given, message):
    with pytest.raises(OptionError, match=message):
        planning.text_for(graph, Options(**given), "loop")


def test_a_pass_is_held_to_the_level_that_it_declares(mid, graph):
    LevelCheck()(idle("silent")(), graph)
    with pytest.raises(Exception, match=r"takes the mid level.*run to-fusion,to-mid first"):
        LevelCheck()(idle("declared", "mid")(), graph)
