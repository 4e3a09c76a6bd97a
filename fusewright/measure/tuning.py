"""Finding each kernel's fastest schedule by measuring candidates on this machine."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TypeAlias

from fusewright.core.dtypes import Array
from fusewright.core.origin import Origin
from fusewright.core.target import Target
from fusewright.measure import feeds
from fusewright.measure.profile import profile
from fusewright.runtime.model import Model
from fusewright.transforms.fusion.schedule import ChooseWinograd, SetSchedule

# Compiles the model with some more passes at the end of the fusion level.
Build: TypeAlias = Callable[[tuple[str, ...]], Model]

# A candidate takes turns with the best so far, and wins a kernel only by this share of its time
# in every turn. Less than that is noise.
_MARGIN = 0.03
_TURNS = 3
_TURN_SECONDS = 0.2


def _times(model: Model, inputs: Mapping[str, Array]) -> Mapping[Origin, float]:
    times: dict[Origin, float] = defaultdict(float)
    for kernel in profile(model, inputs, None, _TURN_SECONDS):
        times[kernel.nodes] += kernel.seconds
    return times


def _gains(base: Model, other: Model, inputs: Mapping[str, Array]) -> dict[Origin, float]:
    """For each kernel, the least share of its time that `other` saves."""
    turns = [(_times(base, inputs), _times(other, inputs)) for _ in range(_TURNS)]
    return {
        nodes: min(1 - new[nodes] / old[nodes] if old[nodes] else 0 for old, new in turns)
        for nodes in turns[0][0]
        if nodes
    }


def _spelled(setting: str, nodes: Origin = ()) -> str:
    places = f"nodes={','.join(str(node.place) for node in nodes)} " if nodes else ""
    return f"{SetSchedule.name}{{{places}{setting}}}"


def best_schedules(build: Build, target: Target) -> tuple[str, ...]:
    """The `set-schedule` passes that beat the cost model, on seeded inputs."""
    chosen: tuple[str, ...] = ()
    base = build(chosen)
    inputs = feeds.complete(base, {})
    rounds = [[f"block={vectors * target.lanes}" for vectors in range(1, 5)]]
    if ChooseWinograd.name in base.report.passes:
        rounds.insert(0, [f"winograd={side}" for side in (0, 2, 4, 5, 6)])
    for settings in rounds:
        winners: dict[Origin, tuple[float, str]] = {}
        for setting in settings:
            for nodes, gain in _gains(base, build((*chosen, _spelled(setting))), inputs).items():
                if gain > winners.get(nodes, (_MARGIN,))[0]:
                    winners[nodes] = gain, setting
        chosen += tuple(_spelled(setting, nodes) for nodes, (_, setting) in winners.items())
        base = build(chosen) if winners and settings is not rounds[-1] else base
    return chosen
