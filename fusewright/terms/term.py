"""`Term`: the value of one element, as an expression of its indices.

Terms are interned, so equal terms are one object and shared parts are computed once.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64, Array, DType
from fusewright.core.errors import BranchError
from fusewright.core.ranges import NEVER, Extents, Guard
from fusewright.core.symbolic import Atom, Index, Shape
from fusewright.terms import primitives


class Axis(NamedTuple):
    """A variable that runs from 0 up to, and not including, `extent`."""

    name: str
    extent: Index

    @property
    def at(self) -> Index:
        return sym.symbol(self.name)


def point(axes: Iterable[Axis]) -> Shape:
    """The index at which the axes stand."""
    return tuple(0 if axis.extent == 1 else axis.at for axis in axes)


class Source(NamedTuple):
    """A tensor that terms read. `key` is whatever the level at hand knows it by."""

    key: Any
    dtype: DType
    shape: Shape
    placement: Placement | None = None


class Placement(NamedTuple):
    """Where a tensor lies in a larger one: an offset, and a step for each axis of `shape`."""

    whole: Source
    offset: Index
    shape: Shape
    strides: Shape


Operand: TypeAlias = "Term | float"


@dataclass(eq=False, repr=False, kw_only=True)
class Term:
    """One operation, whose class says which. Build terms with the functions of this module and
    the operators, take them apart with `match`, and never change one.

    The fields here are those that a walk over any term needs.
    """

    dtype: DType
    args: tuple[Term, ...]
    indices: Shape
    guard: Guard
    # Every term that this one needs: `args`, then those that its indices look up.
    inputs: tuple[Term, ...]
    # The variables that its value depends on.
    symbols: frozenset[str]
    serial: int
    # What `walk` gives before this term, once it has been asked.
    below: tuple[Term, ...] | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {dtypes.NAME[self.dtype]} #{self.serial}>"

    def __bool__(self) -> bool:
        if self.dtype == BOOL:
            raise BranchError("`select`")
        return True

    @property
    def looked_up(self) -> tuple[Term, ...]:
        """The terms whose values its indices and its guard use."""
        return self.inputs[len(self.args) :]

    def rebuilt(self, args: Sequence[Term], indices: Shape = (), guard: Guard = ()) -> Term:
        """The same operation on other operands."""
        fields = [getattr(self, name) for name in self.__match_args__]  # type: ignore[var-annotated]
        return make(type(self), self.dtype, args, *fields, indices=indices, guard=guard)

    def __add__(self, other: Operand) -> Term:
        return arithmetic("add", self, other)

    def __sub__(self, other: Operand) -> Term:
        return arithmetic("sub", self, other)

    def __mul__(self, other: Operand) -> Term:
        return arithmetic("mul", self, other)

    def __truediv__(self, other: Operand) -> Term:
        """Integers round toward zero, and the divisor must not be zero."""
        return arithmetic("div", self, other)

    def __radd__(self, other: float) -> Term:
        return arithmetic("add", other, self)

    def __rsub__(self, other: float) -> Term:
        return arithmetic("sub", other, self)

    def __rmul__(self, other: float) -> Term:
        return arithmetic("mul", other, self)

    def __rtruediv__(self, other: float) -> Term:
        return arithmetic("div", other, self)

    def __neg__(self) -> Term:
        return apply("arith.negf", self) if dtypes.is_float(self.dtype) else 0 - self

    def __and__(self, other: Operand) -> Term:
        return apply("arith.andi", self, other)

    def __or__(self, other: Operand) -> Term:
        return apply("arith.ori", self, other)

    def __xor__(self, other: Operand) -> Term:
        return apply("arith.xori", self, other)

    def __invert__(self) -> Term:
        return self ^ constant(np.invert(np.zeros((), self.dtype)), self.dtype)

    def __lt__(self, other: Operand) -> Term:
        return compare("ult" if self.dtype.kind == "u" else "lt", self, other)

    def __le__(self, other: Operand) -> Term:
        return compare("ule" if self.dtype.kind == "u" else "le", self, other)

    def __gt__(self, other: Operand) -> Term:
        return _lift(other, self.dtype) < self

    def __ge__(self, other: Operand) -> Term:
        return _lift(other, self.dtype) <= self

    def equals(self, other: Operand) -> Term:
        return compare("eq", self, other)

    def differs(self, other: Operand) -> Term:
        return compare("ne", self, other)

    def to(self, dtype: DType) -> Term:
        return self if dtype == self.dtype else cast(self, self.dtype, dtype)

    def widened(self) -> Term:
        """This value in the type that it is computed in."""
        return self.to(dtypes.arithmetic(self.dtype))


@dataclass(eq=False, repr=False)
class Constant(Term):
    """A number. It is kept as its bytes, so that -0.0 is not 0.0, and a NaN equals itself."""

    bits: bytes

    @property
    def value(self) -> Array:
        return np.frombuffer(self.bits, self.dtype).reshape(())


@dataclass(eq=False, repr=False)
class Read(Term):
    """The element of `source` at `indices`, or zero where `guard` fails."""

    source: Source


class Position(Term):
    """The value of the index `indices[0]`, as an i64."""


class Holds(Term):
    """Whether `guard` holds."""


@dataclass(eq=False, repr=False)
class Checked(Term):
    """`args[1]` if `args[0]`. Otherwise `args[2]`, and where `guard` holds the run fails."""

    message: str


@dataclass(eq=False, repr=False)
class Reduce(Term):
    """`body` folded over `axes` by `combiner`, a key of `primitives.COMBINERS`."""

    combiner: str
    axes: tuple[Axis, ...]

    @property
    def body(self) -> Term:
        return self.args[0]


class Computed(Term):
    """A term whose value follows from the values of its `args` alone."""

    def compute(self, *args: Array) -> Array:
        """Its value. Integer arrays are signless: see `primitives`."""
        # Not an abstract method, whose metaclass would slow down every `match` on a term.
        raise NotImplementedError


class Select(Computed):
    """`args[1]` if `args[0]`, else `args[2]`."""

    def compute(self, *args: Array) -> Array:
        return np.where(*args)


@dataclass(eq=False, repr=False)
class Compare(Computed):
    """A comparison of two values by a key of `primitives.PREDICATES`."""

    predicate: str

    def compute(self, *args: Array) -> Array:
        return np.asarray(primitives.PREDICATES[self.predicate](*args))


@dataclass(eq=False, repr=False)
class Cast(Computed):
    """A conversion. `source` and `target` say whether the integers on each side have a sign."""

    source: DType
    target: DType

    def compute(self, *args: Array) -> Array:
        return primitives.cast(args[0], self.source, self.target)


class Bitcast(Computed):
    """The same bits as another type."""

    def compute(self, *args: Array) -> Array:
        return args[0].view(dtypes.signed(self.dtype))


@dataclass(eq=False, repr=False)
class Apply(Computed):
    """An operation of `primitives.UNIFORM`, such as "arith.addf"."""

    name: str

    def compute(self, *args: Array) -> Array:
        return np.asarray(primitives.UNIFORM[self.name](*args))


class _Together(Term):
    """Several terms under one root, so that one walk covers them all."""


class Lookup(Atom):
    """An index that comes from data: an i64 term that is known to be zero or more."""

    __slots__ = ("term",)
    term: Term

    def __new__(cls, term: Term) -> Self:
        atom = super().__new__(cls, f"{sym.DATA_MARK}t{term.serial}", term.symbols)
        atom.term = term
        return atom


_interned: WeakValueDictionary[tuple[object, ...], Term] = WeakValueDictionary()
# A lookup is written as `$` and a serial, which must not be the number of an op's operand.
_serials = itertools.count(1 << 20)


def make(
    kind: type[Term],
    dtype: DType,
    args: Sequence[Term],
    *fields: Hashable,
    indices: Shape = (),
    guard: Guard = (),
) -> Term:
    """The term of this class with its own `fields`, or a simpler one of exactly the same value."""
    args = tuple(args)
    key = (kind, dtype, args, fields, indices, guard)
    if (term := _interned.get(key)) is None:
        symbols, has_data = _about(*indices, *guard)
        inputs = args
        for arg in args:
            if not arg.symbols <= symbols:
                symbols = arg.symbols if symbols <= arg.symbols else symbols | arg.symbols
        if has_data:
            found = (atom.term for atom in sym.atoms(*indices, *guard) if isinstance(atom, Lookup))
            inputs = (*args, *dict.fromkeys(found))
        term = kind(
            *fields,
            dtype=dtype,
            args=args,
            indices=indices,
            guard=guard,
            inputs=inputs,
            symbols=symbols,
            serial=next(_serials),
        )
        if isinstance(term, Reduce):
            term.symbols -= {axis.name for axis in term.axes}
        if (simpler := _simplified(term)) is not term:
            return simpler
        _interned[key] = term
    return term


@sym.remembered
def _about(*indices: Index) -> tuple[frozenset[str], bool]:
    """The symbols of some indices, and whether they may look up terms."""
    return sym.symbols(*indices), any(isinstance(i, sym.Expr) and i.has_data for i in indices)


def _simplified(term: Term) -> Term:
    match term:
        case Read():
            is_zero = term.guard == NEVER or 0 in term.source.shape
            return constant(0, term.dtype) if is_zero else term
        case Apply() if not isinstance(term.args[0], Constant):
            return term
        case Holds() if term.guard in ((), NEVER):
            return constant(not term.guard, BOOL)
        case Position(indices=(int(number),)):
            return constant(number, I64)
        case Checked() if term.guard == NEVER or term.args[0] is constant(True, BOOL):
            return select(*term.args)
        case Select(args=(Constant(value=value), chosen, other)):
            return chosen if value else other
        case Select(args=(_, chosen, other)) if chosen is other:
            return chosen
        case Select(args=(Holds(guard=guard), Read() as chosen, Constant(bits))):
            # The read already gives zero where its own guard fails.
            return chosen if not any(bits) and set(guard) <= set(chosen.guard) else term
        case Computed() if set(map(type, term.args)) == {Constant}:
            values = (primitives.signless(a.value) for a in term.args if isinstance(a, Constant))
            with np.errstate(all="ignore"):
                return constant(term.compute(*values).view(term.dtype), term.dtype)
    return term


def constant(value: Any, dtype: DType) -> Term:
    return make(Constant, dtype, (), np.asarray(value).astype(dtype).tobytes())


def read(source: Source, index: Iterable[Index], guard: Iterable[Index] = ()) -> Term:
    """An element of a tensor, or zero where `guard` fails."""
    guard = ranges.simplify_guard(guard, {}) if guard else ()
    return make(Read, source.dtype, (), source, indices=tuple(index), guard=guard)


def position(index: Index) -> Term:
    return make(Position, I64, (), indices=(index,))


def holds(guard: Iterable[Index]) -> Term:
    return make(Holds, BOOL, (), guard=ranges.simplify_guard(guard, {}))


def checked(ok: Term, value: Term, stand_in: Operand, message: str, guard: Guard = ()) -> Term:
    """`value` where `ok`. Elsewhere the run fails with `message`, and goes on with `stand_in`."""
    args = (ok, value, _lift(stand_in, value.dtype))
    return make(Checked, value.dtype, args, message, guard=guard)


def lookup(value: Term) -> Index:
    """An i64 term as an index. It must be in range already: see `checked`."""
    if isinstance(value, Constant):
        return int(value.value)
    return value.indices[0] if isinstance(value, Position) else sym.from_atom(Lookup(value))


def _lift(value: Operand, dtype: DType) -> Term:
    return value if isinstance(value, Term) else constant(value, dtype)


def _alike(*values: Operand) -> list[Term]:
    dtype = next(value.dtype for value in values if isinstance(value, Term))
    return [_lift(value, dtype) for value in values]


def apply(op: str, *values: Operand) -> Term:
    """An operation of `primitives.UNIFORM`, by name."""
    args = _alike(*values)
    return make(Apply, args[0].dtype, args, op)


def applies(term: Term, *names: str) -> bool:
    """Whether a term is one of these operations of `primitives.UNIFORM`."""
    return isinstance(term, Apply) and term.name in names


def primitive(name: str, dtype: DType) -> str:
    """The operation that does add, sub, mul, div, rem, max, min or "and" on this type."""
    if dtypes.is_float(dtype):
        special = {"max": "arith.maximumf", "min": "arith.minimumf", "rem": "scalar.fmod"}
        return special.get(name, f"arith.{name}f")
    if dtype == BOOL:
        return {"max": "arith.ori", "min": "arith.andi"}[name]
    if name in ("add", "sub", "mul", "and"):
        return f"arith.{name}i"
    return f"arith.{name}{'si' if dtype.kind == 'i' else 'ui'}"


def arithmetic(name: str, left: Operand, right: Operand) -> Term:
    args = _alike(left, right)
    return apply(primitive(name, args[0].dtype), *args)


def maximum(left: Operand, right: Operand) -> Term:
    return arithmetic("max", left, right)


def minimum(left: Operand, right: Operand) -> Term:
    return arithmetic("min", left, right)


def compare(predicate: str, left: Operand, right: Operand) -> Term:
    return make(Compare, BOOL, _alike(left, right), predicate)


def select(condition: Term, chosen: Operand, other: Operand) -> Term:
    args = _alike(chosen, other)
    return make(Select, args[0].dtype, (condition, *args))


def cast(value: Term, source: DType, target: DType) -> Term:
    """Convert `value`, read as `source`. Halves convert only to and from f32."""
    if target == BOOL:
        return value.widened().differs(0)
    halves = dtypes.is_half(source) or dtypes.is_half(target)
    if halves and dtypes.F32 not in (source, target):
        return cast(cast(value, source, dtypes.F32), dtypes.F32, target)
    return make(Cast, target, (value,), source, target)


def bitcast(value: Term, dtype: DType) -> Term:
    return value if value.dtype == dtype else make(Bitcast, dtype, (value,))


def reduce(name: str, axes: Iterable[Axis], body: Term) -> Term:
    """The sum ("add"), product ("mul"), "max" or "min" of `body` over `axes`."""
    return reduction(primitive(name, body.dtype), axes, body)


def reduction(combiner: str, axes: Iterable[Axis], body: Term) -> Term:
    """A reduction by a key of `primitives.COMBINERS`. Axes of extent 1 are left out."""
    axes = tuple(axes)
    if any(axis.extent == 0 for axis in axes):
        return constant(primitives.neutral(combiner, body.dtype).view(body.dtype), body.dtype)
    if units := {axis.name: 0 for axis in axes if axis.extent == 1}:
        body = substitute(body, units)
    kept = tuple(axis for axis in axes if axis.extent != 1)
    return make(Reduce, body.dtype, (body,), combiner, kept) if kept else body


def walk(*roots: Term, standing_for: Mapping[Term, Term] | None = None) -> Iterator[Term]:
    """Every distinct term under the roots, each after its inputs or the term it stands for."""
    if len(roots) != 1 or standing_for:
        return iter(_walk(roots, standing_for))
    if (root := roots[0]).below is None:
        root.below = tuple(_walk(root.inputs, None)) if root.inputs else ()
    return iter((*root.below, root))


def _walk(roots: Sequence[Term], standing_for: Mapping[Term, Term] | None) -> list[Term]:
    order: list[Term] = []
    seen: set[Term] = set()
    # The terms from a root down, and for each the inputs that are still to be visited.
    path: list[Term] = []
    waiting = [iter(roots)]
    while waiting:
        for term in waiting[-1]:
            if term in seen:
                continue
            seen.add(term)
            inputs = (standing_for[term],) if standing_for and term in standing_for else term.inputs
            if inputs:
                path.append(term)
                waiting.append(iter(inputs))
                break
            order.append(term)
        else:
            waiting.pop()
            if path:
                order.append(path.pop())
    return order


def reads(*roots: Term) -> list[Read]:
    return [term for term in walk(*roots) if isinstance(term, Read)]


def reduced_axes(root: Term) -> list[Axis]:
    """The axes of every reduction in a term."""
    return [axis for term in walk(root) if isinstance(term, Reduce) for axis in term.axes]


def reduced_extents(*roots: Term) -> dict[str, Index]:
    """For proofs, the extent of each reduced variable. One of two reductions has the longer's."""
    extents: dict[str, Index] = {}
    for name, extent in (axis for root in roots for axis in reduced_axes(root)):
        is_same = extents.setdefault(name, extent) == extent
        extents[name] = extent if is_same else sym.maximum(extents[name], extent)
    return extents


def rewrite(
    root: Term,
    index: Callable[[Index], Index] = lambda index: index,
    guard: Callable[[Term, Guard], Guard] = lambda _, guard: guard,
    result: Callable[[Term], Term] = lambda term: term,
    standing_for: Mapping[Term, Term] | None = None,
) -> Term:
    """Rebuild a term from its leaves up, passing each index, guard and new term to a hook.

    A key of `standing_for` is replaced by its value, which is itself rebuilt.
    """
    new: dict[Term, Term] = {}
    for term in walk(root, standing_for=standing_for):
        if standing_for and term in standing_for:
            new[term] = new[standing_for[term]]
            continue
        args = term.args and tuple([new[arg] for arg in term.args])
        indices, conditions = term.indices, term.guard
        if len(term.inputs) > len(args):
            found = {Lookup(t).key: lookup(new[t]) for t in term.looked_up}
            indices = tuple(sym.substitute(i, found) for i in indices)
            conditions = tuple(sym.substitute(i, found) for i in conditions)
        conditions = guard(term, conditions and tuple(map(index, conditions)))
        indices = indices and tuple(map(index, indices))
        is_same = args == term.args and indices == term.indices and conditions == term.guard
        new[term] = result(term if is_same else term.rebuilt(args, indices, conditions))
    return new[root]


def map_together(change: Callable[[Term], Term], roots: Sequence[Term]) -> Sequence[Term]:
    """A rewrite of several terms, in which each part that they share is rewritten once."""
    return change(make(_Together, BOOL, roots)).args


def substitute(root: Term, values: Mapping[str, Index], extents: Extents | None = None) -> Term:
    """Replace index variables, and simplify for the variables' `extents`.

    The values must not mention the axes of a reduction inside `root`.
    """
    known = {**(extents or {}), **reduced_extents(root)}
    moved = {name: i for name, i in values.items() if not isinstance(i, sym.Expr) or i.text != name}
    done: dict[Index, Index] = {}

    def index(old: Index) -> Index:
        if (new := done.get(old)) is None:
            new = done[old] = ranges.simplify(sym.substitute(old, moved) if moved else old, known)
        return new

    return rewrite(root, index, lambda _, guard: guard and ranges.simplify_guard(guard, known))


def guarded(root: Term, guard: Guard, safe: Iterable[Term] = ()) -> Term:
    """`root`, made safe to evaluate where `guard` fails: there it reads and checks nothing.

    The terms in `safe` are evaluated there anyway, and stay as they are.
    """
    if not guard:
        return root
    kept = set(walk(*safe))

    def tighten(term: Term, own: Guard) -> Guard:
        is_risky = isinstance(term, Read | Checked) and term not in kept
        return ranges.simplify_guard(own + guard, {}) if is_risky else own

    return rewrite(root, guard=tighten)


def replace_reads(root: Term, replace: Callable[[Read], Term | None]) -> Term:
    """Put `replace(read)` in the place of each read for which it is not None."""

    def result(term: Term) -> Term:
        new = replace(term) if isinstance(term, Read) else None
        return term if new is None else new

    return rewrite(root, result=result)


def inline(read_term: Read, axes: Sequence[Axis], body: Term, extents: Extents) -> Term:
    """What a read gives, if the tensor that it reads is `body` over `axes`."""
    at = {axis.name: i for axis, i in zip(axes, read_term.indices, strict=True)}
    value = guarded(substitute(body, at, extents), read_term.guard, read_term.inputs)
    return select(holds(read_term.guard), value, 0) if read_term.guard else value


def address(read_term: Read, extents: Extents) -> Index:
    """A read's offset in the row-major tensor that holds its source."""
    return address_at(read_term.source, read_term.indices, extents)


def address_at(tensor: Source, index: Shape, extents: Extents) -> Index:
    offset = ranges.simplify(sym.flatten(index, tensor.shape), extents)
    if (inside := tensor.placement) is None:
        return offset
    index = index if inside.shape == tensor.shape else sym.unflatten(offset, inside.shape)
    steps = (i * stride for i, stride in zip(index, inside.strides))
    return ranges.simplify(inside.offset + sym.total(steps), extents)


def padded(value: Term, at: Mapping[str, Index], guard: Sequence[Index], extents: Extents) -> Term:
    """`value` at other indices, and zero where the guard fails."""
    inside = guarded(substitute(value, at), tuple(guard))
    zeroed = inside if isinstance(inside, Read) else select(holds(guard), inside, 0)
    return substitute(zeroed, {}, extents)
