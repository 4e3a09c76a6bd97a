"""Finding a few items of a long list that still fail together."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from functools import cache


def smallest(count: int, fails: Callable[[frozenset[int]], bool]) -> frozenset[int]:
    """Find a subset of `range(count)` that `fails`, and from which no one item can be dropped.

    The whole range must fail. Each round bisects for the last, or in turn the first, item that the
    failure needs, and drops all beyond it. So k items take about k * log2(count) trials, of which
    few are large.
    """
    holds = cache(fails)
    needed, rest = frozenset[int](), list(range(count))
    while rest and not (needed and holds(needed)):
        last = _last_needed(needed, rest, holds)
        needed, rest = needed | {rest[last]}, rest[:last][::-1]
    while spare := [item for item in sorted(needed) if len(needed) > 1 and holds(needed - {item})]:
        needed -= {spare[0]}
    return needed


def _last_needed(
    needed: frozenset[int], rest: list[int], fails: Callable[[frozenset[int]], bool]
) -> int:
    """Find the end of a short prefix of `rest` that fails with `needed`, as all of it does."""
    return bisect_left(range(1, len(rest)), True, key=lambda n: fails(needed.union(rest[:n])))
