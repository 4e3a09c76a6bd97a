"""Models that are wide and not deep, whose compiles should grow no faster than their width."""

from __future__ import annotations

import numpy as np
import onnx

from fusewright.measure.net import Net


def _rows(net: Net, width: int) -> str:
    return net.input((8, width), ["batch", width])


def tables(count: int) -> onnx.ModelProto:
    """A recommender: an embedding table for each feature, joined for one layer."""
    net = Net()
    ids = (net.input(np.zeros(8, np.int64), ["batch"]) for _ in range(count))
    rows = net.Concat(*(net.Gather((100 + n, 16), x) for n, x in enumerate(ids)), axis=1)
    return net.model(net.Relu(net.MatMul(rows, (16 * count, 64))))


def columns(count: int) -> onnx.ModelProto:
    """A table's columns, each scaled by itself, and joined."""
    net = Net()
    scaled = (net.Mul(net.Sub(_rows(net, 1), n / 7), 1 / (n + 2)) for n in range(count))
    return net.model(net.Concat(*scaled, axis=1))


def inputs(count: int) -> onnx.ModelProto:
    net = Net()
    return net.model(net.Sum(*(net.Tanh(_rows(net, 20)) for _ in range(count))))


def outputs(count: int) -> onnx.ModelProto:
    """A head for each task."""
    net = Net()
    x = net.Relu(_rows(net, 64))
    return net.model(*(net.Sigmoid(net.MatMul(x, (64, 4))) for _ in range(count)))


def pieces(count: int) -> onnx.ModelProto:
    net = Net()
    return net.model(*net.Split(net.Exp(_rows(net, 12 * count)), axis=1, outputs=count))


MODELS = (tables, columns, inputs, outputs, pieces)
