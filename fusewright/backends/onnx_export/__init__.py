"""Writing the graph level as an ONNX model, so that its rewrites serve any runtime."""

from __future__ import annotations

from collections.abc import Mapping

import onnx
from onnx import helper, numpy_helper
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.backends.onnx_export import arithmetic, control, movement, windows  # noqa: F401
from fusewright.backends.onnx_export.writer import GraphWriter
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.core.errors import UnsupportedError
from fusewright.core.signature import SEED, Port, Signature
from fusewright.dialects import program
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.builder import Builder
from fusewright.dialects.graph.state import AppendOp
from fusewright.dialects.graph.values import ConstantOp
from fusewright.transforms.dead_code import RemoveDeadCode
from fusewright.transforms.graph.folding import FoldConstants

# The first opset in which every op that we write has the attributes that we need.
OPSET = 19


def export(module: ModuleOp, defaults: Mapping[str, Array] | None = None) -> onnx.ModelProto:
    """The model for IR at the graph level, which this changes.

    Checks on the inputs are left to the runtime. The inputs in `defaults` become optional.
    """
    for op in [op for op in module.walk() if isinstance(op, AppendOp)]:
        b = Builder(InsertPoint.before(op), origin_of(op))
        Rewriter.replace_op(op, [], [op.composed(*map(b.tensor, op.operands)).value])
    # Other runtimes pack weights in their own way, and want them plain.
    for step in (FoldConstants(), RemoveDeadCode()):
        step.apply(program.new_context(), module)
    function = program.main_function(module)
    signature = program.signature_of(function)
    _require_exportable(function, signature)
    writer = GraphWriter(function, {port.name for port in signature.inputs + signature.outputs})
    for port, argument in zip(signature.inputs, function.args):
        writer.define(argument, port.name, signature.given)
    if signature.draws:
        draw = writer.node("RandomUniform", shape=[1], high=2.0**24)
        seed = writer.node("Cast", writer.node("Squeeze", draw), to=onnx.TensorProto.INT64)
        writer.bind(SEED, seed)
    writer.block(function.body.block, [port.name for port in signature.outputs])
    inputs, outputs = (
        [_value_info(port, signature) for port in ports]
        for ports in (signature.inputs, signature.outputs)
    )
    optional = [numpy_helper.from_array(array, name) for name, array in (defaults or {}).items()]
    graph = helper.make_graph(writer.nodes, "main", inputs, outputs, optional + writer.initializers)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="fusewright")


def _require_exportable(function: FuncOp, signature: Signature) -> None:
    if signature.placed:
        raise UnsupportedError("ONNX has no state that stays in place; leave out --state")
    if signature.strings:
        raise UnsupportedError(f"{signature.strings[0]!r} holds strings, which cannot be exported")
    if signature.forms:
        name = signature.forms[0].name
        raise UnsupportedError(
            f"{name!r} is not a tensor of a plain type, so it cannot be exported"
        )
    size = sum(op.array().nbytes for op in function.walk() if isinstance(op, ConstantOp))
    if size >= onnx.checker.MAXIMUM_PROTOBUF:
        raise UnsupportedError("the weights take more than the 2 GiB that one ONNX file holds")


def _value_info(port: Port, signature: Signature) -> onnx.ValueInfoProto:
    def dimension(size: sym.Index) -> int | str | None:
        if isinstance(size, int):
            return size
        name = sym.as_name(size) or ""
        return (signature.labels.get(name, name) or None) if name in signature.given else None

    kind = helper.np_dtype_to_tensor_dtype(port.dtype)
    return helper.make_tensor_value_info(port.name, kind, [*map(dimension, port.shape)])
