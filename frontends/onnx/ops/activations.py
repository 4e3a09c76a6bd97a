"""Activations. Each is a formula in the type that its input is computed in."""

from __future__ import annotations

from collections.abc import Callable

from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import as_float, elu, gelu, leaky_relu, softplus
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts


def _shrink(x: Tensor, bias: float, lambd: float) -> Tensor:
    return (x + bias).where(x < -lambd, (x - bias).where(x > lambd, 0))


# The formula, and the attributes that it takes after the input, with their defaults.
FORMULAS: dict[str, tuple[Callable[..., Tensor], dict[str, float]]] = {
    "Celu": (lambda x, alpha: ((x / alpha).apply("expm1") * alpha).where(x < 0, x), {"alpha": 1}),
    "Elu": (elu, {"alpha": 1}),
    "HardSigmoid": (
        lambda x, alpha, beta: (x * alpha + beta).clip(0, 1),
        {"alpha": 0.2, "beta": 0.5},
    ),
    "HardSwish": (lambda x: x * (x * (1 / 6) + 0.5).clip(0, 1), {}),
    "LeakyRelu": (leaky_relu, {"alpha": 0.01}),
    "Mish": (lambda x: x * softplus(x).apply("tanh"), {}),
    "Selu": (
        lambda x, alpha, gamma: elu(x, alpha) * gamma,
        {"alpha": 1.6732632423543772, "gamma": 1.0507009873554805},
    ),
    "Shrink": (_shrink, {"bias": 0, "lambd": 0.5}),
    "Softplus": (softplus, {}),
    "Softsign": (lambda x: x / (x.apply("abs") + 1), {}),
    "Swish": (lambda x, alpha: x * (x * alpha).apply("sigmoid"), {"alpha": 1}),
    "ThresholdedRelu": (lambda x, alpha: x.where(x > alpha, 0), {"alpha": 1}),
}


@converts(*FORMULAS)
def activation(node: OnnxNode) -> Tensor:
    formula, defaults = FORMULAS[node.proto.op_type]
    attributes = (node.attr(name, default) for name, default in defaults.items())
    return formula(as_float(node[0]), *attributes).to(node[0].dtype)


@converts("Gelu")
def gelu_(node: OnnxNode) -> Tensor:
    approximate = choice(node, "approximate", "none", "none tanh") == "tanh"
    return gelu(node[0].widened(), approximate).to(node[0].dtype)


@converts("PRelu")
def prelu(node: OnnxNode) -> Tensor:
    return leaky_relu(node[0], node[1])
