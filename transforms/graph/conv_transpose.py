"""Transposed convolutions as plain ones.

Output `q * stride + phase` of an axis takes only the taps that land on that phase, so each phase
is a plain convolution. Phases whose taps lie alike share one, as more output channels. No filter
is filled up with zeros, which would turn an infinite input into NaN where it does not reach.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.reductions import ConvOp, ConvTransposeOp
from fusewright.transforms.passes import Refusal
from fusewright.transforms.rules import RulePass, match, rule

# Plain convolutions for one transposed one. Each is a kernel to compile.
_MOST_PIECES = 27


class _Run(NamedTuple):
    """Neighbouring phases: the taps of each, last first, and how far back the last one reads."""

    taps: list[list[int]]
    reach: int


class _Plan(NamedTuple):
    """One spatial axis. Each phase is computed at so many `places`, from `first` on."""

    runs: list[_Run]
    stride: int
    dilation: int
    first: Index
    places: Index
    # Where the result starts among the interleaved phases.
    start: Index


def _plan(size: Index, window: int, stride: int, dilation: int, pads: Sequence[Index]) -> _Plan:
    def taps(phase: int) -> list[int]:
        return [tap for tap in reversed(range(window)) if tap * dilation % stride == phase]

    def placing(own: list[int]) -> tuple[int, int]:
        return len(own), own[0] * dilation // stride if own else 0

    alike = itertools.groupby(map(taps, range(stride)), placing)
    runs = [_Run(list(phases), reach) for (_, reach), phases in alike]
    first = pads[0] // stride
    last = size - 1 + sym.ceil_div((window - 1) * dilation + 1 - pads[1], stride)
    step = dilation // math.gcd(stride, dilation)
    return _Plan(runs, stride, step, first, last - first, pads[0] - first * stride)


def _piece(
    x: Tensor, w: Tensor, groups: int, plans: Sequence[_Plan], runs: Sequence[_Run]
) -> Tensor:
    """One run of each axis, as [batch, groups, phases..., outputs, places...]."""
    b, rank = x.builder, len(plans)
    inputs, outputs = w.shape[0] // groups, w.shape[1]
    phases, window = [len(run.taps) for run in runs], [len(run.taps[0]) for run in runs]
    counts = (sym.maximum(plan.places, 0) for plan in plans)
    shape = (x.shape[0], groups, *phases, outputs, *counts)
    if 0 in window:
        return b.full(shape, 0, x.dtype)
    for axis in reversed(range(rank)):
        w = w.gather(b.constant(np.array(runs[axis].taps), dtypes.I64), 2 + axis)
    w = w.reshape((groups, inputs, *w.shape[1:]))
    w = w.transpose((0, *range(3, w.rank, 2), 2, 1, *range(4, w.rank, 2)))
    w = w.reshape((groups * math.prod(phases) * outputs, inputs, *window))
    before = [run.reach - plan.first for run, plan in zip(runs, plans)]
    after = [
        plan.places - size - pad + (taps - 1) * plan.dilation
        for plan, size, pad, taps in zip(plans, x.shape[2:], before, window)
    ]
    geometry = {"strides": (1,) * rank, "dilations": [plan.dilation for plan in plans]}
    return b.emit(ConvOp, x, w, groups=groups, pads=before + after, **geometry).reshape(shape)


def as_convolutions(b: Builder, op: ConvTransposeOp) -> Tensor | Refusal:
    """conv_transpose(x, w) -> a convolution for each phase, interleaved. Changes rounding."""
    x, w = b.tensor(op.input), b.tensor(op.filter)
    if sym.symbols(*w.shape) or w.size == 0:
        return Refusal("the filter is empty, or only the run knows its shape")
    rank, shape = x.rank - 2, op.result.type.shape
    plans = [
        _plan(x.shape[2 + n], sym.estimate(w.shape[2 + n]), stride, dilation, op.pads.data[n::rank])
        for n, (stride, dilation) in enumerate(zip(op.strides.numbers, op.dilations.numbers))
    ]
    if math.prod(len(plan.runs) for plan in plans) > _MOST_PIECES:
        return Refusal(f"it would take more than {_MOST_PIECES} plain convolutions")

    def joined(chosen: tuple[_Run, ...]) -> Tensor:
        if (axis := len(chosen)) == rank:
            return _piece(x.widened(), w.widened(), op.groups.number, plans, chosen)
        parts = [joined((*chosen, run)) for run in plans[axis].runs]
        return parts[0] if len(parts) == 1 else b.concat(parts, 2 + axis)

    y = joined(())
    spread = (count * plan.stride for count, plan in zip(y.shape[3 + rank :], plans))
    pairs = (axis for n in range(rank) for axis in (3 + rank + n, 2 + n))
    y = y.transpose((0, 1, 2 + rank, *pairs)).reshape((*shape[:2], *spread))
    y = y.slice((0, 0, *(plan.start for plan in plans)), shape)
    if op.bias is not None:
        y = y + b.tensor(op.bias).widened().reshape((shape[1], *[1] * rank))
    return y.to(x.dtype)


@rule(match(ConvTransposeOp).named("op"))
def by_phases(b: Builder, op: ConvTransposeOp) -> Tensor | Refusal | None:
    """conv_transpose(x, w) -> a convolution for each phase, interleaved. Changes rounding."""
    return as_convolutions(b, op) if op.groups.number == 1 else None


class ConvTransposeToConv(RulePass):
    """Turns a ConvTranspose into plain convolutions, one for each phase of its strides.

        %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[1, 1, 4]
        %y = graph.conv_transpose %x, %w strides [2] ... : f32[1, 1, 8]

    becomes

        %w = graph.constant values [3.0, 1.0, 4.0, 2.0] : f32[2, 1, 2]
        %phases = graph.conv %x, %w strides [1] ... : f32[1, 2, 4]
        %split = graph.reshape %phases [1, 1, 2, 1, 4] : f32[1, 1, 2, 1, 4]
        %mixed = graph.transpose %split [0, 1, 3, 4, 2] : f32[1, 1, 1, 4, 2]
        %y = graph.reshape %mixed [1, 1, 8] : f32[1, 1, 8]

    `ungroup-filters` does the same for a grouped one.
    """

    name = "conv-transpose-to-conv"
    rules = (by_phases,)
