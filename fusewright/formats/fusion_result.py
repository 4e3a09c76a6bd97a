"""fusion_result.json: how often each pass matched and took effect, graph by graph."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from fusewright.core import text as texts
from fusewright.core.errors import ModelError

Record: TypeAlias = dict[str, Any]

GRAPH, UB = SECTIONS = ("graph_fusion", "ub_fusion")
_ID = "session_and_graph_id"
_COUNTERS = ("match_times", "effect_times")


class Total(NamedTuple):
    """One pass, over all the graphs that it matched in."""

    section: str
    name: str
    matched: int
    applied: int
    graphs: int = 1


def parse(text: str, name: str) -> list[Record]:
    """The records of a file in any of its forms, each as the list form has it."""
    if not re.search(r'\{\s*"', text):
        return []
    records: list[Record] = []
    for value in texts.json_values(text, name):
        if isinstance(value, list):
            records += value
        elif keyed := [key for key in value if key.startswith(f"{_ID}_")]:
            records += [_with_id(value[key], key.removeprefix(f"{_ID}_")) for key in keyed]
        elif "graphId" in value:
            session, graph = value.pop("sessionId", "0"), value.pop("graphId")
            records.append(_with_id(value, f"{session}_{graph}"))
        else:
            records.append(value)
    records = [record for record in records if record is not None]
    for number, record in enumerate(records, 1):
        _validate(record, f"{name}, record {number}")
    return records


def _with_id(record: Any, identifier: str) -> Any:
    return {_ID: identifier, **record} if isinstance(record, dict) else record


def _validate(record: Any, where: str) -> None:
    if not isinstance(record, dict) or not record.keys() & {*SECTIONS, _ID, "graphId"}:
        raise ModelError(f"{where}: expected an object with {GRAPH}, found {record!r:.60}")
    for section in SECTIONS:
        passes = record.get(section) or {}
        if not isinstance(passes, dict):
            raise ModelError(f"{where}: expected passes by name in {section}, found {passes!r:.60}")
        for name, counts in passes.items():
            if not isinstance(counts, dict) or not all(
                re.fullmatch(r"[0-9]{1,20}", str(counts.get(key))) for key in _COUNTERS
            ):
                raise ModelError(
                    f"{where}: expected whole numbers for match_times and effect_times of "
                    f"{name!r}, found {counts!r:.80}"
                )


def write(records: Sequence[Record]) -> str:
    """Write records as one JSON list. Each starts in the first column, and no newline ends it."""
    parts = (json.dumps(record, indent=4, sort_keys=True, ensure_ascii=False) for record in records)
    return f"[{','.join(parts)}]"


def record_of(passes: Iterable[Total]) -> Record:
    """The record of one graph. A pass without a match is left out."""
    record: Record = {GRAPH: {}, _ID: "0_0"}
    for found in passes:
        if found.matched:
            counts = dict(zip(_COUNTERS, map(str, (found.matched, found.applied))))
            record.setdefault(found.section, {})[found.name] = counts
    return record


def totals(records: Iterable[Mapping[str, Any]]) -> list[Total]:
    sums: dict[tuple[str, str], list[int]] = {}
    for record in records:
        for section in SECTIONS:
            for name, counts in (record.get(section) or {}).items():
                row = (*(int(counts[key]) for key in _COUNTERS), 1)
                sums[section, name] = [
                    a + b for a, b in zip(sums.get((section, name), [0] * 3), row)
                ]
    return [Total(*key, *numbers) for key, numbers in sorted(sums.items())]
