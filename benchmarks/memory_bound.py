"""Graphs that do little arithmetic for each byte, at sizes that real models give them."""

from __future__ import annotations

import numpy as np

from benchmarks.case import Case
from fusewright.measure.layers import Layers


def elementwise_chain() -> Case:
    """A feature map is scaled and shifted by channel, gated by position, and added to another."""
    net = Layers()
    x, skip = net.input((1, 128, 112, 112)), net.input((1, 128, 112, 112))
    scale, shift = net.input((1, 128, 1, 1)), net.input((1, 128, 1, 1))
    gate = net.Sigmoid(net.input((1, 1, 112, 112)))
    y = net.Mul(net.Relu(net.Add(net.Mul(x, net.Add(scale, 1.0)), shift)), gate)
    return Case.of(net, net.Clip(net.Add(y, skip), -6.0, 6.0))


def gelu() -> Case:
    """BERT-base's feed-forward bias and activation, for 512 tokens."""
    net = Layers()
    return Case.of(net, net.gelu(net.Add(net.input((1, 512, 3072)), (3072,))))


def layer_norm_residual() -> Case:
    """BERT-base's, for 8 sequences of 384 tokens."""
    net = Layers()
    total = net.Add(net.input((8, 384, 768)), net.input((8, 384, 768)))
    return Case.of(net, net.layer_norm(total, 768))


def rms_norm() -> Case:
    """That of a decoder 4096 wide, for 512 tokens."""
    net = Layers()
    x = net.input((1, 512, 4096))
    root = net.Sqrt(net.Add(net.ReduceMean(net.Pow(x, 2.0), axes=[-1]), 1e-6))
    return Case.of(net, net.Mul(1 + 0.1 * net.random(4096), net.Mul(x, net.Div(1.0, root))))


def masked_softmax() -> Case:
    """Scores of 12 heads over 512 tokens, of which the last 112 are padding."""
    net = Layers()
    scores = net.input((1, 12, 512, 512))
    mask = net.input((np.arange(512) < 400).astype(np.float32).reshape(1, 1, 1, 512))
    bias = net.Mul(net.Sub(1.0, mask), -10000.0)
    return Case.of(net, net.Softmax(net.Add(net.Div(scores, 8.0), bias), axis=-1))


def rotary_embedding() -> Case:
    """For 32 heads of 128, and 512 tokens."""
    net = Layers()
    x = net.input((1, 32, 512, 128))
    angles = np.tile(np.outer(np.arange(512), 1e4 ** -np.linspace(0, 1, 64, False)), 2)
    cos, sin = (net.input(f(angles).astype(np.float32)) for f in (np.cos, np.sin))
    first, second = net.Slice(x, [0], [64], [-1]), net.Slice(x, [64], [128], [-1])
    rotated = net.Concat(net.Neg(second), first, axis=-1)
    return Case.of(net, net.Add(net.Mul(x, cos), net.Mul(rotated, sin)))


def swiglu() -> Case:
    """The gate between a feed-forward block's matmuls: 256 tokens, twice 5632 wide."""
    net = Layers()
    gate, value = net.Split(net.input((1, 256, 2 * 5632)), axis=-1, outputs=2)
    return Case.of(net, net.Mul(net.silu(gate), value))


def squeeze_excite() -> Case:
    """The end of a block in SE-ResNet-50's first stage, with its residual."""
    net = Layers()
    x, skip = net.input((1, 256, 56, 56)), net.input((1, 256, 56, 56))
    return Case.of(net, net.Relu(net.Add(net.squeeze_excite(x, 256, 16), skip)))


def transpose_add() -> Case:
    """A feature map becomes 3136 tokens of 384, which are added to others."""
    net = Layers()
    tokens = net.Transpose(net.input((1, 384, 3136)), perm=[0, 2, 1])
    return Case.of(net, net.Add(tokens, net.input((1, 3136, 384))))


def six_abs() -> Case:
    """Fused, it moves the same bytes as a copy."""
    net = Layers()
    y = net.input((1024, 1025, 10), name="x")
    for _ in range(6):
        y = net.Abs(y)
    return Case.of(net, y)._replace(floors={"NumPy copy": lambda *_: net.feeds["x"].copy})


GRAPHS = (
    elementwise_chain,
    gelu,
    layer_norm_residual,
    rms_norm,
    masked_softmax,
    rotary_embedding,
    swiglu,
    squeeze_excite,
    transpose_add,
)
