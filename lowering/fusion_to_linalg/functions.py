"""A function of the fusion level, as one on upstream's tensors."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import count

import numpy as np
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    IntegerAttr,
    IntegerType,
    Signedness,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I8
from fusewright.core.errors import UnsupportedError
from fusewright.core.signature import Port, Signature
from fusewright.dialects import fusion, program
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph import values
from fusewright.dialects.graph.indexed import axes_of
from fusewright.lowering.fusion_to_linalg.stages import StageWriter
from fusewright.lowering.fusion_to_linalg.tensors import Sized, TensorBuilder, type_of
from fusewright.lowering.upstream import indices
from fusewright.lowering.upstream.builder import INDEX
from fusewright.terms import term as T


def converted(function: FuncOp) -> FuncOp:
    if program.is_kernel(function) or any(x.name.startswith("loop.") for x in function.body.ops):
        raise UnsupportedError("the IR is past the fusion level, from which linalg is written")
    signature = program.signature_of(function)
    if signature.strings or signature.forms or signature.draws:
        raise UnsupportedError(
            "linalg cannot hold this model: it has strings, sequences or maps among its inputs "
            "and outputs, or draws random numbers with no seed"
        )
    if signature.placed:
        raise UnsupportedError("linalg cannot hold a state that grows in place; leave out --state")
    block = Block(arg_types=[type_of(*tensor_type(arg).data) for arg in function.args])
    writer = _Writer(block)
    for old, new in zip(function.args, block.args):
        writer.take(old, Sized(new, *tensor_type(old).data))
    for op in function.body.ops:
        writer.write(op)
    results = [writer.tensors[value].value for value in program.returned(function)]
    block.add_op(ReturnOp(*results))
    return FuncOp(
        function.sym_name.data,
        (block.arg_types, [value.type for value in results]),
        Region(block),
        arg_attrs=ArrayAttr(_described(port, signature, True) for port in signature.inputs) or None,
        res_attrs=ArrayAttr(_described(port, signature, False) for port in signature.outputs),
    )


def _described(port: Port, signature: Signature, is_input: bool) -> DictionaryAttr:
    """What a port's type lacks: its name, the names of its sizes, and that it has no sign."""
    entries: dict[str, Attribute] = {"fusewright.name": StringAttr(port.name)}
    if is_input and (names := [str(size) for size in port.shape if not isinstance(size, int)]):
        entries["fusewright.sizes"] = ArrayAttr(
            StringAttr(signature.labels.get(x, x)) for x in names
        )
    if port.dtype.kind == "u":
        element = IntegerType(8 * port.dtype.itemsize, Signedness.UNSIGNED)
        entries["fusewright.type"] = TensorType(element, type_of(port.dtype, port.shape).shape)
    return DictionaryAttr(entries)


class _Writer:
    def __init__(self, block: Block) -> None:
        self.build = TensorBuilder(block)
        self.tensors: dict[Hashable, Sized] = {}
        self._kernels = count()

    def take(self, key: Hashable, x: Sized) -> None:
        """An input, which gives the symbols of its sizes."""
        build, self.tensors[key] = self.build, x
        for axis, size in enumerate(x.shape):
            if name := sym.as_name(size):
                found = build.pure("tensor.dim", [x.value, build.constant(axis)], INDEX)
                if (first := build.symbols.setdefault(name, found)) is not found:
                    build.require(build.compare("eq", first, found), f"the inputs differ in {name}")

    def write(self, op: Operation) -> None:
        build, tensors = self.build, self.tensors
        match op:
            case values.ConstantOp():
                tensors[op.result] = self._constant(op)
            case values.CheckOp():
                build.require(indices.holds(build, op.guard.data, build.symbols), op.message.data)
            case values.BindOp():
                x = tensors[op.input]
                for name, at in zip(op.to.data, np.ndindex(*map(sym.estimate, x.shape))):
                    value = build.extract(x, [*map(build.constant, at)])
                    build.symbols[name] = build.convert("arith.index_cast", value, INDEX)
            case fusion.ViewOp():
                tensors[op.result] = build.reshape(tensors[op.input], op.result.type.shape)
            case fusion.KernelOp():
                self._kernel(op)
            case ReturnOp() | values.RemarkOp():
                pass
            case _:
                source = f"{origin[-1]}: " if (origin := origin_of(op)) else ""
                raise UnsupportedError(
                    f"{source}linalg.generic cannot state {op.name}. Use `--emit mlir`."
                )

    def _constant(self, op: values.ConstantOp) -> Sized:
        """Versions of MLIR differ on the bytes of booleans, so many of those are stored as `i8`."""
        array = op.array()
        if array.dtype != BOOL or array.size <= values.INLINE_LIMIT:
            return self.build.dense(array)
        axes, source = axes_of(array.shape), T.Source(None, I8, array.shape)
        body = T.read(source, T.point(axes)).to(BOOL)
        stage = fusion.Stage(source._replace(dtype=BOOL), axes, body)
        return StageWriter(self.build, stage, {None: self.build.dense(array.astype(I8))}).write({})

    def _kernel(self, kernel: fusion.KernelOp) -> None:
        number = IntegerAttr(next(self._kernels), i64)
        for op in kernel.stage_ops:
            nodes = ArrayAttr(StringAttr(node.label) for node in origin_of(op))
            attributes = {"fusewright.kernel": number, "fusewright.nodes": nodes}
            writer = StageWriter(self.build, op.stage(), self.tensors)
            self.tensors[op.result] = writer.write(attributes)
        self.tensors.update((x, self.tensors[y]) for x, y in zip(kernel.results, kernel.yielded))
