"""The pattern for a function, which takes the model's inputs and returns its outputs."""

from __future__ import annotations

from xdsl.dialects.builtin import ArrayAttr, IndexType, MemRefType, StringAttr, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.errors import UnsupportedError
from fusewright.core.signature import SEED, Port, Signature
from fusewright.dialects import program
from fusewright.lowering.loop_to_mlir import buffers, control, memrefs, reductions, scalars
from fusewright.lowering.loop_to_mlir.conversion import Conversion
from fusewright.lowering.loop_to_mlir.memrefs import Buffer, Place
from fusewright.lowering.upstream.builder import Builder, Values

_PATTERNS = (*buffers.PATTERNS, *scalars.PATTERNS, *control.PATTERNS, *reductions.PATTERNS)


class ConvertFunction(RewritePattern):
    """A function that fills flat buffers -> its globals, and one that returns shaped memrefs."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FuncOp, rewriter: PatternRewriter) -> None:
        signature = _exportable_signature(op)
        block = Block(arg_types=[memrefs.memref_type(p.dtype, p.shape) for p in signature.inputs])
        conversion = Conversion(Builder(block), op.sym_name.data, _PATTERNS)
        for port, arg in zip(signature.inputs, block.args):
            _read_sizes(conversion, port, arg)
        if signature.draws:
            conversion.symbols[SEED] = block.insert_arg(IndexType(), len(block.args))
        given = [port for port in signature.outputs if not signature.is_sized_by_run(port)]
        outputs = [_allocate(conversion, port) for port in given]
        memories = (*block.args[: len(signature.inputs)], *outputs)
        for port, old, new in zip((*signature.inputs, *given), op.args, memories):
            flat = conversion.stand_in(_flat(conversion, port, new), old.type)
            rewriter.replace_all_uses_with(old, flat)

        def copy_the_others() -> None:
            returned = map(conversion.buffer, program.returned(op))
            for place, port in enumerate(signature.outputs):
                if signature.is_sized_by_run(port):
                    outputs.insert(place, _copied(conversion, port, next(returned)))

        conversion.convert(op.body.block, copy_the_others)
        conversion.build.op("func.return", outputs)
        function = _function(op.sym_name.data, block, outputs, signature)
        rewriter.replace(op, [*conversion.globals, function])
        for cast in conversion.casts:
            rewriter.erase(cast)


def _exportable_signature(function: FuncOp) -> Signature:
    is_lowered = all(isinstance(arg.type, MemRefType) for arg in function.args)
    if not is_lowered or "inputs" not in function.attributes:
        raise UnsupportedError(
            f"@{function.sym_name.data} is not at the loop level, so it cannot be exported to "
            "MLIR; run compile, or convert-fusion-to-loops, first"
        )
    signature = program.signature_of(function)
    if signature.strings:
        raise UnsupportedError(
            f"{signature.strings[0]!r} holds strings, which cannot be exported to MLIR"
        )
    if signature.placed:
        raise UnsupportedError(
            "a state that grows in place cannot be exported to MLIR; leave out --state"
        )
    return signature


def _function(name: str, block: Block, outputs: Values, signature: Signature) -> FuncOp:
    function = FuncOp(name, (block.arg_types, [x.type for x in outputs]), Region(block))
    function.attributes["llvm.emit_c_interface"] = UnitAttr()
    for key, ports in (("inputs", signature.inputs), ("outputs", signature.outputs)):
        function.attributes[f"fusewright.{key}"] = ArrayAttr(StringAttr(p.name) for p in ports)
    return function


def _read_sizes(conversion: Conversion, port: Port, arg: SSAValue) -> None:
    build = conversion.build
    for axis, size in enumerate(port.shape):
        if name := sym.as_name(size):
            found = memrefs.size_along(build, arg, axis)
            if (first := conversion.symbols.setdefault(name, found)) is not found:
                message = f"axis {axis} of {port.name!r} differs from the other sizes named {name}"
                build.require(build.compare("eq", first, found), message)


def _allocate(conversion: Conversion, port: Port) -> SSAValue:
    sizes = [conversion.index(size) for size in port.shape if not isinstance(size, int)]
    return memrefs.allocate(conversion.build, memrefs.memref_type(port.dtype, port.shape), sizes)


def _flat(conversion: Conversion, port: Port, shaped: SSAValue) -> Buffer:
    return memrefs.flattened(conversion.build, shaped, conversion.index(sym.product(port.shape)))


def _copied(conversion: Conversion, port: Port, buffer: Buffer) -> SSAValue:
    build, result = conversion.build, _allocate(conversion, port)
    flat = _flat(conversion, port, result)

    def copy(number: SSAValue) -> None:
        old, new = (Place(x, sym.symbol("i"), (), {"i": number}, 1) for x in (buffer, flat))
        memrefs.store(build, new, memrefs.load(build, old, dtypes.signed(port.dtype)))

    build.repeat(memrefs.size_along(build, flat.memory), copy)
    return result
