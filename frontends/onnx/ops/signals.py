"""Fourier transforms and the mel filter bank."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, F64
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.frontends.compositions.signals import fourier
from fusewright.frontends.onnx import axes as fed
from fusewright.frontends.onnx.attributes import dtype_attr
from fusewright.frontends.onnx.node import OnnxNode, converts


def _size(x: Tensor) -> Index:
    return x.builder.extents(x.reshape(()))[0]


@converts("DFT")
def dft(node: OnnxNode) -> Tensor:
    x, b = node[0], node.b
    inverse, onesided = node.attr("inverse", 0), node.attr("onesided", 0)
    require(x.rank >= 2, f"expected a signal and an axis for its parts, found {x}")

    def along_last(signal: Tensor) -> Tensor:
        default = 2 * (signal.shape[-2] - 1) if inverse and onesided else signal.shape[-2]
        length = _size(node[1]) if node.optional(1) else sym.maximum(default, 0)
        return fourier(signal, length, inverse, onesided)

    if not fed.is_fed(node.optional(2)):
        given = node.numbers("axis", 2, [-2]) if node.opset >= 20 else [node.attr("axis", 1)]
        axis = x.axis(given[0])
        require(axis < x.rank - 1, "the last axis holds the parts, and cannot be transformed")
        return along_last(x.move_axis(axis, -2)).move_axis(-2, axis)
    chosen = fed.flags(node[2], x.rank).narrow(0, 0, x.rank - 1)
    b.check_all(
        chosen.reduce("max", [0]), "the last axis holds the parts, and cannot be transformed"
    )
    sizes, places = b.sizes(x.shape[:-1]), b.iota(x.rank - 1)
    place = places.where(chosen, 0).reduce("add", [0])
    outer, samples, inner = (
        b.indices(sizes.where(side, 1).reduce("mul", [0]), signed=False)[0]
        for side in (places < place, chosen, places > place)
    )
    # The signal may turn out to be short, and short ones are transformed in f64.
    signal = x.to(F64).reshape((outer, samples, inner, x.shape[-1]))
    result = along_last(signal.move_axis(1, 2)).to(x.dtype)
    shape = b.indices(b.scalar(result.shape[2]).where(chosen, sizes), signed=False)
    return result.move_axis(2, 1).reshape((*shape, result.shape[-1]))


@converts("STFT")
def stft(node: OnnxNode) -> Tensor:
    x, window, step = node[0].widened(), node.optional(2), _size(node[1])
    x = x.unsqueeze(2) if x.rank == 2 else x
    require(x.rank == 3, f"expected [batch, samples, 1 or 2], found {x}")
    node.b.check([step - 1], "expected a positive frame_step")
    length = window.size if window else _size(node[3]) if node.optional(3) else x.shape[1]
    if window and node.optional(3):
        node.b.check_equal(_size(node[3]), length, f"expected a frame_length of {length}")
    count = sym.maximum((x.shape[1] - length) // step + 1, 0)
    shape = replaced(x.shape, 1, count, length)
    frames = x.reindex(shape, lambda n, frame, i, part: (n, frame * step + i, part))
    frames = frames * window.widened().along(0, 2) if window else frames
    return fourier(frames, length, onesided=node.attr("onesided", 1)).to(node[0].dtype)


@converts("MelWeightMatrix")
def mel_weight_matrix(node: OnnxNode) -> Tensor:
    """Triangles whose corners are evenly spaced in log(1 + hertz / 700)."""
    b, count, length = node.b, _size(node[0]), _size(node[1])
    rate, low, high = (node[place].reshape(()).to(F64) for place in (2, 3, 4))
    low, high = ((hertz / 700).apply("log1p") for hertz in (low, high))
    mels = b.iota(count + 2).to(F64) * ((high - low) / b.scalar(count + 2, F64)) + low
    corners = (mels.apply("expm1") * 700 * b.scalar(length + 1, F64) / rate).apply("floor")
    left, peak, right = (corners.narrow(0, first, count) for first in range(3))
    bins = b.iota(length // 2 + 1).to(F64).along(0, 2)
    slopes = ((bins - left) / (peak - left).maximum(1)).where(
        bins < peak, (right - bins) / (right - peak).maximum(1)
    )
    weights = slopes.maximum(0).where(~bins.equals(peak), 1)
    return weights.to(dtype_attr(node, "output_datatype", F32))
