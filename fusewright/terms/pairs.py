"""Winograd's inner product (1968), which takes two steps of a sum with one multiplication.

    (a0 + b1) * (a1 + b0) = a0 * b0 + a1 * b1 + a0 * a1 + b0 * b1

The last two terms belong to a row and to a column, so taking their sums off again costs little.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fusewright.core.dtypes import Array
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term

# A sample of this many columns gives the typical size of a step's weights.
_SAMPLE = 128


def surplus(factor: Term, depth: Sequence[Axis]) -> Term:
    """The sum of a factor's first step along the last depth axis times its second."""
    first, second = (T.substitute(factor, {depth[-1].name: step}) for step in (0, 1))
    return T.reduce("add", depth[:-1], first * second)


def finite_or_zero(value: Term) -> Term:
    return T.select(T.apply("math.absf", value) < float("inf"), value, 0)


def paired_sum(a: Term, b: Term, depth: Sequence[Axis]) -> Term:
    """The sum of `a` times `b`, and the surplus of both where that is finite."""
    return T.reduce("add", depth, a * b) + finite_or_zero(surplus(a, depth) + surplus(b, depth))


def error_growth(weights: Array) -> float:
    """How much scaling each step by its size adds to the rounding of a typical column.

    `weights` has a row for each step. A few large ones set a step's size, and where they come and
    go from step to step, the other columns are left with operands of unlike sizes.
    """
    sizes = np.sqrt(np.einsum("kn,kn->k", weights, weights, dtype=np.float64))
    sample = np.sort(np.abs(weights[:, :: max(weights.shape[1] // _SAMPLE, 1)]))
    zeros = np.count_nonzero(sample == 0, axis=1)
    medians = sample[np.arange(len(sample)), (zeros + sample.shape[1] - 1) // 2]
    ratios = np.square(sizes[medians > 0] / medians[medians > 0])
    return float(np.sqrt(ratios.mean() * (1 / ratios).mean())) if ratios.size else 1
