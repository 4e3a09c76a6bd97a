"""The scalars of a body, each for all points of its iteration space at once.

A body becomes ops on whole tensors, which fusion puts together again. What follows from the
position alone stays an expression for as long as it can, so that it can index a read or guard one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add, mul
from typing import NamedTuple, TypeAlias

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.movement import BroadcastOp
from fusewright.frontends.compositions.movement import flat
from fusewright.frontends.compositions.scatter import checked_unsigned, row_major
from fusewright.terms.term import Axis, point

# Elements. The builder folds a fill of up to so many into a constant.
_FOLDED_FILL = 1024
UNIT = Axis("unit", 1)


class Element(NamedTuple):
    """A tensor's element at an index, or zero where the guard fails."""

    tensor: Tensor
    at: Shape
    guard: Guard = ()

    @property
    def number(self) -> float | None:
        """Its value, if that is one constant everywhere."""
        array = None if self.at or self.guard else self.tensor.array
        return None if array is None else array.item()


class Condition(NamedTuple):
    """True where each of some expressions is zero or more."""

    guard: Guard

    @property
    def margin(self) -> Index:
        """Zero or more just where it is true."""
        return sym.minimum(*self.guard) if self.guard else 0

    def negated(self) -> Condition:
        return Condition((-1 - self.margin,))


ALWAYS = Condition(())
# An `Index` is an `index` or an `i64`.
Scalar: TypeAlias = Index | Condition | Element


def element(x: Tensor, at: Shape, guard: Guard = ()) -> Element:
    """An element of `x`. It looks through broadcasts and fills, so that no work is repeated."""
    if isinstance(op := x.value.owner, BroadcastOp):
        x = x.builder.tensor(op.input)
        at = tuple(0 if n == 1 else i for i, n in zip(at[len(at) - x.rank :], x.shape))
    array = x.array if at else None
    is_small = array is not None and 0 < array.size <= _FOLDED_FILL
    if array is not None and is_small and array.tobytes() == array.flat[0].tobytes() * array.size:
        return Element(x.builder.constant(array.flat[0]), (), guard)
    return Element(x, at, guard)


def shape_of(axes: Iterable[Axis]) -> Shape:
    return tuple(axis.extent for axis in axes)


class Space:
    """The iteration space of a body. Outside any body it has no axes."""

    def __init__(self, b: Builder, axes: Sequence[Axis] = ()) -> None:
        self.b, self.axes, self.extents = b, tuple(axes), dict(axes)

    def used(self, *values: Scalar) -> list[Axis]:
        """The axes along which some values vary."""
        names: set[str] = set()
        for value in values:
            if isinstance(value, Element):
                names |= sym.symbols(*value.at, *value.guard)
            else:
                names |= sym.symbols(*value.guard if isinstance(value, Condition) else [value])
        return [axis for axis in self.axes if axis.name in names]

    def condition(self, *guard: Index) -> Condition:
        return Condition(ranges.simplify_guard(guard, self.extents))

    def is_natural(self, *indices: Index) -> bool:
        return all(ranges.is_nonnegative(index, self.extents) for index in indices)

    def scalar(self, x: Tensor, axes: Sequence[Axis] | None = None) -> Scalar:
        """The element at each point, of a tensor that broadcasts to some axes (by default all)."""
        if x.rank == 0 and x.dtype in (I64, BOOL) and (known := x.known):
            return known[0] if x.dtype == I64 else self.condition(known[0] - 1)
        axes = self.axes if axes is None else axes
        own = zip(axes[len(axes) - x.rank :], x.shape)
        return element(x, tuple(0 if size == 1 else axis.at for axis, size in own))

    def tensor(self, value: Scalar) -> Tensor:
        """A scalar's values as a tensor that broadcasts to the whole space."""
        return self.over(value, self.axes if self.used(value) else ())

    def over(self, value: Scalar, axes: Sequence[Axis]) -> Tensor:
        """A tensor with these axes. Its size is 1 along those that the value does not use."""
        if isinstance(value, Condition):
            if not sym.symbols(*value.guard):
                return self.b.constant(not value.guard).reshape((1,) * len(axes))
            value = Element(self.b.constant(True), (), value.guard)
        if not isinstance(value, Element):
            return self._computed(value, axes).broadcast(self._shape(value, axes))
        x, shape = value.tensor, self._shape(value, axes)
        places = {axis.at: n for n, axis in enumerate(axes) if shape[n] != 1}
        live = [(i, size) for i, size in zip(value.at, x.shape) if size != 1]
        order = [places[i] for i, size in live if i in places and shape[places[i]] == size]
        if not value.guard and len(live) == len(order) == len(set(order)) == len(places):
            if order == sorted(order):
                return x.reshape(shape)
            if x.rank == len(axes):
                units = iter(n for n, size in enumerate(x.shape) if size == 1)
                at = value.at
                return x.transpose(at.index(a.at) if a.at in places else next(units) for a in axes)

        def moved(indices: Shape, at: Shape) -> list[Index]:
            values = {axis.name: i for axis, i in zip(axes, at)}
            return [sym.substitute(i, values) for i in indices]

        _, index, guard = value
        return x.reindex(shape, lambda *at: moved(index, at), lambda *at: moved(guard, at))

    def _shape(self, value: Scalar, axes: Sequence[Axis]) -> Shape:
        used = self.used(value)
        assert {*used} <= {*axes}, "the value varies along another axis"
        return tuple(axis.extent if axis in used else 1 for axis in axes)

    def _computed(self, index: Index, axes: Sequence[Axis]) -> Tensor:
        def value_of(atom: sym.Atom) -> Tensor:
            if not self.used(sym.from_atom(atom)):
                return self.b.scalar(sym.from_atom(atom))
            if not isinstance(atom, sym.Call):
                return self.b.positions(shape_of(axes), [a.name for a in axes].index(atom.key))
            args = [self._computed(arg, axes) for arg in atom.args]
            if atom.function in ("min", "max"):
                return reduce(lambda a, b: a.apply(atom.function, b), args)
            top, bottom = args[0], args[1].maximum(1)
            rest = top.apply("mod", bottom)
            return rest if atom.function == "mod" else (top - rest) / bottom

        if not self.used(index):
            return self.b.scalar(index)
        parts = []
        for monomial, factor in sym.terms(index).items():
            scale = [self.b.scalar(factor)] if factor != 1 or not monomial else []
            parts.append(reduce(mul, [*map(value_of, monomial), *scale]))
        return reduce(add, parts)

    def whole(self, value: Scalar, axes: Sequence[Axis]) -> Tensor:
        """A tensor with all the elements of these axes."""
        return self.over(value, axes if self.used(value) else ()).broadcast(shape_of(axes))

    def select(self, condition: Scalar, chosen: Scalar, other: Scalar) -> Scalar:
        if isinstance(condition, Condition):
            if (guard := self.condition(*condition.guard).guard) in ((), ranges.NEVER):
                return other if guard else chosen
            if isinstance(chosen, int | sym.Expr) and isinstance(other, int | sym.Expr):
                return self._choice(guard, chosen, other)
            is_zero = other == 0 if not isinstance(other, Element) else repr(other.number) == "0.0"
            if isinstance(chosen, Element) and is_zero:
                return chosen._replace(guard=self.condition(*chosen.guard, *guard).guard)
        return self.scalar(self.b.select(*map(self.tensor, (condition, chosen, other))))

    def _choice(self, guard: Guard, chosen: Index, other: Index) -> Index:
        for extreme, gap in ((sym.maximum, chosen - other), (sym.minimum, other - chosen)):
            if guard in ((gap,), (gap - 1,)):
                return extreme(chosen, other)
        margin = Condition(guard).margin
        return other + (chosen - other) * sym.minimum(sym.maximum(margin + 1, 0), 1)

    def read(self, x: Tensor, at: Sequence[Scalar], active: Scalar = ALWAYS) -> Element:
        """An element, where `active` is true. Nothing outside `x` is ever read.

        An index from data that lies outside fails the run, and any other gives zero.
        """
        plain = {n: i for n, i in enumerate(at) if isinstance(i, int | sym.Expr)}
        plain = {n: ranges.simplify(i, self.extents) for n, i in plain.items()}
        inside = (end for n, i in plain.items() for end in ranges.within(i, x.shape[n]))
        guard = self.condition(
            *inside, *active.guard if isinstance(active, Condition) else ()
        ).guard
        data = {n: self.select(active, i, 0) for n, i in enumerate(at) if n not in plain}
        if not data:
            return element(x, tuple(plain.values()), guard)
        (axis, first), *others = data.items()
        if not others and not {*self.used(first)} & {*self.used(*plain.values())}:
            axes = self.used(first)
            before, after = ([i for n, i in plain.items() if (n < axis) == s] for s in (1, 0))
            picked = x.gather(self.over(first, axes), axis)
            return Element(picked, (*before, *point(axes), *after), guard)
        places = [
            checked_unsigned(self.tensor(data[n]), size)
            if n in data
            else self.tensor(sym.minimum(sym.maximum(plain[n], 0), size - 1))
            for n, size in enumerate(x.shape)
        ]
        picked = flat(x).gather(row_major(places, x.shape), 0)
        own = zip(self.axes, picked.shape)
        return Element(picked, tuple(0 if size == 1 else axis.at for axis, size in own), guard)
