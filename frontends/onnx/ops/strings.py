"""The ops that read or make the letters of strings."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I32, I64, Array
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.selection import true_places
from fusewright.frontends.onnx import regex, text
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.microsoft import converts_microsoft
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.tables import entries
from fusewright.frontends.onnx.values import Text, Value


def _letters(node: OnnxNode, place: int = 0) -> Tensor:
    return node.scope.vocabulary.spelled(node.value(place)).letters


@converts("StringConcat")
def string_concat(node: OnnxNode) -> Value:
    return Text(text.joined([_letters(node, 0), _letters(node, 1)]))


@converts("RegexFullMatch")
def regex_full_match(node: OnnxNode) -> Value:
    return text.is_match(_letters(node), regex.parse(node.attr("pattern")))


def _one_for_one(change: Callable[[str], str], word: str) -> str:
    """As in C, a letter stays if its other case is several."""
    return "".join(new if len(new := change(old)) == 1 else old for old in word)


@cache
def _case_steps(change: Callable[[str], str]) -> Array:
    """How far each letter is from its other case. The last is 0, as all later ones would be."""
    codes = np.arange(regex.LAST_CASED)
    changed = _one_for_one(change, "".join(map(chr, codes.tolist())))
    steps = np.trim_zeros(np.array([*map(ord, changed)]) - codes, "b")
    return np.pad(steps, 1).astype(I32)


def _in_case(letters: Tensor, change: Callable[[str], str]) -> Tensor:
    return letters + entries(_case_steps(change), letters, "cases")


@converts("StringNormalizer")
def string_normalizer(node: OnnxNode) -> Value:
    letters, stopwords = _letters(node), node.attr("stopwords", [])
    require(letters.rank in (2, 3), "expected strings of the shape [count] or [1, count]")
    *outer, count, width = letters.shape
    rows = letters.conform((*[1] * len(outer), count, width)).reshape((count, width))
    if stopwords:
        sought = rows
        if not node.attr("is_case_sensitive", 0):
            stopwords = [_one_for_one(str.lower, word) for word in stopwords]
            sought = _in_case(rows, str.lower)
        rows = rows.gather(true_places(text.places_among(sought, stopwords) >= len(stopwords)), 0)
    # If none is left, the result is one empty string.
    rows = rows.pad((0, 0), (sym.maximum(1 - rows.shape[0], 0), 0))
    if (action := choice(node, "case_change_action", "NONE", "NONE LOWER UPPER")) != "NONE":
        rows = _in_case(rows, str.lower if action == "LOWER" else str.upper)
    return Text(rows.unsqueeze(*range(len(outer))))


@converts("StringSplit")
def string_split(node: OnnxNode) -> list[Value]:
    b, letters, delimiter = node.b, _letters(node), node.attr("delimiter", "")
    rows = text.as_rows(letters)
    found = text.matches(rows, regex.literal(delimiter) if delimiter else regex.parse("[^ ]+"))
    counts, end = (found.ends > found.starts).to(I64).reduce("add", [1]), text.lengths_of(rows)
    if delimiter:
        found, counts = text.gaps(found), counts + (end > 0).to(I64)
    else:
        end = found.ends.where(found.ends > found.starts, 0).reduce("max", [1])
    if (most := node.attr("maxsplit", -1)) >= 0:
        counts = counts.minimum(min(most, 1 << 62) + 1)
    width = text.largest(counts)
    starts, ends, places = *(text.to_width(x, width) for x in found), b.iota(width)
    ends = ends.where(places + 1 < counts, end).where(places < counts, 0)
    parts, shape = text.Spans(starts, ends).letters(rows), letters.shape[:-1]
    return [Text(parts.reshape((*shape, *parts.shape[1:]))), counts.reshape(shape)]


def _tokens(node: OnnxNode, rows: Tensor) -> Tensor:
    """[rows, tokens, letters], with empty strings in between and after."""
    separators, shortest = node.attr("separators", None), node.attr("mincharnum")
    require(shortest > 0, f"expected a mincharnum above 0, found {shortest}")
    if separators is None:
        return text.matches(rows, regex.parse(node.attr("tokenexp")), shortest).letters(rows)
    if separators == [""]:
        return rows.unsqueeze(2)
    require(separators and all(separators), "expected separators that are not empty")
    tokens = rows.unsqueeze(1)
    for separator in separators:
        each = text.as_rows(tokens)
        starts, ends = text.gaps(text.matches(each, regex.parse(separator)))
        parts = text.Spans(starts, ends.where(ends - starts >= shortest, 0)).letters(each)
        tokens = parts.reshape((rows.shape[0], tokens.shape[1] * parts.shape[1], parts.shape[2]))
        tokens = _without_empty(tokens)[0]
    return tokens


def _without_empty(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """The other tokens of each row, and a column of how many they are."""
    keeps = text.lengths_of(tokens).squeeze(2) > 0
    counts = keeps.to(I64).reduce("add", [1])
    return text.kept_in_front(tokens, keeps, text.largest(counts)), counts


@converts_microsoft("Tokenizer")
def tokenizer(node: OnnxNode) -> Value:
    b, letters, marks = node.b, _letters(node), int(bool(node.attr("mark")))
    require(letters.rank in (2, 3), "expected strings with one or two axes")
    tokens, counts = _without_empty(_tokens(node, text.as_rows(letters)))
    fillers = text.constant(b, ["\x02", "\x03", node.attr("pad_value")])
    tokens, fillers = text.of_one_width([tokens.pad((0, marks, 0), (0, marks, 0)), fillers])
    places, counts = b.iota(tokens.shape[1]).unsqueeze(1) - marks, counts.unsqueeze(2)
    first, last, pad = (fillers.narrow(0, n, 1) for n in range(3))
    after = last.where(places < counts + marks, pad)
    tokens = first.where(places < 0, tokens.where(places < counts, after))
    return Text(tokens.reshape((*letters.shape[:-1], *tokens.shape[1:])))
