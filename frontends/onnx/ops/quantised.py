"""The standard domain's quantised ops."""

from __future__ import annotations

from onnx import TensorProto

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.elementwise import CastOp
from fusewright.frontends.onnx import narrow
from fusewright.frontends.onnx.blocks import along_axis, bits_of
from fusewright.frontends.onnx.loading import element_type
from fusewright.frontends.onnx.microsoft import converts_microsoft
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.ops.convolutions import convolve
from fusewright.frontends.onnx.quantisation import (
    along,
    centred,
    integer_product,
    per_row,
    product_scale,
    quantise_dynamically,
    saturate,
)
from fusewright.frontends.onnx.values import code_of
from fusewright.terms.packing import Format


def _spread(node: OnnxNode, parameter: Tensor) -> Tensor:
    """A scale or zero point for the tensor, an axis or blocks, shaped to broadcast to input 0."""
    x, block = node[0], node.attr("block_size", 0)
    if not block:
        return along(parameter, x, node.attr("axis", 1))
    require(block > 0, f"expected a positive block_size, found {block}")
    axis = x.axis(node.attr("axis", 1))
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    count = sym.ceil_div(size, block)
    blocks = parameter.conform((*before, count, *after)).unsqueeze(axis + 1)
    repeated = blocks.broadcast((*before, count, block, *after))
    return repeated.reshape((*before, count * block, *after)).narrow(axis, 0, size)


@converts("QuantizeLinear")
@converts_microsoft("QuantizeLinear")
def quantize_linear(node: OnnxNode) -> Tensor:
    x, scale, zero = node[0], _spread(node, narrow.widened(node[1])), node.optional(2)
    named, precision = node.attr("output_dtype", 0), node.attr("precision", 0)
    code = named or (code_of(zero) if zero else TensorProto.UINT8)
    require(not zero or code_of(zero) == code, f"its output_dtype is not that of {zero}")
    if precision:
        steps = x.to(element_type(precision)) / scale.to(element_type(precision))
    else:
        wide = dtypes.arithmetic(scale.dtype) if dtypes.is_float(scale.dtype) else F32
        steps = x.to(wide) / scale.to(wide)
    zero = zero and _spread(node, narrow.widened(zero))
    if code in narrow.FLOATS:
        # Adding a zero point of 0 would lose the sign of a -0.
        shifted = (
            steps if zero is None else steps.where(zero.equals(0), steps + zero.to(steps.dtype))
        )
        return narrow.narrowed(shifted, code, bool(node.attr("saturate", 1)))
    limits = narrow.limits(code) if code in narrow.INTEGERS else None
    return narrow.typed(saturate(steps, zero, narrow.held_in(code), limits), code)


@converts("DequantizeLinear")
@converts_microsoft("DequantizeLinear")
def dequantize_linear(node: OnnxNode) -> Tensor:
    named, block = node.attr("output_dtype", 0), node.attr("block_size", 0)
    scale, zero = narrow.widened(node[1]), node.optional(2)
    dtype = element_type(named) if named else scale.dtype
    if narrow.is_float(node[0]):
        x, scale = narrow.widened(node[0]), _spread(node, scale).to(F32)
        return ((x - _spread(node, narrow.widened(zero)) if zero else x) * scale).to(dtype)
    if block and node[0].dtype.itemsize == 1 and node[0].rank == 2:
        axis, format = node[0].axis(node.attr("axis", 1)), Format(bits_of(node[0]))
        return along_axis(node[0], scale, zero or 0, axis, block, format).to(dtype)
    scale = _spread(node, scale).widened()
    steps = centred(node[0], zero and _spread(node, zero))
    if steps.rank >= 2:
        # The builder would fold small weights into floats before a pass can see their integers.
        cast = node.b.insert(CastOp.of(steps.value, to=scale.dtype))
        steps = node.b.tensor(cast.result)
    return (steps.to(scale.dtype) * scale).to(dtype)


@converts("DynamicQuantizeLinear")
def dynamic_quantize_linear(node: OnnxNode) -> list[Tensor | None]:
    return list(quantise_dynamically(node[0]))


@converts("MatMulInteger")
def matmul_integer(node: OnnxNode) -> Tensor:
    return integer_product(node[0], node[1], node.optional(2), node.optional(3))


@converts("QLinearMatMul")
def qlinear_matmul(node: OnnxNode) -> Tensor:
    a, b, zero = node[0], node[3], node[7]
    factor = product_scale(a, b, node[1], node[4]) / per_row(node[6], a).to(F32)
    sums = integer_product(a, b, node[2], node[5])
    return saturate(sums.to(F32) * factor, per_row(zero, a), zero.dtype)


def _integer_convolution(
    node: OnnxNode, x: Tensor, w: Tensor, x_zero: Tensor | None, w_zero: Tensor | None
) -> Tensor:
    """The padding of the centred input is 0, which stands for the zero point."""
    x = centred(x, x_zero and x_zero.reshape(()))
    return convolve(node, x, centred(w, w_zero and along(w_zero, w, 0)))


@converts("ConvInteger")
def conv_integer(node: OnnxNode) -> Tensor:
    return _integer_convolution(node, node[0], node[1], node.optional(2), node.optional(3))


@converts("QLinearConv")
def qlinear_conv(node: OnnxNode) -> Tensor:
    sums, zero = _integer_convolution(node, node[0], node[3], node[2], node[5]), node[7]
    if bias := node.optional(8):
        sums = sums + along(bias, sums, 1)
    factor = node[1].reshape(()) * along(node[4], sums, 1) / node[6].reshape(())
    return saturate(sums.to(F32) * factor, zero.reshape(()), zero.dtype)
