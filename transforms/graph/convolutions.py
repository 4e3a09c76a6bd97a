"""Folding a convolution's neighbours into it, and convolutions that are matrix products."""

from __future__ import annotations

import numpy as np

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.movement import PadOp
from fusewright.dialects.graph.reductions import ConvOp, FilterOp
from fusewright.transforms.passes import Refusal
from fusewright.transforms.rules import Constant, RulePass, is_foldable, match, rule


def per_channel(value: Tensor, result: Tensor) -> Tensor | None:
    """One element for each channel of `result`, if `value` varies along nothing else."""
    shape = (1,) * (result.rank - value.rank) + value.shape
    channels = result.shape[1]
    if len(shape) != result.rank or shape[1] not in (1, channels):
        return None
    if any(size != 1 for size in (shape[0], *shape[2:])):
        return None
    return value.reshape(shape[1:2]).broadcast((channels,))


def folding_refusal(conv: FilterOp) -> Refusal | None:
    """Why nothing after this convolution can be folded into its filter and bias."""
    if not conv.result.has_one_use():
        return Refusal("the convolution's own result is also used elsewhere")
    if not all(map(is_foldable, conv.operands[1:])):
        return Refusal("the filter or the bias is not a constant")
    return None


def rescaled(b: Builder, conv: FilterOp, factor: Tensor | None, shift: Tensor | None) -> Tensor:
    """conv(x, w, bias) * factor + shift, for each channel, as one convolution."""
    x, w = b.tensor(conv.input), b.tensor(conv.filter)
    bias = None if conv.bias is None else b.tensor(conv.bias).widened()
    if factor is not None:
        groups, (first, second, *window) = conv.groups.number, w.shape
        ones = (1,) * len(window)
        if isinstance(conv, ConvOp):
            w = w.widened() * factor.reshape((first, 1, *ones))
        else:
            # A transposed filter's output channel depends on its group and its place in that.
            grouped = w.widened().reshape((groups, first // groups, second, *window))
            w = (grouped * factor.reshape((groups, 1, second, *ones))).reshape(w.shape)
        bias = bias and bias * factor
    if shift is not None:
        bias = shift if bias is None else bias + shift
    weights = (operand.to(x.dtype) for operand in (w, bias) if operand is not None)
    return b.emit(type(conv), x, *weights, **conv.properties)


def _channel_constant(b: Builder, conv: FilterOp, value: Tensor) -> Tensor | None:
    # Halves have too little range to be scaled safely, and an infinite factor does not distribute.
    safe = value.dtype in (dtypes.F32, dtypes.F64) and np.isfinite(np.asarray(value.array)).all()
    return per_channel(value, b.tensor(conv.result)) if safe and not folding_refusal(conv) else None


@rule(match("mul", match(FilterOp).named("conv"), Constant("k")))
def conv_then_scale(b: Builder, conv: FilterOp, k: Tensor) -> Tensor | None:
    """conv(x, w, b) * k -> conv(x, w * k, b * k), with a k for each channel. Changes rounding."""
    factor = _channel_constant(b, conv, k)
    return factor and rescaled(b, conv, factor, None)


@rule(match("add", match(FilterOp).named("conv"), Constant("c")))
def conv_then_shift(b: Builder, conv: FilterOp, c: Tensor) -> Tensor | None:
    """conv(x, w, b) + c -> conv(x, w, b + c), with a c for each channel. Changes rounding."""
    shift = _channel_constant(b, conv, c)
    return shift and rescaled(b, conv, None, shift)


@rule(match(ConvOp, match(PadOp, "x", Constant("value")).named("pad")).named("conv"))
def pad_then_conv(b: Builder, conv: ConvOp, pad: PadOp, x: Tensor, value: Tensor) -> Tensor | None:
    """conv(pad(x, 0)) -> conv(x) with larger pads. Exact."""
    before, after = pad.before.data, pad.after.data
    if value.array != 0 or any(amount != 0 for amount in before[:2] + after[:2]):
        return None
    # Cutting and padding again is not the sum of the two.
    if not all(map(ranges.is_nonnegative, before + after)):
        return None
    pads = tuple(map(sym.total, zip(conv.pads.data, before[2:] + after[2:])))
    properties = {**conv.properties, "pads": pads}
    return b.emit(ConvOp, x, *map(b.tensor, conv.operands[1:]), **properties)


class FoldIntoConv(RulePass):
    """Folds a zero Pad before a convolution, and constants for each channel after it, into it.

        %p = graph.pad %x, %zero before [0, 0, 1] after [0, 0, 2] : f32[1, 1, 5]
        %c = graph.conv %p, %w ... pads [0, 0] : f32[1, 2, 5]
        %k = graph.constant values [10.0, 20.0] : f32[2, 1]
        %y = graph.add %c, %k : f32[1, 2, 5]

    becomes

        %bias = graph.constant values [10.0, 20.0] : f32[2]
        %y = graph.conv %x, %w, %bias ... pads [1, 2] : f32[1, 2, 5]
    """

    name = "fold-into-conv"
    rules = (conv_then_scale, conv_then_shift, pad_then_conv)


@rule(match(ConvOp, "x", "w").named("conv"))
def whole_window(b: Builder, conv: ConvOp, x: Tensor, w: Tensor) -> Tensor | Refusal | None:
    """conv(x, w) -> flatten(x) @ flatten(w)^T, if one window covers all of x. Changes rounding."""
    if w.shape[2:] != x.shape[2:]:
        return None
    if any(pad != 0 for pad in conv.pads.data):
        return Refusal("the input is padded, so the window takes in more than the input")
    if any(size != 1 for size in conv.result.type.shape[2:]):
        return Refusal("the dilated window is larger than the input")
    groups, batch, depth = conv.groups.number, x.shape[0], sym.product(w.shape[1:])
    outputs = w.shape[0] // groups
    if groups > 1 and outputs == 1:
        return Refusal("each group has one output channel, which a depthwise kernel does faster")
    rows, columns = x.widened(), w.widened()
    if groups == 1:
        y = rows.reshape((batch, depth)) @ columns.reshape((outputs, depth)).transpose((1, 0))
    else:
        rows = rows.reshape((batch, groups, depth)).transpose((1, 0, 2))
        columns = columns.reshape((groups, outputs, depth)).transpose((0, 2, 1))
        y = (rows @ columns).transpose((1, 0, 2)).reshape((batch, w.shape[0]))
    y = y if conv.bias is None else y + b.tensor(conv.bias).widened()
    return y.to(x.dtype).reshape(conv.result.type.shape)


class ConvToMatMul(RulePass):
    """Turns a convolution whose window is its whole input into a matrix product.

        %y = graph.conv %x, %w ... : f32[n, 4, 1]

    becomes

        %rows = graph.reshape %x [n, 6] : f32[n, 6]
        %flat = graph.reshape %w [4, 6] : f32[4, 6]
        %columns = graph.transpose %flat [1, 0] : f32[6, 4]
        %p = graph.matmul %rows, %columns : f32[n, 4]
        %y = graph.reshape %p [n, 4, 1] : f32[n, 4, 1]
    """

    name = "conv-to-matmul"
    report_name = "ConvToFullyConnectionFusionPass"
    rules = (whole_window,)
