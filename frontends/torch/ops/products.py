"""Matrix products, attention and convolutions."""

from __future__ import annotations

import math

from fusewright.core.dtypes import BOOL
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.frontends.compositions.reductions import softmax
from fusewright.frontends.compositions.windows import Geometry, convolved
from fusewright.frontends.torch.call import Scalar, TorchCall, converts, per_axis
from fusewright.frontends.torch.ops.arithmetic import scaled

_TRAINING = "dropout draws from PyTorch's generator. Call `eval()` on the model"


@converts("matmul mm bmm")
def matmul(call: TorchCall, a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@converts("linear")
def linear(call: TorchCall, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = call.operand(x) @ call.operand(weight).move_axis(0, -1)
    return product + call.operand(bias) if bias else product


@converts("addmm")
def addmm(
    call: TorchCall, addend: Tensor, a: Tensor, b: Tensor, beta: Scalar, alpha: Scalar
) -> Tensor:
    product = scaled(call, call.operand(a) @ call.operand(b), alpha)
    return product if beta == 0 else product + scaled(call, addend, beta)


def _repeated_heads(x: Tensor, heads: Index) -> Tensor:
    group = heads // x.shape[-3]
    spread = x.unsqueeze(-3).broadcast((*x.shape[:-2], group, *x.shape[-2:]))
    return x if group == 1 else spread.reshape(replaced(x.shape, -3, heads))


@converts("scaled_dot_product_attention")
def attention(
    call: TorchCall,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    dropout: float,
    is_causal: bool,
    scale: Scalar | None,
    enable_gqa: bool,
) -> Tensor:
    """A query that may see no key gives zeros. The mask alone tells, so the softmax stays plain."""
    if dropout:
        raise UnsupportedError(_TRAINING)
    b, (q, k, v) = call.b, map(call.operand, (q, k, v))
    if enable_gqa:
        k, v = (_repeated_heads(x, q.shape[-3]) for x in (k, v))
    factor = 1 / call.operand(q.shape[-1]).apply("sqrt") if scale is None else call.operand(scale)
    scores = (q @ k.move_axis(-1, -2)) * factor
    if is_causal:
        scores = scores.where(b.iota(k.shape[-2]) <= b.iota(q.shape[-2]).unsqueeze(1), -math.inf)
    if mask is None:
        return softmax(scores, [-1]) @ v
    if mask.dtype == BOOL:
        scores, seen = scores.where(mask, -math.inf), mask
    else:
        scores, seen = scores + call.operand(mask), ~mask.equals(-math.inf)
    return (softmax(scores, [-1]) @ v).where(seen.reduce("max", [-1] if seen.rank else []), 0)


@converts("native_dropout")
def dropout(call: TorchCall, x: Tensor, p: float, train: bool | None) -> list[Tensor]:
    if train is not False and p:
        raise UnsupportedError(_TRAINING)
    return [x, call.b.full(x.shape, True, BOOL)]


@converts("convolution")
def convolution(
    call: TorchCall,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[Index],
    padding: list[Index],
    dilation: list[Index],
    transposed: bool,
    output_padding: list[Index],
    groups: int,
) -> Tensor:
    if not all(isinstance(n, int) for n in (*stride, *dilation, groups)):
        raise UnsupportedError("its strides, dilations and groups must be constants")
    strides, pads, dilations, extra = (
        per_axis(values, x.rank - 2) for values in (stride, padding, dilation, output_padding)
    )
    ends = [pad - more for pad, more in zip(pads, extra)] if transposed else pads
    geometry = Geometry(weight.shape[2:], strides, dilations, [*pads, *ends])
    return convolved(x, weight, bias, groups, geometry, transposed)
