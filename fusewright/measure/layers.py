"""Common layers, in the ordinary ops that exporters write them with."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fusewright.measure.net import Net


class Layers(Net):
    def conv(
        self,
        x: str,
        channels: tuple[int, int],
        window: int = 1,
        stride: int = 1,
        *,
        group: int = 1,
        dilation: int = 1,
        axes: int = 2,
        bias: bool = True,
    ) -> Any:
        """From and to these `channels`, padded so that only the stride shrinks the result."""
        before, after = channels
        filters = self.weight(after, before // group, *[window] * axes)
        return self.Conv(
            x,
            filters,
            *[0.1 * self.random(after)] * bias,
            kernel_shape=[window] * axes,
            strides=[stride] * axes,
            dilations=[dilation] * axes,
            pads=[dilation * (window // 2)] * 2 * axes,
            group=group,
        )

    def conv_norm(
        self, x: str, channels: tuple[int, int], window: int = 1, stride: int = 1, group: int = 1
    ) -> Any:
        """A convolution, then BatchNormalization with a gain that makes up for a Relu."""
        scale, variance = self.rng.uniform(0.8, 1.2, (2, channels[1])).astype(np.float32)
        shift, mean = 0.1 * self.random(2, channels[1])
        y = self.conv(x, channels, window, stride, group=group, bias=False)
        return self.BatchNormalization(y, math.sqrt(2) * scale, shift, mean, variance)

    def linear(self, x: str, before: int, after: int) -> Any:
        product = self.MatMul(x, self.weight(before, after, fan_in=before))
        return self.Add(product, 0.1 * self.random(after))

    def silu(self, x: str) -> Any:
        return self.Mul(x, self.Sigmoid(x))

    def gelu(self, x: str) -> Any:
        return self.Mul(self.Mul(x, self.Add(self.Erf(self.Div(x, math.sqrt(2))), 1.0)), 0.5)

    def layer_norm(self, x: str, width: int) -> Any:
        centred = self.Sub(x, self.ReduceMean(x, axes=[-1]))
        variance = self.ReduceMean(self.Pow(centred, 2.0), axes=[-1])
        normal = self.Div(centred, self.Sqrt(self.Add(variance, 1e-5)))
        return self.Add(self.Mul(normal, 1 + 0.1 * self.random(width)), 0.1 * self.random(width))

    def squeeze_excite(self, x: str, channels: int, squeezed: int) -> Any:
        hidden = self.Relu(self.conv(self.GlobalAveragePool(x), (channels, squeezed)))
        return self.Mul(x, self.Sigmoid(self.conv(hidden, (squeezed, channels))))

    def attend(self, query: str, key: str, value: str, width: int, heads: int) -> Any:
        """Each operand is [batch, positions, width]."""

        def split(x: str, order: list[int]) -> Any:
            return self.Transpose(self.Reshape(x, [0, 0, heads, -1]), perm=order)

        scores = self.MatMul(split(query, [0, 2, 1, 3]), split(key, [0, 2, 3, 1]))
        shares = self.Softmax(self.Mul(scores, (width // heads) ** -0.5), axis=-1)
        mixed = self.Transpose(self.MatMul(shares, split(value, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return self.Reshape(mixed, [0, 0, width])

    def attention(self, x: str, width: int, heads: int) -> Any:
        """Self-attention over [batch, positions, width]."""
        query, key, value = (self.linear(x, width, width) for _ in range(3))
        return self.linear(self.attend(query, key, value, width, heads), width, width)

    def transformer_block(self, x: str, width: int, heads: int) -> Any:
        x = self.Add(x, self.attention(self.layer_norm(x, width), width, heads))
        hidden = self.gelu(self.linear(self.layer_norm(x, width), width, 4 * width))
        return self.Add(x, self.linear(hidden, 4 * width, width))
