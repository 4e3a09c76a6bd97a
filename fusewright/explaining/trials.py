"""What if: one edge's decision is forced, and the model is set beside the one without that."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from fusewright.core.errors import OptionError
from fusewright.core.text import one_line
from fusewright.explaining import prose
from fusewright.explaining.analysis import Analysis
from fusewright.explaining.explanation import Explanation, NodeEntry, Variant, WhatIf
from fusewright.options import Options
from fusewright.transforms.fusion import verdicts


def _names(found: Explanation, flag: str, text: str) -> tuple[str, str]:
    """The two names in "A,B". A name may hold commas too."""
    cuts = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == ","]
    if not cuts:
        raise OptionError(f"{flag} takes the names of two nodes, as A,B; found {text!r}")
    names = {node.name for node in found.nodes}
    return max(cuts, key=lambda cut: len(names.intersection(cut)))


def _ends(found: Explanation, flag: str, text: str) -> tuple[NodeEntry, NodeEntry]:
    ends = [prose.named(found, name) for name in _names(found, flag, text)]
    for nodes in ends:
        if len(nodes) > 1:
            raise OptionError(f"{flag} {text}: choose among {', '.join(n.name for n in nodes)}")
        if not (node := nodes[0]).kernels:
            raise OptionError(f"{flag} {text}: {node.name} is in no kernel, since {node.detail}")
    return ends[0][0], ends[1][0]


def _merges(analysis: Analysis, text: str) -> list[tuple[int, ...]]:
    """Find the edge between two nodes or, if there is none, those between their kernels."""
    a, b = _ends(analysis.explanation, "--fuse", text)
    crossings = [
        c for c in analysis.crossings if (c.edge.from_node, c.edge.to_node) == (a.id, b.id)
    ]
    if not crossings and not set(a.kernels).isdisjoint(b.kernels):
        raise OptionError(f"--fuse {text}: they share a kernel already")
    crossings = crossings or [
        c
        for c in analysis.crossings
        if c.edge.from_kernel in a.kernels and c.edge.to_kernel in b.kernels
    ]
    if not crossings:
        raise OptionError(
            f"--fuse {text}: the kernel of {b.name} reads nothing from that of {a.name}. "
            "Name an edge that explain lists, with its producer first."
        )
    possible = [c for c in crossings if c.edge.verdict == verdicts.UNPROFITABLE]
    if not possible:
        raise OptionError(f"--fuse {text}: {crossings[0].edge.reason}")
    return [crossing.places for crossing in possible]


def _split(analysis: Analysis, text: str) -> tuple[int, ...]:
    a, b = _ends(analysis.explanation, "--split", text)
    if set(a.kernels).isdisjoint(b.kernels):
        raise OptionError(f"--split {text}: they are in different kernels already")
    return analysis.nodes[a.id].place, analysis.nodes[b.id].place


def forced(analysis: Analysis, fuse: Sequence[str], split: Sequence[str]) -> Options:
    """Give an analysis's options with the edges that --fuse and --split name decided so."""
    merges = tuple(places for text in fuse for places in _merges(analysis, text))
    return replace(
        analysis.options, merges=merges, splits=tuple(_split(analysis, x) for x in split)
    )


def require_splits(found: Explanation, split: Sequence[str]) -> None:
    """Refuse a `--split` that came to nothing."""
    cuts = [edge for edge in found.unfused if edge.reason == verdicts.SPLIT.reason]
    for text in split:
        a, b = (prose.named(found, name)[0] for name in _names(found, "--split", text))
        is_cut = any(e.from_kernel in a.kernels and e.to_kernel in b.kernels for e in cuts)
        if not is_cut and not set(a.kernels).isdisjoint(b.kernels):
            raise OptionError(
                f"--split {text}: {b.name} does not read the result of {a.name}, or a rewrite made "
                "them one op. `explain --node` tells which, and names the pass to disable."
            )


def compared(
    requests: Collection[str], sides: Sequence[Explanation], seconds: Sequence[float | None]
) -> WhatIf:
    def variant(ours: Explanation, theirs: Explanation, time: float | None) -> Variant:
        known = {(*kernel.nodes, kernel.bytes) for kernel in theirs.kernels}
        changed = [kernel for kernel in ours.kernels if (*kernel.nodes, kernel.bytes) not in known]
        return Variant(len(ours.kernels), ours.bytes_after, time, changed)

    return WhatIf([*map(one_line, requests)], *map(variant, sides, sides[::-1], seconds))
