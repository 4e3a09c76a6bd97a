"""`--verify-each` computes again what has changed, and only that."""

import numpy as np

from fusewright.debugging.memo import Memo


def test_a_result_is_computed_again_if_its_formula_or_an_operand_changed():
    memo, computed, x = Memo(), [], np.arange(1000.0)

    def run(first, second):
        def step(name, function, operand):
            return memo.result(name, [operand], lambda: computed.append(name) or function(operand))

        memo.age()
        computed.clear()
        return step(*second, step(*first, x))[1], list(computed)

    twice, negated = ("twice", lambda a: 2 * a), ("negated", np.negative)
    assert run(twice, negated) == (-2, ["twice", "negated"])
    assert run(twice, negated) == (-2, [])
    # Another way to the same values changes nothing after it.
    assert run(added := ("added", lambda a: a + a), negated) == (-2, ["added"])
    x[1] = 5
    assert run(added, negated) == (-10, ["added", "negated"])
