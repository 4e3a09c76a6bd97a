"""Docstrings and tables, as Markdown."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Sequence

# A fenced block, or indented lines after a blank one.
_CODE = re.compile(r"^```\w*\n((?s:.*?))\n```$|(?<=\n\n)(  .*(?:\n+  .*)*)", re.MULTILINE)


def paragraphs(documented: object) -> list[str]:
    """A docstring's paragraphs, each on one line, and its blocks of code as they are written."""
    text, parts, start = inspect.getdoc(documented) or "", [], 0
    for code in _CODE.finditer(text):
        parts += _prose(text[start : code.start()])
        parts.append(f"```text\n{textwrap.dedent(code[1] or code[2])}\n```")
        start = code.end()
    return parts + _prose(text[start:]) or [""]


def _prose(text: str) -> list[str]:
    return [" ".join(part.split()) for part in text.split("\n\n") if part.strip()]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        "| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in (header, *rows)
    ]
    return "\n".join((lines[0], "|" + "---|" * len(header), *lines[1:]))
