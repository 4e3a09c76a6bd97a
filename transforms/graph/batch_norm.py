"""Folding batch normalisation into the convolution before it, or else into two operations."""

from __future__ import annotations

from fusewright.core import dtypes
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.elementwise import BatchNormOp
from fusewright.dialects.graph.reductions import FilterOp
from fusewright.dialects.graph.values import constant_array, is_constant
from fusewright.transforms.graph.convolutions import folding_refusal, per_channel, rescaled
from fusewright.transforms.passes import Refusal
from fusewright.transforms.rules import RulePass, is_foldable, match, rule


def _refusal(norm: BatchNormOp) -> Refusal | None:
    if not all(map(is_foldable, norm.operands[1:])):
        return Refusal("the statistics are not constants")
    # The factor would be infinite, and that does not distribute over a sum.
    if (variance := constant_array(norm.variance)) is not None and not variance.all():
        return Refusal("a variance plus epsilon is zero")
    return None


def _line(b: Builder, norm: BatchNormOp, offset: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The k and c for which batch_norm(x + offset) is x * k + c."""
    wide = dtypes.arithmetic(norm.result.type.dtype)
    scale, bias, mean, variance = (b.tensor(value).to(wide) for value in norm.operands[1:])
    factor = scale / variance.apply("sqrt")
    return factor, bias - (mean if offset is None else mean - offset.to(wide)) * factor


@rule(match(BatchNormOp, match(FilterOp).named("conv")).named("norm"))
def conv_then_norm(b: Builder, conv: FilterOp, norm: BatchNormOp) -> Tensor | Refusal:
    """batch_norm(conv(x, w, b)) -> conv(x, w * k, (b - mean) * k + bias). Changes rounding."""
    return folding_refusal(conv) or _refusal(norm) or rescaled(b, conv, *_line(b, norm))


class FoldConvNorm(RulePass):
    """Folds BatchNorm into the convolution before it: grouped, depthwise and transposed too.

        %c = graph.conv %x, %w ...
        %y = graph.batch_norm %c, %scale, %bias, %mean, %variance

    becomes

        %y = graph.conv %x, %w_times_k, %bias_minus_mean_times_k ...

    Here k is scale / sqrt(variance). A filter that several convolutions share is copied.
    """

    name = "fold-conv-norm"
    report_name = "conv_bn_fuse"
    rules = (conv_then_norm,)


@rule(match(BatchNormOp, match("add", match(FilterOp).named("conv"), "c")).named("norm"))
def conv_add_norm(b: Builder, conv: FilterOp, c: Tensor, norm: BatchNormOp) -> Tensor | Refusal:
    """batch_norm(conv(x, w, b) + c) -> conv(x, w * k, (b + c - mean) * k + bias).

    It changes rounding.
    """
    if not is_constant(c.value):
        return Refusal("what is added to the convolution is not a constant")
    if (offset := per_channel(c, b.tensor(conv.result))) is None:
        return Refusal(f"the added constant {c} is not one value for each channel")
    if not norm.input.has_one_use():
        return Refusal("the sum is also used without normalisation")
    return folding_refusal(conv) or _refusal(norm) or rescaled(b, conv, *_line(b, norm, offset))


class FoldConvAddNorm(RulePass):
    """Folds BatchNorm into a convolution across an Add of a constant for each channel.

        %c = graph.conv %x, %w ...
        %a = graph.add %c, %offset
        %y = graph.batch_norm %a, %scale, %bias, %mean, %variance

    becomes

        %y = graph.conv %x, %new_w, %new_bias ...
    """

    name = "fold-conv-add-norm"
    report_name = "conv_eltwiseadd_bn_fuse"
    rules = (conv_add_norm,)


@rule(match(BatchNormOp, "x").named("norm"))
def norm_as_line(b: Builder, x: Tensor, norm: BatchNormOp) -> Tensor | None:
    """batch_norm(x) -> x * k + (bias - mean * k). Changes rounding."""
    if _refusal(norm):
        return None
    factor, shift = (part.reshape((x.shape[1], *[1] * (x.rank - 2))) for part in _line(b, norm))
    return (x.widened() * factor + shift).to(x.dtype)


class ExpandNorm(RulePass):
    """Turns a BatchNorm with constant statistics into one multiplication and one addition.

        %y = graph.batch_norm %x, %scale, %bias, %mean, %variance : f32[1, 2, 8]

    becomes

        %k = graph.constant ... : f32[2, 1]
        %c = graph.constant ... : f32[2, 1]
        %p = graph.mul %x, %k : f32[1, 2, 8]
        %y = graph.add %p, %c : f32[1, 2, 8]
    """

    name = "expand-norm"
    rules = (norm_as_line,)
