"""Arithmetic on sizes that the builder folds gives what the run would."""

import numpy as np
import pytest

import fusewright
from fusewright import ir
from fusewright.core.dtypes import I32
from fusewright.dialects.graph.tables import look_up
from support.shipping import only

# Each takes the sizes [[4, 6], [5, 7]] as expressions.
CASES = {
    "a negative place is the last": (
        lambda x: look_up(x, x.builder.constant([[0], [-1]], I32)),
        [[4], [7]],
    ),
    "the common bits are not the least value": (lambda x: (x + 3).reduce("and", [0]), [[0, 8]]),
    "a quotient rounds toward zero": (lambda x: (1 - x) / 2, [[-1, -2], [-2, -3]]),
    "a remainder has the dividend's sign": (lambda x: (1 - x).apply("rem", 2), [[-1, -1], [0, 0]]),
}


@pytest.mark.parametrize("name", CASES)
def test_arithmetic_on_symbolic_sizes(name):
    formula, expected = CASES[name]

    def body(x):
        n, m = x.shape
        return formula(x.builder.sizes([n, m, n + 1, m + 1], shape=(2, 2)))

    model = fusewright.compile(ir.build(body, x=("float32", ["n", "m"])), backend="interpreter")
    assert only(model.run({"x": np.zeros((4, 6), np.float32)})).tolist() == expected
