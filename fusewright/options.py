"""The options of a compile, checked."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from fusewright.core.debug import Debug
from fusewright.core.errors import OptionError
from fusewright.core.extensions import Insertion
from fusewright.core.target import TARGETS, usable_cores

# The levels of IR from the top down. `pipeline.LEVELS` has their passes, and is slow to import.
LEVELS = ("graph", "fusion", "tile", "loop")
BACKENDS = ("c", "interpreter")
PRECISIONS = ("f32", "fp16", "bf16", "int8", "int4")
TARGET_NAMES = ("native", *TARGETS)
_MOST_THREADS = 1024


def thread_count(threads: int | None) -> int:
    if threads is None:
        return usable_cores()
    if not isinstance(threads, Integral) or not 1 <= threads <= _MOST_THREADS:
        raise OptionError(f"threads must be a number from 1 to {_MOST_THREADS}, not {threads!r}")
    return int(threads)


@dataclass(frozen=True)
class Usage:
    """How a model's ports change as it is read."""

    # Inputs and the outputs that refill them, or "auto".
    state: Mapping[str, str] | str = field(default_factory=dict)
    # Whether it generates one sequence: its cache is its state, and only the last logits count.
    is_decoder: bool = False

    def __post_init__(self) -> None:
        names = [*self.state, *self.state.values()] if isinstance(self.state, Mapping) else [None]
        if self.state != "auto" and not all(isinstance(name, str) for name in names):
            raise OptionError(f'state must be "auto" or like {{"in": "out"}}, not {self.state!r}')


@dataclass(frozen=True)
class Options:
    """`fusewright.compile` describes these."""

    shapes: Mapping[str, Sequence[int | str | None]] = field(default_factory=dict)
    threads: int | None = None
    backend: str = "c"
    disable: Sequence[str] = ()
    precision: str = "f32"
    target: str = "native"
    # A fusion plan to follow: the places of the source nodes in each group.
    groups: tuple[tuple[int, ...], ...] = ()
    # Edges to fuse though it does not pay, and to keep apart: the places of the nodes of each.
    merges: tuple[tuple[int, ...], ...] = ()
    splits: tuple[tuple[int, ...], ...] = ()
    # Whether to tune, or for how many seconds.
    tune: bool | float = False
    # Passes, as text: `set-schedule` runs last at the fusion level, and the rest first on loops.
    schedule: str = ""
    pipeline: str | None = None
    insertions: tuple[Insertion, ...] = ()
    # Full paths of files, and `Plugin` objects.
    plugins: tuple[Any, ...] = ()
    debug: Debug = field(default_factory=Debug)
    usage: Usage = field(default_factory=Usage)

    def __post_init__(self) -> None:
        thread_count(self.threads)
        if not isinstance(self.tune, Real) or not 0 <= float(self.tune) < math.inf:
            raise OptionError(f"tune must be True, False or a number of seconds, not {self.tune!r}")
        if self.tune and self.backend != "c":
            raise OptionError("tuning measures C code; leave out tune or the interpreter")
        if not isinstance(self.shapes, Mapping):
            raise OptionError(f"shapes must map input names to shapes, not be {self.shapes!r}")
        texts = [self.schedule, *(text for insertion in self.insertions for text in insertion)]
        for text in texts if self.pipeline is None else [self.pipeline, *texts]:
            if not isinstance(text, str):
                raise OptionError(f'passes are given as text, such as "a,b", not as {text!r}')
        for name, known in (
            ("backend", BACKENDS),
            ("precision", PRECISIONS),
            ("target", TARGET_NAMES),
        ):
            if (value := getattr(self, name)) not in known:
                raise OptionError(f"unknown {name} {value!r}; choose from {', '.join(known)}")
