"""A block of kernels as plain values, which the passes that regroup kernels work on."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from fusewright.core import symbolic as sym
from fusewright.dialects import quick
from fusewright.dialects.attributes import source
from fusewright.dialects.base import outline
from fusewright.dialects.fusion import KernelOp, Stage
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term


@dataclass(eq=False)
class Kernel:
    """Stages in order, and the names of the axes that they share."""

    stages: list[Stage]
    tile: list[str]

    def sources(self) -> dict[Hashable, T.Source]:
        """What it reads from outside."""
        own = {stage.result.key for stage in self.stages}
        found = (read.source for stage in self.stages for read in stage.reads)
        return {tensor.key: tensor for tensor in found if tensor.key not in own}


def blocks(function: FuncOp) -> Iterator[Block]:
    """The blocks that hold kernels, inner ones first."""
    parents = (op.parent for op in outline(function) if isinstance(op, KernelOp))
    return reversed(dict.fromkeys(block for block in parents if block is not None))


def renamed(stage: Stage, names: Mapping[str, str]) -> Stage:
    values = {old: sym.symbol(new) for old, new in names.items() if old != new}
    if not values:
        return stage
    axes = tuple(Axis(names.get(axis.name, axis.name), axis.extent) for axis in stage.axes)
    return replace(stage, axes=axes, body=T.substitute(stage.body, values))


def kernel_of(op: KernelOp) -> Kernel:
    """A kernel op as a plain value. The key of a stage that it yields is the op's result."""
    outer = {inner: source(result) for inner, result in zip(op.yielded, op.results)}

    def redirect(read: T.Read) -> Term | None:
        known = outer.get(read.source.key)
        return known and T.read(known, read.indices, read.guard)

    stages = [stage_op.stage() for stage_op in op.stage_ops]
    for place, stage in enumerate(stages):
        if place and any(read.source.key in outer for read in stage.reads):
            stages[place] = replace(stage, body=T.replace_reads(stage.body, redirect))
        if result := outer.get(stage.result.key):
            stages[place] = replace(stages[place], result=result)
    return Kernel(stages, list(op.tile.data))


@dataclass
class Flow:
    """`items` are the block's kernels and its other ops, in order."""

    block: Block
    items: list[Kernel | Operation] = field(default_factory=list)
    # Tensors that something other than this block's kernels uses. They are stored as they are.
    pinned: set[Hashable] = field(default_factory=set)

    @staticmethod
    def read(block: Block) -> Flow:
        flow = Flow(block)
        for op in block.ops:
            flow.items.append(kernel_of(op) if isinstance(op, KernelOp) else op)
            if not isinstance(op, KernelOp):
                flow.pinned.update(uses(op))
        return flow

    @property
    def kernels(self) -> list[Kernel]:
        return [item for item in self.items if isinstance(item, Kernel)]


def uses(op: Operation) -> Iterable[SSAValue]:
    """What an op uses, also from inside its regions."""
    if not op.regions:
        return quick.operands_of(op)
    return [operand for inner in op.walk() for operand in inner.operands]
