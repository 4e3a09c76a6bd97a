"""Taking rows down decision trees, with tensor ops. There are two ways.

A *walk* follows one path in each tree. A *sweep* makes every test of a tree, and each test strikes
out the leaves on its other side. That is more tests, but on a vector of rows none waits for another
and none needs a gather.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I32, I64, U32, Array
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.regions import Step, branch, repeat
from fusewright.dialects.graph.tables import look_up
from fusewright.frontends.onnx.forests import Forest

# Leaves. A sweep takes a tree in pieces that have a bit of an i32 for each.
_PIECE = 32
# Times each power of two, and times 0, this number has other bits at its top.
_DE_BRUIJN, _SLOT_BITS = 0x077CB531, 6
# Rows. Fewer are taken one by one, with vectors of trees or of tests.
_FEWEST_ROWS = 3
# So many pieces cost about as much as one step of a walk: on many rows, and on one.
_PIECES_PER_STEP, _PIECES_PER_LONE_STEP = 0.5, 0.2
# Levels that a walk takes with selects.
_TOP_LEVELS = 3
# Steps. A deeper walk is a loop, which takes some at a time and ends when all are at leaves.
_LONGEST_WALK, _STEPS_AT_A_TIME = 12, 2

# From [features, rows] to [targets, rows].
_Way: TypeAlias = Callable[[Tensor], Tensor]


class Leaves(NamedTuple):
    """`weights` is [targets, nodes]. They are joined by `kind`, for which `nothing` is neutral."""

    weights: Array
    kind: str
    nothing: float


def joined_leaves(x: Tensor, forest: Forest, roots: Array, leaves: Leaves) -> Tensor:
    """[rows, targets]: the weights that each row of `x` reaches, joined over the trees.

    `roots` is [groups, trees]. Either there is one group, or each is a target of its own.
    """
    b, depth = x.builder, forest.depth(roots.reshape(-1))
    named, columns = np.unique(forest.features, return_inverse=True)
    features, signs = np.maximum(named, ~named), np.where(named < 0, -1, 1).astype(x.dtype)
    width = int(features.max()) + 1
    b.check([x.shape[1] - width], f"expected {width} features or more, found {x}")
    x, forest = x.narrow(1, 0, width), forest._replace(features=columns.astype(I32))

    pieces, count = np.ceil(forest.leaf_counts(depth)[roots] / _PIECE).mean(), x.shape[0]
    many, one = (
        _sweep if pieces <= depth * most else _walk
        for most in (_PIECES_PER_STEP, _PIECES_PER_LONE_STEP)
    )
    ways = {way: way(b, forest, roots, leaves) for way in dict.fromkeys((many, one))}

    def joined(way: _Way, rows: Tensor) -> Tensor:
        chosen = look_up(rows.transpose((1, 0)), b.constant(features[:, None], I32, "features"), 0)
        return way(chosen * b.constant(signs[:, None])).transpose((1, 0))

    def alone(number: Index, _: list[Tensor]) -> Step:
        return Step([], [joined(ways[one], x.narrow(0, number, 1)).squeeze(0)])

    sides = lambda: [joined(ways[many], x)], lambda: repeat(b, count, [], alone)[1]
    return branch(b, (count - _FEWEST_ROWS,), *sides)[0]


def _walk(b: Builder, forest: Forest, roots: Array, leaves: Leaves) -> _Way:
    """A row stands at a word with a node's number and its feature, which saves a lookup."""
    depth, bits = forest.depth(roots.reshape(-1)), int(forest.features.max()).bit_length()
    words = np.arange(len(forest.features), dtype=I64) << bits | forest.features
    words = words.astype(I32) if words[-1] <= np.iinfo(I32).max else words
    thresholds = b.constant(forest.thresholds[None, None], name="thresholds")
    children = b.constant(words[forest.children].reshape(1, 1, -1), name="children")
    weights = b.constant(leaves.weights[:, None], name="leaves")

    def below_top(x: Tensor) -> Tensor:
        """Near the root a level has few nodes, and a select among them costs less than a gather."""
        level, path = [roots], list[Tensor]()

        def reached(table: Array) -> Tensor:
            found = [b.constant(table[nodes][..., None], name="top") for nodes in level]
            for is_low in reversed(path):
                found = [low.where(is_low, high) for low, high in zip(found[::2], found[1::2])]
            return found[0]

        for _ in range(min(depth, _TOP_LEVELS)):
            path.append(look_up(x, reached(forest.features), 0) <= reached(forest.thresholds))
            level = [forest.children[nodes, side] for nodes in level for side in (0, 1)]
        return reached(words)

    def after(steps: int, x: Tensor, at: Tensor) -> Tensor:
        for _ in range(steps):
            node = at.apply("shift_right", bits).to(I32)
            is_low = look_up(x, at & ((1 << bits) - 1), 0) <= look_up(thresholds, node)
            at = look_up(children, node + node + (~is_low).to(I32))
        return at

    def further(x: Tensor, _: Index, state: list[Tensor]) -> Step:
        at = after(_STEPS_AT_A_TIME, x, state[0])
        moved = at.apply("xor", state[0]).reduce("max", range(3))
        return Step([at], (), (-b.indices(moved.maximum(0), signed=False)[0],))

    def walk(x: Tensor) -> Tensor:
        shape, first = (*roots.shape, x.shape[1]), below_top(x)
        if depth > _LONGEST_WALK:
            limit = sym.ceil_div(depth - _TOP_LEVELS, _STEPS_AT_A_TIME)
            (at,), _ = repeat(b, limit, [first.broadcast(shape)], partial(further, x))
        else:
            at = after(depth - _TOP_LEVELS, x, first).broadcast(shape)
        return look_up(weights, at.apply("shift_right", bits)).reduce(leaves.kind, [1]).squeeze(1)

    return walk


class _Piece(NamedTuple):
    """Some leaves, and for each node above them its number and the bits that each side keeps."""

    leaves: list[int]
    tests: list[tuple[int, int, int]]


def _pieces(children: list[list[int]], root: int) -> Iterator[_Piece]:
    """The leaves of a tree from first to last, 32 at a time."""
    leaves: list[int] = []
    # For each node, where the leaves of its first child start, those of its second, and their end.
    spans: list[list[int]] = []
    waiting: list[int | list[int]] = [root]
    while waiting:
        if isinstance(at := waiting.pop(), list):
            at.append(len(leaves))
        elif children[at][0] == at:
            leaves.append(at)
        else:
            spans.append([at, len(leaves)])
            waiting += spans[-1], children[at][1], spans[-1], children[at][0]
    for start in range(0, len(leaves), _PIECE):
        own, tests = leaves[start : start + _PIECE], []
        for node, first, middle, end in spans:
            if first < start + _PIECE and end > start:
                a, b, c = (1 << min(max(n - start, 0), _PIECE) for n in (first, middle, end))
                every = (1 << len(own)) - 1
                tests.append((node, every & ~(c - b), every & ~(b - a)))
        yield _Piece(own, tests or [(root, 1, 1)])


def _sweep(b: Builder, forest: Forest, roots: Array, leaves: Leaves) -> _Way:
    children = forest.children.tolist()
    groups = [[p for root in group for p in _pieces(children, root)] for group in roots.tolist()]
    shape = (len(groups), max(map(len, groups)))
    tests = np.zeros((*shape, max(len(p.tests) for group in groups for p in group), 3), U32)
    places = np.full((*shape, 1 << _SLOT_BITS), -1)
    slots = (np.uint32(_DE_BRUIJN) << np.arange(_PIECE, dtype=U32)) >> (_PIECE - _SLOT_BITS)
    for group, pieces in enumerate(groups):
        for number, piece in enumerate(pieces):
            tests[group, number] = piece.tests[0]
            tests[group, number, : len(piece.tests)] = piece.tests
            places[group, number, slots[: len(piece.leaves)]] = piece.leaves
    nodes, *sides = np.moveaxis(tests.view(I32)[..., None], 3, 0)
    low, high = (b.constant(side, name="kept") for side in sides)
    features = b.constant(forest.features[nodes], name="features")
    thresholds = b.constant(forest.thresholds[nodes], name="thresholds")
    table = np.where(places < 0, leaves.nothing, leaves.weights[:, places])
    weights = b.constant(
        table.reshape(-1, shape[1], 1 << _SLOT_BITS, 1), thresholds.dtype, "leaves"
    )

    def sweep(x: Tensor) -> Tensor:
        kept = low.where(look_up(x, features, 0) <= thresholds, high).reduce("and", [2])
        # One bit is left, or none if the row reaches none of the piece's leaves.
        slot = (kept * _DE_BRUIJN).apply("shift_right", _PIECE - _SLOT_BITS) & (
            (1 << _SLOT_BITS) - 1
        )
        return look_up(weights, slot, 2).reduce(leaves.kind, [1]).squeeze(1, 2)

    return sweep
