"""Ending a run from another thread. The engines ask now and then whether they should."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fusewright.core.errors import RunError

# What says so for the runs of the thread at hand, if anything does.
CONDITION: ContextVar[Callable[[], bool] | None] = ContextVar("condition", default=None)


@contextmanager
def when(condition: Callable[[], bool]) -> Iterator[None]:
    """This thread's runs end with an error once the condition holds."""
    token = CONDITION.set(condition)
    try:
        check()
        yield
    finally:
        CONDITION.reset(token)


def check() -> None:
    if (condition := CONDITION.get()) and condition():
        raise RunError("the run was ended, because its options have terminate set")
