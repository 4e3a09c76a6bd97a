"""Lowering one kernel: choose how to plan it, and write the plan's loops."""

from __future__ import annotations

from dataclasses import replace

from xdsl.ir import SSAValue

from fusewright.core.target import Target
from fusewright.dialects import fusion
from fusewright.lowering import axes, patches, products, tiles, winograd
from fusewright.lowering.nests import write_phase
from fusewright.lowering.plan import Phase
from fusewright.lowering.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term
from fusewright.transforms.fusion.flow import Kernel, kernel_of


def _placed(tensor: Source) -> Source:
    """A tensor with its place in the `fusion.join` that it is a part of, if there is one."""
    if isinstance(value := tensor.key, SSAValue):
        for use in value.uses:
            if isinstance(use.operation, fusion.JoinOp):
                return use.operation.placed(value)
    return tensor


def _placed_read(read: Term) -> Term:
    return T.read(_placed(read.data), read.index, read.guard)


def plan(kernel: Kernel, stored: set[SSAValue], target: Target) -> list[Phase]:
    kernel = axes.split_divided_axes(kernel)
    found = products.products_of(kernel)
    if not found:
        return [tiles.plan(kernel, stored, target)]
    stage, product = next(iter(found.items()))
    if patches.sweeps(product, stage.winograd or 0) and not patches.refusal(kernel, found):
        return winograd.plan(kernel, found, stored, target)
    return products.plan(kernel, found, stored, target)


def write_kernel(op: fusion.KernelOp, target: Target, writer: LoopWriter) -> None:
    kernel = kernel_of(op)
    kernel.stages = [
        replace(stage, result=_placed(stage.result), body=T.replace_reads(stage.body, _placed_read))
        for stage in kernel.stages
    ]
    stored: set[SSAValue] = set(op.results)
    # Even a result that no loop writes, since it is empty, needs a buffer.
    for tensor in (stage.result for stage in kernel.stages if stage.result.key in stored):
        writer.buffer_of(tensor.placement.whole if tensor.placement else tensor)
    for phase in plan(kernel, stored, target):
        write_phase(phase, writer)
