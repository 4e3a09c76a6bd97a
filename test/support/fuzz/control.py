"""Steps whose bodies are grown from other steps, and read the values around them."""

from dataclasses import replace

import numpy as np
import onnx
from onnx import helper

from support.fuzz import steps
from support.fuzz.graph import ancestors, need, number_of
from support.fuzz.steps import integers, step, take_step

# These are valid for any finite values, and a loop's are known only for its first iteration.
_SMOOTH = {steps.unary: 2, steps.binary: 3, steps.reduce: 1, steps.matmul: 2, steps.transpose: 1}


def _grown(g, start, choices):
    """New values, which only a body will hold."""
    around, g.values = g.values, [*g.values, start]
    for _ in range(g.one_of(1, 2, 3)):
        take_step(g, choices)
    made, g.values = g.values[len(around) :], around
    return made


def _body(first, arguments, results):
    """A graph of the nodes from number `first` on, and the other values that it reads."""
    values = ancestors(results, {x for x in ancestors(results) if number_of(x) < first})
    inside = [x for x in values if x.node and number_of(x) >= first]
    nodes = {id(x.node): x.node for x in inside}.values()
    inputs = [x.describe() for x in arguments]
    outputs = [onnx.ValueInfoProto(name=x.name) for x in results]
    captured = [x for x in values if x not in inside and x not in arguments]
    return helper.make_graph(nodes, f"body{first}", inputs, outputs), captured


def _results(g, op, operands, made, **attributes):
    """They are as rough as the values that the body made."""
    results = g.add(op, *operands, rounds=not all(x.is_exact for x in made), **attributes)
    scale = max(x.scale for x in made)
    listed = results if isinstance(results, list) else [results]
    return [replace(x, scale=max(scale, x.scale)) for x in listed]


@step(1.5, length=4)
def branch(g):
    x, bodies, captured, made = g.pick(), {}, [], []
    for name in ("then_branch", "else_branch"):
        first = g.count + 1
        fitting = [y for y in _grown(g, x, steps.STEPS) if (y.dtype, y.rank) == (x.dtype, x.rank)]
        made.append(g.add("Identity", fitting[-1]))
        bodies[name], used = _body(first, [], made[-1:])
        captured += used
    condition = g.leaf([], bool, 0.15)
    return _results(g, "If", [condition], made, captured=captured, **bodies)


@step(1.5, length=3)
def loop(g):
    x = g.pick(lambda x: x.dtype == np.float32 and x.is_finite and x.is_filled)
    first = g.count + 1
    number, going = g.input([integers(0)] * g.runs), g.input([np.array(True)] * g.runs)
    state = replace(g.input(x.arrays), is_exact=False, scale=x.scale)
    made = _grown(g, state, _SMOOTH)
    need(all(y.is_finite and y.scale < 30 for y in made))
    update = [y for y in made if (y.dtype, y.shape) == (x.dtype, x.shape)][-1]
    update = g.add("Tanh", g.add("Add", update, g.add("Cast", number, to=1)), rounds=True)
    going_on = g.add("Less", number, integers(g.one_of(1, 9)))
    results = [going_on, update, g.add("Identity", made[-1])]
    body, captured = _body(first, [number, going, state], results)
    counts = [integers(g.one_of(1, 2, 3)) for _ in range(g.runs)]
    count = g.input(counts) if g.chance(0.5) else counts[0]
    operands = [count, np.array(True), x]
    return _results(g, "Loop", operands, results, captured=captured, body=body, outputs=2)
