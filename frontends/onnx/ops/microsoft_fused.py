"""The float ops that ONNX Runtime's optimiser leaves in a model, taken apart again."""

from __future__ import annotations

from fusewright.core.dtypes import F32, I32
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import gelu
from fusewright.frontends.compositions.reductions import inverse_root_mean_square, standardize
from fusewright.frontends.onnx.microsoft import converts_microsoft, plus, standard
from fusewright.frontends.onnx.node import OnnxNode

_EPSILON = 1e-12


@converts_microsoft("FusedMatMul", "TransposeMatMul")
def fused_matmul(node: OnnxNode) -> Tensor:
    def operand(x: Tensor, letter: str) -> Tensor:
        if node.attr(f"transBatch{letter}", 0):
            x = x.move_axis(0, -2)
        return x.move_axis(-1, -2) if node.attr(f"trans{letter}", 0) and x.rank > 1 else x

    product = operand(node[0], "A") @ operand(node[1], "B")
    alpha: float = node.attr("alpha", 1.0)
    return product if alpha == 1 else product * alpha


@converts_microsoft("FusedConv")
def fused_conv(node: OnnxNode) -> Tensor:
    x = plus(standard(node, "Conv", node.inputs[:3]), node.optional(3))
    if not (activation := node.attr("activation", "")):
        return x
    values = node.attr("activation_params", [])
    if activation == "Clip":
        return standard(node, "Clip", [x, *(node.b.constant(value, x.dtype) for value in values)])
    return standard(node, activation, [x], **dict(zip(("alpha", "beta"), values)))


@converts_microsoft("FusedGemm")
def fused_gemm(node: OnnxNode) -> Tensor:
    x = standard(node, "Gemm", node.inputs)
    if not (activation := node.attr("activation", "")):
        return x
    parameters = {key: node.attr(f"activation_{key}", None) for key in ("alpha", "beta", "gamma")}
    return standard(node, activation, [x], **parameters)


@converts_microsoft("Gelu", "BiasGelu", "FastGelu")
def gelu_(node: OnnxNode) -> Tensor:
    x = plus(node[0].widened(), node.optional(1))
    return gelu(x, approximate=node.proto.op_type == "FastGelu").to(node[0].dtype)


@converts_microsoft("QuickGelu")
def quick_gelu(node: OnnxNode) -> Tensor:
    x = node[0].widened()
    alpha: float = node.attr("alpha", 1.702)
    return (x * (x * alpha).apply("sigmoid")).to(node[0].dtype)


def _normalised(node: OnnxNode, x: Tensor, gamma: Tensor, beta: Tensor | None) -> list[Tensor]:
    """The result, and each row's mean and 1 over its deviation."""
    unit, mean, factor = standardize(x, [-1], node.attr("epsilon", _EPSILON))
    return [plus(unit * gamma.to(x.dtype), beta).to(gamma.dtype), mean.to(F32), factor.to(F32)]


@converts_microsoft("SkipLayerNormalization")
def skip_layer_normalization(node: OnnxNode) -> list[Tensor]:
    x = plus(plus(node[0].widened(), node[1]), node.optional(4))
    return [*_normalised(node, x, node[2], node.optional(3)), x.to(node[0].dtype)]


@converts_microsoft("SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(node: OnnxNode) -> list[Tensor]:
    x, dtype = plus(plus(node[0].widened(), node[1]), node.optional(3)), node[0].dtype
    factor = inverse_root_mean_square(x, [-1], node.attr("epsilon", _EPSILON))
    result = x * factor * node[2].to(x.dtype)
    return [result.to(dtype), node.b.full(factor.shape, 0, F32), factor.to(F32), x.to(dtype)]


@converts_microsoft("EmbedLayerNormalization")
def normalised_embeddings(node: OnnxNode) -> list[Tensor]:
    """BERT's first layer, the length of each row's mask, and the sum before normalising."""
    words = node[0]
    require(words.rank == 2, f"expected ids of [batch, sequence], found {words}")
    positions = node.optional(8) or node.b.iota(words.shape[1])
    x = plus(node[2].gather(words, 0).widened(), node[3].gather(positions, 0))
    if segments := node.optional(1):
        x = plus(x, node[4].gather(segments, 0))
    if (mask := node.optional(7)) is not None:
        lengths = mask.conform(words.shape).equals(1).to(I32).reduce("add", [1]).squeeze(1)
    else:
        lengths = node.b.full(words.shape[:1], 0, I32)
    return [_normalised(node, x, node[5], node.optional(6))[0], lengths, x.to(node[2].dtype)]
