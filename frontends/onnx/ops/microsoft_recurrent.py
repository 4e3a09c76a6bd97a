"""ONNX Runtime's quantised LSTM."""

from __future__ import annotations

from collections.abc import Sequence

from fusewright.core.dtypes import F32
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx.microsoft import converts_microsoft
from fusewright.frontends.onnx.node import OnnxNode
from fusewright.frontends.onnx.ops.recurrent import lstm
from fusewright.frontends.onnx.quantisation import centred, quantise_dynamically


def _weights(values: Tensor, scale: Tensor, zero: Tensor) -> tuple[Tensor, Tensor]:
    """The centred weights, [directions, inputs, gates], and a scale that broadcasts to them."""
    require(values.rank == 3, f"expected weights of [directions, inputs, gates], found {values}")
    scale, zero = (x.unsqueeze(*range(1, 4 - x.rank)) for x in (scale, zero))
    return centred(values, zero), scale


@converts_microsoft("DynamicQuantizeLSTM")
def dynamic_quantize_lstm(node: OnnxNode) -> Sequence[Tensor | None]:
    """The input is quantised as a whole, and each direction's hidden state at every step."""
    w, w_scale = _weights(node[1], node[8], node[9])
    r, r_scale = _weights(node[2], node[10], node[11])

    def project(x: Tensor) -> Tensor:
        values, scale, zero = quantise_dynamically(x)
        sums = centred(values, zero) @ w.unsqueeze(1)
        return sums.to(F32) * (scale * w_scale.unsqueeze(1))

    def recur(hidden: Tensor) -> Tensor:
        values, scale, zero = quantise_dynamically(hidden, kept=1)
        return (centred(values, zero) @ r).to(F32) * (scale * r_scale)

    return lstm(node, project, recur)
