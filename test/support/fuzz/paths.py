"""What the steps that aim at one fast path share. Each starts a graph, from inputs of its own."""

import numpy as np

from fusewright.options import PRECISIONS
from support.fuzz import steps

PATHS = {}
# None of these has weights, so none is quantised.
FOLLOWERS = {steps.unary: 4, steps.binary: 4, steps.with_number: 1, steps.transpose: 1}
FOLLOWERS |= {steps.reduce: 1, steps.normalise: 1, steps.slices: 1, steps.concat: 1}


def path(**weights):
    """Its weight under each precision that it suits."""

    def register(function):
        assert weights.keys() <= {*PRECISIONS}
        PATHS[function] = weights
        return function

    return register


def paths_for(precision):
    return {step: weights[precision] for step, weights in PATHS.items() if precision in weights}


def near(g, *centres, may_vary=False):
    """A size at one of the centres, or just beside it."""

    def one():
        return max(g.one_of(*centres) + g.one_of(0, 0, 0, 1, -1, 2, -3), 1)

    return tuple(one() for _ in range(g.runs)) if may_vary and g.chance(0.6) else g.fixed(one())


def each_run(g, shape):
    return [tuple(size[run] for size in shape) for run in range(g.runs)]


def quarters(g, shape):
    """Every narrow type holds these."""
    return (g.numbers.integers(-8, 9, shape) / 4).astype(np.float32)


def spoiled(g, array, specials=(np.nan, np.inf, -np.inf)):
    """Perhaps with a few values that are not finite, most often at its ends."""
    for _ in range(g.one_of(0, 1, 1, 3) if g.has_specials and array.size else 0):
        array.flat[g.one_of(0, -1, *g.numbers.integers(array.size, size=2))] = g.one_of(*specials)
    return array
