"""Ops whose steps depend on earlier steps, so that no indexed expression states them.

Each works on one fixed rank, and its users reshape to that. None finds its result's size: where
data decides a size, a `graph.bind` gives it first.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    traits_def,
    var_result_def,
)
from xdsl.traits import Pure

from fusewright.core import dtypes
from fusewright.core.dtypes import BOOL, F32, F64, I64, DType
from fusewright.core.symbolic import Shape
from fusewright.dialects.attributes import IndexAttr, TensorType, WordAttr, tensor_type
from fusewright.dialects.base import Op, require, require_one_of
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.inferred import InferredOp
from fusewright.dialects.graph.movement import may_hold
from fusewright.dialects.graph.reductions import require_combinable


class SequentialOp(InferredOp, ABC):
    """An op that does not fuse. It stands between kernels, and its lowering writes its loops."""

    @classmethod
    def emit(cls, *operands: Tensor, **properties: Any) -> Tensor:
        """Add the op with its operands' builder."""
        op, b = cls.of(*(operand.value for operand in operands), **properties), operands[0].builder
        return b.tensor(b.insert(op).result)


class MultipleResultsOp(Op, ABC):
    """An op like a `SequentialOp` with several results, whose types `infer` gives as a list."""

    outputs = var_result_def(TensorType)
    traits = traits_def(Pure())

    @abstractmethod
    def infer(self) -> Sequence[TensorType]: ...

    @classmethod
    def emit(cls, *operands: Tensor, **properties: Any) -> list[Tensor]:
        values, b = [operand.value for operand in operands], operands[0].builder
        draft = cls.make(values, **properties)
        types = draft.infer()
        draft.erase()
        return [*map(b.tensor, b.insert(cls.make(values, types, **properties)).results)]

    def verify_(self) -> None:
        expected, found = (
            [kind.spell() for kind in x] for x in (self.infer(), map(tensor_type, self.results))
        )
        require(expected == found, f"expected the results {expected}, found {found}")


def _shape(value: SSAValue, rank: int) -> Shape:
    kind = tensor_type(value)
    require(len(kind.shape) == rank, f"expected a tensor of rank {rank}, found {kind.spell()}")
    return kind.shape


def _require_type(value: SSAValue, dtype: DType, shape: Shape) -> None:
    expected, found = TensorType.of(dtype, shape), tensor_type(value)
    require(expected == found, f"expected {expected.spell()}, found {found.spell()}")


@irdl_op_definition
class ScanOp(SequentialOp):
    """Running totals along the middle one of three axes. Each includes its own element."""

    name = "graph.scan"
    UNLABELLED: ClassVar = ("kind",)
    input = operand_def(TensorType)
    kind = prop_def(WordAttr)

    def infer(self) -> TensorType:
        dtype = tensor_type(self.input).dtype
        require_combinable(self.kind.data, dtype)
        return TensorType.of(dtype, _shape(self.input, 3))


@irdl_op_definition
class SortOp(SequentialOp):
    """For `keys[list, item, part]`, the numbers of each list's first `count` items in order.

    The first part in which two items differ decides. Equal items keep their order, and NaN is
    the largest value.
    """

    name = "graph.sort"
    UNLABELLED: ClassVar = ("order",)
    keys = operand_def(TensorType)
    order = prop_def(WordAttr)
    count = prop_def(IndexAttr)

    def infer(self) -> TensorType:
        (lists, items, _), order, count = _shape(self.keys, 3), self.order.data, self.count.data
        known = order in ("ascending", "descending")
        require(known, f"expected ascending or descending, found {order}")
        require(may_hold(items - count), f"expected a count of at most {items}, found {count}")
        return TensorType.of(I64, (lists, count))


@irdl_op_definition
class ScatterOp(SequentialOp):
    """A matrix with each row of `updates`, in order, put into the row that `rows` names.

    With `combine` an update joins what is there, and otherwise replaces it. A row out of
    range ends the run with an error. With `overwrites input`, the result takes the memory of the
    input, which must be made for this op alone.
    """

    name = "graph.scatter"
    input = operand_def(TensorType)
    rows = operand_def(TensorType)
    updates = operand_def(TensorType)
    combine = opt_prop_def(WordAttr)
    overwrites = opt_prop_def(WordAttr)

    def infer(self) -> TensorType:
        kind, width = tensor_type(self.input), _shape(self.input, 2)[1]
        (count,) = _shape(self.rows, 1)
        _require_type(self.rows, I64, (count,))
        _require_type(self.updates, kind.dtype, (count, width))
        if self.combine:
            require_combinable(self.combine.data, kind.dtype)
        if self.overwrites:
            require_one_of(self.overwrites.data, ("input",))
        return kind


@irdl_op_definition
class CompactOp(SequentialOp):
    """The places of a vector's first `count` true elements, then zeros if it has fewer."""

    name = "graph.compact"
    mask = operand_def(TensorType)
    count = prop_def(IndexAttr)

    def infer(self) -> TensorType:
        _require_type(self.mask, BOOL, _shape(self.mask, 1))
        return TensorType.of(I64, (self.count.data,))


@irdl_op_definition
class SuppressOp(SequentialOp):
    """Which boxes a greedy walk keeps. A box is a row: its low y and x, then its high y and x.

    A run of equal `groups` keeps at most `limit` boxes. A box is dropped if its intersection
    over union with one that its run has kept is above `threshold`.
    """

    name = "graph.suppress"
    boxes = operand_def(TensorType)
    groups = operand_def(TensorType)
    threshold = operand_def(TensorType)
    limit = operand_def(TensorType)

    def infer(self) -> TensorType:
        count = _shape(self.boxes, 2)[0]
        _require_type(self.boxes, F32, (count, 4))
        _require_type(self.groups, I64, (count,))
        _require_type(self.threshold, F32, ())
        _require_type(self.limit, I64, ())
        return TensorType.of(BOOL, (count,))


@irdl_op_definition
class DeterminantOp(SequentialOp):
    """The determinant of each of a list of matrices."""

    name = "graph.determinant"
    input = operand_def(TensorType)

    def infer(self) -> TensorType:
        dtype, (count, size, _) = tensor_type(self.input).dtype, _shape(self.input, 3)
        require(dtype in (F32, F64), f"expected f32 or f64, found {dtypes.NAME[dtype]}")
        _require_type(self.input, dtype, (count, size, size))
        return TensorType.of(dtype, (count,))


@irdl_op_definition
class FftOp(SequentialOp):
    """The Fourier transform of `input[list, part, sample, column]` along its samples.

    The two parts are the real and the imaginary one. The number of samples must be a power of two.
    """

    name = "graph.fft"
    input = operand_def(TensorType)

    def infer(self) -> TensorType:
        dtype, (count, _, length, width) = tensor_type(self.input).dtype, _shape(self.input, 4)
        require(dtype in (F32, F64), f"expected f32 or f64, found {dtypes.NAME[dtype]}")
        _require_type(self.input, dtype, (count, 2, length, width))
        fits = not isinstance(length, int) or length.bit_count() == 1
        require(fits, f"expected a power of two of samples, found {length}")
        return tensor_type(self.input)


OPS = [ScanOp, SortOp, ScatterOp, CompactOp, SuppressOp, DeterminantOp, FftOp]
