"""Pipelines as text: `pass,pass{option=value other=1,2}`, with each mistake's place.

xDSL reads the values. This finds where each pass and option stands, which xDSL does not keep.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple, get_type_hints

from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec, _convert_arg_to_type, parse_spec
from xdsl.utils.exceptions import ArgSpecParseError, ParseError

from fusewright.core.errors import OptionError

_STRING = r'"(?:[^"\\]|\\.)*+"'
# The brackets are those of xDSL's `mlir-opt[...]`.
_PASS = re.compile(rf'([\w-]+)(\[[^\]]*\])?(?:\s*\{{((?:{_STRING}|[^{{}}"])*+)\}})?')
_OPTION = re.compile(rf'(?:{_STRING}|[^\s"])+')
_SPACE = re.compile(r"(?:\s|#.*)*+")
# Characters. So much of a long pipeline is shown on each side of a mistake.
_CONTEXT = 36


class Span(NamedTuple):
    """A part of some pipeline text. `where` says whose text that is."""

    where: str
    whole: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.whole[self.start : self.end]

    def at(self, start: int, end: int) -> Span:
        return self._replace(start=start, end=end)

    def error(self, message: str) -> OptionError:
        *above, before = self.whole[: self.start].split("\n")
        rest = self.whole[self.start :].partition("\n")[0].rstrip()
        width = max(min(self.end - self.start, len(rest)), 1)
        line = f"line {len(above) + 1}, " if "\n" in self.whole.strip() else ""
        place = f"{self.where}, {line}column {len(before) + 1}"
        before = f"...{before[-_CONTEXT:]}" if len(before) > _CONTEXT else before
        rest = f"{rest[: width + _CONTEXT]}..." if len(rest) > width + _CONTEXT else rest
        shown = (before + rest).replace("\t", " ")
        return OptionError(f"{place}: {message}\n  {shown}\n  {' ' * len(before)}{'^' * width}")


class Call(NamedTuple):
    """One pass or named pipeline, as it is written."""

    name: Span
    options: tuple[Span, ...]
    brackets: str

    def spelled(self, name: str) -> str:
        options = " ".join(option.text for option in self.options)
        return name + self.brackets + (options and f"{{{options}}}")


def calls(text: str, where: str) -> Iterator[Call]:
    """A line end may stand for a comma. White space, a last comma and `#` comments are allowed."""
    whole = Span(where, text, 0, len(text))

    def skip(place: int) -> int:
        space = _SPACE.match(text, place)
        return space.end() if space else place

    place = skip(0)
    while place < len(text):
        if not (found := _PASS.match(text, place)):
            raise whole.at(place, place + 1).error("expected the name of a pass")
        options = _OPTION.finditer(text, *found.span(3)) if found[3] else ()
        spans = tuple(whole.at(*option.span()) for option in options)
        yield Call(whole.at(*found.span(1)), spans, found[2] or "")
        place = skip(found.end())
        if "\n" in text[found.end() : place] and _PASS.match(text, place):
            continue
        if text[place : place + 1] not in ("", ","):
            unclosed = "this brace, or a quote after it, is not closed"
            cause = unclosed if text[place] == "{" else "expected a comma between passes"
            raise whole.at(place, place + 1).error(cause)
        place = skip(place + 1) if place < len(text) else place


def _options_of(kind: type[ModulePass]) -> dict[str, dataclasses.Field[object]]:
    return {f.name: f for f in dataclasses.fields(kind) if f.init and f.name != "name"}


def _usage(kind: type[ModulePass]) -> str:
    def described(option: dataclasses.Field[object]) -> str:
        hint = option.type.__name__ if isinstance(option.type, type) else option.type
        default = "" if option.default is dataclasses.MISSING else f", default {option.default!r}"
        return f"{option.name.replace('_', '-')} ({hint}{default})"

    listed = ", ".join(map(described, _options_of(kind).values()))
    return f"its options are {listed}" if listed else "it takes none"


def _spec(text: str, place: Span, message: str) -> ArgSpec:
    try:
        return parse_spec(text).normalize_parameter_names()
    except (ArgSpecParseError, ParseError, ValueError) as error:
        raise place.error(message) from error


def instance(kind: type[ModulePass], call: Call) -> ModulePass:
    """The pass with the call's options."""
    given = _spec(kind.name + call.brackets, call.name, "options go in braces").parameters
    for option in call.options:
        hint = "expected option=value, with spaces between options and quotes around text"
        ((key, values),) = _spec(f"pass{{{option.text}}}", option, hint).parameters.items()
        written = option.text.partition("=")[0]
        if key not in _options_of(kind):
            raise option.error(f"{kind.name} has no option {written!r}; {_usage(kind)}")
        if key in given:
            raise option.error(f"the option {written!r} is given twice")
        wanted = get_type_hints(kind)[key]
        if wanted is float:
            values = tuple(float(x) if type(x) is int else x for x in values)
        given[key] = (True,) if wanted is bool and not values else values
        try:
            _convert_arg_to_type(given[key], wanted)
        except ValueError as error:
            message = f"this is no value for {written!r} of {kind.name}; {_usage(kind)}"
            raise option.error(message) from error
    if missing := sorted(kind.required_fields() & _options_of(kind).keys() - given.keys()):
        needed = missing[0].replace("_", "-")
        raise call.name.error(f"{kind.name} needs the option {needed!r}; {_usage(kind)}")
    try:
        return kind.from_spec(ArgSpec(kind.name, given))
    except OptionError as error:
        raise call.name.error(str(error)) from error
