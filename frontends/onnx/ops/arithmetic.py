"""Elementwise arithmetic, comparisons and logic."""

from __future__ import annotations

import math
from functools import reduce

import ml_dtypes

from fusewright.core import dtypes
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.elementwise import BY_NAME
from fusewright.frontends.compositions.arithmetic import as_float, is_nan, power, sign_of
from fusewright.frontends.onnx import text
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.loading import element_type
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.values import Text

# The ops that are one graph op. Those that ONNX lets do more get their own converters afterwards.
_DIRECT = {op.ONNX: name for name, op in BY_NAME.items() if op.ONNX}
_DIRECT |= {f"Bitwise{name}": name.lower() for name in ("And", "Or", "Xor", "Not")}
_DIRECT |= {"Expm1": "expm1", "Log1p": "log1p"}


@converts(*_DIRECT)
def direct(node: OnnxNode) -> Tensor:
    return node.b.apply(_DIRECT[node.proto.op_type], *node.all)


@converts("Equal")
def equal(node: OnnxNode) -> Tensor:
    operands = node.value(0), node.value(1)
    if any(isinstance(x, Text) for x in operands):
        return text.equal(*(node.scope.vocabulary.spelled(x).letters for x in operands))
    return node[0].equals(node[1])


@converts("Erf")
def erf(node: OnnxNode) -> Tensor:
    return as_float(node[0]).apply("erf").to(node[0].dtype)


@converts("Greater", "GreaterOrEqual")
def greater(node: OnnxNode) -> Tensor:
    return node[0] > node[1] if node.proto.op_type == "Greater" else node[0] >= node[1]


@converts("Max", "Min")
def extreme(node: OnnxNode) -> Tensor:
    return reduce(lambda a, b: a.apply(node.proto.op_type.lower(), b), node.all)


@converts("Sum", "Mean")
def total(node: OnnxNode) -> Tensor:
    result = reduce(lambda a, b: a + b, (x.widened() for x in node.all))
    return (result / len(node.all) if node.proto.op_type == "Mean" else result).to(node[0].dtype)


@converts("Reciprocal")
def reciprocal(node: OnnxNode) -> Tensor:
    return 1 / node[0]


@converts("Sign")
def sign(node: OnnxNode) -> Tensor:
    return sign_of(node[0])


@converts("Mod")
def mod(node: OnnxNode) -> Tensor:
    return node[0].apply("rem" if node.attr("fmod", 0) else "mod", node[1])


@converts("BitShift")
def bit_shift(node: OnnxNode) -> Tensor:
    return node[0].apply(f"shift_{choice(node, 'direction', None, 'LEFT RIGHT').lower()}", node[1])


@converts("Pow")
def pow_(node: OnnxNode) -> Tensor:
    return power(node[0], node[1])


@converts("Clip")
def clip(node: OnnxNode) -> Tensor:
    """A bound that is left out is the largest finite number: of f32, before opset 11."""
    x = node[0] if node.opset >= 11 else node[0].widened()
    for place, key, name, sign in ((1, "min", "max", -1), (2, "max", "min", 1)):
        if bound := node.optional(place):
            x = x.apply(name, bound.reshape(()))
        elif x.dtype == dtypes.F16:  # Between ops, a finite value may lie beyond its range.
            x = x.where(~x.equals(sign * math.inf), sign * float(ml_dtypes.finfo(x.dtype).max))
        elif dtypes.is_float(x.dtype):
            largest = ml_dtypes.finfo(x.dtype if node.opset >= 11 else dtypes.F32).max
            x = x.apply(name, node.attr(key, sign * float(largest)))
    return x.to(node[0].dtype)


@converts("IsNaN")
def is_nan_(node: OnnxNode) -> Tensor:
    return is_nan(node[0])


@converts("IsInf")
def is_inf(node: OnnxNode) -> Tensor:
    def detect(name: str, infinity: float) -> Tensor:
        return node[0].equals(infinity if node.attr(name, 1) else math.nan)

    return detect("detect_positive", math.inf) | detect("detect_negative", -math.inf)


@converts("Where")
def where(node: OnnxNode) -> Tensor:
    return node.b.select(node[0], node[1], node[2])


@converts("BitCast")
def bit_cast(node: OnnxNode) -> Tensor:
    x, to = node[0], element_type(node.attr("to"))
    x = x.to(dtypes.U8) if x.dtype == dtypes.BOOL else x
    return x.bitcast(dtypes.U8 if to == dtypes.BOOL else to).to(to)
