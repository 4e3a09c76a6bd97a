"""Kernel functions and their calls, on buffers.

A function takes the buffers of its operands, then of its results, then of its scratch tensors. So
its callers own all memory, and one plan covers it. Its attribute `scratch` has those sizes.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block
from xdsl.pattern_rewriter import RewritePattern
from xdsl.rewriter import Rewriter

from fusewright.dialects import calls, fusion, loop, program
from fusewright.dialects.attributes import IndicesAttr, source, tensor_type
from fusewright.dialects.base import origin_of, set_origin
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering

_SCRATCH = "scratch"


def convert_kernel_function(function: FuncOp, patterns: Sequence[RewritePattern]) -> None:
    old = function.body.block
    tensors = (*old.args, *program.returned(function))
    block = Block(arg_types=[loop.buffer_type(tensor_type(x).dtype) for x in tensors])
    constants = [y for x, y in zip(old.args, block.args) if calls.is_constant_argument(x)]
    lowering = Lowering(function, block, patterns)
    lowering.buffers.known.update(zip(tensors, block.args))
    for op in list(old.ops)[:-1]:
        lowering.convert(op)
    block.add_op(ReturnOp())
    if scratch := [op for op in block.ops if isinstance(op, loop.AllocOp)]:
        function.attributes[_SCRATCH] = IndicesAttr(tuple(op.size.data for op in scratch))
    for op in scratch:
        Rewriter.replace_op(op, [], [block.insert_arg(op.result.type, len(block.args))])
    function.body.add_block(block)
    function.body.erase_block(old)
    calls.mark_constants(function, constants)


class ConvertCall(ConversionPattern[fusion.CallOp]):
    def convert(self, op: fusion.CallOp, lowering: Lowering) -> None:
        function = op.function
        buffers = [lowering.buffers(source(x)) for x in (*op.operands, *op.results)]
        if isinstance(sizes := function.attributes.get(_SCRATCH), IndicesAttr):
            for argument, size in zip(function.args[len(buffers) :], sizes.data):
                scratch = loop.AllocOp.make(results=[argument.type], size=size)
                buffers.append(lowering.writer.add(scratch).result)
        call = loop.CallOp.make(buffers, callee=op.callee, sizes=op.sizes)
        set_origin(lowering.writer.add(call), origin_of(op))
