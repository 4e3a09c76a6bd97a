"""The buffer behind each tensor, while a function is lowered."""

from __future__ import annotations

from collections.abc import Hashable

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import symbolic as sym
from fusewright.dialects import fusion, loop
from fusewright.dialects.attributes import NumbersAttr
from fusewright.dialects.graph.sequential import ScatterOp
from fusewright.dialects.graph.state import OverwriteOp
from fusewright.dialects.graph.values import ConstantOp
from fusewright.dialects.tile.tensors import outside
from fusewright.terms import primitives
from fusewright.terms.term import Source


class Temporary:
    """The key of a tensor that the conversion itself needs."""


def storage_of(key: Hashable) -> Hashable:
    """The tensor whose memory a view, a state or a yielded tensor shares, or else itself."""
    key = outside(key) if isinstance(key, SSAValue) else key
    while isinstance(key, SSAValue) and _shares_memory(op := key.owner):
        key = outside(op.operands[0])  # type: ignore[union-attr]
    return key


def _shares_memory(op: Operation | Block) -> bool:
    """Whether its result lies where its first operand does."""
    is_in_place = isinstance(op, ScatterOp) and op.overwrites is not None
    return is_in_place or isinstance(op, fusion.ViewOp | OverwriteOp)


class Buffers:
    """Makes each buffer when it is first asked for, before the loop or kernel being written.

    Constants go into the function's own block, so that every later op can use them.
    """

    def __init__(self, block: Block) -> None:
        self.top = self.block = block
        self.known: dict[Hashable, SSAValue] = {}

    def __call__(self, tensor: Source) -> SSAValue:
        tensor = tensor.placement.whole if tensor.placement else tensor
        key = storage_of(tensor.key)
        if key not in self.known:
            op = self._make(key, tensor)
            block = self.top if isinstance(op, loop.ConstantOp) else self.block
            last = block.last_op
            is_open = last is not None and last.regions
            Rewriter.insert_op(op, InsertPoint(block, last if is_open else None))
            self.known[key] = op.results[0]
        return self.known[key]

    def _make(self, key: Hashable, tensor: Source) -> Operation:
        kind, size = loop.buffer_type(tensor.dtype), sym.product(tensor.shape)
        if isinstance(key, SSAValue) and isinstance(owner := key.owner, ConstantOp):
            size = sym.product(owner.result.type.shape)
            if owner.weight:
                return loop.ConstantOp.make([], [kind], size=size, weight=owner.weight)
            values = NumbersAttr.of(primitives.signless(owner.array()))
            return loop.ConstantOp.make([], [kind], size=size, values=values)
        return loop.AllocOp.of(tensor.dtype, size)
