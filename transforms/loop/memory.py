"""Placing a function's buffers in one arena, where those that are never live together overlap."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.core.weights import ALIGNMENT
from fusewright.dialects import loop, program
from fusewright.dialects.base import set_origin
from fusewright.dialects.buffers import maker, users
from fusewright.dialects.scalar import dtype_of
from fusewright.transforms import checks
from fusewright.transforms.passes import FunctionPass, apply_in_order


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


@dataclass
class PlaceInArena(RewritePattern):
    """alloc -> a view of the arena, at the offset that the plan gives it. Exact."""

    arena: SSAValue
    offsets: Mapping[loop.AllocOp, Index]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.AllocOp, rewriter: PatternRewriter) -> None:
        if (offset := self.offsets.get(op)) is not None:
            rewriter.replace(op, loop.ViewOp.make([self.arena], op.result_types, offset=offset))


class PlanMemory(FunctionPass):
    """Turns each buffer whose size the inputs give into a view of one arena.

        %a = loop.alloc 64 : memref<?xf32>
        %b = loop.alloc 64 : memref<?xf32>

    becomes, if the last use of `%a` comes before the first use of `%b`,

        %arena = loop.alloc 256 : memref<?xi8>
        %a = loop.view %arena offset 0 : memref<?xf32>
        %b = loop.view %arena offset 0 : memref<?xf32>

    The order of buffers in the arena is chosen for typical sizes. Their offsets are expressions,
    so the plan is right for all sizes. The arena has room for every branch, taken or not. If one
    that is not taken would need more than can be reserved, disable this pass.
    """

    name = "plan-memory"
    takes = "loop"

    def run(self, function: FuncOp) -> None:
        buffers = sorted(_buffers(function), key=lambda buffer: buffer.first)
        if not buffers:
            return
        _find_neighbours(buffers)
        _place_largest_first(buffers)
        offsets, lets = _offsets(buffers)
        highest = (
            b for b in buffers if all(x.typical_start <= b.typical_start for x in b.neighbours)
        )
        # The sizes change nothing, but let a run notice one that is too large for its offsets.
        ends = {offsets[b.op] + b.size for b in highest} | {b.size for b in buffers}
        arena = loop.AllocOp.of(dtypes.I8, sym.maximum(*ends))
        # A run that cannot have the arena blames the node with the largest share.
        set_origin(arena, maker(max(buffers, key=lambda buffer: sym.estimate(buffer.size)).op))
        # Sizes that the model refuses should fail with its message, and not for want of memory.
        block = function.body.block
        first = [block.detach_op(op) for op in checks.that_can_lead(function)]
        Rewriter.insert_op([*first, *lets, arena], InsertPoint.at_start(block))
        apply_in_order(offsets, PlaceInArena(arena.result, offsets))


def _find_neighbours(buffers: list[_Buffer]) -> None:
    """Link the buffers that are live together. They come in the order of their first uses."""
    live: list[_Buffer] = []
    for buffer in buffers:
        live = [other for other in live if other.last >= buffer.first]
        for other in live:
            other.neighbours.append(buffer)
        buffer.neighbours += live
        live.append(buffer)


def _offsets(buffers: list[_Buffer]) -> tuple[dict[loop.AllocOp, Index], list[loop.LetOp]]:
    """Each buffer starts past its neighbours below. The ops give long offsets names."""
    lets: dict[Index, loop.LetOp] = {}

    def named(offset: Index) -> Index:
        if isinstance(offset, int) or sym.as_name(offset):
            return offset
        lets.setdefault(offset, loop.LetOp.make(index=(offset,), be=f"o{len(lets)}"))
        return sym.symbol(lets[offset].be.data)

    offsets: dict[loop.AllocOp, Index] = {}
    for buffer in sorted(buffers, key=lambda buffer: buffer.typical_start):
        below = (other for other in buffer.neighbours if other.op in offsets)
        offsets[buffer.op] = named(sym.maximum(0, *(offsets[b.op] + b.size for b in below)))
    return offsets, list(lets.values())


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
    given = set(program.given_symbols(function))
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
