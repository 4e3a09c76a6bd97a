"""The transforms of Winograd's algorithm along one axis, by Toom and Cook's construction.

A patch of `span` inputs and a short filter are each evaluated at `span` points. Their products
there give `span - taps + 1` results. The points are 0, some pairs of +p and -p, and infinity.

Integers cannot be divided on the way. Their results come out times a `denominator`, modulo 2^32.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add

import numpy as np
from numpy.polynomial.polynomial import polyfromroots

from fusewright.core.dtypes import Array, is_integer
from fusewright.terms.term import Term, apply

# Powers of two, so that every factor on an input or a product is exact in f32.
_PAIRS = (1.0, 2.0, 0.5)
LONGEST_SPAN = 2 * len(_PAIRS) + 2
# The longest span whose points are all whole numbers, as a convolution of integers needs.
LONGEST_EXACT_SPAN = 6


def _pairs(span: int) -> tuple[float, ...]:
    return _PAIRS[: span // 2 - 1]


def _finite_points(span: int) -> list[float]:
    return [0.0, *(point for p in _pairs(span) for point in (p, -p))]


def _divisors(span: int) -> list[float]:
    points = _finite_points(span)
    return [math.prod(p - q for q in points if q != p) for p in points]


def denominator(span: int) -> int:
    return math.lcm(*map(int, _divisors(span)))


def _early_factor(span: int) -> int:
    """The part of the denominator that the filter takes at infinity. All of it would overflow."""
    return min(denominator(span), 2)


def input_growth(span: int) -> int:
    """How many times larger than any input a point can be."""
    points = _finite_points(span)
    rows = (polyfromroots([q for q in points if q != p]) for p in (*points, None))
    return int(max(np.abs(row).sum() for row in rows))


def _weighted(factors: Iterable[float], values: Iterable[Term]) -> Term:
    """A sum that starts from a term with no factor, so that the others are multiply-adds."""
    numbers = (int(f) if f % 1 == 0 else float(f) for f in factors)
    pairs = sorted(zip(numbers, values), key=lambda pair: pair[0] != 1)
    return reduce(add, (value if f == 1 else value * f for f, value in pairs if f))


def of_inputs(patch: Sequence[Term]) -> list[Term]:
    """Transform a patch. Each point's row is the polynomial that is 0 at the other finite ones."""
    pairs = _pairs(len(patch))
    ends = polyfromroots([p * p for p in pairs])
    values = [_weighted(ends, patch[0::2])]
    for p in pairs:
        others = polyfromroots([q * q for q in pairs if q != p])
        even, odd = (_weighted(others, patch[start::2]) for start in (2, 1))
        values += [_weighted((1, sign * p), (even, odd)) for sign in (1, -1)]
    return [*values, _weighted(ends, patch[1::2])]


def of_filter(span: int, taps: int, is_exact: bool) -> Array:
    """The matrix from taps to points. It takes the divisions, since it is applied only once."""
    factor, last = (denominator(span), _early_factor(span)) if is_exact else (1, 1)
    rows = np.vander(_finite_points(span), taps, increasing=True) * factor
    return np.vstack([rows / np.array(_divisors(span))[:, None], np.eye(taps)[-1] * last])


def of_products(products: Sequence[Term], side: int) -> list[Term]:
    """Transform the products at all points back into `side` results."""
    at_zero, *paired, at_infinity = products
    if is_integer(at_infinity.dtype):
        span = len(products)
        at_infinity = _weighted([denominator(span) // _early_factor(span)], [at_infinity])
    both = list(zip(paired[0::2], paired[1::2]))
    halves = [plus + minus for plus, minus in both], [plus - minus for plus, minus in both]
    pairs = _pairs(len(products))
    results = [_weighted((p**n for p in pairs), halves[n % 2]) for n in range(side)]
    return [results[0] + at_zero, *results[1:-1], results[-1] + at_infinity]


def spare_bits(spans: Iterable[int]) -> int:
    """The high bits of a result that the denominators push out of its 32."""
    factor = math.prod(map(denominator, spans))
    return (factor & -factor).bit_length() - 1


def divided(result: Term, spans: Sequence[int]) -> Term:
    """A result without its denominators. Their odd part has an inverse modulo 2^32."""
    bits = spare_bits(spans)
    inverse = pow(math.prod(map(denominator, spans)) >> bits, -1, 2**32)
    return apply("arith.shrsi", _weighted([(inverse + 2**31) % 2**32 - 2**31], [result]), bits)
