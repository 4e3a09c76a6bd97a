"""An explanation as one HTML file, which holds its scripts and each kernel's code."""

from __future__ import annotations

import json
import re
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from string import Template

from fusewright.backends.c import printer
from fusewright.backends.c.source import Source
from fusewright.dialects import loop, program
from fusewright.explaining import prose
from fusewright.explaining.analysis import Analysis

_PAGE = files(__package__) / "page"
_KERNEL = re.compile(r"^ *(/\* Kernel (\d+):.*?^ *fw_mark\(run, \2\);\n *\})", re.M | re.S)
_FUNCTION = re.compile(r"\bfw_\w+")


def _c_of_kernels(source: Source, count: int) -> tuple[list[str], list[list[int]]]:
    """Pieces of C, and for each kernel the numbers of its own. Kernels share equal functions."""
    *functions, main = source.functions
    pieces = [function.definition for function in functions]
    numbers = {f.name: n for n, f in enumerate(functions)}
    calls = [
        [numbers[name] for name in _FUNCTION.findall(text) if name in numbers] for text in pieces
    ]
    kernels: list[list[int]] = [[] for _ in range(count)]
    for text, kernel in _KERNEL.findall(main.definition):
        used = [numbers[name] for name in _FUNCTION.findall(text) if name in numbers]
        for number in used:
            used += [callee for callee in calls[number] if callee not in used]
        kernels[int(kernel)] = [len(pieces), *dict.fromkeys(used)]
        pieces.append(text.replace("\n  ", "\n") + "\n")
    return pieces, kernels


def page(analysis: Analysis) -> str:
    found, module = analysis.explanation, analysis.module
    pieces, c = _c_of_kernels(printer.print_module(module), len(found.kernels))
    homes, text_of = found.homes(), cache(program.to_text)
    data = asdict(found) | {
        "headline": prose.headline(found),
        "homes": [homes.get(node.id) for node in found.nodes],
        "fusion": analysis.fusion_texts,
        "loop": [text_of(op) for _, op in loop.kernels_in(program.main_function(module))],
        "c": c,
        "pieces": pieces,
    }

    def text(name: str) -> str:
        return (_PAGE / name).read_text(encoding="utf-8")

    return Template(text("page.html")).substitute(
        style=text("page.css"),
        # With no "<" in it, nothing in the data can end its element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        dagre=f"/* dagre\n{text('dagre.LICENSE.txt')}*/\n{text('dagre.min.js')}",
        layout=text("layout.js"),
        view=text("view.js"),
    )
