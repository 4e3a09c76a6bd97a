"""Regular expressions in the syntax of RE2, which ONNX's ops take, as trees."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import TypeAlias

from fusewright.core import limits
from fusewright.core.errors import UnsupportedError
from fusewright.dialects.base import require

# Runs of code points, each from a first one to before an end. They are ascending and apart.
Letters: TypeAlias = tuple[tuple[int, int], ...]
END = sys.maxunicode + 1
# RE2's limit for a counted repetition.
_MOST_REPEATS = 1000
# No letter from here on has another case.
LAST_CASED = 0x1F000


@dataclass(frozen=True)
class OneOf:
    letters: Letters


@dataclass(frozen=True)
class Anchor:
    """`kind` is one of A, z, b and B, as after a backslash, or ^ or $ for the ends of a line."""

    kind: str


@dataclass(frozen=True)
class Chain:
    parts: tuple[Tree, ...]


@dataclass(frozen=True)
class Choice:
    parts: tuple[Tree, ...]


@dataclass(frozen=True)
class Repeat:
    part: Tree
    least: int
    most: int | None


Tree: TypeAlias = OneOf | Anchor | Chain | Choice | Repeat


def union(runs: Iterable[tuple[int, int]]) -> Letters:
    joined: list[tuple[int, int]] = []
    for first, end in sorted(runs):
        if joined and first <= joined[-1][1]:
            first, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((first, end))
    return tuple(joined)


def others(letters: Letters) -> Letters:
    ends = [0, *(end for run in letters for end in run), END]
    return tuple(run for run in zip(ends[::2], ends[1::2]) if run[0] < run[1])


def _spans(pairs: str) -> Letters:
    """From each run's first and last letter."""
    return union((ord(a), ord(b) + 1) for a, b in zip(pairs[::2], pairs[1::2]))


WORD = _spans("09AZ__az")
_PERL = {"d": _spans("09"), "s": _spans("\t\n\f\r  "), "w": WORD}
_POSIX = {
    **{"alnum": "09AZaz", "alpha": "AZaz", "ascii": "\0\x7f", "blank": "\t\t  ", "digit": "09"},
    **{"cntrl": "\0\x1f\x7f\x7f", "graph": "!~", "lower": "az", "print": " ~", "upper": "AZ"},
    **{"punct": "!/:@[`{~", "space": "\t\r  ", "word": "09AZ__az", "xdigit": "09AFaf"},
}
_CONTROLS = dict(zip("afnrtv", "\a\f\n\r\t\v"))


@cache
def _categories() -> dict[str, Letters]:
    """Unicode's general categories, by their names of one letter and of two."""
    runs: dict[str, list[tuple[int, int]]] = {"Any": [(0, END)]}
    first = 0
    for name, members in groupby(map(unicodedata.category, map(chr, range(END)))):
        end = first + sum(1 for _ in members)
        for key in (name, name[0]) if name != "Cn" else ():
            runs.setdefault(key, []).append((first, end))
        first = end
    return {name: union(found) for name, found in runs.items()}


@cache
def _case_groups() -> list[list[int]]:
    groups: dict[str, list[int]] = {}
    for code in range(LAST_CASED):
        groups.setdefault(chr(code).casefold(), []).append(code)
    return [group for group in groups.values() if len(group) > 1]


def _in_any_case(letters: Letters) -> Letters:
    found = (g for g in _case_groups() if any(a <= code < b for code in g for a, b in letters))
    return union([*letters, *((code, code + 1) for group in found for code in group)])


def literal(text: str) -> Tree:
    return Chain(tuple(OneOf(_spans(letter * 2)) for letter in text))


def parse(pattern: str) -> Tree:
    parser = _Parser(pattern)
    tree = parser.choice(0)
    parser.require(parser.at == len(pattern), "a ) has no (")
    return tree


class _Parser:
    def __init__(self, pattern: str) -> None:
        self.pattern, self.at = pattern, 0
        self.flags: frozenset[str] = frozenset()

    def require(self, condition: object, fault: str) -> None:
        require(condition, f"in the pattern {self.pattern!r}, {fault} (at {self.at})")

    def take(self, token: str) -> re.Match[str] | None:
        found = re.compile(token, re.DOTALL).match(self.pattern, self.at)
        self.at = found.end() if found else self.at
        return found

    def choice(self, depth: int) -> Tree:
        limits.BRACKETS.require(depth, "its pattern")
        flags, chains = self.flags, [list[Tree]()]
        while not self.take(r"(?=\))|\Z"):
            if self.take(r"\|"):
                chains.append([])
            elif found := self.take(r"\(\?([imsU]*)(?:-([imsU]+))?\)"):
                self._set_flags(found)
            elif found := self.take(r"\\Q(.*?)(?:\\E|\Z)"):
                chains[-1] += [self._one_of(_spans(letter * 2)) for letter in found[1]]
            elif found := self.take(r"(?:([*+?])|\{(\d+)(,(\d*))?\})\??"):
                self.require(chains[-1], "there is nothing to repeat")
                chains[-1].append(self._repeated(chains[-1].pop(), found))
                self.require(not self.take(r"[*+?]|\{\d+,?\d*\}"), "a repetition is repeated")
            else:
                chains[-1].append(self._atom(depth))
        self.flags = flags
        return Choice(tuple(Chain(tuple(chain)) for chain in chains))

    def _set_flags(self, found: re.Match[str]) -> None:
        self.flags = self.flags.union(found[1]).difference(found[2] or "")

    def _repeated(self, part: Tree, found: re.Match[str]) -> Tree:
        """Whether it is greedy changes nothing, since the longest match counts."""
        if found[1]:
            return Repeat(part, int(found[1] == "+"), 1 if found[1] == "?" else None)
        least = int(found[2])
        most = least if not found[3] else int(found[4]) if found[4] else None
        fits = least <= (least if most is None else most) <= _MOST_REPEATS
        self.require(fits, f"expected rising counts up to {_MOST_REPEATS}")
        return Repeat(part, least, most)

    def _one_of(self, letters: Letters) -> Tree:
        return OneOf(self._cased(letters))

    def _cased(self, letters: Letters, is_negated: object = False) -> Letters:
        letters = _in_any_case(letters) if "i" in self.flags else letters
        return others(letters) if is_negated else letters

    def _atom(self, depth: int) -> Tree:
        if self.take(r"\("):
            flags = self.flags
            if found := self.take(r"\?([imsU]*)(?:-([imsU]+))?:"):
                self._set_flags(found)
            elif not self.take(r"\?P?<\w+>"):
                self.require(not self.take(r"\?"), "RE2 has no such group")
            tree, self.flags = self.choice(depth + 1), flags
            self.require(self.take(r"\)"), "a ( has no )")
            return tree
        if found := self.take(r"\\([AzbB])|([$^])"):
            is_line = "m" in self.flags
            return Anchor(found[1] or (found[2] if is_line else "Az"[found[2] == "$"]))
        if self.take(r"\."):
            return OneOf(others(() if "s" in self.flags else _spans("\n\n")))
        if found := self.take(r"\[(\^?)"):
            runs = [*self._member()]
            while not self.take(r"\]"):
                runs += self._member()
            return OneOf(others(union(runs)) if found[1] else union(runs))
        if (named := self._named()) is not None:
            return OneOf(named)
        return self._one_of(((code := self._letter(), code + 1),))

    def _member(self) -> Letters:
        """One item in square brackets."""
        if found := self.take(r"\[:(\^?)(\w+):\]"):
            self.require(found[2] in _POSIX, f"there is no class {found[2]}")
            return self._cased(_spans(_POSIX[found[2]]), found[1])
        if (named := self._named()) is not None:
            return named
        first = self._letter()
        last = self._letter() if self.take(r"-(?!\])") else first
        self.require(first <= last, "a range runs backwards")
        return self._cased(((first, last + 1),))

    def _named(self) -> Letters | None:
        if found := self.take(r"\\([dswDSW])"):
            return self._cased(_PERL[found[1].lower()], found[1].isupper())
        if found := self.take(r"\\([pP])(?:(\w)|\{(\^?)(\w+)\})"):
            if (name := found[2] or found[4]) not in _categories():
                raise UnsupportedError(f"only general categories may follow \\p, and not {name}")
            return self._cased(_categories()[name], (found[1] == "P") != bool(found[3]))
        return None

    def _letter(self) -> int:
        if found := self.take(r"\\x(?:([0-9a-fA-F]{2})|\{([0-9a-fA-F]{1,6})\})"):
            self.require((code := int(found[1] or found[2], 16)) < END, "a code point is too large")
            return code
        if found := self.take(r"\\(0[0-7]{0,2}|[1-7][0-7]{1,2})"):
            return int(found[1], 8)
        if found := self.take(r"\\([afnrtv])"):
            return ord(_CONTROLS[found[1]])
        found = self.take(r"\\([^0-9A-Za-z])|([^\\])")
        self.require(found, "expected a letter, or an escape that RE2 has")
        assert found
        return ord(found[1] or found[2])
