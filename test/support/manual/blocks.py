"""The fenced blocks of a page."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)([^\n]*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
_MARKS = {"file", "output", "from", "fails", "slow", "needs"}


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    marks: dict[str, str]
    text: str

    @property
    def slow(self):
        return "slow" in self.marks or "needs" in self.marks


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    for found in FENCE.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        marks = dict(word.partition("=")[::2] for word in found[2].split())
        assert marks.keys() <= _MARKS, f"{page}:{line}: the marks are {sorted(_MARKS)}"
        yield Block(line, found[1], marks, textwrap.dedent(found[3]))


def occurs(excerpt, text):
    """White space is ignored, and `...` stands for any text."""
    rest = "".join(text.split())
    for piece in filter(None, "".join(excerpt.split()).split("...")):
        _, found, rest = rest.partition(piece)
        if not found:
            return False
    return True
