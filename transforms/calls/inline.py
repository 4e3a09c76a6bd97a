"""Putting each outlined kernel back in the place of its calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from fusewright.core.origin import Origin
from fusewright.dialects import calls, fusion, program
from fusewright.dialects.base import origin_of, set_origin
from fusewright.dialects.graph.values import RemarkOp


def remarks(module: ModuleOp) -> Iterator[tuple[RemarkOp, Origin]]:
    """Each remark with its source nodes. One about a kernel function holds for each call."""
    shared: dict[str, list[RemarkOp]] = defaultdict(list)
    for op in module.ops:
        if isinstance(op, RemarkOp) and op.within:
            shared[op.within.data].append(op)
        elif isinstance(op, RemarkOp):
            yield op, origin_of(op)
    for entry in program.entries(module) if shared else ():
        for call in calls.calls_in(entry):
            yield from ((op, origin_of(call)) for op in shared[call.callee.data])


def _inline(call: calls.CallOp) -> None:
    *ops, end = (function := call.function).body.ops
    values = dict[SSAValue, SSAValue](zip(function.args, call.operands))
    copies = [op.clone(values) for op in ops]
    for kernel in (op for op in copies if op.name in call.KERNELS):
        for op in kernel.stage_ops if isinstance(kernel, fusion.KernelOp) else [kernel]:
            set_origin(op, origin_of(call))
    Rewriter.replace_op(call, copies, [values[value] for value in end.operands])


def inline_kernels(module: ModuleOp) -> None:
    if not (functions := [*filter(program.is_kernel, program.functions(module))]):
        return
    shared = [(op, origin) for op, origin in remarks(module) if op.within]
    for op, origin in shared:
        module.body.block.add_op(copy := op.clone())
        copy.set(within=None)
        set_origin(copy, origin)
    for entry in program.entries(module):
        for call in calls.calls_in(entry):
            _inline(call)
    for done in (*functions, *(op for op in module.ops if isinstance(op, RemarkOp) and op.within)):
        Rewriter.erase_op(done)


@dataclass(frozen=True)
class InlineKernels(ModulePass):
    """Undoes `outline-kernels`, at any level, so that each kernel can be changed by itself.

        func.func private @kernel_0(%in) { loop.kernel { ... %in ... } }
        loop.call @kernel_0(%x)                   ->   loop.kernel { ... %x ... }
        loop.call @kernel_0(%y)                        loop.kernel { ... %y ... }

    The pass manager does this before any pass that does not know calls, such as a plug-in's or
    one that is given a kernel's number.
    """

    name: ClassVar[str] = "inline-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inline_kernels(op)
