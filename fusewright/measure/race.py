"""One benchmark: engines on the same inputs, with their outputs checked and their runs timed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import fusewright
from fusewright.core.dtypes import Array
from fusewright.measure import agreement, timing
from fusewright.measure.agreement import Tolerance, Verdict
from fusewright.measure.peers import Contender
from fusewright.measure.timing import Timing
from fusewright.runtime.model import Model

OURS = "fusewright"


class Result(NamedTuple):
    """How one engine did. `verdict` is None where there was nothing to check against."""

    title: str
    timing: Timing
    verdict: Verdict | None


def contender(model: Model, feeds: Mapping[str, Array]) -> Contender:
    return Contender(f"{OURS} {fusewright.__version__}", lambda: model.run(feeds), model.run(feeds))


def fixed_inputs(model: Model) -> list[str]:
    """The inputs whose shapes we compiled in, and which a peer may therefore compile in too."""
    tensors = (x for x in model.inputs if not model._signature.form_of(x.name).container)
    return [x.name for x in tensors if all(isinstance(size, int) for size in x.shape)]


def race(
    contenders: Mapping[str, Contender],
    expected: Mapping[str, Array] | None,
    tolerance: Tolerance,
    seconds: float,
) -> dict[str, Result]:
    timings = timing.interleave([entry.call for entry in contenders.values()], seconds)
    return {
        name: Result(
            entry.title,
            found,
            agreement.compare(entry.outputs, expected, tolerance)
            if expected and entry.outputs
            else None,
        )
        for (name, entry), found in zip(contenders.items(), timings)
    }


def as_json(result: Result) -> dict[str, object]:
    title, found, verdict = result
    return {
        "title": title,
        "median_seconds": found.median,
        "fastest_seconds": found.fastest,
        "spread": found.spread,
        "runs": found.runs,
        "error": verdict.error if verdict and math.isfinite(verdict.error) else None,
        "agrees": verdict and verdict.agrees,
    }
