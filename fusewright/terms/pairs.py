"""Winograd's inner product (1968), which takes two steps of a sum with one multiplication.

    (a0 + b1) * (a1 + b0) = a0 * b0 + a1 * b1 + a0 * a1 + b0 * b1

The last two terms belong to a row and to a column, so taking their sums off again costs little.
"""

from __future__ import annotations

from collections.abc import Sequence

from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term


def surplus(factor: Term, depth: Sequence[Axis]) -> Term:
    """The sum of a factor's first step along the last depth axis times its second."""
    first, second = (T.substitute(factor, {depth[-1].name: step}) for step in (0, 1))
    return T.reduce("add", depth[:-1], first * second)


def finite_or_zero(value: Term) -> Term:
    return T.select(T.apply("math.absf", value) < float("inf"), value, 0)


def paired_sum(a: Term, b: Term, depth: Sequence[Axis]) -> Term:
    """The sum of `a` times `b`, and the surplus of both where that is finite."""
    return T.reduce("add", depth, a * b) + finite_or_zero(surplus(a, depth) + surplus(b, depth))
