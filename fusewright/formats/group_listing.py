"""Group listings: which nodes share a kernel."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple, TypeAlias

from fusewright.core.errors import ModelError

_HEADING = re.compile(r"Group\s+\d+\s*:")
_MEMBER = re.compile(r"Order\s*:\s*\d+\s*,\s*OP\s+Type\s*:\s*(.+?)\s*,\s*Name\s*:\s*(.*)")


class Member(NamedTuple):
    op_type: str
    name: str


Listing: TypeAlias = Sequence[Sequence[Member]]


def parse(text: str, name: str) -> list[list[Member]]:
    """Read a listing. Prose may stand above and below the groups, and nowhere between them."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line]
    own = [
        place
        for place, (_, line) in enumerate(lines)
        if _HEADING.fullmatch(line) or re.match(r"Order\s*:\s*\d+\s*(,|$)", line)
    ]
    groups: list[list[Member]] = []
    for number, line in lines[own[0] : own[-1] + 1] if own else ():
        if _HEADING.fullmatch(line):
            groups.append([])
        elif groups and (member := _MEMBER.fullmatch(line)):
            groups[-1].append(Member(*member.groups()))
        else:
            expected = "'Order: 0, OP Type: Conv, Name: conv1' or " if groups else ""
            raise ModelError(
                f"{name}, line {number}: expected {expected}'Group 1:', found {line!r:.80}"
            )
    if not any(groups):
        raise ModelError(
            f"{name} is not a group listing: no 'Group 1:' with 'Order:' lines below it"
        )
    return [group for group in groups if group]


def write(groups: Iterable[Sequence[Member]]) -> str:
    order = count()
    return "\n".join(
        f"Group {number}:\n"
        + "".join(
            f"  Order: {next(order)}, OP Type: {kind}, Name: {name}\n" for kind, name in group
        )
        for number, group in enumerate(groups, 1)
    )
