"""Taking rows down decision trees, with tensor ops. There are two ways.

A *walk* follows one path in each tree, with a vector of trees for each row. A *sweep* makes every
test of a tree on a vector of rows, and each test strikes out the leaves on its other side. That
is more tests, but none waits for another and none needs a gather.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, F32, I32, U32, Array
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.regions import Step, branch, repeat
from fusewright.dialects.graph.tables import look_up
from fusewright.frontends.onnx.forests import Forest

# Leaves. A sweep takes a tree in pieces that have a bit of an i32 for each.
_PIECE = 32
# A piece costs about as much as so many steps of a walk, for any rows that fit in one vector.
_STEPS_PER_VECTOR = 10
# With vectors that are full of rows, so many pieces cost about as much as one step of a walk.
_PIECES_PER_STEP = 1.5
# Steps. A deeper walk is a loop, which takes some at a time and ends when all are at leaves.
_LONGEST_WALK, _STEPS_AT_A_TIME = 24, 8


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

    def walked() -> list[Tensor]:
        chosen = look_up(x, b.constant(features, I32, "features")) * b.constant(signs)
        return [_walk(chosen, forest, roots, leaves, depth)]

    def swept() -> list[Tensor]:
        chosen = look_up(x.transpose((1, 0)), b.constant(features[:, None], I32, "features"), 0)
        return [_sweep(chosen * b.constant(signs[:, None]), forest, roots, leaves)]

    pieces = np.ceil(forest.leaf_counts(depth)[roots] / _PIECE).mean()
    if pieces > depth * _PIECES_PER_STEP:
        return walked()[0]
    fewest = int(pieces * _STEPS_PER_VECTOR / max(depth, 1))
    return branch(b, (x.shape[0] - fewest,) if fewest > 1 else (), swept, walked)[0]


def _walk(x: Tensor, forest: Forest, roots: Array, leaves: Leaves, depth: int) -> Tensor:
    b, first = x.builder, x.builder.constant(roots[None], I32, "roots")
    features, thresholds, children = (
        b.constant(table.reshape(1, 1, -1), name=name) for name, table in forest._asdict().items()
    )

    def after(steps: int, at: Tensor) -> Tensor:
        for _ in range(steps):
            is_low = look_up(x.unsqueeze(1), look_up(features, at)) <= look_up(thresholds, at)
            at = look_up(children, at + at + (~is_low).to(I32))
        return at

    def further(_: Index, state: list[Tensor]) -> Step:
        at = after(_STEPS_AT_A_TIME, state[0])
        is_moving = (~look_up(children, at + at).equals(at)).reduce("max", range(3))
        return Step([at], (), (-b.indices(is_moving.to(BOOL), signed=False)[0],))

    at = first.broadcast((x.shape[0], *roots.shape))
    if depth > _LONGEST_WALK:
        (at,), _ = repeat(b, sym.ceil_div(depth, _STEPS_AT_A_TIME), [at], further)
    else:
        at = after(depth, at)
    found = look_up(b.constant(leaves.weights, name="leaves"), at)
    return found.reduce(leaves.kind, [2]).squeeze(2)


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


def _sweep(x: Tensor, forest: Forest, roots: Array, leaves: Leaves) -> Tensor:
    """`x` is [features, rows]."""
    b, children = x.builder, forest.children.tolist()
    groups = [[p for root in group for p in _pieces(children, root)] for group in roots.tolist()]
    shape = (len(groups), max(map(len, groups)))
    tests = np.zeros((*shape, max(len(p.tests) for group in groups for p in group), 3), U32)
    # The last place of each piece is for the rows that reach none of its leaves.
    places = np.full((*shape, _PIECE + 1), -1)
    for group, pieces in enumerate(groups):
        for number, piece in enumerate(pieces):
            tests[group, number] = piece.tests[0]
            tests[group, number, : len(piece.tests)] = piece.tests
            places[group, number, : len(piece.leaves)] = piece.leaves
    nodes, low, high = np.moveaxis(tests.view(I32)[..., None], 3, 0)
    values = look_up(x, b.constant(forest.features[nodes], name="features"), 0)
    is_low = values <= b.constant(forest.thresholds[nodes], name="thresholds")
    kept = b.select(is_low, b.constant(low, name="kept"), b.constant(high, name="kept"))
    # One bit is left, or none. As a float, it has its number in the exponent.
    exponent = kept.reduce("and", [2]).to(F32).bitcast(I32).apply("shift_right", 23) & 255
    weights = np.where(places < 0, leaves.nothing, leaves.weights[:, places]).astype(x.dtype)
    table = b.constant(weights.reshape(-1, shape[1], _PIECE + 1, 1), name="leaves")
    total = look_up(table, exponent - 127, 2).reduce(leaves.kind, [1])
    return total.squeeze(1, 2).transpose((1, 0))
