"""The interpreter moves blocks of elements, and must do what moving each element would."""

import math

import numpy as np
import pytest

from fusewright.backends.accesses import Access
from fusewright.core import symbolic as sym
from fusewright.terms import primitives

i, j, k, n = map(sym.symbol, "ijkn")
SYMBOLS = {
    "i": np.arange(2, 5).reshape(3, 1, 1),
    "j": np.arange(4).reshape(4, 1),
    "k": np.arange(5),
    "n": 5,
}
INDICES = [
    i * 20 + j * n + k,
    k * 20 + j * n + i,
    i * 20 + j * n - k + 4,
    i * 20 + sym.mod(j + 1, 4) * n + k,
    i * 40 + (i - 1) * j + k * 200,
    i * 20 + k,
    7,
]
MASKS = [np.True_, SYMBOLS["i"] < 4, SYMBOLS["k"] < SYMBOLS["j"], np.False_]


def addresses(index, start, wanted):
    return np.broadcast_arrays(start + sym.evaluate(index, SYMBOLS), wanted, np.empty((3, 4, 5)))[
        :2
    ]


@pytest.mark.parametrize("index", INDICES, ids=str)
@pytest.mark.parametrize("start", [0, np.array([[0], [3000], [1000], [2000]])], ids=["one", "each"])
def test_blocks_are_the_elements_up_to_the_last_that_is_wanted(index, start):
    access = Access(index, start, SYMBOLS, ("i", "j", "k"))
    for mask in MASKS:
        at, wanted = addresses(index, start, mask)
        memory = np.arange(1.0, at[wanted].max(initial=0) + 2)
        found = np.broadcast_to(access.read(memory, mask), at.shape)
        np.testing.assert_array_equal(found[wanted], memory[at[wanted]])

        expected = memory.copy()
        expected[at[wanted]] = -at[wanted]
        access.write(memory, -at.astype(float), mask)
        np.testing.assert_array_equal(memory, expected)

        if wanted.any():
            with pytest.raises(IndexError):
                access.read(memory[:-1], mask)
            with pytest.raises(IndexError):
                access.write(memory[:-1], np.zeros(()), mask)


def test_an_address_below_zero_does_not_wrap_around():
    with pytest.raises(IndexError):
        Access(k - 1, 0, SYMBOLS, ("k",)).read(np.zeros(9), np.True_)


def test_erf_of_many_floats_is_within_one_rounding():
    special = [0.0, -0.0, 1e-30, np.inf, -np.inf, np.nan]
    x = np.concatenate([np.linspace(-7, 7, 20_001), special]).astype(np.float32)
    found, expected = primitives.UNIFORM["math.erf"](x), np.float32([*map(math.erf, x)])
    np.testing.assert_allclose(found, expected, rtol=2**-23)
    np.testing.assert_array_equal(np.signbit(found[:-1]), np.signbit(expected[:-1]))
