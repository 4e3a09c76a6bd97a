"""An explanation as text."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from fusewright.core.errors import OptionError, nearest
from fusewright.core.text import one_line
from fusewright.explaining.explanation import (
    FATES,
    Explanation,
    KernelEntry,
    MatchEntry,
    NodeEntry,
    PassEntry,
    UnfusedEdge,
    WhatIf,
)
from fusewright.formats.fusion_result import UB
from fusewright.measure.tables import duration
from fusewright.options import LEVELS

_PAST_FUSION = LEVELS[LEVELS.index("fusion") + 1 :]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Lay out a plain table, with the columns of numbers set right, and the others left."""
    rows = list(rows)
    columns = []
    for title, *cells in zip(header, *rows):
        texts = [title, *map(str, cells)]
        pad = str.rjust if any(isinstance(cell, int) for cell in cells) else str.ljust
        columns.append([pad(text, max(map(len, texts))) for text in texts] if cells else texts)
    return ("  ".join(["", *cells]).rstrip() for cells in zip(*columns))


def _with_fate(number: int, fate: str) -> str:
    if fate == "kernel":
        return "1 in a kernel" if number == 1 else f"{number:,} in kernels"
    return counted(number, fate) if fate == "view" else f"{number:,} {fate}"


def headline(found: Explanation) -> list[str]:
    fates = Counter(node.fate for node in found.nodes)
    parts = ", ".join(_with_fate(fates[fate], fate) for fate in FATES if fates[fate])
    traffic = f"{size(found.bytes_after)} in these kernels"
    if found.bytes_before is not None:
        traffic = f"{size(found.bytes_before)} node by node, {traffic}"
    if found.assumed_size is not None:
        traffic += f" (with {found.assumed_size} for each open size; --shape sets them)"
    lines = [
        f"{counted(len(found.nodes), 'node')} in, {counted(len(found.kernels), 'kernel')} out",
        f"Nodes: {parts or 'none'}",
        f"Memory traffic: {traffic}",
    ]
    if profile := found.profile:
        lines += [
            f"Time: {duration(profile.seconds)} in these kernels, on "
            f"{', '.join(profile.inputs) or 'no inputs'}",
            f"Peaks: {profile.peak_operations / 1e9:.1f} GFLOP/s in f32, "
            f"{profile.peak_bytes / 1e9:.1f} GB/s from memory",
        ]
    return lines


def _names(found: Explanation, nodes: Iterable[int]) -> str:
    return ", ".join(found.nodes[node].name for node in nodes) or "(no node)"


def _is_decision(entry: PassEntry, match: MatchEntry) -> bool:
    """Whether a match says how one kernel is computed, and so is told with that kernel."""
    is_refused_late = match.reason is not None and entry.level in _PAST_FUSION
    return match.kernel is not None and (match.choice is not None or is_refused_late)


def _decisions(found: Explanation) -> dict[int | None, list[str]]:
    """The lines to show with each kernel. One that would repeat has its count."""
    lines: dict[int | None, Counter[str]] = defaultdict(Counter)
    for entry in found.passes:
        for match in (match for match in entry.matches if _is_decision(entry, match)):
            words = f": {match.choice}" if match.reason is None else f" declined: {match.reason}"
            lines[match.kernel][f"    {entry.name}{words}"] += 1
    return {
        kernel: [line if n == 1 else f"{line} ({n} times)" for line, n in counts.items()]
        for kernel, counts in lines.items()
    }


def _other_matches(found: Explanation, entry: PassEntry) -> Iterator[str]:
    """List a pass's matches that no kernel shows, grouped by their reason or their choice."""
    places: dict[str, list[str]] = defaultdict(list)
    for match in (match for match in entry.matches if not _is_decision(entry, match)):
        if match.reason is None and match.choice is not None:
            places[f"Applied by {entry.name}: {match.choice}"].append(_names(found, match.nodes))
        # What `fuse` declined is the unfused edges.
        elif match.reason is not None and entry.section != UB:
            places[f"Declined by {entry.name}: {match.reason}"].append(_names(found, match.nodes))
    for title, names in places.items():
        yield from ("", title, *(f"  {name}" for name in names))


def _cost(found: Explanation, kernel: KernelEntry) -> str:
    parts = [size(kernel.bytes)]
    if kernel.seconds is not None:
        total = found.profile.seconds if found.profile else 0
        share = f" ({kernel.seconds / total:.1%})" if total else ""
        parts.append(duration(kernel.seconds) + share)
    if kernel.roofline is not None:
        peak = "FMA peak" if kernel.bound == "arithmetic" else "memory bandwidth"
        parts.append(f"at {kernel.roofline:.0%} of the {peak}")
    return ", ".join(parts)


def _kernel(found: Explanation, kernel: KernelEntry, decisions: Sequence[str]) -> Iterator[str]:
    code = f", in {', '.join(kernel.functions)}" if kernel.functions else ""
    yield f"Kernel {kernel.id}: {_cost(found, kernel)}{code}"
    for node in map(found.nodes.__getitem__, kernel.nodes):
        others = ", ".join(str(other) for other in node.kernels if other != kernel.id)
        word = "recomputed" if node.recomputed else "partly"
        yield f"  {node.name} ({node.op_type})" + (f", {word} in {others}" if others else "")
    if not kernel.nodes:
        yield "  a copy of an input or a constant"
    yield from decisions


def _edge(found: Explanation, edge: UnfusedEdge) -> Iterator[str]:
    start, end = (_names(found, [] if n is None else [n]) for n in (edge.from_node, edge.to_node))
    facts = [f"kernels {edge.from_kernel} -> {edge.to_kernel}", edge.type, size(edge.bytes)]
    via = f", through {_names(found, edge.via)}" if edge.via else ""
    yield f"  {start} -> {end} ({', '.join(filter(None, facts))}){via}"
    yield f"    {edge.reason}"


def what_if(found: Explanation, trial: WhatIf) -> Iterator[str]:
    yield f"What if: {'; '.join(trial.requests)}"
    for title, side in (("Before", trial.before), ("After", trial.after)):
        time = "" if side.seconds is None else f", {duration(side.seconds)} a run"
        yield f"  {title}: {counted(side.kernels, 'kernel')}, {size(side.bytes)}{time}"
        for kernel in side.changed:
            time = "" if kernel.seconds is None else f", {duration(kernel.seconds)}"
            names = _names(found, kernel.nodes)
            yield f"    kernel {kernel.id} ({size(kernel.bytes)}{time}): {names}"


def report(found: Explanation) -> Iterator[str]:
    first, *rest = headline(found)
    yield from (f"{found.model}: {first}, for {found.target}", *rest, "")
    yield from (*what_if(found, found.what_if), "") if found.what_if else ()
    decisions = _decisions(found)
    for kernel in found.kernels:
        yield from _kernel(found, kernel, decisions.get(kernel.id, ()))
    if found.unfused:
        yield from ("", "Edges left unfused")
        for edge in found.unfused:
            yield from _edge(found, edge)
    from fusewright import pipeline  # Not at the top: --help loads this module.

    # Most of our passes match nothing in one model, but that is news to a plug-in's author.
    ours = {step.report_name for step in pipeline.built_in()}
    shown = [entry for entry in found.passes if entry.matched or entry.name not in ours]
    if rows := [(entry.name, entry.matched, entry.applied) for entry in shown]:
        yield from ("", "Passes", *table(("pass", "matched", "applied"), rows))
    for entry in found.passes:
        yield from _other_matches(found, entry)
    outside: dict[tuple[str, str], list[NodeEntry]] = defaultdict(list)
    for node in (node for node in found.nodes if not node.kernels):
        outside[node.fate, node.detail].append(node)
    for (fate, detail), nodes in sorted(outside.items()):
        yield from ("", f"{fate.title()}: {detail}")
        yield from (f"  {node.name} ({node.op_type})" for node in nodes)


def named(found: Explanation, name: str) -> list[NodeEntry]:
    """Find the nodes of a name. It may lack the source line or number that tells them apart."""
    shown = one_line(name)
    numbered = re.compile(rf"{re.escape(shown)}( at .+:\d+)?(#\d+)*")
    nodes = [node for node in found.nodes if node.name == shown]
    nodes = nodes or [node for node in found.nodes if numbered.fullmatch(node.name)]
    if not nodes:
        near = nearest(shown, (node.name for node in found.nodes))
        hint = f"the nearest are {near}" if near else "it has none"
        raise OptionError(f"{found.model} has no node {name!r}; {hint}")
    return nodes


def story(found: Explanation, name: str) -> Iterator[str]:
    """What happened to the nodes of a name."""
    yield from (*what_if(found, found.what_if), "") if found.what_if else ()
    for number, node in enumerate(named(found, name)):
        yield from [""] if number else []
        yield from _story(found, node)


def _story(found: Explanation, node: NodeEntry) -> Iterator[str]:
    homes = ", ".join(map(str, node.kernels))
    fate = f"in kernel{'s' * (len(node.kernels) > 1)} {homes}" if homes else node.fate
    fate = f"recomputed {fate}" if node.recomputed else fate
    yield f"{node.name} ({node.op_type}): {fate}" + (
        f", since {node.detail}" if node.detail else ""
    )
    readers = [other.id for other in found.nodes if node.id in other.inputs]
    for title, others in (("Reads", node.inputs), ("Read by", readers)):
        yield from [f"{title}: {_names(found, others)}"] if others else []
    decisions = _decisions(found)
    for kernel in node.kernels:
        yield from ("", *_kernel(found, found.kernels[kernel], decisions.get(kernel, ())))
    edges = [e for e in found.unfused if {e.from_kernel, e.to_kernel}.intersection(node.kernels)]
    yield from ("", "Edges of its kernel that are left unfused") if edges else ()
    for edge in sorted(edges, key=lambda edge: node.id not in (edge.from_node, edge.to_node)):
        yield from _edge(found, edge)
    for entry in (entry for entry in found.passes if entry.section != UB):
        for match in (match for match in entry.matches if node.id in match.nodes):
            if _is_decision(entry, match):
                continue
            applied = "applied" if match.choice is None else f"applied: {match.choice}"
            outcome = applied if match.reason is None else f"declined: {match.reason}"
            yield from ("", f"{entry.name} matched {_names(found, match.nodes)}", f"  {outcome}")
