"""Reports that are read from files: their summaries, and how two of them differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fusewright.core import text as texts
from fusewright.core.errors import ModelError, OptionError
from fusewright.core.text import one_line
from fusewright.explaining import explanation
from fusewright.explaining.explanation import Explanation
from fusewright.explaining.prose import counted, table
from fusewright.formats import fusion_result, group_listing, switches
from fusewright.formats.fusion_result import Record, Total
from fusewright.formats.group_listing import Listing, Member
from fusewright.formats.switches import Switch

FORMATS = ("explanation", "fusion-result", "groups", "switches")
_COUNTS = ("matched", "applied")


@dataclass(frozen=True)
class Facts:
    """What a file or a model has to say. None stands for what its format does not hold."""

    name: str
    explanation: Explanation | None = None
    records: Sequence[Record] | None = None
    listing: Listing | None = None
    switches: Sequence[Switch] | None = None

    @staticmethod
    def of(name: str, found: Explanation) -> Facts:
        return Facts(name, found, [fusion_result.record_of(found.totals())], found.listing())


def read(kind: str, text: str, name: str) -> Facts:
    """Parse a report in one of the `FORMATS`."""
    if kind == "fusion-result":
        return Facts(name, records=fusion_result.parse(text, name))
    if kind == "groups":
        return Facts(name, listing=group_listing.parse(text, name))
    if kind == "switches":
        return Facts(name, switches=switches.parse(text, name))
    value = texts.json_values(text, name)[0]
    try:
        return Facts.of(name, explanation.from_json(value))
    except ModelError as error:
        raise ModelError(f"{name} is not a report that this fusewright reads: {error}") from error


def summary(facts: Facts) -> dict[str, Any]:
    """The summary of a report that is no explanation, as JSON has it."""
    if facts.records is not None:
        totals = fusion_result.totals(facts.records)
        return {
            "graphs": len(facts.records),
            "passes": [total._asdict() for total in totals],
            "without_effect": [t.name for t in totals if t.matched and not t.applied],
        }
    if facts.listing is not None:
        members = [member for group in facts.listing for member in group]
        patterns = (" + ".join(m.op_type for m in group) for group in facts.listing if group[1:])
        return {
            "nodes": len(members),
            "groups": len(facts.listing),
            "largest": max(map(len, facts.listing)),
            "op_types": dict(Counter(member.op_type for member in members).most_common()),
            "fused": dict(Counter(patterns).most_common()),
        }
    return {"switches": [switch._asdict() for switch in facts.switches or ()]}


def summary_text(facts: Facts) -> Iterator[str]:
    found = summary(facts)
    if facts.records is not None:
        totals = fusion_result.totals(facts.records)
        yield (
            f"{facts.name}: {counted(found['graphs'], 'graph')}, {counted(len(totals), 'pass')}, "
            f"{sum(t.matched for t in totals)} matched, {sum(t.applied for t in totals)} applied"
        )
        if totals:
            rows = ((one_line(t.name), t.matched, t.applied, t.graphs, t.section) for t in totals)
            yield from ("", *table(("pass", "matched", "applied", "graphs", "section"), rows))
        if found["without_effect"]:
            yield from ("", "Matched without effect")
            yield from (f"  {one_line(name)}" for name in found["without_effect"])
    elif facts.listing is not None:
        yield (
            f"{facts.name}: {counted(found['nodes'], 'node')} of "
            f"{counted(len(found['op_types']), 'op type')} in {counted(found['groups'], 'group')}"
        )
        fused = sum(found["fused"].values())
        yield f"{counted(fused, 'group')} of several nodes; the largest has {found['largest']}"
        for title, key, unit in (("fused", "fused", "groups"), ("op type", "op_types", "nodes")):
            if found[key]:
                counts = ((count, one_line(name)) for name, count in found[key].items())
                yield from ("", *table((unit, title), counts))
    else:
        yield from (f"{facts.name}: a fusion switch file", "")
        states = (
            (one_line(s.name), "on" if s.on else "off", one_line(s.section or "both"))
            for s in facts.switches or ()
        )
        yield from table(("pass", "state", "section"), states)


def comparison(a: Facts, b: Facts) -> dict[str, Any]:
    """Set what both reports hold side by side. Each pair has A's value first."""
    found: dict[str, Any] = {"a": a.name, "b": b.name}
    if a.explanation and b.explanation:
        found["kernels"] = [len(facts.kernels) for facts in (a.explanation, b.explanation)]
        found["bytes_after"] = [facts.bytes_after for facts in (a.explanation, b.explanation)]
    if a.records is not None and b.records is not None:
        sides = [_by_name(fusion_result.totals(records)) for records in (a.records, b.records)]
        found["passes"] = {
            name: {key: [side.get(name, {}).get(key, 0) for side in sides] for key in _COUNTS}
            for name in sorted({*sides[0], *sides[1]})
        }
    if a.listing is not None and b.listing is not None:
        found["groups"] = [len(a.listing), len(b.listing)]
        found["differing_groups"] = [_lacking(a.listing, b.listing), _lacking(b.listing, a.listing)]
        names = [{m.name for group in side for m in group} for side in (a.listing, b.listing)]
        found["nodes_in_one"] = [sorted(names[0] - names[1]), sorted(names[1] - names[0])]
    if len(found) == 2:
        raise OptionError(
            f"{a.name} and {b.name} have nothing to compare. Give two reports of one kind, or a "
            "model and a fusion_result.json or a group listing."
        )
    return found


def _by_name(totals: Sequence[Total]) -> dict[str, dict[str, int]]:
    sums: dict[str, Counter[str]] = {total.name: Counter() for total in totals}
    for total in totals:
        sums[total.name].update(matched=total.matched, applied=total.applied)
    return {name: dict(counts) for name, counts in sums.items()}


def _lacking(ours: Listing, theirs: Listing) -> list[list[str]]:
    """List the groups of several nodes that one listing has, and the other lacks."""

    def key(group: Sequence[Member]) -> frozenset[str]:
        return frozenset(member.name for member in group)

    known = set(map(key, theirs))
    return [[m.name for m in group] for group in ours if group[1:] and key(group) not in known]


def comparison_text(found: dict[str, Any]) -> Iterator[str]:
    yield from (f"A: {found['a']}", f"B: {found['b']}")
    labels = {"kernels": "kernels", "bytes_after": "bytes moved", "groups": "groups"}
    if rows := [(label, *found[key]) for key, label in labels.items() if key in found]:
        yield from ("", *table(("", "A", "B"), rows))
    if found.get("passes"):
        header = ("pass", "A matched", "A applied", "B matched", "B applied", "")
        yield from ("", *table(header, (_pass_row(*item) for item in found["passes"].items())))
    for side, groups in zip("AB", found.get("differing_groups", ())):
        yield from ("", f"Groups that only {side} fuses") if groups else ()
        yield from (f"  {one_line(', '.join(group))}" for group in groups)
    for side, names in zip("AB", found.get("nodes_in_one", ())):
        yield from ("", f"Nodes that only {side} has") if names else ()
        yield from (f"  {one_line(name)}" for name in names)
    if "groups" in found and not any(found["differing_groups"] + found["nodes_in_one"]):
        yield from ("", "The groups are the same.")


def _pass_row(name: str, counts: dict[str, list[int]]) -> tuple[object, ...]:
    a, b = zip(counts["matched"], counts["applied"])
    note = "" if a == b else "only in B" if not any(a) else "only in A" if not any(b) else "differs"
    return one_line(name), *a, *b, note
