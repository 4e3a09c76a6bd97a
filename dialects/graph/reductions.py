"""Ops that fold many elements into one: reductions, windows and contractions."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, opt_prop_def, prop_def

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.attributes import IndexAttr, IndicesAttr, TensorType, WordAttr, tensor_type
from fusewright.dialects.base import require, require_one_of
from fusewright.dialects.graph.indexed import (
    IndexedOp,
    axes_of,
    broadcast_element,
    broadcast_shape,
    element_of,
    require_axis,
    require_one_dtype,
)
from fusewright.dialects.graph.lists import ListOp, Numbers, from_start
from fusewright.terms import primitives
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term


def require_combinable(kind: str, dtype: dtypes.DType) -> None:
    require_one_of(kind, ("max", "min") if dtype == dtypes.BOOL else ("add", "mul", "max", "min"))


def _require_numbers(tensor: TensorType) -> None:
    require(tensor.dtype != dtypes.BOOL, f"expected numbers, found {tensor.spell()}")


@irdl_op_definition
class ReduceOp(ListOp):
    """Folds `axes` with add, mul, max or min, or integers with `and`. They stay, with size 1.

    In a list in their place, an axis may count from the end.
    """

    name = "graph.reduce"
    UNLABELLED: ClassVar = ("kind",)
    SPELLED: ClassVar = ("axes",)
    input = operand_def(TensorType)
    kind = prop_def(WordAttr)
    own_axes = opt_prop_def(IndicesAttr, prop_name="axes")

    @property
    def axes(self) -> IndicesAttr:
        return self.spelled("axes")

    @staticmethod
    def spell_out(shape: Shape, given: Sequence[Numbers], holds: str | None) -> Sequence[Shape]:
        return [tuple(sorted(from_start(given[0], len(shape))))]

    def infer(self) -> TensorType:
        tensor, axes = tensor_type(self.input), self.axes.numbers
        if self.kind.data != "and" or not dtypes.is_integer(tensor.dtype):
            require_combinable(self.kind.data, tensor.dtype)
        for axis in axes:
            require_axis(axis, tensor.shape)
        require(len(set(axes)) == len(axes), f"expected distinct axes, found {list(axes)}")
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(tensor.shape))
        return TensorType.of(tensor.dtype, shape)

    def element(self, at: Shape) -> Term:
        every = axes_of(tensor_type(self.input).shape, "k")
        folded = {axis: every[axis] for axis in sorted(self.axes.numbers)}
        x = element_of(self.input, (folded[n].at if n in folded else i for n, i in enumerate(at)))
        return T.reduce(self.kind.data, folded.values(), x.widened()).to(x.dtype)


@irdl_op_definition
class MatMulOp(IndexedOp):
    """[..., m, k] times [..., k, n]. The leading axes broadcast."""

    name = "graph.matmul"
    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)

    def infer(self) -> TensorType:
        require_one_dtype(self.operands)
        a, b = tensor_type(self.lhs), tensor_type(self.rhs)
        _require_numbers(a)
        fits = min(len(a.shape), len(b.shape)) >= 2 and a.shape[-1] == b.shape[-2]
        require(fits, f"expected [..., m, k] and [..., k, n], found {a.spell()} and {b.spell()}")
        batch = broadcast_shape([a.shape[:-2], b.shape[:-2]])
        return TensorType.of(a.dtype, (*batch, a.shape[-2], b.shape[-1]))

    def element(self, at: Shape) -> Term:
        *batch, m, n = at
        k = Axis("k0", tensor_type(self.lhs).shape[-1])
        a = broadcast_element(self.lhs, (*batch, m, k.at))
        b = broadcast_element(self.rhs, (*batch, k.at, n))
        return T.reduce("add", [k], a.widened() * b.widened()).to(a.dtype)


class WindowOp(IndexedOp, ABC):
    """Slides a window over an [N, C, ...] input. `pads` has all starts, then all ends."""

    strides = prop_def(IndicesAttr)
    dilations = prop_def(IndicesAttr)
    pads = prop_def(IndicesAttr)

    def geometry(self, window: Shape) -> list[tuple[Index, Index, int, Index]]:
        """For each spatial axis: the input's size, the window's span, the stride, the padding."""
        sizes, rank = tensor_type(self.operands[0]).shape[2:], len(window)
        strides, dilations, pads = self.strides.numbers, self.dilations.numbers, self.pads.data
        counts = (len(sizes), len(strides), len(dilations), len(pads) / 2)
        require(
            rank and all(count == rank for count in counts),
            f"expected sizes, strides, dilations and pads for a window of {rank} axes, found "
            f"{list(sizes)}, {list(strides)}, {list(dilations)} and {list(pads)}",
        )
        steps = strides + dilations
        require(min(steps) > 0, f"expected positive strides and dilations, found {list(steps)}")
        return [
            (sizes[n], (window[n] - 1) * dilations[n] + 1, strides[n], pads[n] + pads[rank + n])
            for n in range(rank)
        ]

    def output_sizes(self, window: Shape) -> Shape:
        return tuple(
            sym.maximum((size + padding - span) // stride + 1, 0)
            for size, span, stride, padding in self.geometry(window)
        )

    def taps(self, at: Shape, window: tuple[Axis, ...]) -> tuple[Shape, Guard]:
        """Where one tap of the window lies in the input, and when that is inside it."""
        sizes, rank = tensor_type(self.operands[0]).shape[2:], len(window)
        parts = zip(at, window, self.strides.data, self.dilations.data, self.pads.data)
        index = tuple(i * stride + k.at * dilation - pad for i, k, stride, dilation, pad in parts)
        margins = [
            *zip(index, self.pads.data[:rank]),
            *((size - 1 - i, pad) for i, size, pad in zip(index, sizes, self.pads.data[rank:])),
        ]
        return index, tuple(margin for margin, pad in margins if not ranges.is_nonnegative(-pad))


@irdl_op_definition
class PoolOp(WindowOp):
    """Folds each window with add, mul, max or min. Padding takes no part."""

    name = "graph.pool"
    UNLABELLED: ClassVar = ("kind",)
    input = operand_def(TensorType)
    kind = prop_def(WordAttr)
    window = prop_def(IndicesAttr)

    def infer(self) -> TensorType:
        tensor = tensor_type(self.input)
        require_combinable(self.kind.data, tensor.dtype)
        fits = not any(ranges.is_nonnegative(-size) for size in self.window.data)
        require(fits, f"expected a window of positive sizes, found {self.window.spell()}")
        sizes = self.output_sizes(self.window.data)
        return TensorType.of(tensor.dtype, tensor.shape[:2] + sizes)

    def element(self, at: Shape) -> Term:
        window = axes_of(self.window.data, "k")
        index, guard = self.taps(at[2:], window)
        x = element_of(self.input, at[:2] + index, guard)
        wide = x.widened()
        neutral = primitives.neutral(T.primitive(self.kind.data, wide.dtype), wide.dtype)
        tap = T.select(T.holds(guard), wide, T.constant(neutral.view(wide.dtype), wide.dtype))
        return T.reduce(self.kind.data, window, tap).to(x.dtype)


class FilterOp(WindowOp, ABC):
    """A window with weights, and an optional bias for each output channel."""

    input = operand_def(TensorType)
    filter = operand_def(TensorType)
    bias = opt_operand_def(TensorType)
    groups = prop_def(IndexAttr)

    def checked_types(self) -> tuple[TensorType, TensorType]:
        require_one_dtype(self.operands)
        x, w, groups = tensor_type(self.input), tensor_type(self.filter), self.groups.number
        _require_numbers(x)
        fits = len(x.shape) == len(w.shape) > 2 and groups > 0
        require(
            fits and (sym.symbols(w.shape[0]) or w.shape[0] % groups == 0),
            f"expected a filter for {x.spell()} in {groups} groups, found {w.spell()}",
        )
        return x, w

    def result_type(self, expects: Index, channels: Index, sizes: Shape) -> TensorType:
        dtype, (batch, found, *_) = tensor_type(self.input).data
        require(found == expects, f"expected {expects} input channels, found {found}")
        if self.bias is not None:
            bias = tensor_type(self.bias)
            require(bias.shape == (channels,), f"expected {channels} biases, found {bias.spell()}")
        return TensorType.of(dtype, (batch, channels, *sizes))

    def total(self, axes: tuple[Axis, ...], x: Term, w: Term, channel: Index) -> Term:
        value = T.reduce("add", axes, x.widened() * w.widened())
        bias: SSAValue | None = self.bias
        if bias is not None:
            value = value + element_of(bias, [channel]).widened()
        return value.to(x.dtype)


@irdl_op_definition
class ConvOp(FilterOp):
    """Convolution with a filter of [out channels, in channels / groups, ...]."""

    name = "graph.conv"

    def infer(self) -> TensorType:
        _, w = self.checked_types()
        sizes = self.output_sizes(w.shape[2:])
        return self.result_type(w.shape[1] * self.groups.number, w.shape[0], sizes)

    def element(self, at: Shape) -> Term:
        outputs, *sizes = tensor_type(self.filter).shape
        axes = axes_of(tuple(sizes), "k")
        group = at[1] // (outputs // self.groups.number) if self.groups.number > 1 else 0
        index, guard = self.taps(at[2:], axes[1:])
        x = element_of(self.input, (at[0], group * sizes[0] + axes[0].at, *index), guard)
        w = element_of(self.filter, (at[1], *(axis.at for axis in axes)))
        return self.total(axes, x, w, at[1])


@irdl_op_definition
class ConvTransposeOp(FilterOp):
    """The transpose of a convolution, with a filter of [in channels, out channels / groups, ...].

    `pads` are cut from the result, and negative ones extend it.
    """

    name = "graph.conv_transpose"

    def infer(self) -> TensorType:
        _, w = self.checked_types()
        sizes = tuple(
            sym.maximum((size - 1) * stride + span - padding, 0)
            for size, span, stride, padding in self.geometry(w.shape[2:])
        )
        return self.result_type(w.shape[0], w.shape[1] * self.groups.number, sizes)

    def element(self, at: Shape) -> Term:
        inputs, outputs, *window = tensor_type(self.filter).shape
        axes = axes_of((inputs // self.groups.number, *window), "k")
        channel = at[1] // outputs * axes[0].extent + axes[0].at
        index: list[Index] = []
        guard: list[Index] = []
        sizes = tensor_type(self.input).shape[2:]
        for i, k, size, stride, dilation, pad in zip(
            at[2:], axes[1:], sizes, self.strides.data, self.dilations.data, self.pads.data
        ):
            spread = i + pad - k.at * dilation
            index.append(spread // stride)
            guard += [*ranges.within(spread // stride, size), -(spread % stride)]
        x = element_of(self.input, (at[0], channel, *index), guard)
        w = element_of(self.filter, (channel, at[1] % outputs, *(k.at for k in axes[1:])))
        return self.total(axes, x, w, at[1])


OPS = [ReduceOp, MatMulOp, PoolOp, ConvOp, ConvTransposeOp]
