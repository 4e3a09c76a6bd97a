"""A model of equal layers, to see how the time of a compile grows with their number."""

from __future__ import annotations

import onnx

from fusewright.measure.layers import Layers

WIDTH, HEADS = 64, 4


def layers(count: int) -> onnx.ModelProto:
    """Small transformer blocks, each with its own weights, for any batch and length."""
    net = Layers()
    x = net.input((2, 24, WIDTH), ["batch", "length", WIDTH])
    for _ in range(count):
        x = net.transformer_block(x, WIDTH, HEADS)
    return net.model(x)
