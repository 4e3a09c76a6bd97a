"""Fusion switch files, which turn passes on and off."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from fusewright.core import text as texts
from fusewright.core.errors import OptionError

GRAPH, UB = "GraphFusion", "UBFusion"
_ALL = "ALL"
_LEGACY = re.compile(r"""([\w.-]+)\s*:\s*["']?(\w*)["']?\s*(?:(?:[#;]|//).*)?""")
_STATES = {"on": True, "off": False}


class Switch(NamedTuple):
    """A pass, and whether it is on. `section` is None in the legacy form, which means both."""

    section: str | None
    name: str
    on: bool


def parse(text: str, name: str) -> list[Switch]:
    is_json = re.search(r'^\{|"(Switch|Priority)"', text, re.MULTILINE)
    switches = []
    for section, key, state in (_json_entries if is_json else _legacy_entries)(text, name):
        if str(state).lower() not in _STATES:
            raise OptionError(f"{name}: expected on or off for {key!r}, found {state!r}")
        switches.append(Switch(section, key, _STATES[str(state).lower()]))
    return switches


def _json_entries(text: str, name: str) -> list[tuple[str | None, str, object]]:
    top, *others = texts.json_values(text, name)
    is_known = isinstance(top, dict) and not others and top.keys() & {"Switch", "Priority"}
    sections = top.get("Switch", {}) if is_known else None
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise OptionError(
            f'{name} is not a switch file: expected {{"Switch": {{"{GRAPH}": {{NAME: "off"}}}}}}'
        )
    return [(section, *entry) for section, entries in sections.items() for entry in entries.items()]


def _legacy_entries(text: str, name: str) -> list[tuple[str | None, str, object]]:
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line and line[0] != "#"]
    found = [_LEGACY.fullmatch(line) for _, line in lines]
    sure = [place for place, entry in enumerate(found) if entry and entry[2].lower() in _STATES]
    if not sure:
        raise OptionError(f"{name} is not a switch file: expected JSON, or lines like NAME:off")
    entries: list[tuple[str | None, str, object]] = []
    for place, ((number, line), entry) in enumerate(zip(lines, found)):
        # Outside the switches, only a line with no space in it can be a misspelt one.
        if entry and (sure[0] <= place <= sure[-1] or (entry[2] and " " not in line)):
            entries.append((None, entry[1], entry[2]))
        elif sure[0] <= place <= sure[-1]:
            raise OptionError(
                f"{name}, line {number}: expected NAME:on or NAME:off, found {line!r}"
            )
    return entries


def resolve(
    switches: Collection[Switch], names: Mapping[str, str], sections: Mapping[str, Collection[str]]
) -> tuple[list[str], list[str]]:
    """The passes that are off, and the names that are unknown.

    `names` gives the pass for each name, and `sections` the passes that ALL stands for.
    """
    states = {
        step: switch.on
        for switch in switches
        if switch.name == _ALL
        for section, steps in sections.items()
        if switch.section in (None, section)
        for step in steps
    }
    states |= {names[switch.name]: switch.on for switch in switches if switch.name in names}
    unknown = (switch.name for switch in switches if switch.name not in (*names, _ALL))
    return [step for step, on in states.items() if not on], list(dict.fromkeys(unknown))
