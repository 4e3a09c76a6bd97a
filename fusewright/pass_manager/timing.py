"""The report of `--time-passes`, in the layout of MLIR's."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

_RULE = f"==={'-' * 73}==="


class Timer:
    """Each run of a pass has a row. The time spent on watching has one for each kind."""

    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._rows: list[tuple[str, float]] = []
        self._watching: dict[str, float] = {}

    @contextmanager
    def timing(self, name: str, is_watching: bool = False) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            seconds = time.perf_counter() - start
            if is_watching:
                self._watching[name] = self._watching.get(name, 0) + seconds
            else:
                self._rows.append((name, seconds))

    def report(self) -> str:
        total = time.perf_counter() - self._start
        rows = [*self._rows, *self._watching.items()]
        rows += [("Rest", total - sum(seconds for _, seconds in rows)), ("Total", total)]
        lines = [
            _RULE,
            "... Execution time report ...".center(len(_RULE)).rstrip(),
            _RULE,
            f"  Total Execution Time: {total:.4f} seconds",
            "",
            "  ----Wall Time----  ----Name----",
            *(f"{seconds:10.4f} ({seconds / total:6.1%})  {name}" for name, seconds in rows),
        ]
        return "\n".join(lines)
