"""Viewing, splitting, repeating and padding."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from operator import mul

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor


def flat(x: Tensor) -> Tensor:
    return x.reshape([x.size])


def transposed_back(x: Tensor, order: Sequence[int]) -> Tensor:
    """Undo `transpose(order)`."""
    return x.transpose(map(order.index, range(x.rank)))


def strided(memory: Tensor, shape: Shape, steps: Sequence[Index], offset: Index = 0) -> Tensor:
    """A view of a vector, with a step for each axis. The caller makes sure that it lies inside."""
    return memory.reindex(shape, lambda *at: [offset + sym.total(map(mul, at, steps))])


def split_heads(x: Tensor, heads: Index) -> Tensor:
    """[batch, sequence, hidden] -> [batch, heads, sequence, head size]"""
    require(x.rank == 3, f"expected [batch, sequence, hidden], found {x}")
    x.builder.check([heads - 1], f"expected a positive number of heads, found {heads}")
    batch, length, hidden = x.shape
    return x.reshape((batch, length, heads, hidden // heads)).transpose((0, 2, 1, 3))


def join_heads(x: Tensor) -> Tensor:
    """Undo `split_heads`."""
    batch, heads, length, size = x.shape
    return x.transpose((0, 2, 1, 3)).reshape((batch, length, heads * size))


def parts_of(x: Tensor, axis: int, sizes: Sequence[Index]) -> list[Tensor]:
    message = f"cannot split a size of {x.shape[axis]} into {list(sizes)}"
    x.builder.check(sizes, message)
    x.builder.check_equal(sym.total(sizes), x.shape[axis], message)
    return [x.narrow(axis, start, size) for start, size in zip(accumulate((0, *sizes)), sizes)]


def tiled(x: Tensor, repeats: Shape) -> Tensor:
    require(len(repeats) == x.rank, f"expected {x.rank} repeats, found {len(repeats)}")
    shape = tuple(size * times for size, times in zip(x.shape, repeats))
    if all(1 in pair for pair in zip(x.shape, repeats)):
        return x.broadcast(shape)
    return x.reindex(
        shape, lambda *at: (i if k == 1 else i % n for i, n, k in zip(at, x.shape, repeats))
    )


def _extended(mode: str, size: Index, before: Index, after: Index, i: Index) -> Index:
    """The element that the place `i` of a padded axis repeats."""
    i, last = i - before, size - 1
    if mode == "edge":
        return sym.maximum(sym.minimum(i, last), 0)
    if mode == "wrap":
        return i % size
    reflects_once = ranges.is_nonnegative(last - sym.maximum(before, after))
    period = 2 * sym.maximum(last, 0)
    i = sym.maximum(i, -i) if reflects_once else i % period
    return sym.minimum(i, period - i)


def padded_with_itself(x: Tensor, before: Shape, after: Shape, mode: str) -> Tensor:
    """`x`, padded with its own elements. `mode` is "edge", "reflect" or "wrap"."""
    for axis, amounts in enumerate(zip(before, after)):
        if amounts == (0, 0):
            continue
        # Negative amounts cut first, and only what is left repeats.
        first, last = (sym.maximum(amount, 0) for amount in amounts)
        size = x.shape[axis] + sym.total(amounts) - first - last
        enough = size - sym.minimum(first + last, 1)
        x.builder.check([enough], f"axis {axis} has no element for the mode {mode!r} to repeat")
        x = x.narrow(axis, first - amounts[0], size)
        x = x.remap(axis, first + size + last, partial(_extended, mode, size, first, last))
    return x
