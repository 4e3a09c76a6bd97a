"""Finding each kernel's fastest schedule by measuring candidates on this machine.

Each distinct kernel is searched by itself, in a model of its own. What wins there is kept only if
it also wins inside the whole model, where the caches hold other things.
"""

from __future__ import annotations

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from xdsl.dialects.builtin import ModuleOp

from fusewright.core import extensions
from fusewright.core.dtypes import Array
from fusewright.core.errors import OptionError
from fusewright.core.origin import Origin
from fusewright.core.progress import Progress
from fusewright.core.text import one_line
from fusewright.dialects.base import outline
from fusewright.dialects.fusion import KernelOp
from fusewright.measure import feeds, specimens
from fusewright.measure.profile import profile, sizes_in
from fusewright.runtime.model import Model
from fusewright.transforms.calls.outline import is_joined, structure_of
from fusewright.transforms.fusion.requests import SetSchedule


class Compiler(NamedTuple):
    """The two functions of the compiler that the tuner calls."""

    # Compiles the model, or else the module of one kernel, with some more lines of schedule.
    build: Callable[[str, ModuleOp | None], Model]
    # Takes the module of one kernel to the end of the tile level.
    tiled: Callable[[ModuleOp], ModuleOp]


# Options of `set-schedule`, with their values.
Settings: TypeAlias = Mapping[str, Any]

_SECONDS = 60.0
# Of the time. The rest is for the comparison of whole models at the end.
_SEARCH_SHARE = 0.85
# A candidate takes turns with the default, and wins only by this share of its time. Less is noise.
_MARGIN = 0.03
_TURNS, _KERNEL_SECONDS, _MODEL_SECONDS = 3, 0.01, 0.2


class _OutOfTimeError(Exception):
    """Ends a search, from inside its call of `measure`."""


@dataclass(eq=False)
class _Kind:
    """Equal kernels, the seconds that they take together, and the best that has been found."""

    kernels: list[KernelOp] = field(default_factory=list)
    seconds: float = 0
    best: Settings = field(default_factory=dict)
    share: float = 1


def _times(model: Model, inputs: Mapping[str, Array], seconds: float) -> Mapping[Origin, float]:
    times: dict[Origin, float] = defaultdict(float)
    for kernel in profile(model, inputs, None, seconds):
        times[kernel.nodes] += kernel.seconds
    return times


def _value(value: Any) -> str:
    several = value if isinstance(value, tuple | list) else [value]
    return ",".join(json.dumps(x, ensure_ascii=False) for x in several)


def _spelled(settings: Settings) -> str:
    options = (f"{name.replace('_', '-')}={_value(value)}" for name, value in settings.items())
    return f"{SetSchedule.name}{{{' '.join(options)}}}"


def one_at_a_time(space: Mapping[str, Sequence[Any]], measure: Callable[[Settings], float]) -> None:
    """The default search. It tries each option's values beside the best of the earlier options."""
    best: Settings = {}
    share = 1.0
    for option, values in space.items():
        for settings in [{**best, option: value} for value in values]:
            if (found := measure(settings)) < share - _MARGIN:
                best, share = settings, found


def _search(kind: _Kind, compiler: Compiler, sizes: Mapping[str, int], deadline: float) -> None:
    if not (specimen := specimens.of(kind.kernels[0], sizes)):
        return
    default, space = compiler.build("", specimen.module), specimen.space
    if not any(is_joined(x) for op in kind.kernels for x in (*op.results, *structure_of(op)[1])):
        space["sizes"] = specimens.other_sizes(compiler.tiled(specimen.module))

    def measure(settings: Settings) -> float:
        """Give the time with these settings over the default's, or infinity if they are refused."""
        if time.perf_counter() > deadline:
            raise _OutOfTimeError
        try:
            models = default, compiler.build(_spelled(settings), specimen.module)
        except OptionError:
            return math.inf
        turns = (
            [sum(_times(model, specimen.inputs, _KERNEL_SECONDS).values()) for model in models]
            for _ in range(_TURNS)
        )
        old, new = map(min, zip(*turns))
        if (share := new / old if old else 1) < kind.share - _MARGIN:
            kind.best, kind.share = dict(settings), share
        return share

    with suppress(_OutOfTimeError):
        extensions.current().searches.get("tune", one_at_a_time)(space, measure)


def _lines(kind: _Kind, kernels: Sequence[KernelOp]) -> str:
    """Write the lines of a schedule for some equal kernels.

    Each kernel goes by the name of a node that no earlier kernel has, or else by its nodes' places.
    """
    first = {node.label: op for op in reversed(kernels) for node in op.origin}
    names, lines = [], []
    for op in kind.kernels:
        plain = (x.label for x in op.origin if x.label.isprintable() and first[x.label] is op)
        if (name := next(plain, None)) is not None:
            names.append(name)
        else:
            lines.append(_spelled({"nodes": [node.place for node in op.origin], **kind.best}))
    lines += [_spelled({**kind.best, "kernel": names})] * bool(names)
    ops = one_line(" ".join(dict.fromkeys(node.op_type for node in kind.kernels[0].origin)))
    return "\n".join(
        [f"# {len(kind.kernels)} x {ops}: {kind.share:.0%} of the default's time", *lines]
    )


def best_schedule(module: ModuleOp, compiler: Compiler, seconds: float, progress: Progress) -> str:
    """Give the text of a schedule that beats the cost model on seeded inputs.

    `module` is the model at the end of the fusion level.
    """
    start, budget = time.perf_counter(), _SECONDS if seconds is True else seconds
    inputs = feeds.complete(default := compiler.build("", None), {})
    sizes = sizes_in(default, inputs)
    kernels = [op for op in outline(module) if isinstance(op, KernelOp) and op.origin]
    times, kinds = _times(default, inputs, _MODEL_SECONDS), defaultdict[Hashable, _Kind](_Kind)
    for op in kernels:
        (kind := kinds[structure_of(op)[0]]).kernels.append(op)
        kind.seconds += times.get(op.origin, 0)
    waiting = sorted(kinds.values(), key=lambda kind: kind.seconds)
    end = start + budget * _SEARCH_SHARE
    while waiting and (now := time.perf_counter()) < end:
        kind = waiting.pop()
        progress.show(f"tuning {kind.kernels[0].origin[0].label}", (now - start) / budget)
        # The slowest kernels get twice their share, since the quickest cannot repay a search.
        share = 2 * kind.seconds / (kind.seconds + sum(x.seconds for x in waiting) or 1)
        _search(kind, compiler, sizes, now + (end - now) * min(share, 1))
    winners = [kind for kind in kinds.values() if kind.best]
    if winners:
        progress.show("comparing whole models", _SEARCH_SHARE)
        tuned = compiler.build("\n".join(_lines(kind, kernels) for kind in winners), None)
        turns = [
            [_times(x, inputs, _MODEL_SECONDS) for x in (default, tuned)] for _ in range(_TURNS)
        ]
        for kind in winners:
            totals = (
                [sum(x.get(op.origin, 0) for op in kind.kernels) for x in turn] for turn in turns
            )
            old, new = map(min, zip(*totals))
            kind.share = new / old if old else 1
    kept = [_lines(kind, kernels) for kind in winners if kind.share < 1 - _MARGIN]
    return "\n".join(kept or ["# No kernel was faster than with its default schedule."]) + "\n"
