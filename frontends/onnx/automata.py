"""A regular expression as the tables of a deterministic automaton, which a loop then runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fusewright.core import limits
from fusewright.core.dtypes import I32, Array
from fusewright.frontends.onnx import regex
from fusewright.frontends.onnx.regex import Anchor, Chain, Choice, OneOf, Tree

# What lies on one side of a place, as far as an anchor cares.
_EDGE, _WORD, _NEWLINE, _OTHER = range(4)
_ACCEPT = 0


class Automaton(NamedTuple):
    """Letters are code points plus 1, and 0 is beyond the text's ends.

    `classes` numbers those that it tells apart; its last stands for all that follow. `starts` has
    the first state, by the class before the match. `moves[state + class]` is twice the next state,
    plus 1 if a match ends before that letter. In the state 0 nothing can match any more.
    """

    classes: Array
    starts: Array
    moves: Array


class _Nodes:
    """Thompson's construction. Each node has a test, or None, and the nodes after it."""

    def __init__(self) -> None:
        self.nodes: list[tuple[OneOf | Anchor | None, list[int]]] = [(None, [])]

    def node(self, test: OneOf | Anchor | None, *following: int) -> int:
        limits.PATTERN.require(len(self.nodes), "its pattern")
        self.nodes.append((test, [*following]))
        return len(self.nodes) - 1

    def add(self, tree: Tree, then: int) -> int:
        """The node that matches a tree, and goes on to another."""
        if isinstance(tree, OneOf | Anchor):
            return self.node(tree, then)
        if isinstance(tree, Choice):
            return self.node(None, *(self.add(part, then) for part in tree.parts))
        if isinstance(tree, Chain):
            for part in reversed(tree.parts):
                then = self.add(part, then)
            return self.node(None, then)
        rest = self.node(None, then)
        if tree.most is None:
            self.nodes[rest][1].append(self.add(tree.part, rest))
        for _ in range(tree.least, tree.most or 0):
            rest = self.node(None, self.add(tree.part, rest), then)
        return self.add(Chain((tree.part,) * tree.least), rest)

    def reached(self, start: Iterable[int], before: int, after: int) -> set[int]:
        """The nodes that need no letter to get to, between two kinds of neighbour."""
        holds = {"A": before == _EDGE, "z": after == _EDGE}
        holds |= {"^": before in (_EDGE, _NEWLINE), "$": after in (_EDGE, _NEWLINE)}
        holds["b"] = (before == _WORD) != (after == _WORD)
        holds["B"] = not holds["b"]
        found, waiting = set[int](), [*start]
        while waiting:
            if (number := waiting.pop()) not in found:
                found.add(number)
                test, following = self.nodes[number]
                if test is None or (isinstance(test, Anchor) and holds[test.kind]):
                    waiting += following
        return found


def automaton_of(tree: Tree) -> Automaton:
    graph = _Nodes()
    first = graph.add(tree, _ACCEPT)
    tests = (test.letters for test, _ in graph.nodes if isinstance(test, OneOf))
    sets = [*dict.fromkeys([regex.WORD, ((10, 11),), *tests])]
    ends = [np.array(letters, I32).reshape(-1) for letters in sets]
    firsts = np.unique(np.concatenate([[0], *ends]))
    firsts = firsts[firsts < regex.END]
    inside = np.array([np.searchsorted(each, firsts, "right") % 2 for each in ends], bool)
    members, numbers = np.unique(inside, axis=1, return_inverse=True)
    classes = np.append(
        0, np.repeat(numbers.reshape(-1) + 1, np.diff(firsts, append=firsts[-1] + 1))
    )
    takes = {letters: [False, *row] for letters, row in zip(sets, members.tolist())}
    kinds = [_EDGE, *np.select(members[:2], [_WORD, _NEWLINE], _OTHER).tolist()]

    states: dict[tuple[frozenset[int], int], int] = {(frozenset(), _EDGE): 0}
    order = [*states]

    def state(nodes: frozenset[int], before: int) -> int:
        if (key := (nodes, before if nodes else _EDGE)) not in states:
            limits.PATTERN.require(len(order), "its pattern")
            states[key] = len(order) * len(kinds)
            order.append(key)
        return states[key]

    starts, moves = [state(frozenset([first]), kind) for kind in kinds], []
    for nodes, before in order:
        reached = {after: graph.reached(nodes, before, after) for after in set(kinds)}
        for letter, after in enumerate(kinds):
            steps = (graph.nodes[number] for number in reached[after])
            taken = (to[0] for x, to in steps if isinstance(x, OneOf) and takes[x.letters][letter])
            moves.append(2 * state(frozenset(taken), after) + (_ACCEPT in reached[after]))
    return Automaton(*(np.array(table, I32) for table in (classes, starts, moves)))
