"""Random ops. A draw is a hash of the seed and the element's place, so it fuses like the rest.

Each iteration of a loop draws anew. So does each run, for a node without a seed, which its output's
name and the calls that lead to it tell from other such nodes.
"""

from __future__ import annotations

import hashlib
import math

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, F32, F64, U64, DType
from fusewright.core.signature import SEED
from fusewright.core.symbolic import Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx.attributes import dtype_attr
from fusewright.frontends.onnx.node import OnnxNode, converts

# SplitMix64 (Steele, Lea and Flood, 2014): the counter's step, and each shift with its factor.
_STEP = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


def _mixed(state: Tensor) -> Tensor:
    for shift, factor in _ROUNDS:
        state = state.apply("xor", state.apply("shift_right", shift)) * factor
    return state


def _uniform(node: OnnxNode, shape: Shape, dtype: DType, stream: int = 0) -> Tensor:
    """Draws from [0, 1), with as many bits as `dtype` holds exactly."""
    seed = f"{node.attr('seed', node.scope.prefix + node.proto.output[0])!r} {stream}"
    key = int.from_bytes(hashlib.sha256(seed.encode()).digest()[:8])
    state = _mixed(node.b.iota(sym.product(shape)).reshape(shape).to(U64) * _STEP + key)
    of_run = [sym.symbol(SEED)] if node.attr("seed", None) is None else []
    for number in (*of_run, *node.scope.iterations):
        state = _mixed(state.apply("xor", node.b.scalar(number).to(U64)))
    bits = {F64: 53, dtypes.F16: 11, dtypes.BF16: 8}.get(dtype, 24)
    return state.apply("shift_right", 64 - bits).to(dtypes.arithmetic(dtype)) * 2.0**-bits


def _result_type(node: OnnxNode) -> tuple[Shape, DType]:
    like = node.optional(0)
    dtype = dtype_attr(node, "dtype", F32 if like is None else like.dtype)
    require(dtypes.is_float(dtype), f"expected a dtype of floats, found {dtypes.NAME[dtype]}")
    return tuple(node.attr("shape")) if like is None else like.shape, dtype


@converts("RandomUniform", "RandomUniformLike")
def random_uniform(node: OnnxNode) -> Tensor:
    shape, dtype = _result_type(node)
    low, high = node.attr("low", 0.0), node.attr("high", 1.0)
    draws: Tensor = _uniform(node, shape, dtype) * (high - low) + low
    return draws.to(dtype)


@converts("RandomNormal", "RandomNormalLike")
def random_normal(node: OnnxNode) -> Tensor:
    """By the Box-Muller transform."""
    shape, dtype = _result_type(node)
    u, v = (_uniform(node, shape, dtypes.arithmetic(dtype), stream) for stream in (0, 1))
    unit = ((1 - u).apply("log") * -2).apply("sqrt") * (v * math.tau).apply("cos")
    draws: Tensor = unit * node.attr("scale", 1.0) + node.attr("mean", 0.0)
    return draws.to(dtype)


@converts("Bernoulli")
def bernoulli(node: OnnxNode) -> Tensor:
    p = node[0].widened()
    return (_uniform(node, p.shape, p.dtype) < p).to(dtype_attr(node, "dtype", node[0].dtype))


@converts("Multinomial")
def multinomial(node: OnnxNode) -> Tensor:
    """Each class waits an exponential time at its own rate, and the first to finish is drawn."""
    logits = node[0].widened()
    require(logits.rank == 2, f"expected [batch, classes], found {logits}")
    shape = (logits.shape[0], node.attr("sample_size", 1), logits.shape[1])
    node.b.check([shape[2] - 1], "expected at least one class")
    # A draw of 0 would wait for ever, and tie with the classes that are impossible.
    draws = _uniform(node, shape, logits.dtype).maximum(2.0**-54)
    times = (-draws.apply("log")).apply("log") - logits.unsqueeze(1)
    first = times.equals(times.reduce("min", [2]))
    drawn = node.b.positions(shape, 2).where(first, 0).reduce("max", [2]).squeeze(2)
    return drawn.to(dtype_attr(node, "dtype", dtypes.I32))


@converts("Dropout")
def dropout(node: OnnxNode) -> list[Tensor]:
    x, b, training = node[0], node.b, node.optional(2)
    if training is None or training.known == (0,):
        return [x, b.full(x.shape, 1, BOOL if node.opset >= 10 else x.dtype)]
    wide = x.widened()
    ratio = (node.optional(1) or b.constant(0.5)).reshape(()).to(wide.dtype)
    ratio = ratio.where(training.reshape(()), 0)
    b.check_all((ratio >= 0) & (ratio < 1), "expected a ratio from 0 up to, but not, 1")
    kept = _uniform(node, x.shape, wide.dtype) >= ratio
    return [(wide / (1 - ratio)).where(kept, 0).to(x.dtype), kept]
