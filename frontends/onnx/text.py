"""Working on the letters of strings, with tensor ops. `values.Text` says how they are held."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I32, I64, Array
from fusewright.core.letters import letters_of
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.regions import Step, repeat
from fusewright.frontends.compositions.cumulative import running
from fusewright.frontends.compositions.scatter import scatter
from fusewright.frontends.onnx.automata import automaton_of
from fusewright.frontends.onnx.regex import Tree
from fusewright.frontends.onnx.tables import entries, item_of


def constant(b: Builder, words: Sequence[str]) -> Tensor:
    """A constant of the shape [words, letters]."""
    return b.constant(letters_of(words), name="letters")


def to_width(letters: Tensor, width: Index) -> Tensor:
    """The strings, filled up with zeros or cut to `width` letters."""
    zeros = (0,) * letters.rank
    more = width - letters.shape[-1]
    return letters if more == 0 else letters.pad(zeros, (*zeros[1:], more))


def of_one_width(parts: Sequence[Tensor]) -> list[Tensor]:
    width = sym.maximum(0, *(x.shape[-1] for x in parts))
    return [to_width(x, width) for x in parts]


def as_rows(letters: Tensor) -> Tensor:
    return letters.reshape((sym.product(letters.shape[:-1]), letters.shape[-1]))


def lengths_of(letters: Tensor) -> Tensor:
    """The number of letters in each string. The last axis stays, with size 1."""
    return (letters > 0).to(I64).reduce("add", [-1])


def largest(numbers: Tensor) -> Index:
    """The largest of some integers as a size, which is 0 if none is positive."""
    most = numbers.reduce("max", range(numbers.rank)).maximum(0)
    return numbers.builder.indices(most, signed=False)[0]


def kept_in_front(x: Tensor, keeps: Tensor, width: Index) -> Tensor:
    """[rows, width, ...]: of each row's items, those that it keeps, and then zeros."""
    b, (rows, _, *rest) = x.builder, x.shape
    places = (running(keeps.to(I64)) - 1).where(keeps, b.scalar(width))
    room = b.full((rows, width + 1, *rest), 0, x.dtype)
    return scatter(room, [b.iota(rows).unsqueeze(1), places], x, "none").narrow(1, 0, width)


def joined(parts: Sequence[Tensor]) -> Tensor:
    """Strings that broadcast, one after the other. They may have zeros between their letters."""
    b = parts[0].builder
    shape = b.common_shape(*(x.shape[:-1] for x in parts))
    rows = as_rows(b.concat([x.broadcast((*shape, x.shape[-1])) for x in parts], -1))
    return kept_in_front(rows, rows > 0, rows.shape[1]).reshape((*shape, rows.shape[1]))


def equal(first: Tensor, second: Tensor) -> Tensor:
    a, b = of_one_width([first, second])
    return a.equals(b).reduce("min", [-1]).squeeze(-1)


def places_among(letters: Tensor, words: Sequence[str]) -> Tensor:
    """Each string's first place in a list, or the list's length. A hash finds the one to try."""
    b, table = letters.builder, letters_of([*words, ""])
    for seed in count():
        factors = np.random.default_rng(seed).integers(0, 1 << 62, table.shape[1])
        hashes: Array = table[:-1].astype(I64) @ factors
        if len(np.unique(hashes)) == len(set(words)):
            break
    width = sym.minimum(letters.shape[-1], len(factors))
    own = letters.narrow(-1, 0, width).to(I64) * b.constant(factors).narrow(0, 0, width)
    places = item_of(own.reduce("add", [-1]).squeeze(-1), hashes, np.arange(len(words)), len(words))
    return places.where(
        equal(letters, b.constant(table, name="words").gather(places, 0)), len(words)
    )


def match_lengths(rows: Tensor, tree: Tree, places: Index) -> Tensor:
    """[rows, places]: the longest match from each of a string's first places, or -1 for none."""
    b, (number, width), automaton = rows.builder, rows.shape, automaton_of(tree)
    classes = entries(automaton.classes, rows.pad((0, 1), (0, places)), "classes")

    def step(length: Index, state: list[Tensor]) -> Step:
        moves = entries(automaton.moves, state[0] + classes.narrow(1, length + 1, places), "moves")
        longest = b.scalar(length, I32).where((moves & 1) > 0, state[1])
        following = moves.apply("shift_right", 1)
        return Step([following, longest], (), (-largest(following),))

    first = entries(automaton.starts, classes.narrow(1, 0, places), "starts")
    (_, longest), _ = repeat(b, width + 1, [first, b.full((number, places), -1, I32)], step)
    return longest.to(I64)


def is_match(letters: Tensor, tree: Tree) -> Tensor:
    rows = as_rows(letters)
    return match_lengths(rows, tree, 1).equals(lengths_of(rows)).reshape(letters.shape[:-1])


class Spans(NamedTuple):
    """[rows, spans]: parts of each string, from a start to before an end."""

    starts: Tensor
    ends: Tensor

    def letters(self, rows: Tensor) -> Tensor:
        """The letters that the spans cover, as [rows, spans, letters]."""
        b, width = rows.builder, largest(self.ends - self.starts)
        places = self.starts.unsqueeze(2) + b.iota(width)
        places = places.where(places < self.ends.unsqueeze(2), b.scalar(rows.shape[1]))
        shape: Shape = (rows.shape[0], places.shape[1] * width)
        padded = to_width(rows, rows.shape[1] + 1)
        return padded.gather_elements(places.reshape(shape), 1).reshape(places.shape)


def matches(rows: Tensor, tree: Tree, shortest: int = 1) -> Spans:
    """The leftmost longest matches that do not overlap. Empty spans at its end fill each row."""
    b, (number, width), end = rows.builder, rows.shape, lengths_of(rows)
    lengths = match_lengths(rows, tree, width + 1)
    lengths = lengths.where(lengths >= shortest, 0)
    places = b.iota(width + 1).minimum(end)
    following = running(places.where(lengths > 0, end).flipped(1), kind="min").flipped(1)

    def step(_: Index, state: list[Tensor]) -> Step:
        start = following.gather_elements(state[0], 1)
        stop = start + lengths.gather_elements(start, 1)
        return Step([stop], [start, stop], (-largest(stop - start),))

    _, found = repeat(b, width + 1, [b.full((number, 1), 0, I64)], step)
    return Spans(*(x.squeeze(2).transpose((1, 0)) for x in found))


def gaps(found: Spans) -> Spans:
    """What lies before each match. The first of the empty spans gives the rest of the string."""
    return Spans(found.ends.pad((0, 1), (0, -1)), found.starts)
