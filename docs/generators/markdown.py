"""Docstrings and tables, as Markdown."""

import inspect
from collections.abc import Iterable, Sequence


def paragraphs(documented: object) -> list[str]:
    return [" ".join(part.split()) for part in (inspect.getdoc(documented) or "").split("\n\n")]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        "| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in (header, *rows)
    ]
    return "\n".join((lines[0], "|" + "---|" * len(header), *lines[1:]))
