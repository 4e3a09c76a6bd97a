"""Placing a function's buffers in one arena, where those that are never live together overlap."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass, field

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.core.weights import ALIGNMENT
from fusewright.dialects import loop, program
from fusewright.dialects.base import set_origin
from fusewright.dialects.buffers import maker, users
from fusewright.dialects.scalar import dtype_of
from fusewright.transforms.passes import FunctionPass


@dataclass(eq=False)
class _Buffer:
    """`size` is in bytes, and it is live from step `first` to step `last`."""

    op: loop.AllocOp
    size: Index
    first: int
    last: int
    # Where it lies if every symbol has its typical value.
    typical_start: int = 0
    neighbours: list[_Buffer] = field(default_factory=list)

    @property
    def typical_end(self) -> int:
        return self.typical_start + sym.estimate(self.size)


@dataclass(frozen=True)
class PlanMemory(FunctionPass):
    """Turns each buffer whose size the inputs give into a view of one arena.

    The order of buffers in the arena is chosen for typical sizes. Their offsets are expressions,
    so the plan is right for all sizes.
    """

    name = "plan-memory"
    takes = "loop"

    def run(self, function: FuncOp) -> None:
        buffers = sorted(_buffers(function), key=lambda buffer: buffer.first)
        if not buffers:
            return
        live: list[_Buffer] = []
        for buffer in buffers:
            live = [other for other in live if other.last >= buffer.first]
            for other in live:
                other.neighbours.append(buffer)
            buffer.neighbours += live
            live.append(buffer)
        _place_largest_first(buffers)

        lets: dict[Index, loop.LetOp] = {}

        def named(offset: Index) -> Index:
            if isinstance(offset, int) or sym.as_name(offset):
                return offset
            lets.setdefault(offset, loop.LetOp.make(index=(offset,), be=f"o{len(lets)}"))
            return sym.symbol(lets[offset].be.data)

        starts: dict[_Buffer, Index] = {}
        for buffer in sorted(buffers, key=lambda buffer: buffer.typical_start):
            below = (starts[other] + other.size for other in buffer.neighbours if other in starts)
            starts[buffer] = named(sym.maximum(0, *below))
        arena = loop.AllocOp.of(dtypes.I8, sym.maximum(*{starts[b] + b.size for b in buffers}))
        # A run that cannot have the arena blames the node with the largest share.
        set_origin(arena, maker(max(buffers, key=lambda buffer: sym.estimate(buffer.size)).op))
        Rewriter.insert_op([*lets.values(), arena], InsertPoint.at_start(function.body.block))
        for buffer, start in starts.items():
            view = loop.ViewOp.make([arena.result], buffer.op.result_types, offset=start)
            Rewriter.replace_op(buffer.op, view)


def _place_largest_first(buffers: list[_Buffer]) -> None:
    placed: set[_Buffer] = set()
    for buffer in sorted(buffers, key=lambda buffer: -sym.estimate(buffer.size)):
        taken: list[tuple[int, int]] = []
        for other in placed.intersection(buffer.neighbours):
            insort(taken, (other.typical_start, other.typical_end))
        for start, end in taken:
            if buffer.typical_end > start:
                buffer.typical_start = max(buffer.typical_start, end)
        placed.add(buffer)


def _buffers(function: FuncOp) -> Iterator[_Buffer]:
    given = set(program.signature_of(function).given)
    first = {op: step for step, op in enumerate(function.walk())}
    last: dict[Operation, int] = {}
    for op in reversed(first):
        if (parent := op.parent_op()) is not None:
            last.setdefault(parent, last.setdefault(op, first[op]))
    for op in first:
        if not isinstance(op, loop.AllocOp) or op.grows or op.parent is None:
            continue
        if loop.unordered_around(op):  # Each iteration has a buffer of its own.
            continue
        using = list(users(op.result))
        if any(isinstance(user, ReturnOp) for user in using) or sym.symbols(op.size.data) - given:
            continue
        # A use inside a loop keeps the buffer live for all of that loop.
        spans = [op.parent.find_ancestor_op_in_block(user) or user for user in using] or [op]
        size = op.size.data * dtype_of(op.result.type).itemsize
        size = sym.ceil_div(sym.maximum(size, 0), ALIGNMENT) * ALIGNMENT
        yield _Buffer(op, size, min(first[span] for span in spans), max(last[s] for s in spans))
