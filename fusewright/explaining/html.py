"""An explanation as one HTML file, which holds its scripts and each kernel's code."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict
from importlib.resources import files
from string import Template

from fusewright.explaining import code, fates, prose
from fusewright.explaining.analysis import Analysis
from fusewright.explaining.explanation import Explanation

_PAGE = files(__package__) / "page"
_SCRIPTS = ("parts", "layout", "graph", "table", "code", "panels", "main")


def _loose(found: Explanation) -> list[int]:
    """The nodes that get a box of their own. A view on an edge between kernels needs none."""
    passed = {node for edge in found.unfused for node in edge.via or ()}
    outside = (node for node in found.nodes if node.fate in ("view", "control"))
    return [n.id for n in outside if n.id not in passed and n.detail != fates.SAME]


def _feeders(found: Explanation, drawn: Collection[int]) -> list[list[int]]:
    """For each node that is drawn, those that feed it, through any that are not."""

    def of(number: int) -> list[int]:
        reached = [*found.nodes[number].inputs]
        for node in map(found.nodes.__getitem__, reached):
            if node.id not in drawn and node.detail not in (fates.CONSTANT, fates.OF_SHAPES):
                reached += [feeder for feeder in node.inputs if feeder not in reached]
        return [feeder for feeder in reached if feeder in drawn and feeder != number]

    return [of(node.id) if node.id in drawn else [] for node in found.nodes]


def page(analysis: Analysis) -> str:
    found, c = analysis.explanation, analysis.c or code.c_of(analysis.module)
    homes, loose = found.homes(), _loose(found)
    # Equal kernels share their texts.
    pieces: dict[str, int] = {}

    def numbered(texts: Iterable[str]) -> list[int]:
        return [pieces.setdefault(text, len(pieces)) for text in texts]

    tabs = {level.title(): [numbered([x]) for x in xs] for level, xs in analysis.texts.items()}
    tabs["C"] = [numbered([k.call, *map(c.definitions.__getitem__, k.reached)]) for k in c.kernels]
    data = asdict(found) | {
        "headline": prose.headline(found),
        "trial": found.what_if and "\n".join(prose.what_if(found, found.what_if)),
        "homes": [homes.get(node.id) for node in found.nodes],
        "loose": loose,
        "feeders": _feeders(found, {*homes, *loose}),
        "code": tabs,
        "pieces": [*pieces],
    }

    def text(name: str) -> str:
        return (_PAGE / name).read_text(encoding="utf-8")

    return Template(text("page.html")).substitute(
        style=text("page.css"),
        # With no "<" in it, nothing in the data can end its element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        dagre=f"/* dagre\n{text('dagre.LICENSE.txt')}*/\n{text('dagre.min.js')}",
        scripts="\n".join(text(f"{name}.js") for name in _SCRIPTS),
    )
