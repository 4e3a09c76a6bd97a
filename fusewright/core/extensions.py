"""What plug-ins add to the compile at hand. Each layer looks its own kind of thing up here.

The additions belong to one `with provided(...)` block in one thread, so none outlives its compile.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Literal, NamedTuple

from fusewright.core.errors import OptionError

# The packages that the compiler itself is made of.
OWN_PACKAGES = sys.stdlib_module_names | {
    *("fusewright", "google", "ml_dtypes", "numpy", "onnx"),
    *("xdsl", "immutabledict", "ordered_set", "typing_extensions"),
}


class Insertion(NamedTuple):
    """Passes, as text, to run before the first or after the last run of the pass `anchor`."""

    side: Literal["before", "after"]
    anchor: str
    passes: str


@dataclass
class Extensions:
    dialects: dict[str, Any] = field(default_factory=dict)
    passes: dict[str, Any] = field(default_factory=dict)
    pipelines: dict[str, str] = field(default_factory=dict)
    policies: dict[str, Any] = field(default_factory=dict)
    # By ONNX domain and op type.
    converters: dict[tuple[str, str], Any] = field(default_factory=dict)
    # By the op's name.
    lowerings: dict[str, Any] = field(default_factory=dict)
    # Under the one key "tune".
    searches: dict[str, Any] = field(default_factory=dict)
    insertions: list[Insertion] = field(default_factory=list)

    def add(self, table: str, key: object, value: object) -> None:
        if getattr(self, table).setdefault(key, value) is not value:
            raise OptionError(
                f"the plug-ins' {table} have {key!r} twice; rename one, or leave its plug-in out"
            )

    def update(self, other: Extensions) -> None:
        self.insertions += other.insertions
        for table, entries in vars(other).items():
            for key, value in entries.items() if isinstance(entries, dict) else ():
                self.add(table, key, value)


class PluginBase:
    """All that loading needs of a `fusewright.plugin.Plugin`, whose module imports the compiler."""

    def __init__(self) -> None:
        self._extensions = Extensions()


_PROVIDER: ContextVar[Callable[[], Extensions]] = ContextVar("extensions", default=Extensions)


def current() -> Extensions:
    return _PROVIDER.get()()


@contextmanager
def provided(provider: Callable[[], Extensions]) -> Iterator[None]:
    """Make `current` ask this provider meanwhile.

    It is called only if something looks an extension up, which a cache hit does not.
    """
    token = _PROVIDER.set(provider)
    try:
        yield
    finally:
        _PROVIDER.reset(token)


def _is_theirs(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] not in OWN_PACKAGES


def caused(error: BaseException) -> bool:
    """Whether an error that was just caught came through a plug-in's code, and so is its bug."""
    return any(_is_theirs(frame) for frame, _ in traceback.walk_tb(error.__traceback__))
