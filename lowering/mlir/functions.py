"""A function whose arguments are the model's inputs, and whose results are its outputs."""

from __future__ import annotations

from xdsl.dialects.builtin import ArrayAttr, MemRefType, StringAttr, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.errors import UnsupportedError
from fusewright.core.signature import Port
from fusewright.dialects import program
from fusewright.lowering.mlir import memory
from fusewright.lowering.mlir.builder import Builder
from fusewright.lowering.mlir.loops import LoopExporter
from fusewright.lowering.mlir.memory import Buffer, Place


def export(function: FuncOp) -> list[Operation]:
    """The globals that a function of the loop dialect needs, and then the new function."""
    name = function.sym_name.data
    is_lowered = all(isinstance(arg.type, MemRefType) for arg in function.args)
    if not is_lowered or "inputs" not in function.attributes:
        raise UnsupportedError(
            f"@{name} is not at the loop level, so it cannot be exported to MLIR; "
            "run compile, or convert-fusion-to-loops, first"
        )
    signature = program.signature_of(function)
    if signature.strings:
        raise UnsupportedError(
            f"{signature.strings[0]!r} holds strings, which cannot be exported to MLIR"
        )
    block = Block(arg_types=[memory.memref_type(p.dtype, p.shape) for p in signature.inputs])
    build = Builder(block)
    exporter = LoopExporter(build, name)
    for port, arg in zip(signature.inputs, block.args):
        _read_sizes(exporter, port, arg)

    given = [port for port in signature.outputs if not signature.is_sized_by_run(port)]
    outputs = [_allocate(exporter, port) for port in given]
    for port, old, new in zip((*signature.inputs, *given), function.args, (*block.args, *outputs)):
        exporter.buffers[old] = _flat(exporter, port, new)

    def copy_the_others() -> None:
        returned = iter(program.returned(function))
        for place, port in enumerate(signature.outputs):
            if signature.is_sized_by_run(port):
                outputs.insert(place, _copied(exporter, port, exporter.buffer(next(returned))))

    exporter.ops(list(function.body.block.ops)[:-1], copy_the_others)
    build.op("func.return", outputs)
    new_function = FuncOp(name, (block.arg_types, [x.type for x in outputs]), Region(block))
    new_function.attributes["llvm.emit_c_interface"] = UnitAttr()
    for key, ports in (("inputs", signature.inputs), ("outputs", signature.outputs)):
        new_function.attributes[f"fusewright.{key}"] = ArrayAttr(StringAttr(p.name) for p in ports)
    return [*exporter.globals, new_function]


def _read_sizes(exporter: LoopExporter, port: Port, arg: SSAValue) -> None:
    build = exporter.build
    for axis, size in enumerate(port.shape):
        if name := sym.as_name(size):
            found = memory.size_along(build, arg, axis)
            if (first := exporter.symbols.setdefault(name, found)) is not found:
                message = f"axis {axis} of {port.name!r} differs from the other sizes named {name}"
                build.require(build.compare("eq", first, found), message)


def _allocate(exporter: LoopExporter, port: Port) -> SSAValue:
    sizes = [exporter.index(size) for size in port.shape if not isinstance(size, int)]
    return memory.allocate(exporter.build, memory.memref_type(port.dtype, port.shape), sizes)


def _flat(exporter: LoopExporter, port: Port, shaped: SSAValue) -> Buffer:
    return memory.flattened(exporter.build, shaped, exporter.index(sym.product(port.shape)))


def _copied(exporter: LoopExporter, port: Port, buffer: Buffer) -> SSAValue:
    build, result = exporter.build, _allocate(exporter, port)
    flat = _flat(exporter, port, result)

    def copy(number: SSAValue) -> None:
        old, new = (Place(x, sym.symbol("i"), (), {"i": number}, 1) for x in (buffer, flat))
        memory.store(build, new, memory.load(build, old, dtypes.signed(port.dtype)))

    build.repeat(memory.size_along(build, flat.memory), copy)
    return result
