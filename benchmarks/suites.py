"""The benchmarks by suite and by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

from benchmarks import kinds, limits, memory_bound, operators, published, trees
from benchmarks.case import Case
from fusewright.core.errors import OptionError

Suites: TypeAlias = dict[str, dict[str, Callable[[], Case]]]

# The suites whose real models make the headline.
HEADLINE = ("models", "files")


def is_synthetic(suite: str, build: Callable[[], Case]) -> bool:
    """Whether a case's graph or weights are made up. A user's files are taken to be real."""
    return suite != "files" and build not in published.WITH_REAL_WEIGHTS


def _named(builders: Iterable[Callable[[], Case]]) -> dict[str, Callable[[], Case]]:
    return {builder.__name__: builder for builder in builders}


def all_suites(folder: Path | None = None) -> Suites:
    """The suite "files" has the ONNX files in `folder` that no built-in case is named like."""
    suites = {
        "models": _named(
            [
                published.resnet18,
                published.resnet50,
                published.mobilenet_v2,
                published.minilm,
                published.dinov2,
            ]
        ),
        "kinds": _named(kinds.MODELS),
        "int8": _named(
            [
                published.minilm_int8,
                published.resnet50_qdq,
                published.resnet50_qoperator,
                published.bidaf_rebuild,
            ]
        ),
        "memory": _named(memory_bound.GRAPHS),
        "copy": _named([memory_bound.six_abs]),
        "trees": _named(trees.MODELS),
        "limits": _named(limits.GRAPHS),
        "operators": operators.CASES,
    }
    if folder:
        if not (files := sorted(folder.glob("*.onnx"))):
            raise OptionError(f"there is no .onnx file in {folder}")
        taken = {name for cases in suites.values() for name in cases}
        suites["files"] = {f.stem: partial(Case, f) for f in files if f.stem not in taken}
    return suites


def select(suites: Suites, names: Sequence[str]) -> Suites:
    """The suites and cases with these names, or all but the hundreds of operators."""
    known = [*suites, *(name for cases in suites.values() for name in cases)]
    if unknown := [name for name in names if name not in known]:
        raise OptionError(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(known)}")
    wanted = set(names) or suites.keys() - {"operators"}
    chosen = {
        suite: {name: build for name, build in cases.items() if wanted & {suite, name}}
        for suite, cases in suites.items()
    }
    return {suite: cases for suite, cases in chosen.items() if cases}
