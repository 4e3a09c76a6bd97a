"""Ops that move elements and compute nothing. Fusion turns them into index arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

import numpy as np
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def, var_operand_def

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.attributes import (
    AxesAttr,
    GuardAttr,
    IndexAttr,
    IndicesAttr,
    TensorType,
    WordAttr,
    tensor_type,
)
from fusewright.dialects.base import require, require_one_of
from fusewright.dialects.graph import lists
from fusewright.dialects.graph.indexed import (
    IndexedOp,
    element_of,
    require_axis,
    require_one_dtype,
)
from fusewright.dialects.graph.lists import ListOp, Numbers
from fusewright.terms import term as T
from fusewright.terms.term import Term

# The check of an index compares with twice the axis's size, which must fit in its type.
_LONGEST_FOR_I32 = 1 << 30


def _require_rank(rank: int, **given: IndicesAttr) -> None:
    for name, values in given.items():
        count = len(values.data)
        require(count == rank, f"expected {rank} {name}, one for each axis, found {count}")


def may_hold(*conditions: Index) -> bool:
    """Whether they can all be zero or more. Where only the run can tell, a `graph.check` does."""
    return ranges.simplify_guard(conditions, {}) != ranges.NEVER


def _is_positive(size: Index) -> bool:
    return ranges.is_nonnegative(size - 1)


def _may_equal(a: Index, b: Index) -> bool:
    return a == b or may_hold(a - b, b - a)


# The shape that a reshape's list stands for, by what the list holds.
_RESHAPES: dict[str, Callable[[Shape, Numbers], Shape]] = {
    "sizes": lists.reshaped,
    "new_axes": lists.unsqueezed,
    "dropped_axes": lists.squeezed,
}


@irdl_op_definition
class ReshapeOp(ListOp):
    """The same elements, in row-major order, under another shape.

    A list in the place of `shape` `holds` one of `sizes` (the default; 0 copies the input's size
    and -1 takes the rest), `new_axes` and `dropped_axes`.
    """

    name = "graph.reshape"
    UNLABELLED: ClassVar = ("shape",)
    SPELLED: ClassVar = ("shape",)
    input = operand_def(TensorType)
    own_shape = opt_prop_def(IndicesAttr, prop_name="shape")
    holds = opt_prop_def(WordAttr)

    @property
    def shape(self) -> IndicesAttr:
        return self.spelled("shape")

    @staticmethod
    def spell_out(shape: Shape, given: Sequence[Numbers], holds: str | None) -> Sequence[Shape]:
        require_one_of(holds := holds or "sizes", _RESHAPES)
        return [_RESHAPES[holds](shape, given[0])]

    def infer(self) -> TensorType:
        kind = tensor_type(self.input)
        old, new = sym.product(kind.shape), sym.product(self.shape.data)
        fits = _may_equal(old, new)
        require(fits, f"expected a shape of {old} elements, found {self.shape.spell()}")
        return TensorType.of(kind.dtype, self.shape.data)

    def element(self, at: Shape) -> Term:
        # Runs of axes with equal sizes are reshaped on their own, which keeps indices simple.
        old, new = tensor_type(self.input).shape, self.shape.data
        ends = {sym.product(new[:count]): count for count in range(len(new))}
        index: list[Index] = []
        done = 0
        for count in range(1, len(old) + 1):
            end = len(new) if count == len(old) else ends.get(sym.product(old[:count]), -1)
            if end >= done:
                offset = sym.flatten(at[done:end], new[done:end])
                index += sym.unflatten(offset, old[len(index) : count])
                done = end
        return element_of(self.input, index)


@irdl_op_definition
class TransposeOp(IndexedOp):
    """Axis `i` of the result is axis `perm[i]` of the input."""

    name = "graph.transpose"
    UNLABELLED: ClassVar = ("perm",)
    input = operand_def(TensorType)
    perm = prop_def(IndicesAttr)

    def infer(self) -> TensorType:
        dtype, shape = tensor_type(self.input).data
        fits = sorted(self.perm.numbers) == list(range(len(shape)))
        require(fits, f"expected a permutation of {len(shape)} axes, found {self.perm.spell()}")
        return TensorType.of(dtype, tuple(shape[axis] for axis in self.perm.numbers))

    def element(self, at: Shape) -> Term:
        perm = self.perm.numbers
        return element_of(self.input, (at[perm.index(axis)] for axis in range(len(at))))


@irdl_op_definition
class SliceOp(ListOp):
    """Takes `sizes` elements along each axis, from `starts`, `steps` apart.

    Lists in their place are those of ONNX's Slice: starts, ends, and optionally axes and steps.
    """

    name = "graph.slice"
    SPELLED: ClassVar = ("starts", "sizes", "steps")
    LIST_COUNTS: ClassVar = range(2, 5)
    input = operand_def(TensorType)
    own_starts = opt_prop_def(IndicesAttr, prop_name="starts")
    own_sizes = opt_prop_def(IndicesAttr, prop_name="sizes")
    own_steps = opt_prop_def(IndicesAttr, prop_name="steps")

    @property
    def starts(self) -> IndicesAttr:
        return self.spelled("starts")

    @property
    def sizes(self) -> IndicesAttr:
        return self.spelled("sizes")

    @property
    def steps(self) -> IndicesAttr:
        return self.spelled("steps")

    @staticmethod
    def spell_out(shape: Shape, given: Sequence[Numbers], holds: str | None) -> Sequence[Shape]:
        return lists.sliced(shape, *given)

    def infer(self) -> TensorType:
        dtype, shape = tensor_type(self.input).data
        _require_rank(len(shape), starts=self.starts, sizes=self.sizes, steps=self.steps)
        for start, size, step, limit in zip(
            self.starts.data, self.sizes.data, self.steps.data, shape
        ):
            for end in (start, start + (size - 1) * step) if _is_positive(size) else ():
                inside = may_hold(*ranges.within(end, limit))
                require(inside, f"expected a slice inside {limit} elements, found index {end}")
        return TensorType.of(dtype, self.sizes.data)

    def element(self, at: Shape) -> Term:
        parts = zip(at, self.starts.data, self.steps.data)
        return element_of(self.input, (start + i * step for i, start, step in parts))


@irdl_op_definition
class BroadcastOp(ListOp):
    """Repeats the input along new leading axes, and along axes whose size is 1 in the run.

    In a list in the place of `shape`, a 1 keeps the input's size.
    """

    name = "graph.broadcast"
    UNLABELLED: ClassVar = ("shape",)
    SPELLED: ClassVar = ("shape",)
    input = operand_def(TensorType)
    own_shape = opt_prop_def(IndicesAttr, prop_name="shape")

    @property
    def shape(self) -> IndicesAttr:
        return self.spelled("shape")

    @staticmethod
    def spell_out(shape: Shape, given: Sequence[Numbers], holds: str | None) -> Sequence[Shape]:
        return [lists.expanded(shape, given[0])]

    def infer(self) -> TensorType:
        dtype, old = tensor_type(self.input).data
        pairs = zip(reversed(old), reversed(self.shape.data))
        fits = all(_may_equal(a, b) or _may_equal(a, 1) for a, b in pairs)
        require(
            fits and len(old) <= len(self.shape.data),
            f"expected a shape that {list(old)} broadcasts to, found {self.shape.spell()}",
        )
        return TensorType.of(dtype, self.shape.data)

    def element(self, at: Shape) -> Term:
        old = tensor_type(self.input).shape
        skipped = len(at) - len(old)
        index = (
            i if size == new else i * sym.minimum(sym.maximum(size - 1, 0), 1)
            for i, size, new in zip(at[skipped:], old, self.shape.data[skipped:])
        )
        return element_of(self.input, index)


@irdl_op_definition
class PadOp(ListOp):
    """Surrounds the input with a scalar value. Negative amounts cut.

    Lists in the place of `before` and `after` are those of ONNX's Pad: pads, and optionally axes.
    """

    name = "graph.pad"
    SPELLED: ClassVar = ("before", "after")
    LIST_COUNTS: ClassVar = range(1, 3)
    input = operand_def(TensorType)
    value = operand_def(TensorType)
    own_before = opt_prop_def(IndicesAttr, prop_name="before")
    own_after = opt_prop_def(IndicesAttr, prop_name="after")

    @property
    def before(self) -> IndicesAttr:
        return self.spelled("before")

    @property
    def after(self) -> IndicesAttr:
        return self.spelled("after")

    @staticmethod
    def spell_out(shape: Shape, given: Sequence[Numbers], holds: str | None) -> Sequence[Shape]:
        return lists.padded(len(shape), *given)

    def infer(self) -> TensorType:
        dtype, shape = tensor_type(self.input).data
        _require_rank(len(shape), before=self.before, after=self.after)
        require_one_dtype((self.input, self.value))
        filler = tensor_type(self.value)
        require(filler.shape == (), f"expected a scalar value, found {filler.spell()}")
        parts = zip(self.before.data, shape, self.after.data)
        return TensorType.of(dtype, tuple(map(sym.total, parts)))

    def element(self, at: Shape) -> Term:
        index = [i - before for i, before in zip(at, self.before.data)]
        sizes = tensor_type(self.input).shape
        guard = [end for i, size in zip(index, sizes) for end in ranges.within(i, size)]
        inside = element_of(self.input, index, guard)
        return T.select(T.holds(guard), inside, element_of(self.value, ()))


@irdl_op_definition
class ConcatOp(IndexedOp):
    """Joins tensors along an axis."""

    name = "graph.concat"
    inputs = var_operand_def(TensorType)
    axis = prop_def(IndexAttr)

    def infer(self) -> TensorType:
        require(self.operands, "expected at least one operand, found none")
        require_one_dtype(self.operands)
        types, axis = [tensor_type(value) for value in self.operands], self.axis.number
        for kind in types:
            require_axis(axis, kind.shape)
        others = {(kind.shape[:axis], kind.shape[axis + 1 :]) for kind in types}
        found = " and ".join(kind.spell() for kind in types)
        require(len(others) == 1, f"expected equal sizes off axis {axis}, found {found}")
        before, after = others.pop()
        size = sym.total(kind.shape[axis] for kind in types)
        return TensorType.of(types[0].dtype, (*before, size, *after))

    def element(self, at: Shape) -> Term:
        axis = self.axis.number
        i, value = at[axis], None
        for part in self.operands:
            size = tensor_type(part).shape[axis]
            index = (*at[:axis], i, *at[axis + 1 :])
            own = element_of(part, index, ranges.within(i, size))
            value = own if value is None else T.select(T.holds([i]), own, value)
            i = i - size
        assert value is not None
        return value


@irdl_op_definition
class ReindexOp(IndexedOp):
    """Over the result's `axes`, the input's element `at` an index, and zero unless `where` holds.

    It states the moves that have no op of their own: tiles, reflections, windows, diagonals.
    """

    name = "graph.reindex"
    UNLABELLED: ClassVar = ("axes",)
    input = operand_def(TensorType)
    axes = prop_def(AxesAttr)
    at = prop_def(IndicesAttr)
    where = prop_def(GuardAttr)

    def symbols_inside(self) -> Iterable[str]:
        return self.axes.names

    def infer(self) -> TensorType:
        dtype, shape = tensor_type(self.input).data
        _require_rank(len(shape), indices=self.at)
        return TensorType.of(dtype, self.axes.indices())

    def verify_(self) -> None:
        super().verify_()
        if not all(_is_positive(axis.extent) for axis in self.axes.data):
            return
        for i, size in zip(self.at.data, tensor_type(self.input).shape):
            for corner in self._extreme_corners(i):
                guard = (sym.substitute(condition, corner) for condition in self.where.data)
                end = sym.substitute(i, corner)
                fits = may_hold(*ranges.within(end, size)) or ranges.simplify_guard(guard, {})
                require(fits, f"expected an index inside {size} elements, found {end}")

    def _extreme_corners(self, index: Index) -> list[dict[str, Index]]:
        """The points at which an index is least and greatest, if it is affine."""
        slopes = {name: sym.coefficient(index, name) for name in self.axes.names}
        falling = {name for name, slope in slopes.items() if isinstance(slope, int) and slope < 0}
        return [
            {name: size - 1 if (name in falling) == least else 0 for name, size in self.axes.data}
            for least in (True, False)
        ]

    def element(self, at: Shape) -> Term:
        values = dict(zip(self.axes.names, at))
        index = (sym.substitute(i, values) for i in self.at.data)
        return element_of(self.input, index, (sym.substitute(g, values) for g in self.where.data))


def checked_index(value: Term, size: Index) -> Index:
    """Data as an index into an axis. Negative values count from the end.

    Only the check needs all of its bits. Vectors hold twice as many indices of 32 bits.
    """
    dtype = dtypes.I32 if isinstance(size, int) and size < _LONGEST_FOR_I32 else dtypes.I64
    whole = value.to(dtype if np.can_cast(value.dtype, dtype) else dtypes.I64)
    index, limit = whole.to(dtype), T.position(size).to(whole.dtype)
    inside = T.compare("ult", whole + limit, T.position(size * 2).to(whole.dtype))
    wrapped = T.select(index < 0, index + limit.to(dtype), index)
    message = f"an index is outside an axis of size {size}"
    return T.lookup(T.checked(inside, wrapped, 0, message).to(dtypes.I64))


def clamped_index(value: Term, size: Index) -> Index:
    """Data as an index into an axis, where any value outside the axis stands for the last."""
    last = sym.maximum(sym.minimum(size - 1, int(dtypes.limits(value.dtype)[1])), 0)
    return T.lookup(T.apply("arith.minui", value, T.position(last).to(value.dtype)).to(dtypes.I64))


def _require_indices(indices: TensorType) -> None:
    require(dtypes.is_integer(indices.dtype), f"expected integer indices, found {indices.spell()}")


@irdl_op_definition
class GatherOp(IndexedOp):
    """Picks whole slices along an axis: the indices' axes take that axis's place."""

    name = "graph.gather"
    input = operand_def(TensorType)
    indices = operand_def(TensorType)
    axis = prop_def(IndexAttr)

    def infer(self) -> TensorType:
        (dtype, shape), indices = tensor_type(self.input).data, tensor_type(self.indices)
        require_axis(axis := self.axis.number, shape)
        _require_indices(indices)
        return TensorType.of(dtype, (*shape[:axis], *indices.shape, *shape[axis + 1 :]))

    def element(self, at: Shape) -> Term:
        axis = self.axis.number
        end = axis + len(tensor_type(self.indices).shape)
        size = tensor_type(self.input).shape[axis]
        i = checked_index(element_of(self.indices, at[axis:end]), size)
        return element_of(self.input, (*at[:axis], i, *at[end:]), [size - 1])


@irdl_op_definition
class GatherElementsOp(IndexedOp):
    """Picks one element along an axis for each index. The result has the indices' shape.

    With `outside last`, an index that is negative or too large picks the last element.
    """

    name = "graph.gather_elements"
    input = operand_def(TensorType)
    indices = operand_def(TensorType)
    axis = prop_def(IndexAttr)
    outside = opt_prop_def(WordAttr)

    def infer(self) -> TensorType:
        (dtype, shape), indices = tensor_type(self.input).data, tensor_type(self.indices)
        require_axis(axis := self.axis.number, shape)
        _require_indices(indices)
        if self.outside:
            require_one_of(self.outside.data, ("last",))
            require_one_of(dtypes.NAME[indices.dtype], ("i32", "i64"))
        room = [a - b for i, (a, b) in enumerate(zip(shape, indices.shape)) if i != axis]
        fits = len(shape) == len(indices.shape) and may_hold(*room)
        require(fits, f"expected indices that fit in {list(shape)}, found {indices.spell()}")
        return TensorType.of(dtype, indices.shape)

    def element(self, at: Shape) -> Term:
        axis = self.axis.number
        size = tensor_type(self.input).shape[axis]
        i = (clamped_index if self.outside else checked_index)(element_of(self.indices, at), size)
        return element_of(self.input, (*at[:axis], i, *at[axis + 1 :]), [size - 1])


OPS = [
    ReshapeOp,
    TransposeOp,
    SliceOp,
    BroadcastOp,
    PadOp,
    ConcatOp,
    ReindexOp,
    GatherOp,
    GatherElementsOp,
]
