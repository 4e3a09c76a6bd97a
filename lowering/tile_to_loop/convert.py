"""tile -> loop: tensors become buffers, and phases become loops over tiles.

The new function takes the inputs' buffers, then a buffer for each output whose size the inputs
give. It returns the buffers of the outputs whose size only the run finds.
"""

from __future__ import annotations

from typing import ClassVar

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from fusewright.dialects import loop, program
from fusewright.dialects.attributes import source
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.values import ConstantOp
from fusewright.lowering.tile_to_loop import calls, kernels
from fusewright.lowering.tile_to_loop.buffers import Temporary, storage_of
from fusewright.lowering.tile_to_loop.context import Lowering
from fusewright.lowering.tile_to_loop.ops import (
    control,
    determinant,
    fourier,
    sequential,
    sort,
    state,
    suppress,
    values,
)
from fusewright.terms.term import Source
from fusewright.transforms.passes import FunctionPass

PATTERNS = (
    values.ConvertOnUse(),
    kernels.ConvertKernel(),
    calls.ConvertCall(),
    values.ConvertCheck(),
    values.ConvertBind(),
    values.ConvertExpect(),
    control.ConvertIf(),
    control.ConvertLoop(),
    sequential.ConvertScan(),
    sequential.ConvertScatter(),
    sequential.ConvertCompact(),
    state.ConvertOverwrite(),
    sort.ConvertSort(),
    fourier.ConvertFft(),
    suppress.ConvertSuppress(),
    determinant.ConvertDeterminant(),
)


class ConvertTileToLoops(FunctionPass):
    """Gives tensors buffers, and writes out the loops that phases and steps describe.

        tile.phase [i0 < 100] sizes [32] inner i0 {        loop.for threads [t0 < 4] {
          tile.stage [] {                                    loop.for parallel [i0 < min(...)] {
            %0 = tile.read %x[i0] : f32                ->      %0 = loop.load %x[t0 * 32 + i0]
            tile.write %0, %out[i0]                            loop.store %0, %y[t0 * 32 + i0]
          }                                                  }
        }                                                  }

    Every size and every cut of a kernel is a property of the ops that it converts. The ops that do
    not fuse, such as sorts, scans, scatters and FFTs, each get a fixed algorithm and block size.
    """

    name = "convert-tile-to-loops"
    takes, gives = "tile", "loop"
    optional: ClassVar[bool] = False

    def run(self, function: FuncOp) -> None:
        if program.is_kernel(function):
            return calls.convert_kernel_function(function, PATTERNS)
        old, signature = function.body.block, program.signature_of(function)
        results = program.returned(function)
        inputs, outputs = signature.stored
        given = [port for port in outputs if not signature.is_sized_by_run(port)]
        block = Block(arg_types=[loop.buffer_type(p.dtype) for p in (*inputs, *given)])
        lowering = Lowering(function, block, PATTERNS)
        known = lowering.buffers.known
        for before, after in zip(old.args, block.args):
            known[before], after.name_hint = after, before.name_hint

        # An output's kernel writes straight to the caller's array, unless that needs a copy.
        arguments = iter(block.args[len(old.args) :])
        homes: list[Source] = []
        placed = {x.output for x in signature.states if x.layout}
        for port, value in zip(outputs, results):
            if port.name in placed:  # The caller gives its input's buffer a second time.
                homes.append(source(value))
                next(arguments)
                continue
            key = storage_of(value)
            assert isinstance(key, SSAValue)
            is_made = isinstance(key.owner, Operation) and not isinstance(key.owner, ConstantOp)
            is_free = is_made and all(storage_of(home.key) is not key for home in homes)
            homes.append(source(value) if is_free else source(value)._replace(key=Temporary()))
            if not signature.is_sized_by_run(port):
                known[storage_of(homes[-1].key)] = next(arguments)

        for op in list(old.ops)[:-1]:
            lowering.convert(op)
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
