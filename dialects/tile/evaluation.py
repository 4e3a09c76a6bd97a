"""The meaning of a kernel, in NumPy. Each step runs at all points at once, so no tile is made."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array, DType
from fusewright.dialects.tile.kernels import KernelOp, StepOp, SweepOp, sweep_around
from fusewright.dialects.tile.tensors import AllocationOp, accesses, placed
from fusewright.terms import term as T
from fusewright.terms.evaluate import evaluate
from fusewright.terms.term import Axis, Source, Term


class Store(NamedTuple):
    """One store of a step, at all its points. Its terms read flat arrays, or rows, by number."""

    axes: tuple[Axis, ...]
    place: T.Read
    value: Term

    def after(self, rows: Sequence[Array], sizes: Mapping[str, int]) -> Array:
        """The row that it writes, as it is afterwards. It changes none of `rows`."""

        def everywhere(term: Term) -> Array:
            return evaluate(term, self.axes, lambda source: rows[source.key], sizes).reshape(-1)

        place, values = self.place, everywhere(self.value).view(self.place.dtype)
        row = rows[place.source.key]
        in_order = sym.flatten(T.point(self.axes), tuple(axis.extent for axis in self.axes))
        if not place.guard and place.indices[0] == in_order and len(values) == len(row):
            return values
        row, addresses = row.copy(), everywhere(T.position(place.indices[0]))
        kept = everywhere(T.holds(place.guard)) if place.guard else slice(None)
        row[addresses[kept]] = values[kept]
        return np.asarray(row)


class Meaning:
    """A kernel as a list of writes. The row of a join's part has the gaps that others fill."""

    def __init__(self, kernel: KernelOp) -> None:
        used = dict.fromkeys(op.accessed for op in accesses(kernel))
        self.operands = [placed(x) for x in used if not isinstance(x.owner, AllocationOp)]
        steps = (step for phase in kernel.phases for step in phase.steps)
        self.runs = [
            (sweep, [x for step in run for x in _writes(step)])
            for sweep, run in groupby(steps, sweep_around)
        ]
        self.results = [placed(value) for value in kernel.yielded]

    def run(
        self,
        array_of: Callable[[SSAValue], Array],
        sizes: Mapping[str, int],
        perform: Callable[[Store, Sequence[Array], Mapping[str, int]], Array] = Store.after,
    ) -> list[Array]:
        """The kernel's results. `sizes` has the values of the symbols."""
        rows: dict[Hashable, Array] = {}

        def row(tensor: Source) -> Array:
            if tensor.key in rows:
                return rows[tensor.key]
            size = sym.evaluate(_flat(tensor).shape[0], sizes)
            return np.broadcast_to(_zero(tensor.dtype), max(size, 0))

        def result(tensor: Source) -> Array:
            if tensor.placement:
                return row(tensor)[_addresses(tensor, sizes)][...]
            return row(tensor).reshape([max(sym.evaluate(n, sizes), 0) for n in tensor.shape])

        for tensor in self.operands:
            if tensor.placement:
                rows[tensor.key] = row(tensor).copy()
                rows[tensor.key][_addresses(tensor, sizes)] = array_of(tensor.key)
            else:
                rows[tensor.key] = array_of(tensor.key).reshape(-1)
        for sweep, writes in self.runs:
            for known, (write, tensors) in product(_blocks(sweep, sizes), writes):
                written = tensors[write.place.source.key]
                rows[written.key] = perform(write, [*map(row, tensors)], known)
        return [*map(result, self.results)]


def _blocks(sweep: SweepOp | None, sizes: Mapping[str, int]) -> Iterator[Mapping[str, int]]:
    """The symbols of each turn of some steps. No block is left out."""
    if sweep is None:
        yield sizes
        return
    extent, size = int(sym.evaluate(sweep.extent.data, sizes)), sweep.by.number
    for number, start in enumerate(range(0, extent, size)):
        yield {**sizes, sweep.number.data: number, sweep.length.data: extent - start}


def _writes(step: StepOp) -> Iterator[tuple[Store, list[Source]]]:
    """The stores of a step, each with the tensors that its numbered rows stand for."""
    phase, axes, extents = step.phase, tuple(step.loops), step.extents
    numbers: dict[Source, int] = {}

    def flatten(read: T.Read) -> Term:
        row = _flat(read.source)
        row = row._replace(key=numbers.setdefault(row, len(numbers)))
        return T.read(row, [T.address(read, extents)], read.guard)

    for write in step.writes():
        numbers.clear()
        place, value = (T.replace_reads(phase.explicit(term), flatten) for term in write)
        if isinstance(place, T.Read):
            yield Store(axes, place, value), list(numbers)


@cache
def _zero(dtype: DType) -> Array:
    return np.zeros((), dtype)


def _addresses(tensor: Source, sizes: Mapping[str, int]) -> Array:
    axes = [Axis(f"axis {number}", extent) for number, extent in enumerate(tensor.shape)]
    address = T.position(T.address_at(tensor, T.point(axes), {}))
    return evaluate(address, axes, dict[Source, Array]().__getitem__, sizes)


def _flat(tensor: Source) -> Source:
    whole = tensor.placement.whole if tensor.placement else tensor
    return Source(tensor.key, tensor.dtype, (sym.product(whole.shape),))
