"""Native code whose every buffer is an array of its own, which a test can put where it likes.

An arena, a block of weights and a thread's scratch space all hide an access that strays from one
buffer into the next. Here each buffer is an argument, unless only the run knows its size.
"""

from typing import NamedTuple

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.report import Report
from fusewright.core.signature import Signature
from fusewright.runtime.model import Model
from fusewright.runtime.native import NativeCode, NativeEngine


class Exposed(NamedTuple):
    """`buffers` has a constant's array, or else a number of bytes, for each added argument."""

    code: NativeCode
    signature: Signature
    buffers: list

    def model(self, place, threads=1):
        """`place` gives a copy of an array of bytes. Threads would share their own buffers."""
        assert threads == 1 or not self.buffers
        return Model(self.signature, _Engine(self, place, threads), Report())


class _Engine:
    def __init__(self, exposed, place, threads):
        self.exposed, self.place = exposed, place
        self.native = NativeEngine(exposed.code, exposed.signature, threads)

    def run(self, arrays, sizes):
        signature = self.exposed.signature
        values = dict(zip(signature.given, sizes))
        # All ones are NaN, which shows a result that depends on memory that was never written.
        added = [
            x if isinstance(x, np.ndarray) else np.full(max(sym.evaluate(x, values), 0), 255, "B")
            for x in self.exposed.buffers
        ]
        plain = [array.reshape(-1).view("B") for array in (*arrays, *added)]
        placed = [self.place(array) for array in plain]
        found = self.native.run(placed, sizes)
        for number in range(len(signature.inputs), len(arrays)):
            plain[number][:] = placed[number]
        return found


def _expose(function):
    from xdsl.rewriter import InsertPoint, Rewriter

    from fusewright.dialects import loop, program
    from fusewright.dialects.scalar import dtype_of

    block, given, buffers = function.body.block, set(program.signature_of(function).given), []
    for op in list(function.walk()):
        if isinstance(op, loop.ConstantOp):
            buffers.append(np.ascontiguousarray(op.array()))
        elif not isinstance(op, loop.AllocOp) or op.grows:
            continue
        elif sym.symbols(op.size.data) <= given:
            buffers.append(op.size.data * dtype_of(op.result.type).itemsize)
        else:
            for around in [x for x in loop.loops_around(op) if x.kind.data == "threads"]:
                op.detach()
                Rewriter.insert_op(op, InsertPoint.before(around))
            continue
        Rewriter.replace_op(op, [], [block.insert_arg(op.result.type, len(block.args))])
    return buffers


def lowered(source, disable=(), **options):
    from fusewright import compiler
    from fusewright.core.progress import Progress
    from fusewright.options import Options

    return compiler.lower(source, Options(disable=list(disable), **options), "loop", Progress())


def build(module, expose=True):
    """To expose its buffers, a module is lowered without plan-memory."""
    from fusewright.backends.c import library as libraries
    from fusewright.backends.c import printer
    from fusewright.core import weights
    from fusewright.dialects import program

    function = program.main_function(module)
    signature, buffers = program.signature_of(function), _expose(function) if expose else []
    source = printer.print_module(module)
    library = libraries.build(source, program.target_of(module))
    offsets = weights.layout(source.arrays)
    block = np.zeros(offsets[-1], "B")
    for array, offset in zip(source.arrays, offsets):
        block[offset:][: array.nbytes] = np.ascontiguousarray(array).view("B")
    return Exposed(NativeCode(library, block, tuple(source.messages)), signature, buffers)
