"""Repacking the filters of grouped convolutions."""

from __future__ import annotations

import numpy as np

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.dialects import program
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.movement import ReshapeOp, TransposeOp
from fusewright.dialects.graph.reductions import ConvOp, ConvTransposeOp
from fusewright.dialects.graph.values import ConstantOp, weight_name
from fusewright.transforms.graph.conv_transpose import as_convolutions
from fusewright.transforms.passes import Refusal
from fusewright.transforms.rules import RulePass, is_foldable, match, rule

# Output channels. Groups with fewer are summed side by side, not as a matrix product each.
NARROW_GROUP = 4


@rule(match(ConvTransposeOp).named("op"))
def transposed_groups(b: Builder, op: ConvTransposeOp) -> Tensor | Refusal | None:
    """conv_transpose(x, w[group, in, out]) -> conv(x, w[out, in]) by phases. Changes rounding."""
    return as_convolutions(b, op) if op.groups.number > 1 else None


@rule(match(ConvOp, "x", "w").named("conv"))
def block_diagonal(b: Builder, conv: ConvOp, x: Tensor, w: Tensor) -> Tensor | Refusal | None:
    """conv(x, w, groups) -> conv(x, block_diagonal(w)), on integers. Exact."""
    groups, (channels, inputs, *window) = conv.groups.number, w.shape
    if groups == 1 or inputs == 1 or sym.symbols(*w.shape):
        return None
    if sym.estimate(channels) > program.target_of(conv).lanes:
        return None  # One vector has to hold all output channels, or the zeros cost time.
    if dtypes.is_float(w.dtype):
        return Refusal("zeros in a dense filter would turn another group's infinity into NaN")
    if not is_foldable(w.value):
        return Refusal("the filter is not a constant")
    own = np.eye(groups, dtype=w.dtype).repeat(sym.estimate(channels) // groups, axis=0)
    blocks = w.unsqueeze(1) * b.constant(own.reshape(*own.shape, 1, *[1] * len(window)))
    dense = blocks.reshape((channels, groups * inputs, *window))
    properties = {**conv.properties, "groups": 1}
    return b.emit(ConvOp, x, dense, *map(b.tensor, conv.operands[2:]), **properties)


class UngroupFilters(RulePass):
    """Takes filters from grouped packing back to a plain convolution's.

        %w = graph.constant values [1, 2, 3, 4] : i32[2, 2, 1]
        %y = graph.conv %x, %w groups 2 ...

    becomes

        %w = graph.constant values [1, 2, 0, 0, 0, 0, 3, 4] : i32[2, 4, 1]
        %y = graph.conv %x, %w groups 1 ...

    A grouped ConvTranspose holds its filter group by group, inputs first: it gets the plain
    [outputs, inputs] order. An integer convolution whose groups together fill at most one vector
    gets one dense filter.
    """

    name = "ungroup-filters"
    report_name = "TransdataFzg2FzFusionPass"
    rules = (transposed_groups, block_diagonal)


@rule(match(ConvOp, "x", "w").named("conv"))
def kernel_order(b: Builder, conv: ConvOp, x: Tensor, w: Tensor) -> Tensor | Refusal | None:
    """conv(x, w, groups) -> conv(x, reshape(transpose(packed w)), groups). Exact."""
    groups, constant = conv.groups.number, w.value.owner
    is_packed = isinstance(constant, ReshapeOp) and is_foldable(w.value)
    if groups == 1 or is_packed:
        return None
    if not isinstance(constant, ConstantOp):
        return Refusal("the filter is not a constant, so each run packs it")
    plain = constant.array()
    outputs = len(plain) // groups
    grouped = plain.reshape(groups, outputs, *plain.shape[1:])
    depth = (*range(3, grouped.ndim), 2)
    order = (*depth, 0, 1) if outputs < NARROW_GROUP else (0, *depth, 1)
    packed = b.constant(grouped.transpose(order).copy(), name=weight_name(constant))
    # Fusion turns these two into the indices of the kernel's read. `emit` would fold them.
    back = b.insert(TransposeOp.of(packed.value, perm=[*map(order.index, range(len(order)))]))
    view = b.insert(ReshapeOp.of(back.result, shape=plain.shape)).result
    new = ConvOp.of(x.value, view, *conv.operands[2:], **conv.properties)
    return b.tensor(b.insert(new).result)


class GroupFilters(RulePass):
    """Stores the constant filter of a grouped convolution in the order that its kernel reads.

        %w = graph.constant values [0, 1, 2, 3, 4, 5] : i32[2, 1, 3]
        %y = graph.conv %x, %w groups 2 ...

    becomes

        %packed = graph.constant values [0, 3, 1, 4, 2, 5] : i32[3, 1, 2, 1]
        %back = graph.transpose %packed [2, 3, 1, 0] : i32[2, 1, 1, 3]
        %w = graph.reshape %back [2, 1, 3] : i32[2, 1, 3]
        %y = graph.conv %x, %w groups 2 ...

    The order is [group, window, inputs, outputs] or, for depthwise and other narrow groups, which
    lie side by side in a vector, [window, inputs, group, outputs]. Exact.
    """

    name = "group-filters"
    report_name = "TransdataFz2FzgFusionPass"
    rules = (kernel_order,)
