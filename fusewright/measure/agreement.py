"""How far one engine's outputs are from another's."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import Array
from fusewright.measure.feeds import as_arrays
from fusewright.runtime.model import Model

# How the names of the ops that round to integers begin.
_QUANTISING = ("Quantize", "DynamicQuantize", "QLinear", "QGemm")


class Tolerance(NamedTuple):
    """The largest error that counts as agreement. `why` explains one that is not the usual."""

    limit: float = 1e-4
    why: str = ""
    exact_integers: bool = True

    def overridden(self, limit: float | None) -> Tolerance:
        """Take the limit that the user gave, if there is one."""
        return self._replace(limit=limit, why="") if limit else self

    def __str__(self) -> str:
        return f"{self.limit:g}" + (f", as {self.why}" if self.why else "")


def tolerance_for(model: Model, precision: str = "f32") -> Tolerance:
    op_types = (node.op_type for group in model.report.groups for node in group.nodes)
    has_halves = any(dtypes.is_half(info.dtype) for info in model.inputs + model.outputs)
    rounding = model.report.passes.get("round-activations")
    return tolerance_of(op_types, precision, has_halves, bool(rounding and rounding.applied))


def tolerance_of(
    op_types: Iterable[str], precision: str, has_halves: bool, rounds_to_bytes: bool = False
) -> Tolerance:
    if precision == "int4":
        return Tolerance(0.3, "the precision is int4", exact_integers=False)
    if rounds_to_bytes or any(op_type.startswith(_QUANTISING) for op_type in op_types):
        # ONNX Runtime differs from itself by 6% between its settings on a quantised MiniLM.
        return Tolerance(0.1, "quantising amplifies rounding", exact_integers=False)
    if precision != "f32":
        return Tolerance(0.05, f"the precision is {precision}")
    if has_halves:
        return Tolerance(0.01, "the model has 16-bit floats")
    return Tolerance()


def error_of(found: Array, expected: Array) -> float:
    """The largest difference, over the largest finite magnitude that was expected.

    It is infinite if the shapes differ, or if a NaN or an infinity is not in both.
    """
    if found.shape != expected.shape:
        return math.inf
    if expected.dtype.kind in "OUS":
        return 0.0 if np.array_equal(found, expected) else math.inf
    got, wanted = found.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(wanted) & np.isfinite(got)
    if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True):
        return math.inf
    difference = float(np.abs(got[finite] - wanted[finite]).max(initial=0))
    return difference / (float(np.abs(wanted[finite]).max(initial=0)) or 1.0)


class Verdict(NamedTuple):
    """The output that is furthest off, its error, and whether all outputs agree."""

    output: str
    error: float
    agrees: bool


def compare(
    found: Mapping[str, Array], expected: Mapping[str, Array], tolerance: Tolerance
) -> Verdict:
    found, expected = as_arrays(found), as_arrays(expected)

    def verdict(name: str) -> Verdict:
        if name not in found:
            return Verdict(name, math.inf, False)
        got, wanted = found[name], expected[name]
        error = error_of(got, wanted)
        if tolerance.exact_integers and wanted.dtype.kind in "iub":
            return Verdict(name, error, np.array_equal(got, wanted))
        return Verdict(name, error, error <= tolerance.limit)

    verdicts = map(verdict, expected)
    return max(verdicts, key=lambda v: (not v.agrees, v.error), default=Verdict("", 0.0, True))


def describe(verdict: Verdict, oracle: str, tolerance: Tolerance) -> str:
    figures = f"{verdict.error:.1e} of the largest magnitude (the tolerance is {tolerance})"
    if verdict.agrees:
        return f"Agrees with {oracle}: the largest difference is {figures}."
    if math.isinf(verdict.error):
        figures = "its shape, its text, or where it has NaN and infinities"
    elif verdict.error <= tolerance.limit:
        figures = "some integers, which must be exact"
    return f"the output {verdict.output!r} differs from that of {oracle} by {figures}"
