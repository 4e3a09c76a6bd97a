"""What the converters of ONNX Runtime's own domain share. Most restate an op as standard ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from onnx import helper

from fusewright.core.errors import UnsupportedError
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx import schemas
from fusewright.frontends.onnx.node import CONVERTERS, AnyConverter, OnnxNode, converts
from fusewright.frontends.onnx.values import Value

# The opset whose meaning the standard ops have, where the node does not name one.
_OPSET = 21


_WINDOW = "auto_pad dilations group kernel_shape pads strides"
_ATTENTION = "num_heads scale mask_filter_value unidirectional"
_SELF_ATTENTION = f"{_ATTENTION} do_rotary past_present_share_buffer"
_PRODUCT = "alpha transA transB"
# The onnx package has no schemas of these ops, and ONNX Runtime extends them without a new
# version. So here are the most inputs, and the attributes, that the converters were written for.
_SIGNATURES: dict[str, tuple[int | None, str]] = {
    "Attention": (7, f"{_SELF_ATTENTION} qkv_hidden_sizes rotary_embedding_dim"),
    "BiasGelu": (2, ""),
    "CDist": (2, "metric"),
    "DequantizeLinear": (3, "axis"),
    "DynamicQuantizeLSTM": (
        12,
        "activation_alpha activation_beta activations clip direction hidden_size input_forget",
    ),
    "DynamicQuantizeMatMul": (5, ""),
    "EmbedLayerNormalization": (9, "epsilon mask_index_type"),
    "FastGelu": (2, ""),
    "FusedConv": (4, f"{_WINDOW} activation activation_params"),
    "FusedGemm": (
        3,
        f"{_PRODUCT} beta activation activation_alpha activation_beta activation_gamma",
    ),
    "FusedMatMul": (2, f"{_PRODUCT} transBatchA transBatchB"),
    "GatherBlockQuantized": (4, "bits block_size gather_axis quantize_axis"),
    "GatherND": (2, ""),
    "Gelu": (1, ""),
    "GridSample": (2, "mode padding_mode align_corners"),
    "GroupQueryAttention": (
        17,
        "num_heads kv_num_heads scale softcap causal local_window_size sliding_window_cache "
        "do_rotary rotary_interleaved smooth_softmax qk_output k_quant_type v_quant_type "
        "kv_cache_bit_width qk_norm_epsilon q_norm_epsilon k_norm_epsilon",
    ),
    "Inverse": (1, ""),
    "MatMulBnb4": (3, "K N block_size quant_type training_mode transB"),
    "MatMulIntegerToFloat": (7, ""),
    "MatMulNBits": (6, "K N bits block_size accuracy_level weight_prepacked"),
    "MurmurHash3": (1, "positive seed"),
    "MultiHeadAttention": (10, _ATTENTION),
    "QAttention": (9, _SELF_ATTENTION),
    "QEmbedLayerNormalization": (18, "epsilon"),
    "QGemm": (9, _PRODUCT),
    "QLinearAdd": (8, ""),
    "QLinearAveragePool": (
        5,
        "auto_pad kernel_shape pads strides ceil_mode count_include_pad channels_last",
    ),
    "QLinearConcat": (None, "axis"),
    "QLinearConv": (9, f"{_WINDOW} channels_last"),
    "QLinearGlobalAveragePool": (5, "channels_last"),
    "QLinearLeakyRelu": (5, "alpha"),
    "QLinearMul": (8, ""),
    "QLinearSigmoid": (5, ""),
    "QLinearSoftmax": (5, "axis opset"),
    "QLinearWhere": (9, ""),
    "QuantizeLinear": (3, "axis"),
    "QuickGelu": (1, "alpha"),
    "RotaryEmbedding": (4, "num_heads interleaved rotary_embedding_dim is_packed_batching scale"),
    "SkipLayerNormalization": (5, "epsilon"),
    "SkipSimplifiedLayerNormalization": (4, "epsilon"),
    "Tokenizer": (1, "mark mincharnum pad_value separators tokenexp"),
    "TransposeMatMul": (2, _PRODUCT),
    "Trilu": (2, "upper"),
}


def converts_microsoft(*op_types: str) -> Callable[[AnyConverter], AnyConverter]:
    """`converts` for this domain. What a node has beyond its op's signature is refused."""

    def register(converter: AnyConverter) -> AnyConverter:
        def checked(node: OnnxNode) -> Value | Sequence[Value | None]:
            _require_signature(node)
            return converter(node)

        converts(*op_types, domain="com.microsoft")(checked)
        return converter

    return register


def _require_signature(node: OnnxNode) -> None:
    most, known = _SIGNATURES[node.proto.op_type]
    for name in (attribute.name for attribute in node.proto.attribute):
        if name not in known.split() and not name.startswith("_"):
            raise UnsupportedError(f"the attribute {name} is not supported")
    if most is not None and (extra := [*filter(None, node.proto.input[most:])]):
        raise UnsupportedError(f"its input {extra[0]!r} is not supported: only {most} are known")


def standard(
    node: OnnxNode,
    op_type: str,
    inputs: Sequence[Tensor | None],
    opset: int = _OPSET,
    **attributes: Any,
) -> Tensor:
    """The first result of a standard op, with `attributes` over the node's. None hides one."""
    if (schema := schemas.schema_of("", op_type, opset)) is None:
        raise UnsupportedError(f"{op_type} is not supported inside it")
    names = ["" if x is None else "input" for x in inputs]
    proto = helper.make_node(op_type, names, ["result"], **attributes)
    inherited = schema.attributes.keys() - attributes.keys()
    proto.attribute.extend(a for a in node.proto.attribute if a.name in inherited)
    scope = replace(node.scope, opsets={"": opset})
    if converter := CONVERTERS.get(("", op_type)):
        made = converter(OnnxNode(proto, list(inputs), opset, scope))
    else:
        made = scope.expand(proto, list(inputs))
    result = made[0] if isinstance(made, Sequence) else made
    assert isinstance(result, Tensor)
    return result


def plus(x: Tensor, bias: Tensor | None) -> Tensor:
    """Add an optional bias."""
    return x if bias is None else x + bias.to(x.dtype)


def refuse(node: OnnxNode, *attributes: str, **inputs: int) -> None:
    """Require these attributes to be 0 or NONE, and the inputs at these places to be absent."""
    used = [f"the attribute {name}" for name in attributes if node.attr(name, 0) not in (0, "NONE")]
    used += [f"the input {name}" for name, at in inputs.items() if node.optional(at) is not None]
    if used:
        raise UnsupportedError(f"{used[0]} is not supported")
