"""The fused ops that PyTorch's own transformer layers call in inference."""

from __future__ import annotations

import math
from typing import Any

from fusewright.core.dtypes import BOOL
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import gelu
from fusewright.frontends.compositions.movement import join_heads, split_heads
from fusewright.frontends.compositions.reductions import softmax
from fusewright.frontends.torch.call import TorchCall, converts
from fusewright.frontends.torch.ops.products import linear
from fusewright.frontends.torch.ops.reductions import layer_norm

# The `mask_type` of a mask by batch and key. The others broadcast against the scores as they are.
_OF_KEYS = 1


@converts("_native_multi_head_attention")
def multi_head_attention(
    call: TorchCall, q: Tensor, k: Tensor, v: Tensor, width: Index, heads: int, *others: Any
) -> list[Tensor]:
    """The mask marks the scores to leave out."""
    weight, bias, last_weight, last_bias, mask, _, averages, mask_type = others

    def projected(x: Tensor, part: int) -> Tensor:
        y = linear(call, x, *(w.narrow(0, part * width, width) for w in (weight, bias)))
        return split_heads(y, heads)

    factor = 1 / call.operand(width // heads).apply("sqrt")
    scores = (projected(q, 0) @ projected(k, 1).move_axis(-1, -2)) * factor
    if mask is not None:
        mask = mask.unsqueeze(1, 2) if mask_type == _OF_KEYS and mask.rank == 2 else mask
        scores = scores.where(~mask.to(BOOL), -math.inf)
    shares = softmax(scores, [-1])
    joined = join_heads(shares @ projected(v, 2))
    result = linear(call, joined, last_weight, last_bias)
    wanted = isinstance(call.result, list) and call.result[1] and len(call.result[1].shape) > 1
    return [result, shares.mean([1]).squeeze(1) if averages else shares] if wanted else [result]


@converts("_transformer_encoder_layer_fwd")
def encoder_layer(call: TorchCall, x: Tensor, width: Index, heads: int, *others: Any) -> Tensor:
    projections, (uses_gelu, norm_first, epsilon) = others[:4], others[4:7]
    norms, first, second = (others[7:9], others[9:11]), others[11:13], others[13:15]
    mask, mask_type = others[15:]

    def attend(x: Tensor) -> Tensor:
        settings = (*projections, mask, False, False, mask_type)
        return multi_head_attention(call, x, x, x, width, heads, *settings)[0]

    def feed_forward(x: Tensor) -> Tensor:
        hidden = linear(call, x, *first)
        return linear(call, gelu(hidden, False) if uses_gelu else hidden.apply("relu"), *second)

    x = call.operand(x)
    for block, (weight, bias) in zip((attend, feed_forward), norms):
        if norm_first:
            x = x + block(layer_norm(call, x, [width], weight, bias, epsilon)[0])
        else:
            x = layer_norm(call, x + block(x), [width], weight, bias, epsilon)[0]
    return x
