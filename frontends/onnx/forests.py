"""Decision trees as tables in which every node asks one kind of question: is x at most t?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from fusewright.core.dtypes import I32, Array
from fusewright.dialects.base import require

# A count of paths stops here, far above what is ever swept, so that it stays finite.
_MOST_PATHS = 2.0**40


class Mode(IntEnum):
    """The tests of ONNX's nodes, by the numbers that TreeEnsemble gives them."""

    BRANCH_LEQ = 0
    BRANCH_LT = 1
    BRANCH_GTE = 2
    BRANCH_GT = 3
    BRANCH_EQ = 4
    BRANCH_NEQ = 5
    BRANCH_MEMBER = 6
    LEAF = 7


class Nodes(NamedTuple):
    """Nodes as a model lists them. `children` has the one for true, then the one for false."""

    modes: Array
    features: Array
    values: Array
    children: Array
    takes_nan: Array
    members: Mapping[int, Sequence[float]] = {}


class Forest(NamedTuple):
    """A row goes to a node's first child if its feature is at most the threshold.

    So NaN goes to the second. A node that sends it the other way asks about the negated feature
    instead, which it names as `~feature`. A leaf is both of its own children.
    """

    features: Array
    thresholds: Array
    children: Array

    def with_leaf(self) -> Forest:
        """With one more leaf at the end, which can stand for a tree that is not there."""
        children = np.append(self.children, np.full((1, 2), len(self.children), I32), 0)
        return Forest(np.pad(self.features, (0, 1)), np.pad(self.thresholds, (0, 1)), children)

    def leaf_counts(self, depth: int) -> Array:
        """For each node, its paths to leaves. Nodes may share children, so there can be many."""
        inner = self.children[:, 0] != np.arange(len(self.children))
        counts = np.ones(len(inner))
        for _ in range(depth):
            counts = np.where(inner, np.minimum(counts[self.children].sum(1), _MOST_PATHS), 1)
        return counts

    def depth(self, roots: Array) -> int:
        """The most steps from one of some nodes to a leaf."""
        inner, depth = self.children[:, 0] != np.arange(len(self.children)), 0
        seen = np.zeros(len(inner), bool)
        while len(roots := np.unique(roots[inner[roots]])):
            seen[roots], depth = True, depth + 1
            require(depth <= np.count_nonzero(seen), "its nodes form a cycle")
            roots = self.children[roots].reshape(-1)
        return depth


def at_most(limits: Array, dtype: np.dtype[np.floating]) -> Array:
    """The thresholds of a type that part its numbers as `limits` do."""
    with np.errstate(over="ignore"):
        near = limits.astype(dtype)
    return np.where(near > limits, np.nextafter(near, dtype.type(-np.inf)), near)


def _below(limits: Array) -> Array:
    """The t for which x <= t means x < limit. No x is at most NaN."""
    with np.errstate(over="ignore"):
        return np.where(limits == -np.inf, np.nan, np.nextafter(limits, -np.inf))


def forest_of(nodes: Nodes, dtype: np.dtype[np.floating]) -> Forest:
    """For features of this type. Nodes keep their numbers, and those that are added follow."""
    count, values = len(nodes.modes), nodes.values.astype(np.float64)
    is_leaf, own = nodes.modes == Mode.LEAF, np.arange(count)[:, None]
    inner = nodes.children[~is_leaf]
    require(((inner >= 0) & (inner < count)).all(), "a node has a child that does not exist")
    require((nodes.children != own)[~is_leaf].all(), "its nodes form a cycle")
    require((nodes.features[~is_leaf] >= 0).all(), "a node tests a negative feature")
    # Each row is a feature, the children for at most and for more, and the child for NaN.
    true, false = np.where(is_leaf[:, None], own, nodes.children).T
    missing = np.where((nodes.takes_nan != 0) | (nodes.modes == Mode.BRANCH_NEQ), true, false)
    is_greater = np.isin(nodes.modes, (Mode.BRANCH_GTE, Mode.BRANCH_GT)) & ~np.isnan(values)
    low, high = np.where(is_greater, [false, true], [true, false])
    table = np.stack([np.where(is_leaf, 0, nodes.features), low, high, missing], 1)
    limits = np.where(
        np.isin(nodes.modes, (Mode.BRANCH_LT, Mode.BRANCH_GTE)), _below(values), values
    )

    searches = _Searches(count)
    for n in np.flatnonzero((nodes.modes >= Mode.BRANCH_EQ) & ~is_leaf).tolist():
        sides = (false[n], true[n]) if nodes.modes[n] == Mode.BRANCH_NEQ else (true[n], false[n])
        members = np.array(nodes.members.get(n, [values[n]]), np.float64)
        table[n], limits[n] = searches.among(members, table[n, 0], *sides, missing[n])
    table = np.concatenate([table, np.array(searches.rows, table.dtype).reshape(-1, 4)])
    return _with_nan_second(table, at_most(np.append(limits, searches.limits), dtype))


class _Searches:
    """Tests for a value or a set, as binary searches. Their nodes are numbered from `first`."""

    def __init__(self, first: int) -> None:
        self.first = first
        self.rows: list[tuple[int, ...]] = []
        self.limits: list[float] = []

    def among(
        self, members: Array, feature: int, inside: int, outside: int, missing: int
    ) -> tuple[tuple[int, ...], float]:
        """The row and the limit of a search's first node."""
        members = np.unique(members[~np.isnan(members)])
        if not len(members):
            return (feature, outside, inside, missing), np.inf
        limits = np.stack([_below(members), members], 1).reshape(-1).tolist()

        def part(start: int, stop: int) -> int:
            """The node for the values between two limits. Every other gap is a member."""
            if start == stop:
                return inside if start % 2 else outside
            middle = (start + stop) // 2
            low, high = part(start, middle), part(middle + 1, stop)
            # NaN goes down until it is beside its child. The lowest node has both children.
            self.rows.append((feature, low, high, high if high == missing else low))
            self.limits.append(limits[middle])
            return self.first + len(self.rows) - 1

        part(0, len(limits))
        return self.rows.pop(), self.limits.pop()


def _with_nan_second(table: Array, limits: Array) -> Forest:
    """x > t is -x < -t. Every number is more than a threshold of NaN, which no x is at most."""
    features, low, high, missing = table.T
    is_turned = missing != high
    turned = np.where(np.isnan(limits), np.inf, _below(-limits)).astype(limits.dtype)
    children = np.where(is_turned, [high, low], [low, high]).T
    features = np.where(is_turned, ~features, features)
    return Forest(features.astype(I32), np.where(is_turned, turned, limits), children.astype(I32))
