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
from fusewright.frontends.onnx.blocks import Blocks, Numbers, along_axis, bits_of, regrouped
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
from fusewright.frontends.onnx.values import Encoded
from fusewright.terms.packing import WIDTHS, Format


@converts_microsoft("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(node: OnnxNode) -> Tensor:
    b = Quantised(node[1], node[2], node.optional(3))
    return plus(real_product(quantise_dynamically(node[0]), b), node.optional(4))


@converts_microsoft("MatMulIntegerToFloat")
def matmul_integer_to_float(node: OnnxNode) -> Tensor:
    scales = [node[2], node[3]]
    # ONNX Runtime's optimiser gives them in the order of the Mul that it fused.
    if node[2].rank == 1 and node[2].size != 1:
        scales.reverse()
    a, b = (Quantised(node[n], scales[n], node.optional(4 + n)) for n in range(2))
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


def _rows(x: Tensor, count: Index) -> Tensor:
    return x.reshape((count, x.size // sym.maximum(count, 1)))


def _format(node: OnnxNode) -> Format:
    if (bits := node.attr("bits", 4)) not in WIDTHS:
        raise UnsupportedError(f"weights of {bits} bits are not supported")
    return Format(bits)


def _sizes(node: OnnxNode) -> tuple[int, int, int]:
    depth, columns, block = node.attr("K"), node.attr("N"), node.attr("block_size")
    require(min(depth, columns, block) > 0, "expected a positive K, N and block_size")
    return depth, columns, block


@converts_microsoft("MatMulNBits")
def matmul_n_bits(node: OnnxNode) -> Tensor:
    """The product is one of floats, unless `accuracy_level` 4 allows bytes."""
    refuse(node, "weight_prepacked")
    x, format, (depth, columns, block) = node[0].widened(), _format(node), _sizes(node)
    require(node[1].dtype == U8, f"expected packed bytes, found {node[1]}")
    zeros: Numbers | int = 2 ** (format.bits - 1)
    if given := node.optional(3):
        zeros = Numbers(_rows(given, columns), 8 if dtypes.is_float(given.dtype) else format.bits)
    steps = Numbers(_rows(node[1], columns), format.bits)
    weights = Blocks(steps, node[2], zeros, depth, block, format)
    if groups := node.optional(4):
        x, weights = regrouped(x, weights, groups)
    matrix = weights.real(rounds=node.attr("accuracy_level", 0) == 4)
    return plus(x @ matrix.transpose((1, 0)), node.optional(5)).to(node[0].dtype)


@converts_microsoft("MatMulBnb4")
def matmul_bnb4(node: OnnxNode) -> Tensor:
    """Its blocks run on through the rows of the whole matrix."""
    (depth, columns, block), kind = _sizes(node), node.attr("quant_type")
    require(kind in (0, 1), f"expected a quant_type of 0 or 1, found {kind}")
    rows = columns if depth % block == 0 else 1
    steps = Numbers(_rows(node[1], rows), 4, is_first_highest=True)
    format = Format(4, ("fp4", "nf4")[kind])
    matrix = Blocks(steps, node[2], 0, columns * depth // rows, block, format).real()
    matrix = matrix.reshape((columns, depth)).transpose(
        (1, 0) if node.attr("transB", 1) else (0, 1)
    )
    return (node[0].widened() @ matrix).to(node[0].dtype)


@converts_microsoft("GatherBlockQuantized")
def gather_block_quantized(node: OnnxNode) -> Tensor:
    """Bytes hold several numbers along the last axis. Other types hold one each."""
    data, scales, zeros = node[0], node[2], node.optional(3)
    format, axis = _format(node), data.axis(node.attr("quantize_axis", 1))
    is_packed = data.dtype == U8 and not isinstance(data, Encoded)
    require(is_packed or isinstance(data, Encoded), f"expected u8, u4 or i4, found {data}")
    require(
        not is_packed or axis == data.rank - 1, "expected bytes to be packed along the last axis"
    )
    bits = format.bits if is_packed else 8
    zero = 2 ** (format.bits - 1) if is_packed else 0
    block, format = node.attr("block_size", 128), format if is_packed else Format(bits_of(data))
    table = along_axis(data, scales, zeros or zero, axis, block, format, bits)
    return table.gather(node[1], node.attr("gather_axis", 0)).to(scales.dtype)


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
