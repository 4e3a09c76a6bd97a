"""Growing a whole graph from the steps."""

from support.fuzz import control, images, quantised, sequences  # noqa: F401  They register steps.
from support.fuzz.graph import Graph, ancestors
from support.fuzz.steps import new_input, take_step


def grow(dice):
    """The outputs of a new graph."""
    g, left = Graph(dice), dice.randint(2, 14)
    take_step(g, {new_input: 1})
    while left > 1:
        left -= take_step(g).length
    used = set(ancestors(x for value in g.values for x in value.operands))
    outputs = [x for x in g.values if x.node and (x not in used or g.chance(0.15))]
    return outputs or [g.add("Identity", g.values[0])]
