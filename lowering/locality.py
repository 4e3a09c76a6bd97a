"""Keeping a tile's own values in L1: in as few buffers as may be, and a few rows at a time."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from fusewright.core.target import Target
from fusewright.lowering.plan import Local, Nest, Phase, Step, Strips
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term
from fusewright.transforms.fusion import access


def _local_reads(terms: Iterable[Term]) -> list[Term]:
    return [read for read in T.reads(*terms) if isinstance(read.data.key, Local)]


def in_place(phase: Phase) -> Phase:
    """Has a pointwise step overwrite a tile-local operand that no later step reads."""
    last = {
        read.data.key: number
        for number, step in enumerate(phase.steps)
        for read in _local_reads(step.terms())
    }
    homes: dict[Hashable, Source] = {}

    def moved(read: Term) -> Term | None:
        home = homes.get(read.data.key)
        return home and T.read(home, read.index, read.guard)

    steps: list[Step] = []
    for number, step in enumerate(phase.steps):
        if isinstance(step, Nest):
            dead = (operand for operand in _overwritable(step) if last[operand.key] == number)
            if operand := next(dead, None):
                homes[step.stores[0].place.data.key] = homes.get(operand.key, operand)
        steps.append(step.map(lambda term: T.replace_reads(term, moved)) if homes else step)
    return replace(phase, steps=steps)


def _overwritable(nest: Nest) -> Iterator[Source]:
    """The local operands that a nest reads only at the place that it then stores to."""
    place, value = nest.stores[0]
    if len(nest.stores) > 1 or place.op != "read" or not isinstance(place.data.key, Local):
        return
    reads = _local_reads([value])
    for read in reads:
        is_alone = all(other is read or other.data.key is not read.data.key for other in reads)
        if is_alone and (read.dtype, read.index, read.guard) == (place.dtype, place.index, ()):
            yield read.data


def in_strips(phase: Phase, target: Target) -> Phase:
    """Has the steps between two products take a few rows through all of them, and then the next."""
    steps: list[Step] = []
    for are_nests, group in groupby(phase.steps, lambda step: isinstance(step, Nest)):
        run = list(group)
        tensors = {read.data for step in run for read in _local_reads(step.terms())}
        rows = max(target.l1 // 2 // max(sum(map(access.size_in_bytes, tensors)), 1), 1)
        if are_nests and len(run) > 1 and not phase.inner and rows < phase.outer[-1].block:
            run = [Strips(rows, tuple(run))]
        steps += run
    return replace(phase, steps=steps)
