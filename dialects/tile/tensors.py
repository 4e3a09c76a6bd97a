"""The tensors of a kernel, and the ops that name their elements."""

from __future__ import annotations

from abc import ABC
from collections.abc import Hashable
from typing import ClassVar

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, result_def, traits_def, var_operand_def
from xdsl.traits import IsTerminator

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.ranges import Extents
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects import fusion, scalar
from fusewright.dialects.attributes import TensorType, source, tensor_type
from fusewright.dialects.base import Op, parent_of, require
from fusewright.terms import term as T
from fusewright.terms.term import Placement, Source


class AllocationOp(Op, ABC):
    """A tensor that steps write. An element is undefined until they do."""

    result = result_def(TensorType)

    @classmethod
    def of(cls, dtype: DType, shape: Shape, name: str | None = None) -> AllocationOp:
        op = cls.make(results=[TensorType.of(dtype, shape)])
        op.result.name_hint = name
        return op


@irdl_op_definition
class TensorOp(AllocationOp):
    """A tensor that exists whole: a result of the kernel, or scratch for its later phases."""

    name = "tile.tensor"

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), fusion.AnyKernel), "expected a tile.kernel around it")


@irdl_op_definition
class LocalOp(AllocationOp):
    """A tensor for each point of its phase. Only those of the tile at hand take memory."""

    name = "tile.local"

    def verify_(self) -> None:
        around = self.parent_op()
        require(around and around.name == "tile.phase", "expected a tile.phase around it")


@irdl_op_definition
class YieldOp(Op):
    """Ends a kernel with the tensors that are its results."""

    name = "tile.yield"
    values = var_operand_def(TensorType)
    traits = traits_def(IsTerminator())


def is_local(key: Hashable) -> bool:
    return isinstance(key, SSAValue) and isinstance(key.owner, LocalOp)


def outside(tensor: SSAValue) -> SSAValue:
    """The result of the kernel that yields a tensor, or else the tensor itself."""
    if isinstance(tensor.owner, TensorOp):
        for use in tensor.uses:
            if isinstance(use.operation, YieldOp):
                result: SSAValue = parent_of(use.operation).results[use.index]
                return result
    return tensor


def placed(tensor: SSAValue) -> Source:
    """A tensor, with its place in the `fusion.join` that it is a part of, if there is one."""
    if isinstance((part := outside(tensor)).owner, fusion.AnyKernel):
        for use in part.uses:
            if isinstance(use.operation, fusion.JoinOp):
                return use.operation.placed(part)._replace(key=tensor)
    return source(tensor)


def flat(tensor: Source) -> Source:
    """A tensor as the one row of memory that starts at its first element."""
    if (inside := tensor.placement) is None:
        return tensor._replace(shape=(sym.product(tensor.shape),))
    shape = (sym.product(inside.whole.shape) - inside.offset,)
    return Source(tensor.key, tensor.dtype, shape, Placement(*inside[:2], shape, (1,)))


class AccessOp(scalar.GuardedOp, ABC):
    """An op that names an element of `tensor`, the last of its fixed operands.

    It has an index for each axis. A tensor of another rank than 1 may also take a single index:
    the element's distance in memory from the first.
    """

    @property
    def accessed(self) -> SSAValue:
        return self.operands[self.FIXED - 1]

    @property
    def is_flat(self) -> bool:
        return len(self.at) != len(tensor_type(self.accessed).shape)

    @property
    def element(self) -> Shape:
        """An index for each axis, in a tensor that is no part of a join."""
        return (
            sym.unflatten(self.at[0], tensor_type(self.accessed).shape) if self.is_flat else self.at
        )

    def distance(self, extents: Extents) -> Index:
        """The element's distance in memory from the tensor's first."""
        if self.is_flat:
            return self.at[0]
        tensor = placed(self.accessed)
        start = tensor.placement.offset if tensor.placement else 0
        return ranges.simplify(T.address_at(tensor, self.at, extents) - start, extents)

    def verify_bounds(self, extents: Extents) -> None:
        """Refuses an access that surely leaves its tensor. Only the plainest indices show that."""
        if self.guard or not all(isinstance(n, int) and n > 0 for n in extents.values()):
            return
        tensor = placed(self.accessed)
        for index, size in zip(self.at, (flat(tensor) if self.is_flat else tensor).shape):
            if sym.depth(index) or any(len(part) > 1 for part in sym.terms(index)):
                continue
            low, high = (ranges.bound(index, extents, upper) for upper in (False, True))
            if isinstance(low, int) and isinstance(high, int) and isinstance(size, int):
                found = f"{index}, which runs from {low} to {high}"
                require(low >= 0 and high < size, f"expected an index below {size}, found {found}")

    def verify_access(self, value: SSAValue | None = None) -> None:
        dtype, shape = tensor_type(self.accessed).data
        self.verify_index(1 if len(self.at) == 1 else len(shape))
        if value is not None:
            expected = scalar.value_type(dtype)
            require(expected == value.type, f"expected a value of {expected}, found {value.type}")


class StoringOp(AccessOp, ABC):
    """An access that changes its element."""

    def verify_target(self) -> None:
        is_own = isinstance(self.accessed.owner, AllocationOp)
        require(is_own, "expected to write to a tile.tensor or a tile.local")


@irdl_op_definition
class ReadOp(AccessOp):
    """An element of a tensor, or zero where the guard fails."""

    name = "tile.read"
    FIXED: ClassVar = 1
    tensor = operand_def(TensorType)
    indices = var_operand_def()
    result = result_def()

    def verify_(self) -> None:
        self.verify_access(self.result)


@irdl_op_definition
class WriteOp(StoringOp):
    """Stores a value in a tensor, where the guard holds."""

    name = "tile.write"
    FIXED: ClassVar = 2
    value = operand_def()
    tensor = operand_def(TensorType)
    indices = var_operand_def()

    def verify_(self) -> None:
        self.verify_access(self.value)
        self.verify_target()


def accesses(root: Operation) -> list[AccessOp]:
    return [op for op in root.walk() if isinstance(op, AccessOp)]


def readers(tensor: SSAValue) -> list[ReadOp]:
    return [use.operation for use in tensor.uses if isinstance(use.operation, ReadOp)]


def writers(tensor: SSAValue) -> list[StoringOp]:
    return [use.operation for use in tensor.uses if isinstance(use.operation, StoringOp)]
