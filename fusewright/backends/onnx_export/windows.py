"""Convolutions and pools as ONNX nodes."""

from __future__ import annotations

import itertools
from functools import partial, reduce
from typing import Any

from xdsl.ir import SSAValue

from fusewright.backends.onnx_export.writer import GraphWriter, common_type, convert, unsupported
from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, F64, I32, U8, DType
from fusewright.core.symbolic import Shape
from fusewright.dialects.graph.reductions import ConvOp, ConvTransposeOp, PoolOp, WindowOp
from fusewright.terms.intervals import Interval


def _geometry(op: WindowOp, pads: Shape | None) -> dict[str, Any]:
    return {"strides": op.strides.numbers, "dilations": op.dilations.numbers, "pads": pads}


def _as_attribute(pads: Shape) -> Shape | None:
    return pads if all(isinstance(pad, int) and pad >= 0 for pad in pads) else None


def _padded(g: GraphWriter, x: str, pads: Shape, value: float, dtype: DType) -> str:
    rank = len(pads) // 2
    amounts = g.vector((0, 0, *pads[:rank], 0, 0, *pads[rank:]))
    return g.node("Pad", x, amounts, g.constant(value, dtype))


def _with_bias(g: GraphWriter, op: ConvOp | ConvTransposeOp, made: str, dtype: DType) -> str:
    if op.bias is not None:
        channels, *sizes = op.result.type.shape[1:]
        bias = g.reshape(g.as_type(op.bias, dtype), (channels, *[1] * len(sizes)))
        made = g.node("Add", made, bias)
    return g.cast(made, dtype, op.result.type.dtype)


@convert.register
def _conv(op: ConvOp, g: GraphWriter) -> str:
    wide, pads = common_type(op.input), _as_attribute(op.pads.data)
    x, *weights = (g.as_type(value, wide) for value in op.operands)
    x = x if pads else _padded(g, x, op.pads.data, 0, wide)
    attributes = _geometry(op, pads) | {"group": op.groups.number}
    if dtypes.is_float(wide):
        return g.cast(g.node("Conv", x, *weights, **attributes), wide, op.result.type.dtype)
    products = []
    for (a, a_sign), (b, b_sign) in itertools.product(
        _bytes(g, op, op.input, x), _bytes(g, op, op.filter, weights[0])
    ):
        product = g.node("ConvInteger", a, b, **attributes)
        products.append(product if a_sign == b_sign else g.node("Neg", product))
    return _with_bias(g, op, reduce(partial(g.node, "Add"), products), I32)


def _bytes(g: GraphWriter, op: ConvOp, value: SSAValue, name: str) -> list[tuple[str, int]]:
    """An integer tensor's positive and negative parts as bytes, which ConvInteger needs."""
    interval = g.intervals()[value]
    if common_type(value) != I32 or not interval.within(Interval(-255, 255)):
        raise unsupported(op, "a convolution of integers wider than bytes")
    parts = [(name, 1), *([(g.node("Neg", name), -1)] if interval.low < 0 else [])]
    return [(g.cast(g.node("Max", x, g.constant(0, I32)), I32, U8), sign) for x, sign in parts]


@convert.register
def _conv_transpose(op: ConvTransposeOp, g: GraphWriter) -> str:
    if not dtypes.is_float(wide := common_type(op.input)):
        raise unsupported(op, "a transposed convolution of integers")
    pads, operands = _as_attribute(op.pads.data), (g.as_type(x, wide) for x in op.operands[:2])
    made = g.node("ConvTranspose", *operands, group=op.groups.number, **_geometry(op, pads))
    made = made if pads else _padded(g, made, tuple(-pad for pad in op.pads.data), 0, wide)
    return _with_bias(g, op, made, wide)


@convert.register
def _pool(op: PoolOp, g: GraphWriter) -> str:
    kind, window, dtype = op.kind.data, op.window.data, op.result.type.dtype
    is_float = dtypes.is_float(dtype)
    if kind == "mul" or sym.symbols(*window) or (kind == "add" and not is_float):
        raise unsupported(op, f"this pool, which folds {op.window.spell()} with {kind},")
    wide = common_type(op.input) if is_float else F32 if dtype.itemsize < 4 else F64
    x = g.as_type(op.input, wide)
    x = g.node("Neg", x) if kind == "min" else x
    pads = _as_attribute(op.pads.data)
    if not pads or any(sym.estimate(pad - size) >= 0 for pad, size in zip(pads, window * 2)):
        pads, x = None, _padded(g, x, op.pads.data, 0 if kind == "add" else -float("inf"), wide)
    attributes = _geometry(op, pads) | {"kernel_shape": window}
    if kind == "add":
        mean = g.node("AveragePool", x, count_include_pad=1, **attributes)
        made = g.node("Mul", mean, g.constant(sym.product(window), wide))
    else:
        made = g.node("MaxPool", x, **attributes)
    return g.cast(g.node("Neg", made) if kind == "min" else made, wide, dtype)
