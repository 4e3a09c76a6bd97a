"""Normalisations. Halves are widened first, so their statistics are in f32."""

from __future__ import annotations

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.elementwise import BatchNormOp
from fusewright.frontends.compositions.reductions import (
    inverse_root_mean_square,
    moments,
    standardize,
)
from fusewright.frontends.compositions.windows import Geometry, pooled
from fusewright.frontends.onnx.attributes import dtype_attr
from fusewright.frontends.onnx.node import OnnxNode, converts

_EPSILON = 1e-5


def _stashed(node: OnnxNode) -> Tensor:
    """The input, in the type of its statistics: its `stash_type`, if that is the wider."""
    is_double = dtype_attr(node, "stash_type", dtypes.F32) == dtypes.F64
    return node[0].to(dtypes.F64) if is_double else node[0].widened()


def _require_channels(x: Tensor) -> None:
    require(x.rank >= 2, f"expected a batch axis and a channel axis, found {x}")


def _per_channel(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    scale, bias = (y.to(x.dtype).conform(x.shape[1:2]).along(1, x.rank) for y in (scale, bias))
    return x * scale + bias


@converts("BatchNormalization")
def batch_normalization(node: OnnxNode) -> list[Tensor]:
    x = node[0]
    if x.rank == 1 or not node.attr("spatial", 1):
        x = x.reshape((x.shape[0], sym.product(x.shape[1:])))
    _require_channels(x)
    scale, bias, mean, variance = (
        node[place].reshape((node[place].size,)).conform(x.shape[1:2]) for place in range(1, 5)
    )
    running = []
    if node.attr("training_mode", 0):
        momentum, old = node.attr("momentum", 0.9), (mean, variance)
        _, *found = moments(x.widened(), [0, *range(2, x.rank)])
        mean, variance = (moment.reshape(x.shape[1:2]) for moment in found)
        for before, now in zip(old, (mean, variance)):
            mixed = before.to(now.dtype) * momentum + now * (1 - momentum)
            running.append(mixed.to(before.dtype))
    variance = variance.widened() + node.attr("epsilon", _EPSILON)
    result = node.b.emit(BatchNormOp, x, scale, bias, mean, variance)
    return [result.reshape(node[0].shape), *running]


@converts("InstanceNormalization")
def instance_normalization(node: OnnxNode) -> Tensor:
    _require_channels(x := node[0])
    unit, _, _ = standardize(x.widened(), range(2, x.rank), node.attr("epsilon", _EPSILON))
    return _per_channel(unit, node[1], node[2]).to(x.dtype)


@converts("GroupNormalization")
def group_normalization(node: OnnxNode) -> Tensor:
    _require_channels(x := node[0])
    groups = node.attr("num_groups")
    require(groups > 0, f"expected a positive num_groups, found {groups}")
    grouped = _stashed(node).reshape((x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    unit, _, _ = standardize(grouped, range(2, grouped.rank), node.attr("epsilon", _EPSILON))
    # Before opset 21, there is one scale and one bias for each group.
    scaled = _per_channel(unit.reshape(x.shape) if node.opset >= 21 else unit, node[1], node[2])
    return scaled.reshape(x.shape).to(x.dtype)


def _trailing_axes(node: OnnxNode) -> range:
    return range(node[0].axis(node.attr("axis", -1)), node[0].rank)


@converts("LayerNormalization")
def layer_normalization(node: OnnxNode) -> list[Tensor]:
    unit, mean, scale = standardize(
        _stashed(node), _trailing_axes(node), node.attr("epsilon", _EPSILON)
    )
    result = unit * node[1].to(unit.dtype)
    if bias := node.optional(2):
        result = result + bias.to(unit.dtype)
    stash = dtype_attr(node, "stash_type", dtypes.F32)
    return [result.to(node[0].dtype), mean.to(stash), scale.to(stash)]


@converts("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(node: OnnxNode) -> list[Tensor]:
    """The second name is ONNX Runtime's, in the standard domain. It gives the factor too."""
    x, stash = _stashed(node), dtype_attr(node, "stash_type", dtypes.F32)
    factor = inverse_root_mean_square(x, _trailing_axes(node), node.attr("epsilon", _EPSILON))
    return [(x * factor * node[1].to(x.dtype)).to(node[1].dtype), factor.to(stash)]


@converts("MeanVarianceNormalization")
def mean_variance_normalization(node: OnnxNode) -> Tensor:
    """`across_channels` and `normalize_variance` are ONNX Runtime's, from before opset 9."""
    x = node[0]
    axes = node.attr("axes", [0, 1, 2, 3] if node.attr("across_channels", 0) else [0, 2, 3])
    centred, _, variance = moments(x.widened(), axes or range(x.rank))
    if not node.attr("normalize_variance", 1):
        return centred.to(x.dtype)
    deviation: Tensor = variance.apply("sqrt") + node.attr("epsilon", 1e-9)
    return (centred / deviation).to(x.dtype)


@converts("LpNormalization")
def lp_normalization(node: OnnxNode) -> Tensor:
    x, axes, p = node[0].widened(), [node.attr("axis", -1)], node.attr("p", 2)
    require(p in (1, 2), f"expected p to be 1 or 2, found {p}")
    total = (x.apply("abs") if p == 1 else x * x).reduce("add", axes)
    norm = total if p == 1 else total.apply("sqrt")
    return (x / norm).where(~norm.equals(0), 0).to(node[0].dtype)


@converts("LRN")
def local_response_normalization(node: OnnxNode) -> Tensor:
    _require_channels(x := node[0].widened())
    size, ones, zeros = node.attr("size"), (1,) * (x.rank - 2), (0,) * (x.rank - 2)
    require(size > 0, f"expected a positive size, found {size}")
    # With a new axis in front, the channels are the first axis that a pool slides along.
    pads = ((size - 1) // 2, *zeros, size // 2, *zeros)
    geometry = Geometry((size, *ones), (1, *ones), (1, *ones), pads)
    sums = pooled((x * x).unsqueeze(0), "add", geometry).squeeze(0)
    base: Tensor = sums * (node.attr("alpha", 1e-4) / size) + node.attr("bias", 1.0)
    if (beta := node.attr("beta", 0.75)) == 0.75:
        root = base.apply("sqrt")
        return (x / (root * root.apply("sqrt"))).to(node[0].dtype)
    return (x / base.apply("pow", beta)).to(node[0].dtype)
