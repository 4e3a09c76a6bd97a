"""Changes to phases that several passes make."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.symbolic import Shape
from fusewright.dialects import tile
from fusewright.dialects.attributes import TensorType, source, tensor_type
from fusewright.dialects.products import reads_any
from fusewright.dialects.tile import Write
from fusewright.dialects.tile.kernels import step_of
from fusewright.dialects.tile.tensors import AllocationOp, readers, writers
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term


def new_tensor(
    phase: tile.PhaseOp, dtype: DType, shape: Shape, name: str, rewriter: PatternRewriter
) -> Source:
    """Scratch for this phase and those that are put before it from now on."""
    op = tile.TensorOp.of(dtype, shape, name)
    rewriter.insert(op, InsertPoint.before(phase))
    return source(op.result)


def new_local(
    step: tile.StepOp, dtype: DType, shape: Shape, name: str, rewriter: PatternRewriter
) -> Source:
    """A local for a step that is in no strips, and for those after it."""
    op = tile.LocalOp.of(dtype, shape, name)
    rewriter.insert(op, InsertPoint.before(step))
    return source(op.result)


def allocation(tensor: SSAValue) -> AllocationOp:
    """The op that makes a local, or a tensor of the kernel's own."""
    assert isinstance(tensor.owner, AllocationOp)
    return tensor.owner


def accesses_to(local: SSAValue) -> list[tile.AccessOp]:
    return [use.operation for use in local.uses if isinstance(use.operation, tile.AccessOp)]


def _filled(phase: tile.PhaseOp, point: Shape, value: Term) -> Source | None:
    """The tensor that a phase alone fills with a value, if it does nothing else."""
    stage = phase.body.block.first_op
    if not isinstance(stage, tile.StageOp) or stage.next_op or stage.axes.data:
        return None
    for place, found in stage.writes():
        if isinstance(place, T.Read) and (found, place.indices, place.guard) == (value, point, ()):
            return place.source if len(writers(place.source.key)) == 1 else None
    return None


def precomputed(
    value: Term, axes: Sequence[Axis], phase: tile.PhaseOp, name: str, rewriter: PatternRewriter
) -> Source:
    """A tensor that is `value` over `axes`. A phase before this one fills it, new or not."""
    live, shape = tuple(a for a in axes if a.extent != 1), tuple(a.extent for a in axes)
    value, point = T.substitute(value, {}, dict(axes)), T.point(axes)
    earlier = list(takewhile(lambda other: other is not phase, phase.kernel.phases))
    # A copy is stale once a phase has written to what it was made from.
    for other in takewhile(lambda other: not reads_any(value, other.written), reversed(earlier)):
        if other.axes.data == live and (tensor := _filled(other, point, value)):
            return tensor
    tensor = new_tensor(phase, value.dtype, shape, name, rewriter)
    write = Write(T.read(tensor, point), value)
    # A reduction that leaves its extent to the run may be long, and then fills the vectors itself.
    has_inner = live and not sym.symbols(*(axis.extent for axis in T.reduced_axes(value)))
    filling = tile.PhaseOp.of(live, [tile.StageOp.of((), [write])], live[-1] if has_inner else None)
    rewriter.insert(filling, InsertPoint.before(phase))
    return tensor


def can_correct(op: tile.ProductOp) -> bool:
    """Whether `correct` can rewrite every step that reads a product's sums."""
    sums = op.accumulate.sums
    return len(writers(sums)) == 1 and not any(step_of(x).names_loops for x in readers(sums))


def correct(op: tile.ProductOp, value: Term, rewriter: PatternRewriter) -> None:
    """Have the steps that read a product's sums read a value of those, over its axes."""
    sums = op.accumulate.sums

    def corrected(read: T.Read) -> Term | None:
        if read.source.key is not sums:
            return None
        if len(index := read.indices) != len(op.axes.data):
            index = sym.unflatten(index[0], source(sums).shape)
        inside = T.substitute(value, dict(zip(op.axes.names, index)))
        return T.padded(inside, {}, read.guard, {}) if read.guard else inside

    for step in dict.fromkeys(map(step_of, readers(sums))):
        rewriter.replace(step, step.mapped(lambda term: T.replace_reads(term, corrected)))


def can_move_axes(phase: tile.PhaseOp) -> bool:
    """Whether nothing in a phase has been fitted to its axes yet."""
    return not phase.sizes and all(
        isinstance(op, tile.LocalOp) or (isinstance(op, tile.StageOp) and not op.names_loops)
        for op in phase.body.ops
    )


def sink(phase: tile.PhaseOp, axes: Sequence[Axis], rewriter: PatternRewriter) -> None:
    """Make some of a phase's axes the own axes of each of its stages, and of each local."""
    if not axes:
        return
    before = tuple(axis for axis in phase.outer_axes if axis in axes)
    after = tuple(axis for axis in axes if axis == phase.inner_axis)
    for step in phase.steps:
        step.set(axes=(*before, *step.axes.data, *after))
    for local in phase.locals:
        _widen(local, before, after, rewriter)
    phase.set(axes=[axis for axis in phase.axes.data if axis not in axes])
    if after:
        phase.set(inner=None)
    rewriter.notify_op_modified(phase)


def _widen(
    local: SSAValue, before: Sequence[Axis], after: Sequence[Axis], rewriter: PatternRewriter
) -> None:
    dtype, shape = tensor_type(local).data
    for access in accesses_to(local):
        access.set(index=(*T.point(before), *access.element, *T.point(after)))
    shape = (*(axis.extent for axis in before), *shape, *(axis.extent for axis in after))
    rewriter.replace_value_with_new_type(local, TensorType.of(dtype, shape))
