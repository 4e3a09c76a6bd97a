"""Published architectures, built or downloaded without a training framework."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Mapping
from importlib import import_module
from itertools import count, takewhile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx

from benchmarks import bidaf
from benchmarks.case import Case
from fusewright.core.dtypes import Array
from fusewright.frontends import hub
from fusewright.measure import peers
from fusewright.measure.layers import Layers

_IMAGE = (1, 3, 224, 224)
_MINILM = "hf:Xenova/all-MiniLM-L6-v2/onnx"


def _resnet(weights: Mapping[str, Array]) -> Case:
    """The depth and the kind of block are read off the weights' names."""
    net = Layers()

    def normed(x: str, conv: str, norm: str, stride: int) -> Any:
        filters = weights[f"{conv}.weight"]
        window = filters.shape[-1]
        y = net.Conv(x, filters, strides=[stride] * 2, pads=[window // 2] * 4, name=conv)
        parts = ("weight", "bias", "running_mean", "running_var")
        return net.BatchNormalization(y, *(weights[f"{norm}.{p}"] for p in parts), name=norm)

    def block(x: str, name: str, stride: int) -> Any:
        depth = 3 if f"{name}.conv3.weight" in weights else 2
        y = x
        for n in range(1, depth + 1):
            # The first 3x3 convolution has the stride.
            y = normed(y, f"{name}.conv{n}", f"{name}.bn{n}", stride if n == depth - 1 else 1)
            y = y if n == depth else net.Relu(y)
        if f"{name}.downsample.0.weight" in weights:
            x = normed(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return net.Relu(net.Add(y, x))

    x = net.Relu(normed(net.input(_IMAGE, name="x"), "conv1", "bn1", 2))
    x = net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        names = (f"layer{stage}.{n}" for n in count())
        for n, name in enumerate(takewhile(lambda b: f"{b}.conv1.weight" in weights, names)):
            x = block(x, name, 2 if stage > 1 and n == 0 else 1)
    features = net.Flatten(net.GlobalAveragePool(x))
    return Case.of(net, net.Gemm(features, weights["fc.weight"], weights["fc.bias"], transB=1))


def _weights(repository: str) -> Mapping[str, Array]:
    from safetensors.numpy import load_file

    return load_file(hub.download(f"hf:{repository}/model.safetensors"))


def resnet18() -> Case:
    return _resnet(_weights("timm/resnet18.a1_in1k"))


def resnet50() -> Case:
    return _resnet(_weights("timm/resnet50.a1_in1k"))


def _quantised_resnet50(style: str) -> Case:
    """By ONNX Runtime's quantiser, with unsigned activations and a scale for each channel."""
    peers.load("onnxruntime")
    tools, case = import_module("onnxruntime.quantization"), resnet50()
    samples = iter([case.feeds])
    with tempfile.TemporaryDirectory() as folder:
        ready, done = Path(folder, "ready.onnx"), Path(folder, "done.onnx")
        tools.quant_pre_process(case.model, ready, skip_symbolic_shape=True)
        tools.quantize_static(
            ready,
            done,
            SimpleNamespace(get_next=lambda: next(samples, None)),
            tools.QuantFormat[style],
            per_channel=True,
            activation_type=tools.QuantType.QUInt8,
        )
        return Case(onnx.load(done), case.feeds)


def resnet50_qdq() -> Case:
    return _quantised_resnet50("QDQ")


def resnet50_qoperator() -> Case:
    return _quantised_resnet50("QOperator")


def dinov2() -> Case:
    """DINOv2-small, on 16 x 16 patches."""
    weights, net = _weights("facebook/dinov2-small"), Layers()
    width, heads, patch = 384, 6, 14

    def of(name: str) -> tuple[Array, Array]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def linear(x: str, name: str) -> Any:
        matrix, bias = of(name)
        return net.Add(net.MatMul(x, matrix.T.copy()), bias)

    def norm(x: str, name: str) -> Any:
        return net.LayerNormalization(x, *of(name), epsilon=1e-6)

    def tokens(image: str) -> Any:
        return net.Transpose(net.Reshape(image, [0, width, -1]), perm=[0, 2, 1])

    def attention(x: str, name: str) -> Any:
        q, k, v = (linear(x, f"{name}.attention.{part}") for part in ("query", "key", "value"))
        return linear(net.attend(q, k, v, width, heads), f"{name}.output.dense")

    places = weights["embeddings.position_embeddings"]
    grid = places[0, 1:].T.reshape(1, width, *[math.isqrt(places.shape[1])] * 2).copy()
    grid = net.Resize(grid, "", "", [1, width, *(n // patch for n in _IMAGE[2:])], mode="cubic")
    x = net.input(_IMAGE, name="x")
    x = net.Conv(x, *of("embeddings.patch_embeddings.projection"), strides=[patch] * 2)
    batch = net.Concat(net.Shape(x, end=1), [1, 1], axis=0)
    first = net.Expand(weights["embeddings.cls_token"] + places[:, :1], batch)
    x = net.Concat(first, net.Add(tokens(x), tokens(grid)), axis=1)
    for name in takewhile(
        lambda b: f"{b}.norm1.bias" in weights, (f"encoder.layer.{n}" for n in count())
    ):
        mixed = attention(norm(x, f"{name}.norm1"), f"{name}.attention")
        x = net.Add(net.Mul(mixed, weights[f"{name}.layer_scale1.lambda1"]), x)
        hidden = net.gelu(linear(norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        hidden = linear(hidden, f"{name}.mlp.fc2")
        x = net.Add(net.Mul(hidden, weights[f"{name}.layer_scale2.lambda1"]), x)
    return Case.of(net, norm(x, "layernorm"))


def mobilenet_v2() -> Case:
    """The published architecture, with seeded weights."""
    net = Layers()

    def relu6(x: str) -> Any:
        return net.Clip(x, 0.0, 6.0)

    x, channels = relu6(net.conv_norm(net.input(_IMAGE, name="x"), (3, 32), 3, 2)), 32
    for expansion, width, blocks, first_stride in (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ):
        for n in range(blocks):
            wide = channels * expansion
            y = x if expansion == 1 else relu6(net.conv_norm(x, (channels, wide)))
            y = relu6(net.conv_norm(y, (wide, wide), 3, 1 if n else first_stride, group=wide))
            y = net.conv_norm(y, (wide, width))
            x, channels = net.Add(x, y) if n else y, width
    features = net.Flatten(net.GlobalAveragePool(relu6(net.conv_norm(x, (channels, 1280)))))
    return Case.of(net, net.Gemm(features, net.weight(1000, 1280), (1000,), transB=1))


def sentences(batch: int = 1, length: int = 128) -> dict[str, Array]:
    """BERT's inputs: random words between the tokens for a start and an end."""
    ids = np.random.default_rng(0).integers(1996, 29000, (batch, length))
    ids[:, 0], ids[:, -1] = 101, 102
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def minilm() -> Case:
    return Case(hub.download(f"{_MINILM}/model.onnx"), sentences())


def minilm_int8() -> Case:
    return Case(hub.download(f"{_MINILM}/model_quantized.onnx"), sentences())


def bidaf_rebuild() -> Case:
    """The published architecture, quantised, with seeded weights."""
    return Case(bidaf.build(), bidaf.feeds(context=300, query=12))


# The cases that have their makers' weights. Every other built-in case is synthetic.
WITH_REAL_WEIGHTS = (
    resnet18,
    resnet50,
    minilm,
    dinov2,
    minilm_int8,
    resnet50_qdq,
    resnet50_qoperator,
)
