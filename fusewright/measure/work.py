"""The arithmetic and the memory traffic of each kernel, counted in the loop dialect."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.core.symbolic import Index
from fusewright.dialects import loop, program
from fusewright.dialects.base import Op
from fusewright.dialects.scalar import LANE, dtype_of, lanes_of
from fusewright.dialects.scopes import defined_in, used_in
from fusewright.terms.term import Axis

_ARITHMETIC = ("arith", "math")


class Work(NamedTuple):
    """What one kernel does in one run.

    `operations` counts a multiply-add as two, and any other float op, even exp, as one. `traffic`
    is the bytes that it touches outside its own scratch space, each counted once.
    """

    operations: int
    traffic: int


@dataclass(frozen=True)
class _Points:
    """The iterations that reach an op, in classes that take the same path through the kernel."""

    values: Mapping[str, Array]
    counts: Array
    extents: Mapping[str, Index]

    def evaluate(self, index: Index) -> Array:
        return np.broadcast_to(sym.evaluate(index, self.values), self.counts.shape)

    def where(self, guard: Iterable[Index]) -> _Points:
        counts = self.counts
        for condition in guard:
            counts = counts * (self.evaluate(condition) >= 0)
        return _Points(self.values, counts, self.extents)

    def along(self, axis: Axis, tells_apart: bool) -> _Points:
        steps = np.maximum(self.evaluate(axis.extent), 0)
        extents = {**self.extents, axis.name: axis.extent}
        if not tells_apart:
            return _Points(self.values, self.counts * steps, extents)
        outer = np.repeat(np.arange(len(steps)), steps)
        values = {name: column[outer] for name, column in self.values.items()}
        values[axis.name] = np.arange(len(outer)) - (np.cumsum(steps) - steps)[outer]
        return _Points(values, self.counts[outer], extents)


def _axes(op: Operation) -> Iterable[Axis]:
    if isinstance(op, loop.RegisterTileOp):
        return (Axis(loop.ROW, op.rows.data), Axis(loop.COLUMN, op.columns.data), *op.over.data)
    return op.axes.data if isinstance(op, loop.ForOp | loop.ReduceOp) else ()


class _Count:
    def __init__(self, kernel: Operation, sizes: Mapping[str, int]) -> None:
        inside = list(kernel.walk())
        self.sizes = sizes = dict(sizes)
        for let in (op for op in inside if isinstance(op, loop.LetOp) and not op.operands):
            if sym.symbols(*let.at) <= sizes.keys():
                sizes[let.be.data] = int(sym.evaluate(let.at[0], sizes))
        self.own = {result for op in inside for result in op.results}
        self.steering = sym.symbols(
            *(axis.extent for op in inside for axis in _axes(op)),
            *(index for op in inside if isinstance(op, loop.IfOp) for index in op.guard.data),
        )
        self.operations = 0
        self.accesses: Counter[SSAValue] = Counter()
        self.spans: dict[SSAValue, tuple[float, float]] = {}
        values = {name: np.array([size]) for name, size in sizes.items()}
        self.visit(kernel, _Points(values, np.ones(1, np.int64), {}))

    def visit(self, op: Operation, points: _Points) -> None:
        for axis in _axes(op):
            extent = sym.substitute(axis.extent, self.sizes)
            points = points.along(Axis(axis.name, extent), axis.name in self.steering)
        if isinstance(op, loop.IfOp):
            points = points.where(op.guard.data)
        times = int(points.counts.sum())
        if not times:
            return
        if isinstance(op, loop.RegisterTileOp):
            self.operations += 2 * times
            for buffer, index in op.accesses:
                self.touch(buffer, index, times, points.extents)
        elif isinstance(op, loop.LoadOp | loop.StoreOp):
            lanes = lanes_of((op.result if isinstance(op, loop.LoadOp) else op.value).type)
            self.touch(op.buffer, op.at[0], times * lanes, {**points.extents, LANE: lanes})
        elif isinstance(op, loop.ReduceOp) or (op.operands and op.dialect_name() in _ARITHMETIC):
            floats = (kind for kind in op.result_types if dtypes.is_float(dtype_of(kind)))
            self.operations += times * sum(map(lanes_of, floats))
        for region in op.regions:
            for inner in region.ops:
                self.visit(inner, points)

    def touch(self, buffer: SSAValue, index: Index, times: int, extents: ranges.Extents) -> None:
        if buffer in self.own:
            return
        self.accesses[buffer] += times
        index = sym.substitute(index, self.sizes)
        first, last = (ranges.bound(index, extents, upper) for upper in (False, True))
        low, high = self.spans.get(buffer, (math.inf, 0))
        self.spans[buffer] = (
            min(low, max(first, 0) if isinstance(first, int) else 0),
            max(high, last + 1 if isinstance(last, int) else math.inf),
        )

    def work(self) -> Work:
        traffic = sum(
            min(self.accesses[buffer], high - low) * dtype_of(buffer.type).itemsize
            for buffer, (low, high) in self.spans.items()
        )
        return Work(self.operations, int(traffic))


def traffic_of(kernel: Operation, sizes: Mapping[str, int], open_size: int) -> int:
    """Count the bytes of a kernel whose loops no data steers.

    A symbol that `sizes` lacks counts as `open_size`.
    """
    inside = [op for op in kernel.walk() if isinstance(op, Op)]
    own = defined_in(inside)
    given = used_in(inside) - own - {LANE}
    return _Count(kernel, {name: sizes.get(name, open_size) for name in given}).work().traffic


def work_of(module: ModuleOp, sizes: Mapping[str, int]) -> list[Work | None]:
    """Count each kernel's work, in the report's order. It is None where the data decides it."""

    main = program.main_function(module)

    def counted(place: Operation, kernel: Operation) -> Work | None:
        if place.parent_op() is not main:
            return None
        try:
            return _Count(kernel, sizes).work()
        except KeyError:  # A symbol that only the run gives a value.
            return None

    return [counted(*pair) for pair in loop.kernels_in(main)]
