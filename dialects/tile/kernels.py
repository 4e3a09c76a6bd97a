"""Kernels, their phases, and what all the steps of a phase have in common."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.traits import NoTerminator

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I32
from fusewright.core.origin import Origin
from fusewright.core.symbolic import Index
from fusewright.dialects.attributes import (
    AxesAttr,
    IndexAttr,
    IndicesAttr,
    TensorType,
    WordAttr,
    tensor_type,
)
from fusewright.dialects.base import Op, origin_of, outline, parent_of, require, require_kind
from fusewright.dialects.fusion import AnyKernel
from fusewright.dialects.scalar import LANE, GuardedOp
from fusewright.dialects.scopes import symbols_used
from fusewright.dialects.tile import bodies
from fusewright.dialects.tile.bodies import Write
from fusewright.dialects.tile.tensors import (
    AccessOp,
    AllocationOp,
    LocalOp,
    ReadOp,
    StoringOp,
    TensorOp,
    YieldOp,
    is_local,
)
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term


@irdl_op_definition
class KernelOp(AnyKernel):
    """Phases that run one after another. Together they fill the tensors that it yields."""

    name = "tile.kernel"

    @property
    def phases(self) -> list[PhaseOp]:
        return [op for op in self.body.ops if isinstance(op, PhaseOp)]

    def verify_(self) -> None:
        *ops, last = self.body.ops
        fits = all(isinstance(op, TensorOp | PhaseOp) for op in ops) and isinstance(last, YieldOp)
        require(fits, "expected tensors and phases, then tile.yield")
        self.verify_yielded((result for op in ops for result in op.results), "tensors of its own")
        empty = _require_written_first(self, [op for op in ops if isinstance(op, TensorOp)])
        require(empty.isdisjoint(self.yielded), "expected a step that writes each tensor it yields")


def _require_written_first(scope: Operation, tensors: Iterable[AllocationOp]) -> set[SSAValue]:
    """Verify that no step reads a tensor before one writes it, and give those never written."""
    empty: set[SSAValue] = {op.result for op in tensors if 0 not in op.result.type.shape}
    for step in outline(scope) if empty else ():
        if isinstance(step, StepOp):
            is_early = any(isinstance(op, ReadOp) and op.tensor in empty for op in step.walk())
            require(not is_early, "expected a tensor to be written before it is read")
            empty -= {op.accessed for op in step.stores}
    return empty


class _Scope(Op, ABC):
    """An op with a body that needs no terminator."""

    body = region_def("single_block")
    traits = traits_def(NoTerminator())


def _require_fixed(axes: AxesAttr, variables: Iterable[str]) -> None:
    names = list(axes.names)
    require(len(set(names)) == len(names), f"expected distinct axes, found {names}")
    require(LANE not in names, f"expected another name than {LANE!r}, which vectors use")
    for extent in axes.indices():
        require(not isinstance(extent, int) or extent >= 0, f"expected an extent, found {extent}")
    varying = sorted(sym.symbols(*axes.indices()).intersection(variables))
    require(not varying, f"expected extents that depend on no axis, found {varying}")


@irdl_op_definition
class PhaseOp(_Scope):
    """Runs its steps, in order, at each point of its axes. No point may use another's writes.

    Threads share out tiles of points, numbered in the order of the axes. `sizes` has a tile's
    length along each axis; without it a tile is one point, or one register tile. A tile takes all
    its points through one step before the next. The loop over the `inner` axis lies inside those
    of a step's own axes, and the others outside. A local has that order in memory too.
    """

    name = "tile.phase"
    UNLABELLED: ClassVar = ("axes",)
    axes = prop_def(AxesAttr)
    sizes = opt_prop_def(IndicesAttr)
    inner = opt_prop_def(WordAttr)

    @staticmethod
    def of(
        axes: Sequence[Axis],
        ops: Iterable[Operation],
        inner: Axis | None = None,
        sizes: Sequence[int] | None = None,
    ) -> PhaseOp:
        regions, name = [Region(Block(ops))], inner and inner.name
        return PhaseOp.make(regions=regions, axes=tuple(axes), inner=name, sizes=sizes)

    def symbols_inside(self) -> Iterable[str]:
        return self.axes.names

    @property
    def kernel(self) -> KernelOp:
        kernel = self.parent_op()
        assert isinstance(kernel, KernelOp)
        return kernel

    @property
    def origin(self) -> Origin:
        return origin_of(self.kernel)

    @property
    def inner_axis(self) -> Axis | None:
        return next((a for a in self.axes.data if self.inner and a.name == self.inner.data), None)

    @property
    def outer_axes(self) -> tuple[Axis, ...]:
        return tuple(a for a in self.axes.data if not self.inner or a.name != self.inner.data)

    @property
    def steps(self) -> list[StepOp]:
        return [op for op in outline(self) if isinstance(op, StepOp)]

    @property
    def locals(self) -> list[SSAValue]:
        return [op.result for op in self.body.ops if isinstance(op, LocalOp)]

    @property
    def written(self) -> set[SSAValue]:
        return {op.accessed for step in self.steps for op in step.stores}

    @property
    def names(self) -> set[str]:
        """Every index variable and symbolic size that is defined or used in it."""
        names: set[str] = set()
        for op in self.walk():
            if isinstance(op, PhaseOp | SweepOp | StepOp | bodies.ReduceOp):
                names.update(op.symbols_inside(), symbols_used(op))
            elif isinstance(op, GuardedOp):
                shape = tensor_type(op.accessed).shape if isinstance(op, AccessOp) else ()
                names.update(sym.symbols(*op.at, *op.conditions, *shape))
        return names

    def granule(self, axis: Axis) -> int:
        """The points along one of its axes that its steps compute at once."""
        return math.lcm(*(step.granule(axis) for step in self.steps))

    @property
    def tile(self) -> dict[str, int]:
        """A tile's length along each axis."""
        sizes = self.sizes.numbers if self.sizes else map(self.granule, self.axes.data)
        return dict(zip(self.axes.names, sizes))

    def explicit(self, root: Term) -> Term:
        """A term in which each local is one tensor, with the phase's axes before its own."""
        names, extents = T.point(self.axes.data), self.axes.indices()

        def expand(read: T.Read) -> Term | None:
            if not is_local(read.source.key):
                return None
            tensor = read.source._replace(shape=(*extents, *read.source.shape))
            return T.read(tensor, (*names, *read.indices), read.guard)

        return T.replace_reads(root, expand) if self.locals else root

    def reindex(self, values: dict[str, Index]) -> None:
        for step in self.steps:
            step.reindex(values)

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), KernelOp), "expected a tile.kernel around it")
        _require_fixed(self.axes, self.axes.names)
        for op in self.body.ops:
            is_known = isinstance(op, LocalOp | StepOp | StripsOp | SweepOp)
            require(is_known, f"expected locals, steps, strips and sweeps, found {op.name}")
        for local in self.locals:
            varying = sorted(sym.symbols(*tensor_type(local).shape).intersection(self.axes.names))
            require(not varying, f"expected locals whose shapes depend on no axis, found {varying}")
        _require_written_first(self, [op for op in self.body.ops if isinstance(op, LocalOp)])
        if self.inner:
            require(self.inner_axis, f"expected one of its axes as inner, found {self.inner.data}")
        if self.sizes:
            sizes, count = list(self.sizes.numbers), len(self.axes.data)
            fits = len(sizes) == count and min(sizes, default=1) > 0
            require(fits, f"expected {count} positive sizes, one for each axis, found {sizes}")
        if inner := self.inner_axis:
            size, width = self.tile[inner.name], self.granule(inner)
            whole = f"a multiple of the register tile's {width} columns"
            require(
                size % width == 0, f"expected the size of {inner.name} to be {whole}, found {size}"
            )


@irdl_op_definition
class StripsOp(_Scope):
    """Takes a few `rows` of the tile through all of its stages, and then the next few.

    Rows are points along the phase's last outer axis.
    """

    name = "tile.strips"
    UNLABELLED: ClassVar = ("rows",)
    rows = prop_def(IndexAttr)

    def verify_(self) -> None:
        phase = _around(self)
        has_rows = isinstance(phase, PhaseOp) and phase.outer_axes
        require(has_rows, "expected a tile.phase with an outer axis around it")
        require(self.rows.number > 0, f"expected a positive number of rows, found {self.rows.data}")
        for op in self.body.ops:
            require(op.name == "tile.stage", f"expected only stages, found {op.name}")


@irdl_op_definition
class SweepOp(_Scope):
    """Runs its steps for each block of an axis in turn. Locals carry values between blocks.

    The axis has some `extent`, and is cut `by` a size. Inside, the symbol `number` counts the
    blocks, and `length` is what is left from the one at hand on. With `span`, a local of two i32,
    a point has no use for the places before the first or from the second on, so a tile may leave
    those out.
    """

    name = "tile.sweep"
    span = opt_operand_def(TensorType)
    extent = prop_def(IndexAttr)
    by = prop_def(IndexAttr)
    number = prop_def(WordAttr)
    length = prop_def(WordAttr)

    def symbols_inside(self) -> Iterable[str]:
        return self.number.data, self.length.data

    def verify_(self) -> None:
        phase = require_kind(self.parent_op(), PhaseOp, "expected a tile.phase around it")
        require(self.by.number > 0, f"expected a positive size, found {self.by.data}")
        is_fixed = sym.symbols(self.extent.data).isdisjoint(phase.axes.names)
        require(is_fixed, f"expected an extent that depends on no axis, found {self.extent.data}")
        fits = not self.span or (is_local(self.span) and self.span.type == TensorType.of(I32, (2,)))
        require(fits, "expected a local of i32[2] as its span")
        for op in self.body.ops:
            require(isinstance(op, StepOp | StripsOp), f"expected steps, found {op.name}")


def sweep_around(op: Operation) -> SweepOp | None:
    around = op.parent_op()
    around = around.parent_op() if isinstance(around, StripsOp) else around
    return around if isinstance(around, SweepOp) else None


def _around(op: Operation) -> Operation | None:
    """What holds an op, but for strips and sweeps."""
    around = op.parent_op()
    return _around(around) if isinstance(around, StripsOp | SweepOp) else around


class StepOp(_Scope, ABC):
    """Writes at each point of its own axes. No point may use another's writes."""

    UNLABELLED: ClassVar = ("axes",)
    SCALAR_BODY: ClassVar = True
    axes = prop_def(AxesAttr)

    @abstractmethod
    def writes(self) -> list[Write]:
        """The stores that it makes at one point of its axes."""

    @abstractmethod
    def mapped(self, change: Callable[[Term], Term]) -> StepOp:
        """A new step, with a change made to each value. This one must not have `names_loops`."""

    @property
    @abstractmethod
    def names_loops(self) -> bool:
        """Whether its properties refer to its loops, so that a pass may not rearrange those."""

    def granule(self, axis: Axis) -> int:
        return 1

    def symbols_inside(self) -> Iterable[str]:
        return self.axes.names

    @property
    def phase(self) -> PhaseOp:
        return require_kind(_around(self), PhaseOp, "expected a tile.phase around it")

    @property
    def loops(self) -> tuple[Axis, ...]:
        """The phase's axes and its own, from the outermost loop to the innermost."""
        phase = self.phase
        return (*phase.outer_axes, *self.axes.data, *filter(None, [phase.inner_axis]))

    @property
    def extents(self) -> dict[str, Index]:
        return dict(self.phase.axes.data + self.axes.data)

    @property
    def stores(self) -> list[StoringOp]:
        return [op for op in self.body.ops if isinstance(op, StoringOp)]

    def reindex(self, values: dict[str, Index]) -> None:
        bodies.reindex(self.body.block, values, self.extents)

    def verify_axes(self) -> None:
        _require_fixed(self.axes, self.extents)
        shadowed = sorted({*self.symbols_inside()} & {*self.phase.axes.names})
        require(not shadowed, f"expected other axes than its phase's, found {shadowed}")
        _verify_bounds(self.body.block, self.extents)


def _verify_bounds(block: Block, extents: dict[str, Index]) -> None:
    for op in block.ops:
        if isinstance(op, bodies.ReduceOp):
            shadowed = sorted(extents.keys() & op.axes.names)
            require(not shadowed, f"expected other axes than those around it, found {shadowed}")
            _verify_bounds(op.body.block, extents | dict(op.axes.data))
        elif isinstance(op, ReadOp | StoringOp):
            op.verify_bounds(extents)


def step_of(op: Operation) -> StepOp:
    """The step whose body holds an op."""
    while not isinstance(op, StepOp):
        op = parent_of(op)
    return op
