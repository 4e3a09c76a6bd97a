"""The meaning of a kernel, in NumPy. Each step runs at all points at once, so no tile is made."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
from xdsl.ir import SSAValue

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.dialects.tile.kernels import KernelOp, StepOp
from fusewright.dialects.tile.tensors import AllocationOp, accesses, placed
from fusewright.terms import term as T
from fusewright.terms.evaluate import evaluate
from fusewright.terms.term import Axis, Source, Term


def run(
    kernel: KernelOp, array_of: Callable[[SSAValue], Array], sizes: Mapping[str, int]
) -> list[Array]:
    """The kernel's results. `sizes` has the values of the symbols."""
    memory = _Memory(sizes)
    for value in dict.fromkeys(op.accessed for op in accesses(kernel)):
        if not isinstance(value.owner, AllocationOp):
            memory.put(placed(value), array_of(value))
    for phase in kernel.phases:
        for step in phase.steps:
            memory.run(step)
    return [memory.get(placed(value)) for value in kernel.yielded]


class _Memory:
    """Each tensor as one row. That of a join's part has the gaps that the other parts fill."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = sizes
        self.rows: dict[Hashable, Array] = {}

    def row(self, tensor: Source) -> Array:
        if tensor.key not in self.rows:
            size = sym.evaluate(_flat(tensor).shape[0], self.sizes)
            self.rows[tensor.key] = np.zeros(max(size, 0), tensor.dtype)
        return self.rows[tensor.key]

    def put(self, tensor: Source, array: Array) -> None:
        if tensor.placement:
            self.row(tensor)[self._addresses(tensor)] = array
        else:
            self.rows[tensor.key] = array.reshape(-1)

    def get(self, tensor: Source) -> Array:
        return self.row(tensor)[self._addresses(tensor)][...]

    def run(self, step: StepOp) -> None:
        phase, axes, extents = step.phase, step.loops, step.extents

        def flatten(read: T.Read) -> Term:
            return T.read(_flat(read.source), [T.address(read, extents)], read.guard)

        for write in step.writes():
            place, value = (T.replace_reads(phase.explicit(term), flatten) for term in write)
            if isinstance(place, T.Read):
                parts = (T.position(place.indices[0]), T.holds(place.guard), value)
                addresses, is_kept, values = (self._evaluate(term, axes) for term in parts)
                self.row(place.source)[addresses[is_kept]] = values[is_kept].view(place.dtype)

    def _evaluate(self, term: Term, axes: Sequence[Axis]) -> Array:
        return evaluate(term, axes, self.row, self.sizes)

    def _addresses(self, tensor: Source) -> Array:
        axes = [Axis(f"axis {number}", extent) for number, extent in enumerate(tensor.shape)]
        return self._evaluate(T.position(T.address_at(tensor, T.point(axes), {})), axes)


def _flat(tensor: Source) -> Source:
    whole = tensor.placement.whole if tensor.placement else tensor
    return Source(tensor.key, tensor.dtype, (sym.product(whole.shape),))
