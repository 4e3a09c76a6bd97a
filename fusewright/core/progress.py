"""The progress bar of a long compile."""

from __future__ import annotations

from types import TracebackType

from tqdm import tqdm

# Seconds. A compile that ends sooner shows nothing.
_DELAY = 1.0


class Progress:
    """Shows on stderr, if that is a terminal, and clears itself at the end."""

    def __init__(self) -> None:
        layout = "{desc:<32} {percentage:3.0f}% |{bar}| {elapsed}"
        self._bar = tqdm(
            total=1.0, delay=_DELAY, leave=False, disable=None, bar_format=layout, miniters=0
        )

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._bar.close()

    def show(self, step: str, fraction: float) -> None:
        self._bar.set_description_str(step, refresh=False)
        self._bar.update(fraction - self._bar.n)
