"""A suite's results as a Markdown table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from fusewright.measure import tables
from fusewright.measure.race import OURS, Result


class Row(NamedTuple):
    """One case at one thread count. `results` go by engine.

    A `synthetic` case has an invented graph or seeded weights.
    """

    case: str
    kernels: int
    compile_seconds: float
    results: Mapping[str, Result]
    synthetic: bool

    def speed_against(self, engine: str) -> float | None:
        """How many times faster we are. A wrong result on either side has no speed."""
        theirs, ours = self.results.get(engine), self.results.get(OURS)
        if theirs is None or ours is None or any(map(_is_wrong, (theirs, ours))):
            return None
        return theirs.timing.median / ours.timing.median


def _is_wrong(result: Result) -> bool:
    return result.verdict is not None and not result.verdict.agrees


def _time(result: Result | None) -> str:
    if result is None:
        return "-"
    return tables.duration(result.timing.median) + " (wrong)" * _is_wrong(result)


def label(name: str, synthetic: bool) -> str:
    return name + " (synthetic)" * synthetic


def table(rows: Sequence[Row]) -> str:
    """Real models come first, and synthetic ones after them. No mean covers both."""
    engines = list(dict.fromkeys(name for row in rows for name in row.results))
    others = [name for name in engines if name != OURS]
    header = ["case", "kernels", "compile", *engines, *(f"vs {name}" for name in others), "error"]
    lines = []
    for synthetic in (False, True):
        group = [row for row in rows if row.synthetic == synthetic]
        lines += [_line(row, engines, others) for row in group]
        if others and len(group) > 1:
            means = (_mean([row.speed_against(name) for row in group]) for name in others)
            blanks = [""] * (2 + len(engines))
            lines.append([label("geometric mean", synthetic), *blanks, *means, ""])
    return tables.table(header, lines)


def _line(row: Row, engines: Sequence[str], others: Sequence[str]) -> list[str]:
    verdict = row.results[OURS].verdict
    return [
        label(row.case, row.synthetic),
        str(row.kernels),
        f"{row.compile_seconds:.1f} s",
        *(_time(row.results.get(name)) for name in engines),
        *(f"{s:.2f}x" if (s := row.speed_against(name)) else "-" for name in others),
        f"{verdict.error:.0e}" if verdict else "-",
    ]


def _mean(speeds: Sequence[float | None]) -> str:
    if not (known := [speed for speed in speeds if speed]):
        return "-"
    part = f" ({len(known)} of {len(speeds)})" if len(known) < len(speeds) else ""
    return f"{geometric_mean(known):.2f}x{part}"
