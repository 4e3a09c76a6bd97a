"""Where values and symbols come from, and what is recorded about them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array, DType
from fusewright.core.errors import ModelError
from fusewright.core.symbolic import Shape
from fusewright.dialects import calls, program
from fusewright.dialects.attributes import (
    DTypeAttr,
    GuardAttr,
    IndexAttr,
    IndicesAttr,
    NumbersAttr,
    TensorType,
    TextAttr,
    WordAttr,
    WordsAttr,
    tensor_type,
)
from fusewright.dialects.base import Op, require
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.terms import term as T
from fusewright.terms.term import Term

# Constants of up to this many elements are written in the IR, and larger ones are weights.
INLINE_LIMIT = 32


class Stored(Op, ABC):
    """An op that holds an array: inline as `values`, or by name as a `weight`."""

    values = opt_prop_def(NumbersAttr)
    weight = opt_prop_def(TextAttr)

    @classmethod
    def holding(cls, array: Array, result: Attribute, anchor: Operation, hint: str) -> Self:
        """A new op that holds an array. `anchor` is any op of the module that it is for."""
        if array.size <= INLINE_LIMIT:
            return cls.make(results=[result], values=NumbersAttr.of(array))
        return cls.make(results=[result], weight=program.weights_of(anchor).add(array, hint))

    @abstractmethod
    def array(self) -> Array: ...

    def stored(self, dtype: DType, size: int) -> Array:
        """The array, which must have this type and number of elements."""
        if self.values is not None:
            return self.values.array(dtype)
        assert self.weight is not None
        array = program.weights_of(self)[self.weight.data]
        if (dtypes.signed(array.dtype), array.size) != (dtypes.signed(dtype), size):
            raise ModelError(
                f"the weight {self.weight.data!r} holds {array.size} of {array.dtype}, "
                f"and the IR expects {size} of {dtype}: it is another model's weights file"
            )
        return array.view(dtype)

    def verify_stored(self, dtype: DType, size: sym.Index) -> None:
        require(
            (self.values is None) != (self.weight is None), "expected either values or a weight"
        )
        require(isinstance(size, int), f"expected a fixed size, found {size}")
        if self.values is not None:
            count = len(self.values.data)
            require(count == size, f"expected {size} values, found {count}")
            fits = self.values.fits(dtype)
            require(fits, f"expected {dtypes.NAME[dtype]} values, found {self.values.spell()}")


@irdl_op_definition
class ConstantOp(Stored):
    """A tensor that is known at compile time."""

    name = "graph.constant"
    result = result_def(TensorType)
    traits = traits_def(Pure())

    def array(self) -> Array:
        dtype, shape = self.result.type.data
        sizes = [*map(sym.estimate, shape)]
        return self.stored(dtype, math.prod(sizes)).reshape(sizes)

    def verify_(self) -> None:
        kind = self.result.type
        self.verify_stored(kind.dtype, sym.product(kind.shape))
        require(not sym.symbols(*kind.shape), f"expected a fixed shape, found {kind.spell()}")


def weight_name(*sources: Operation | Block, default: str = "weight") -> str:
    """A new weight keeps the name of the first weight that went into it."""
    return next((x.weight.data for x in sources if isinstance(x, ConstantOp) and x.weight), default)


def constant_array(value: Any) -> Array | None:
    """The array of an SSA value that a `graph.constant` gives."""
    owner = value.owner if isinstance(value, SSAValue) else None
    return owner.array() if isinstance(owner, ConstantOp) else None


def is_constant(value: Any) -> bool:
    """Whether a `graph.constant` gives it, or does so in each call of its function."""
    if not isinstance(value, SSAValue):
        return False
    return isinstance(value.owner, ConstantOp) or calls.is_constant_argument(value)


def possible_arrays(value: SSAValue) -> list[Array]:
    """A constant's array, or those that calls give for a constant argument; else nothing."""
    return [x.owner.array() for x in calls.actuals(value) if isinstance(x.owner, Stored)]


@irdl_op_definition
class SizesOp(IndexedOp):
    """A small tensor whose elements are expressions of symbols, such as a shape."""

    name = "graph.sizes"
    UNLABELLED: ClassVar = ("elements",)
    elements = prop_def(IndicesAttr)
    shape = prop_def(IndicesAttr)
    dtype = prop_def(DTypeAttr)

    def infer(self) -> TensorType:
        count, size = len(self.elements.data), sym.product(self.shape.numbers)
        require(count == size, f"expected {size} elements, found {count}")
        return TensorType.of(self.dtype.data, self.shape.data)

    def element(self, at: Shape) -> Term:
        offset = sym.flatten(at, self.shape.data)
        value = T.constant(0, dtypes.I64)
        for place, element in enumerate(self.elements.data):
            value = T.select(T.holds([offset - place]), T.position(element), value)
        return value.to(self.dtype.data)


@irdl_op_definition
class IotaOp(IndexedOp):
    """0, 1, 2, ... as i64."""

    name = "graph.iota"
    UNLABELLED: ClassVar = ("size",)
    size = prop_def(IndexAttr)

    def infer(self) -> TensorType:
        return TensorType.of(dtypes.I64, (self.size.data,))

    def element(self, at: Shape) -> Term:
        return T.position(at[0])


@irdl_op_definition
class BindOp(Op):
    """Defines a symbol for each element of an i64 tensor. None may be negative."""

    name = "graph.bind"
    input = operand_def(TensorType)
    to = prop_def(WordsAttr)

    def symbols_after(self) -> Iterable[str]:
        return self.to.data

    def verify_(self) -> None:
        kind, count = tensor_type(self.input), len(self.to.data)
        fits = kind.dtype == dtypes.I64 and sym.product(kind.shape) == count
        require(fits, f"expected {count} elements of i64, found {kind.spell()}")


@irdl_op_definition
class CheckOp(Op):
    """Ends the run with an error unless the sizes meet a condition."""

    name = "graph.check"
    UNLABELLED: ClassVar = ("guard", "message")
    guard = prop_def(GuardAttr)
    message = prop_def(TextAttr)


@irdl_op_definition
class ExpectOp(Op):
    """Ends the run with an error unless a tensor of integers has these elements.

    No importer makes it. Stored IR has it where a list of sizes or axes was an operand.
    """

    name = "graph.expect"
    input = operand_def(TensorType)
    equals = prop_def(IndicesAttr)

    def verify_(self) -> None:
        kind, count = tensor_type(self.input), len(self.equals.numbers)
        fits = not dtypes.is_float(kind.dtype) and sym.product(kind.shape) == count
        require(fits, f"expected {count} integers, found {kind.spell()}")


@irdl_op_definition
class RemarkOp(Op):
    """Records that a pass matched at some nodes, and why it `declined` or what it chose.

    A match `within` a kernel function counts once for each call, at the nodes of that call.
    """

    name = "graph.remark"
    UNLABELLED: ClassVar = ("by",)
    by = prop_def(TextAttr)
    outcome = prop_def(WordAttr)
    reason = opt_prop_def(TextAttr)
    within = opt_prop_def(WordAttr)

    def verify_(self) -> None:
        outcome = self.outcome.data
        known = outcome in ("applied", "declined")
        require(known, f"expected the outcome applied or declined, found {outcome}")


OPS = [ConstantOp, SizesOp, IotaOp, BindOp, CheckOp, ExpectOp, RemarkOp]
