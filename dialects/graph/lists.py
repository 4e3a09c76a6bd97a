"""Sizes, axes, pads and bounds that an op takes as constant operands, and what they mean.

A model writes such a list loosely: an axis may count from the end, a size may be left open, and a
bound may lie outside the tensor. The op's attributes spell all of that out.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, TypeAlias

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import var_operand_def

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.attributes import IndicesAttr, TensorType, WordAttr, tensor_type
from fusewright.dialects.base import require, require_kind
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.values import ConstantOp

Numbers: TypeAlias = tuple[int, ...]

# Sizes that are read from data are clamped to this, so that arithmetic on them cannot overflow.
LARGEST_SIZE = 1 << 40
# Exporters write "to the end" as an end of the range of i32, or as something past any size.
_ENDS_OF_I32 = (-(1 << 31), 1 - (1 << 31), (1 << 31) - 1)


def numbers_of(value: SSAValue) -> Numbers | None:
    """The elements of a list. It is an inline constant, so verifying needs no weights."""
    owner = value.owner
    if not isinstance(owner, ConstantOp) or not dtypes.is_integer(owner.result.type.dtype):
        return None
    return None if owner.values is None else tuple(map(int, owner.values.data))


class ListOp(IndexedOp, ABC):
    """An op that has either the attributes in `SPELLED`, or the operands `lists` in their place.

    Importers give the operands, and `constants-to-attributes` replaces them. Each attribute is
    also a Python property that works for both forms, so that no other pass has to tell them apart.
    """

    lists = var_operand_def(TensorType)
    SPELLED: ClassVar[tuple[str, ...]]
    LIST_COUNTS: ClassVar[range] = range(1, 2)

    @staticmethod
    @abstractmethod
    def spell_out(shape: Shape, given: Sequence[Numbers], holds: str | None) -> Sequence[Shape]:
        """The attributes in `SPELLED` that some lists stand for, on an input of this shape."""

    @classmethod
    def omits(cls, name: str, operands: Sequence[SSAValue]) -> bool:
        return name in cls.SPELLED and len(operands) >= len(cls.get_irdl_definition().operands)

    def spelled(self, name: str) -> IndicesAttr:
        found = (self._from_lists() if self.lists else self.properties).get(name)
        return require_kind(found, IndicesAttr, f"expected {name} as an attribute or as an operand")

    def canonical(self) -> tuple[Sequence[SSAValue], Mapping[str, Attribute]]:
        if not (count := len(self.lists)):
            return super().canonical()
        others = {name: value for name, value in self.properties.items() if name != "holds"}
        return self.operands[:-count], others | self._from_lists()

    def _from_lists(self) -> dict[str, IndicesAttr]:
        lists, holds = tuple(map(numbers_of, self.lists)), self.properties.get("holds")
        require(None not in lists, "expected each list to be an inline graph.constant of integers")
        shape = tensor_type(self.operands[0]).shape
        word = holds.data if isinstance(holds, WordAttr) else None
        return _spelled_out(type(self), shape, lists, word)

    def verify_(self) -> None:
        if self.lists:
            twice = [name for name in self.SPELLED if name in self.properties]
            require(not twice, f"expected {' and '.join(twice)} or operands, found both")
        else:
            require("holds" not in self.properties, "expected `holds` only with a list")
        super().verify_()


@lru_cache(1024)
def _spelled_out(
    kind: Any, shape: Shape, lists: tuple[Numbers, ...], holds: str | None
) -> dict[str, IndicesAttr]:
    counts = " or ".join(map(str, kind.LIST_COUNTS))
    require(len(lists) in kind.LIST_COUNTS, f"expected {counts} lists, found {len(lists)}")
    return dict(zip(kind.SPELLED, map(IndicesAttr, kind.spell_out(shape, lists, holds))))


def from_start(axes: Iterable[int], rank: int) -> list[int]:
    """Distinct axes, which may count from the end, counted from the start."""
    given = list(axes)
    found = [axis % rank for axis in given if -rank <= axis < rank]
    require(len(set(found)) == len(given), f"expected distinct axes below {rank}, found {given}")
    return found


def reshaped(shape: Shape, sizes: Sequence[Index], copies_zeros: bool = True) -> Shape:
    """`sizes`, where a 0 copies a size of `shape` and a -1 takes what is left.

    The axes that a 0 copies take no part in working out a -1, so they may be empty.
    """
    sizes = list(sizes)
    copied = {n for n, size in enumerate(sizes) if size == 0 and copies_zeros}
    require(copied <= {*range(len(shape))}, f"a 0 in {sizes} copies an axis that {[*shape]} lacks")
    require(sizes.count(-1) <= 1, f"expected at most one -1, found {sizes}")
    if -1 in sizes:
        rest = sym.product(size for n, size in enumerate(shape) if n not in copied)
        others = sym.product(size for n, size in enumerate(sizes) if n not in copied and size != -1)
        require(others != 0, f"the -1 in {sizes} could be any size, beside a size of 0")
        sizes[sizes.index(-1)] = rest // others
    return tuple(shape[n] if n in copied else size for n, size in enumerate(sizes))


def unsqueezed(shape: Shape, axes: Sequence[int]) -> Shape:
    """`axes` are places in the result."""
    rank, sizes = len(shape) + len(axes), iter(shape)
    new = from_start(axes, rank)
    return tuple(1 if axis in new else next(sizes) for axis in range(rank))


def squeezed(shape: Shape, axes: Sequence[int]) -> Shape:
    gone = {from_start([axis], len(shape))[0] for axis in axes}
    fits = all(shape[axis] == 1 for axis in gone)
    require(fits, f"expected axes of size 1 in {list(shape)}, found {list(axes)}")
    return tuple(size for axis, size in enumerate(shape) if axis not in gone)


def expanded(shape: Shape, sizes: Shape) -> Shape:
    """`sizes`, where a 1 or a missing leading size keeps the size of `shape`."""
    rank = max(len(shape), len(sizes))
    old, new = ((1,) * (rank - len(each)) + each for each in (shape, sizes))
    return tuple(a if b == 1 else b for a, b in zip(old, new))


def padded(rank: int, pads: Shape, axes: Iterable[int] | None = None) -> tuple[Shape, Shape]:
    """The amounts before and after every axis. `pads` has the starts of `axes`, then their ends."""
    listed = from_start(range(rank) if axes is None else axes, rank)
    require(len(pads) == 2 * len(listed), f"expected {2 * len(listed)} pads, found {len(pads)}")
    before, after = dict(zip(listed, pads)), dict(zip(listed, pads[len(listed) :]))
    every = range(rank)
    return tuple(before.get(n, 0) for n in every), tuple(after.get(n, 0) for n in every)


def _slice_bound(bound: Index, size: Index, low: Index, high: Index) -> Index:
    if isinstance(bound, int) and (abs(bound) >= LARGEST_SIZE or bound in _ENDS_OF_I32):
        return high if bound > 0 else sym.minimum(low, high)
    is_negative = ranges.simplify(sym.minimum(sym.maximum(-bound, 0), 1), {})
    return ranges.simplify(sym.minimum(sym.maximum(bound + size * is_negative, low), high), {})


def sliced(
    shape: Shape,
    starts: Shape,
    ends: Shape,
    axes: Numbers | None = None,
    steps: Numbers | None = None,
) -> tuple[Shape, Shape, Shape]:
    """The start, size and step along every axis, of slices with the meaning of ONNX's."""
    listed = from_start(range(len(starts)) if axes is None else axes, len(shape))
    steps = (1,) * len(starts) if steps is None else steps
    require(len(starts) == len(ends) == len(listed) == len(steps), "expected lists of one length")
    firsts: list[Index] = [0] * len(shape)
    sizes, strides = list(shape), [1] * len(shape)
    for axis, start, end, step in zip(listed, starts, ends, steps):
        require(step != 0, "a step is 0")
        size, step = shape[axis], max(-LARGEST_SIZE, min(step, LARGEST_SIZE))
        low, high = (0, size) if step > 0 else (-1, size - 1)
        first, last = _slice_bound(start, size, 0, high), _slice_bound(end, size, low, high)
        span = ranges.simplify(sym.maximum(last - first if step > 0 else first - last, 0), {})
        firsts[axis], sizes[axis], strides[axis] = first, sym.ceil_div(span, abs(step)), step
    return tuple(firsts), tuple(sizes), tuple(strides)
