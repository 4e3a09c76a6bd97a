"""Cast and CastLike, between any two element types."""

from __future__ import annotations

from onnx import TensorProto

from fusewright.dialects.graph.elementwise import CastOp
from fusewright.frontends.onnx import narrow, numerals, values
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.values import Text, Value


def cast_to(node: OnnxNode, given: Value, code: int) -> Value:
    if values.is_string(given):
        if code == TensorProto.STRING:
            return given
        letters = node.scope.vocabulary.spelled(given).letters
        x = numerals.parsed(letters, narrow.computed_in(code))
    else:
        x = narrow.widened(values.flatten([given])[0])
    if code == TensorProto.STRING:
        return Text(numerals.spelled(x))
    if code in narrow.CODES:
        mode = choice(node, "round_mode", "up", "up down nearest")
        return narrow.narrowed(x, code, bool(node.attr("saturate", 1)), mode)
    return node.b.emit(CastOp, x, to=narrow.held_in(code))


@converts("Cast")
def cast(node: OnnxNode) -> Value:
    return cast_to(node, node.value(0), node.attr("to"))


@converts("CastLike")
def cast_like(node: OnnxNode) -> Value:
    return cast_to(node, node.value(0), values.type_of(node.value(1)).tensor_type.elem_type)
