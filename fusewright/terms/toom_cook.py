"""The transforms of Winograd's algorithm along one axis, by Toom and Cook's construction.

A patch of `span` inputs and a short filter are each evaluated at `span` points. Their products
there give `span - taps + 1` results. The points are 0, some pairs of +p and -p, and infinity.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add

import numpy as np
from numpy.polynomial.polynomial import polyfromroots

from fusewright.core.dtypes import Array
from fusewright.terms.term import Term

# Powers of two, so that every factor on an input or a product is exact in f32.
_PAIRS = (1.0, 2.0, 0.5)
LONGEST_SPAN = 2 * len(_PAIRS) + 2


def _pairs(span: int) -> tuple[float, ...]:
    return _PAIRS[: span // 2 - 1]


def _finite_points(span: int) -> list[float]:
    return [0.0, *(point for p in _pairs(span) for point in (p, -p))]


def _weighted(factors: Iterable[float], values: Iterable[Term]) -> Term:
    """A sum that starts from a term with no factor, so that the others are multiply-adds."""
    pairs = sorted(zip(map(float, factors), values), key=lambda pair: pair[0] != 1)
    return reduce(add, (value if f == 1 else value * f for f, value in pairs if f))


def of_inputs(patch: Sequence[Term]) -> list[Term]:
    """Each point's row is the polynomial that vanishes at all other finite points."""
    pairs = _pairs(len(patch))
    ends = polyfromroots([p * p for p in pairs])
    values = [_weighted(ends, patch[0::2])]
    for p in pairs:
        others = polyfromroots([q * q for q in pairs if q != p])
        even, odd = (_weighted(others, patch[start::2]) for start in (2, 1))
        values += [_weighted((1, sign * p), (even, odd)) for sign in (1, -1)]
    return [*values, _weighted(ends, patch[1::2])]


def of_filter(span: int, taps: int) -> Array:
    """The matrix from taps to points. It takes the divisions, since it is applied only once."""
    points = _finite_points(span)
    scales = [np.prod([p - q for q in points if q != p]) for p in points]
    rows = np.vander(points, taps, increasing=True) / np.array(scales)[:, None]
    return np.vstack([rows, np.eye(taps)[-1]])


def of_products(products: Sequence[Term], side: int) -> list[Term]:
    at_zero, *paired, at_infinity = products
    both = list(zip(paired[0::2], paired[1::2]))
    halves = [plus + minus for plus, minus in both], [plus - minus for plus, minus in both]
    pairs = _pairs(len(products))
    results = [_weighted((p**n for p in pairs), halves[n % 2]) for n in range(side)]
    return [results[0] + at_zero, *results[1:-1], results[-1] + at_infinity]
