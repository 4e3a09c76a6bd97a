"""The range analysis holds every value that a term takes, and is as tight as narrowing needs."""

import numpy as np
import pytest

from fusewright.core.dtypes import I8, I32, I64, U8
from fusewright.terms import term as T
from fusewright.terms.evaluate import evaluate
from fusewright.terms.intervals import Interval, interval_of

I, K = T.Axis("i", 4), T.Axis("k", 3)  # noqa: E741
ARRAYS = {"bytes": np.array([130, 200, 255, 140], U8), "small": np.array([3, 9, 5, 7], I32)}
BYTES, SMALL = (T.read(T.Source(name, a.dtype, (4,)), [I.at]) for name, a in ARRAYS.items())
CASES = {
    "a zero point": (BYTES.to(I32) - 128, (2, 127)),
    "a guard adds zero": (T.read(SMALL.source, [I.at - 1], [I.at - 1]), (0, 9)),
    "a product": (SMALL * -2, (-18, -6)),
    "a select": (T.select(T.holds([I.at - 2]), SMALL, -1), (-1, 9)),
    "a position": (T.position(I.at * 3 - 1), (-1, 8)),
    "a sum": (T.reduce("add", [K], SMALL.to(I64) + T.position(K.at)), (9, 33)),
    "an overflow": ((SMALL * 20).to(I8), (-128, 127)),
    "unsigned bits read as signed": (T.cast(BYTES, I8, I32), (-128, 127)),
    "signed bits read as unsigned": (T.cast((SMALL - 5).to(I8), U8, I32), (0, 255)),
}


@pytest.mark.parametrize("name", CASES)
def test_the_interval_of(name):
    term, expected = CASES[name]
    found = interval_of(term, lambda source: Interval.around(*ARRAYS[source.key]), dict([I]))
    assert found == expected
    assert Interval.around(*evaluate(term, [I], lambda source: ARRAYS[source.key])).within(found)
