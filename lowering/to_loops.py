"""fusion -> loop: tensors become buffers, and kernels become tiles of loops.

The new function takes the inputs' buffers, then a buffer for each output whose size the inputs
give. It returns the buffers of the outputs whose size only the run finds.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from fusewright.core import symbolic as sym
from fusewright.dialects import fusion, loop, program
from fusewright.dialects.attributes import source
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.values import BindOp, CheckOp, ConstantOp
from fusewright.lowering import ops  # noqa: F401 (ops registers itself)
from fusewright.lowering.buffers import storage_of
from fusewright.lowering.context import Lowering, lower
from fusewright.lowering.kernels import write_kernel
from fusewright.lowering.plan import Scratch
from fusewright.terms.term import Source
from fusewright.transforms.passes import FunctionPass


@lower.register(ConstantOp)
@lower.register(fusion.JoinOp)
@lower.register(fusion.ViewOp)
def _lower_on_use(op: Operation, lowering: Lowering) -> None:
    """`Buffers` finds these when something reads them."""


@lower.register
def _lower_kernel(op: fusion.KernelOp, lowering: Lowering) -> None:
    with lowering.kernel(op.origin) as writer:
        write_kernel(op, lowering.target, writer)


@lower.register
def _lower_check(op: CheckOp, lowering: Lowering) -> None:
    lowering.writer.add(loop.CheckOp.make(guard=op.guard, message=op.message))


@lower.register
def _lower_bind(op: BindOp, lowering: Lowering) -> None:
    shape = [sym.estimate(size) for size in source(op.input).shape]
    for name, index in zip(op.to.data, np.ndindex(*shape)):
        lowering.writer.fresh().let(name, element_of(op.input, index))


@dataclass(frozen=True)
class ConvertFusionToLoops(FunctionPass):
    """Tiles each kernel, packs the operands of matrix products, and gives tensors buffers."""

    name = "convert-fusion-to-loops"
    takes, gives = "fusion", "loop"
    optional: ClassVar[bool] = False

    def run(self, function: FuncOp) -> None:
        old, signature = function.body.block, program.signature_of(function)
        results = program.returned(function)
        given = [port for port in signature.outputs if not signature.is_sized_by_run(port)]
        block = Block(arg_types=[loop.buffer_type(p.dtype) for p in (*signature.inputs, *given)])
        lowering = Lowering(function, block)
        known = lowering.buffers.known
        for before, after in zip(old.args, block.args):
            known[before], after.name_hint = after, before.name_hint

        # An output's kernel writes straight to the caller's array, unless that needs a copy.
        arguments = iter(block.args[len(old.args) :])
        homes: list[Source] = []
        for port, value in zip(signature.outputs, results):
            key = storage_of(value)
            assert isinstance(key, SSAValue)
            is_made = isinstance(key.owner, Operation) and not isinstance(key.owner, ConstantOp)
            is_free = is_made and all(storage_of(home.key) is not key for home in homes)
            homes.append(source(value) if is_free else source(value)._replace(key=Scratch()))
            if not signature.is_sized_by_run(port):
                known[storage_of(homes[-1].key)] = next(arguments)

        for op in list(old.ops)[:-1]:
            lowering.write(op)
        for value, home in zip(results, homes):
            if home.key is not value:
                origin = origin_of(value.owner) if isinstance(value.owner, Operation) else ()
                lowering.copy(source(value), home, origin)
        found = [h for p, h in zip(signature.outputs, homes) if signature.is_sized_by_run(p)]
        block.add_op(ReturnOp(*map(lowering.buffers, found)))

        program.set_signature(function, signature)
        function.body.add_block(block)
        function.body.erase_block(old)
        function.update_function_type()
