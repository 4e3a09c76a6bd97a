"""Text files as people save and paste them, telling their formats apart, and showing names."""

from __future__ import annotations

import json
import re
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from fusewright.core import limits
from fusewright.core.errors import ModelError

# Bytes. A binary file shows a control character within this many.
_HEAD = 4096
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_NOT_BRACKETS = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|//.*|[^()\[\]{}"/]+|/')
_JSON_START = re.compile(r'^(\[\s*)?\{\s*"', re.MULTILINE)
_EMPTY_REPORT = re.compile(r"^(null|\[\s*\])$", re.MULTILINE)
_JSON_NEXT = re.compile(r'\s*((\[\s*)?\{\s*("|\Z))')


class Format(NamedTuple):
    description: str
    sign: str


# The first whose sign is in a text is its format.
FORMATS = {
    "explanation": Format("a JSON report of explain", r'"fusewright_report"\s*:'),
    "groups": Format("a group listing", r"^(Group\s+\d+\s*:\s*^|\A)Order\s*:"),
    "tbe": Format("TBE JSON", r'"(op_list|SocInfo)"\s*:'),
    "ge": Format("a GE text graph", r"asc_(graph_attr|node)\s*:?\s*\{|^op\s*:?\s*\{"),
    "fusion-result": Format(
        "a fusion_result.json",
        r'"(graph_fusion|ub_fusion|session_and_graph_id\w*|graphId)"\s*:',
    ),
    "switches": Format(
        "a fusion switch file", r'"(Switch|Priority)"\s*:|^\w+\s*:\s*"?(on|off)"?\s*(#|$)'
    ),
}


def contents(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ModelError(f"cannot read {path}: {cause}. Give the path of a file.") from error
    if not data:
        raise ModelError(f"{path} is empty. Export or download it again.")
    return data


def _characters(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def decode(data: bytes) -> str:
    """The text, with plain line ends and no white space around a line."""
    return "\n".join(line.strip() for line in re.split(r"\r\n?|\n", _characters(data)))


def read(path: Path) -> str:
    """Read a text file in any Unicode encoding, as `decode` gives it."""
    return decode(contents(path))


def one_line(text: str) -> str:
    """Text with escapes for whatever would end a line, or steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).strip()


def is_onnx(data: bytes) -> bool:
    """An ONNX file opens with the tag of its IR version and a number that is no character."""
    return re.match(rb"\x08[\x01-\x1f]", data) is not None


def is_text(data: bytes) -> bool:
    return not _CONTROL.search(_characters(data[:_HEAD]))


def require_shallow(text: str, name: object) -> None:
    """Refuse brackets that nest past the limit, before a parser recurses into them."""
    steps = (1 if bracket in "([{" else -1 for bracket in _NOT_BRACKETS.sub("", text))
    limits.BRACKETS.require(max(accumulate(steps), default=0), name)


def format_of(data: bytes) -> str | None:
    """Give the key in `FORMATS` of a file's format, or None for binary data and for other text."""
    if not is_text(data):
        return None
    text = decode(data)
    found = (name for name, kind in FORMATS.items() if re.search(kind.sign, text, re.MULTILINE))
    # An empty report is so short that it counts only where no other format does.
    return next(found, "fusion-result" if _EMPTY_REPORT.search(text) else None)


def json_values(text: str, name: str) -> list[Any]:
    """The JSON values that stand back to back in a text, which may have prose around them."""
    start = _JSON_START.search(text)
    if start is None:
        raise ModelError(f"{name} has no line that starts a JSON object. Copy the whole file.")
    require_shallow(text[start.start() :], name)
    values, place = [], start.start()
    while following := _JSON_NEXT.match(text, place):
        try:
            value, place = json.JSONDecoder().raw_decode(text, following.start(1))
        except ValueError as error:
            raise ModelError(f"{name} is not valid JSON: {error}. Copy the whole file.") from error
        values.append(value)
    if re.match(r"\s*[,\]}]", text[place:]) or _JSON_START.search(text, place):
        line = text.count("\n", 0, place) + 1
        raise ModelError(f"{name} has more JSON after its end at line {line}. Copy the whole file.")
    return values
