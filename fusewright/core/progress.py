"""The progress bar of a long compile."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fusewright.core.text import one_line

# Seconds. A compile that ends sooner shows nothing.
_DELAY = 1.0
# Characters for the name of the step at hand.
_WIDTH = 32
_IS_HIDDEN = ContextVar("is hidden", default=False)


class Progress:
    """Shows on stderr, if that is a terminal, and clears itself at the end."""

    def __init__(self) -> None:
        self._bar = None
        if not _IS_HIDDEN.get() and hasattr(sys.stderr, "isatty") and sys.stderr.isatty():
            from tqdm import tqdm  # It is slow to import.

            layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}"
            self._bar = tqdm(total=1.0, delay=_DELAY, leave=False, bar_format=layout, miniters=0)

    @staticmethod
    @contextmanager
    def hidden() -> Iterator[None]:
        """The bars that start meanwhile show nothing, since a longer one is showing."""
        token = _IS_HIDDEN.set(True)
        try:
            yield
        finally:
            _IS_HIDDEN.reset(token)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def show(self, step: str, fraction: float) -> None:
        if self._bar is not None:
            self._bar.set_description_str(one_line(step)[:_WIDTH].ljust(_WIDTH), refresh=False)
            self._bar.update(fraction - self._bar.n)
