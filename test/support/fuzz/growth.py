"""Growing whole graphs from the steps."""

# Importing these registers their steps.
from support.fuzz import control, extremes, images, products, quantised, sequences, sweeps  # noqa: F401
from support.fuzz.graph import Graph, ancestors
from support.fuzz.paths import FOLLOWERS, paths_for
from support.fuzz.steps import new_input, take_step


def any_graph(g):
    left = g.random.randint(2, 14)
    take_step(g, {new_input: 1})
    while left > 1:
        left -= take_step(g).length
    return _ends(g) or [g.add("Identity", g.values[0])]


def fast_path(g, only=None):
    """What one of the fast paths takes, and perhaps an epilogue."""
    g.most_elements, g.has_specials = 100_000, g.chance(0.3)
    take_step(g, {only: 1} if only else paths_for(g.precision))
    made = g.values
    g.values = [x for x in made if _may_go_on(x)]
    last = [x for x in made if x not in g.values]
    for _ in range(g.one_of(0, 0, 1, 2) if g.values else 0):
        take_step(g, FOLLOWERS)
    return last + _ends(g)


def _may_go_on(x):
    is_plain = x.dtype == "float32" and not (x.units or x.refills or x.is_exact)
    return is_plain and x.is_finite and x.scale < 100


def _ends(g):
    used = set(ancestors(x for value in g.values for x in value.operands))
    return [x for x in g.values if x.node and (x not in used or g.chance(0.15))]


def grow(dice, kind=any_graph, precision="f32", count=1):
    """The outputs of some new graphs, which can be compiled as one."""
    g, outputs = None, []
    for _ in range(count):
        outputs += kind(g := Graph(dice, precision, g))
    return outputs
