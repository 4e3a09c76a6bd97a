"""The ops that ONNX Runtime's quantiser adds to the standard ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, U8
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx.microsoft import converts_microsoft, plus, refuse, standard
from fusewright.frontends.onnx.node import OnnxNode
from fusewright.frontends.onnx.ops.microsoft_fused import normalised_embeddings
from fusewright.frontends.onnx.quantisation import (
    Quantised,
    centred,
    integer_product,
    per_column,
    quantise_dynamically,
    real_product,
    saturate,
)


@converts_microsoft("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(node: OnnxNode) -> Tensor:
    b = Quantised(node[1], node[2], node.optional(3))
    return plus(real_product(quantise_dynamically(node[0]), b), node.optional(4))


@converts_microsoft("MatMulIntegerToFloat")
def matmul_integer_to_float(node: OnnxNode) -> Tensor:
    a, b = (Quantised(node[n], node[2 + n], node.optional(4 + n)) for n in range(2))
    return plus(real_product(a, b), node.optional(6)).to(node[2].dtype)


@converts_microsoft("QGemm")
def quantised_gemm(node: OnnxNode) -> Tensor:
    a = node[0].transpose((1, 0)) if node.attr("transA", 0) else node[0]
    b = node[3].transpose((1, 0)) if node.attr("transB", 0) else node[3]
    sums = plus(integer_product(a, b, node.optional(2), node.optional(5)), node.optional(6))
    alpha: float = node.attr("alpha", 1.0)
    scale = node[1].reshape(()) * alpha * per_column(node[4], b)
    if node.optional(7) is None:
        return sums.to(F32) * scale
    return saturate(
        sums.to(F32) * (scale / node[7].reshape(())), node[8].reshape(()), node[8].dtype
    )


def _unpacked(packed: Tensor, bits: int, count: Index) -> Tensor:
    """The first `count` numbers of each row. Bytes hold their first number in the lowest bits."""
    require(packed.dtype == U8, f"expected packed bytes, found {packed}")
    shifts = packed.builder.constant(range(0, 8, bits), U8)
    numbers: Tensor = packed.unsqueeze(-1).apply("shift_right", shifts) & (2**bits - 1)
    rows = numbers.reshape((packed.shape[0], sym.product(numbers.shape[1:])))
    packed.builder.check([rows.shape[1] - count], f"{packed} has no rows of {count} numbers")
    return rows.narrow(1, 0, count)


@converts_microsoft("MatMulNBits")
def matmul_n_bits(node: OnnxNode) -> Tensor:
    """Only the weights are quantised, in blocks. The product is one of floats."""
    refuse(node, "weight_prepacked", g_idx=4)
    depth, columns, block = node.attr("K"), node.attr("N"), node.attr("block_size")
    if (bits := node.attr("bits", 4)) not in (2, 4, 8):
        raise UnsupportedError(f"weights of {bits} bits are not supported")
    require(min(depth, columns, block) > 0, "expected a positive K, N and block_size")
    blocks = sym.ceil_div(depth, block)

    def rows(x: Tensor) -> Tensor:
        return x.reshape((columns, x.size // columns))

    zero = node.optional(3) or node.b.full((columns, blocks), 2 ** (bits - 1), F32)
    if not dtypes.is_float(zero.dtype):
        zero = _unpacked(rows(zero), bits, blocks)
    zero, scale = (x.to(F32).reshape((columns, blocks, 1)) for x in (zero, node[2]))
    steps = _unpacked(rows(node[1]), bits, blocks * block).reshape((columns, blocks, block))
    weights = rows((steps.to(F32) - zero) * scale).narrow(1, 0, depth).to(node[0].dtype)
    return plus(node[0] @ weights.transpose((1, 0)), node.optional(5))


@converts_microsoft("QEmbedLayerNormalization")
def quantised_embed_layer_normalization(node: OnnxNode) -> list[Tensor]:
    """The three tables, gamma and beta each have a scale and a zero point, after the mask."""
    tables = [
        x and centred(x, node[13 + n].reshape(())).to(F32) * node[8 + n].reshape(())
        for n, x in enumerate(node.inputs[2:7])
    ]
    inputs = [*node.inputs[:2], *tables, node.optional(7)]
    return normalised_embeddings(replace(node, inputs=inputs))


def _real(node: OnnxNode, place: int) -> Tensor:
    """The input at `place`, by the scale and the zero point that follow it."""
    zero = node.optional(place + 2)
    return centred(node[place], zero and zero.reshape(())).to(F32) * node[place + 1].reshape(())


def _requantised(node: OnnxNode, x: Tensor, place: int, like: Tensor) -> Tensor:
    """`x` in the type of `like`, by the scale at `place` and the zero point after it."""
    zero = node.optional(place + 1)
    return saturate(x / node[place].reshape(()), zero and zero.reshape(()), like.dtype)


def _channels_first(node: OnnxNode, x: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    if node.attr("channels_last", 0):
        return function(x.move_axis(-1, 1)).move_axis(1, -1)
    return function(x)


@converts_microsoft("QLinearAdd", "QLinearMul")
def qlinear_binary(node: OnnxNode) -> Tensor:
    name = node.proto.op_type.removeprefix("QLinear").lower()
    return _requantised(node, _real(node, 0).apply(name, _real(node, 3)), 6, node[0])


@converts_microsoft("QLinearSigmoid", "QLinearLeakyRelu")
@converts_microsoft("QLinearAveragePool", "QLinearGlobalAveragePool")
def qlinear_unary(node: OnnxNode) -> Tensor:
    op_type = node.proto.op_type.removeprefix("QLinear")
    result = _channels_first(node, _real(node, 0), lambda x: standard(node, op_type, [x]))
    return _requantised(node, result, 3, node[0])


@converts_microsoft("QLinearSoftmax")
def qlinear_softmax(node: OnnxNode) -> Tensor:
    axis = node.attr("axis", -1)
    result = standard(node, "Softmax", [_real(node, 0)], node.attr("opset"), axis=axis)
    return _requantised(node, result, 3, node[0])


@converts_microsoft("QLinearConcat")
def qlinear_concat(node: OnnxNode) -> Tensor:
    places = range(2, max(len(node.inputs), 3), 3)
    parts = [_requantised(node, _real(node, place), 0, node[2]) for place in places]
    return node.b.concat(parts, node.attr("axis"))


@converts_microsoft("QLinearWhere")
def qlinear_where(node: OnnxNode) -> Tensor:
    return _requantised(node, node.b.select(node[0], _real(node, 1), _real(node, 4)), 7, node[1])


@converts_microsoft("QLinearConv")
def qlinear_conv(node: OnnxNode) -> Tensor:
    rest = node.inputs[1:]
    return _channels_first(node, node[0], lambda x: standard(node, "QLinearConv", [x, *rest]))
