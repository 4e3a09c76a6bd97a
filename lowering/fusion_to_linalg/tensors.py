"""Writing the ops of MLIR's `tensor` dialect, for tensors whose sizes are expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    TensorType,
    i64,
)
from xdsl.ir import Block, SSAValue

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array, DType
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.graph.values import INLINE_LIMIT
from fusewright.dialects.scalar import value_type
from fusewright.lowering.upstream import indices
from fusewright.lowering.upstream.builder import INDEX, Builder, Elements, segments


class Sized(NamedTuple):
    """An upstream tensor, with the sizes that its type leaves as `?`."""

    value: SSAValue
    dtype: DType
    shape: Shape


def _static(numbers: Sequence[Index]) -> list[int]:
    return [number if isinstance(number, int) else DYNAMIC_INDEX for number in numbers]


def _listed(numbers: Sequence[Index]) -> Any:
    return DenseArrayBase.from_list(i64, _static(numbers))


def type_of(dtype: DType, shape: Shape) -> TensorType[Any]:
    return TensorType(value_type(dtype), _static(shape))


class TensorBuilder(Builder):
    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self.symbols: dict[str, SSAValue] = {}

    def index(self, index: Index) -> SSAValue:
        return indices.value_of(self, index, self.symbols)

    def _dynamic(self, numbers: Sequence[Index]) -> list[SSAValue]:
        return [self.index(number) for number in numbers if not isinstance(number, int)]

    def _made(self, name: str, operands: Any, dtype: DType, shape: Shape, **more: Any) -> Sized:
        return Sized(self.pure(name, operands, type_of(dtype, shape), **more), dtype, shape)

    def dense(self, array: Array) -> Sized:
        kind, data = type_of(array.dtype, array.shape), BytesAttr(array.tobytes())
        is_small = array.size <= INLINE_LIMIT
        value = DenseIntOrFPElementsAttr(kind, data) if is_small else Elements(data, kind)
        op = arith.ConstantOp.create(result_types=[kind], properties={"value": value})
        return Sized(self.add(op)[0], array.dtype, array.shape)

    def empty(self, dtype: DType, shape: Shape) -> Sized:
        return self._made("tensor.empty", self._dynamic(shape), dtype, shape)

    def extract(self, x: Sized, at: Sequence[SSAValue]) -> SSAValue:
        return self.pure("tensor.extract", [x.value, *at], value_type(x.dtype))

    def cut(self, x: Sized, shape: Shape) -> Sized:
        """The first elements along each axis."""
        if shape == x.shape:
            return x
        sizes, rank = self._dynamic(shape), len(shape)
        box = {"offsets": (0,) * rank, "sizes": shape, "strides": (1,) * rank}
        lists = {f"static_{name}": _listed(numbers) for name, numbers in box.items()}
        lists |= segments(1, 0, len(sizes), 0)
        return self._made("tensor.extract_slice", [x.value, *sizes], x.dtype, shape, **lists)

    def pad(self, x: Sized, before: Shape, after: Shape, filler: Callable[[], SSAValue]) -> Sized:
        shape = tuple(map(sym.total, zip(before, x.shape, after)))
        low, high = self._dynamic(before), self._dynamic(after)
        value = filler()
        body = self.region([INDEX] * len(shape), lambda *_: [value], "tensor.yield")
        lists = {"static_low": _listed(before), "static_high": _listed(after)}
        lists |= segments(1, len(low), len(high))
        kind = type_of(x.dtype, shape)
        (padded,) = self.op("tensor.pad", [x.value, *low, *high], [kind], [body], **lists)
        return Sized(padded, x.dtype, shape)

    def reshape(self, x: Sized, shape: Shape) -> Sized:
        if shape == x.shape:
            return x
        if groups := _runs(x.shape, shape):
            return self._made("tensor.collapse_shape", [x.value], x.dtype, shape, **groups)
        if groups := _runs(shape, x.shape):
            operands, sizes = [x.value, *self._dynamic(shape)], _listed(shape)
            name = "tensor.expand_shape"
            return self._made(name, operands, x.dtype, shape, static_output_shape=sizes, **groups)
        kind = TensorType(INDEX, [len(shape)])
        sizes = self.pure(tensor.FromElementsOp.name, [*map(self.index, shape)], kind)
        return self._made("tensor.reshape", [x.value, sizes], x.dtype, shape)


def _runs(many: Shape, few: Shape) -> dict[str, Any] | None:
    """The property that says which run of one shape's axes each axis of another is, if it is."""
    runs: list[list[int]] = []
    axis = 0
    for size in few:
        runs.append([])
        while axis < len(many) and (not runs[-1] or sym.product(many[runs[-1][0] : axis]) != size):
            runs[-1].append(axis)
            axis += 1
    if runs:
        runs[-1] += range(axis, len(many))
    parts = [[many[axis] for axis in run] for run in runs]
    fits = all(runs) and tuple(map(sym.product, parts)) == few and 0 not in many
    if not fits or len(many) <= len(few) or sym.product(many) != sym.product(few):
        return None
    groups = (ArrayAttr(IntegerAttr(axis, i64) for axis in run) for run in runs)
    return {"reassociation": ArrayAttr(groups)}
