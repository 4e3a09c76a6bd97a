"""Random index expressions keep their values through construction, simplifying and proofs."""

import itertools
import operator
import random

import numpy as np
import pytest

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.terms import term as T
from fusewright.terms.contraction import Window, unslid
from fusewright.terms.evaluate import evaluate

N, M = sym.symbol("n"), sym.symbol("m")
EXTENTS = {"i": N, "j": 4, "k": M + 1}
_POINTS = [p for p in itertools.product(*[range(6)] * 3, range(4), range(6)) if p[2] < p[0]]
VALUES = dict(zip("nmijk", np.array([p for p in _POINTS if p[4] <= p[1]]).T))
DIVISORS = [2, 3, 4, 8, 12, N, 2 * N, M + 1, N * (M + 1)]
OPERATIONS = [
    (operator.add, np.add),
    (operator.add, np.add),
    (operator.sub, np.subtract),
    (operator.mul, np.multiply),
    (sym.minimum, np.minimum),
    (sym.maximum, np.maximum),
]


def draw(dice, depth):
    """An expression, and its values as plain arithmetic gives them."""
    if depth == 0:
        leaf = dice.choice([*map(sym.symbol, "nmiijjk"), 1, -2, 3]) * dice.choice([1, 1, 2, 4])
        return leaf, sym.evaluate(leaf, VALUES)
    a, a_values = draw(dice, depth - 1)
    if dice.random() < 0.4:
        b, (ours, plain) = (
            dice.choice(DIVISORS),
            dice.choice([(sym.div, np.floor_divide), (sym.mod, np.mod)]),
        )
        return ours(a, b), plain(a_values, sym.evaluate(b, VALUES))
    (b, b_values), (ours, plain) = draw(dice, dice.randrange(depth)), dice.choice(OPERATIONS)
    return ours(a, b), plain(a_values, b_values)


def test_no_step_changes_a_value_or_proves_what_is_false():
    for seed in range(600):
        index, values = draw(random.Random(seed), 2 + seed % 3)
        for same in (index, ranges.simplify(index, EXTENTS)):
            assert np.all(sym.evaluate(same, VALUES) == values), (seed, index, same)
        for sign in (1, -1):
            if (bound := ranges.bound(index, EXTENTS, upper=sign > 0)) is not None:
                assert np.all(sign * (sym.evaluate(bound, VALUES) - values) >= 0), (seed, index)
            nearest = int(np.min(sign * values))
            assert not ranges.is_nonnegative(sign * index - nearest - 1, EXTENTS), (seed, index)


@pytest.mark.parametrize(("stride", "dilation"), [*itertools.product(range(1, 6), repeat=2)])
def test_a_window_is_swept_only_where_that_keeps_its_values(stride, dilation):
    position, tap = T.Axis("p", 6), T.Axis("t", 5)
    window, data = Window(position, tap, stride, dilation), np.arange(1, 50, dtype=np.float32)
    source, reached = T.Source("x", data.dtype, data.shape), window.reaches(position.at, tap.at)
    padded = T.read(source, [reached - 2], [reached - 2])
    assert unslid(padded, window)
    others = [T.read(source, [reached], [x.at - 1]) for x in (position, tap)]
    others += [T.read(source, [reached + sym.minimum(x.at, 1)]) for x in (position, tap)]
    others += [T.read(source, [reached + sym.maximum(x.at - 1, 0)]) for x in (position, tap)]
    for term in (padded, *others):
        if found := unslid(term, window):
            swept, axis, at = found
            again = T.substitute(swept, {axis.name: at})
            values = (evaluate(x, [position, tap], lambda _: data) for x in (again, term))
            np.testing.assert_array_equal(*values)
