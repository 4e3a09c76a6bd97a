"""`Term`: the value of one element, as an expression of its indices.

Terms are interned, so equal terms are one object and shared parts are computed once.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from fusewright.core import dtypes, extensions, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64, Array, DType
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

    key: Hashable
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


@dataclass(frozen=True, eq=False)
class Term:
    """One operation. Build terms with the functions of this module and the operators.

    | `op`       | meaning                                                 | `data`         |
    |------------|---------------------------------------------------------|----------------|
    | `constant` | a number                                                | its bytes      |
    | `read`     | the element at `index`; zero where `guard` fails        | a `Source`     |
    | `position` | the value of `index[0]`                                 |                |
    | `holds`    | whether `guard` holds                                   |                |
    | `checked`  | `args[1]` if `args[0]`, else `args[2]` and a run error  | the message    |
    | `select`   | `args[1]` if `args[0]`, else `args[2]`                  |                |
    | `compare`  | a comparison of two values                              | the predicate  |
    | `cast`     | a conversion                                            | (from, to)     |
    | `bitcast`  | the same bits as another type                           |                |
    | `reduce`   | `args[0]` folded over some axes                         | (combiner, axes) |

    Any other `op` is a key of `primitives.UNIFORM`.
    """

    op: str
    dtype: DType
    args: tuple[Term, ...]
    data: Any
    index: Shape
    guard: Guard
    # Every term that this one needs: `args`, then those that its indices look up.
    inputs: tuple[Term, ...]
    symbols: frozenset[str]
    serial: int

    def __repr__(self) -> str:
        return f"<{self.op} {dtypes.NAME[self.dtype]} #{self.serial}>"

    def __bool__(self) -> bool:
        if self.dtype == BOOL:
            extensions.refuse_branch("`select`")
        return True

    @property
    def value(self) -> Array:
        """A constant's value."""
        return np.frombuffer(self.data, self.dtype).reshape(())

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


class Lookup(Atom):
    """An index that comes from data: an i64 term that is known to be zero or more."""

    __slots__ = ("term",)

    def __init__(self, term: Term) -> None:
        self.term = term
        self.key = f"{sym.DATA_MARK}{term.serial}"
        self.symbols = term.symbols


_interned: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()
_serials = itertools.count()


def make(
    op: str,
    dtype: DType,
    args: Sequence[Term] = (),
    data: Hashable = None,
    index: Sequence[Index] = (),
    guard: Guard = (),
) -> Term:
    """The term with these fields, or a simpler one of exactly the same value."""
    if (simpler := _simpler(op, dtype, args, data, index, guard)) is not None:
        return simpler
    key = (op, dtype, tuple(args), data, tuple(index), guard)
    if (term := _interned.get(key)) is None:
        found = (atom.term for atom in sym.atoms(*index, *guard) if isinstance(atom, Lookup))
        names = sym.symbols(*index, *guard).union(*(arg.symbols for arg in args))
        if op == "reduce":
            assert isinstance(data, tuple)
            names -= {axis.name for axis in data[1]}
        inputs = (*args, *dict.fromkeys(found))
        term = _interned[key] = Term(*key, inputs, names, next(_serials))
    return term


def _simpler(
    op: str, dtype: DType, args: Sequence[Term], data: Any, index: Sequence[Index], guard: Guard
) -> Term | None:
    if op == "read" and (guard == NEVER or 0 in data.shape):
        return constant(0, dtype)
    if op == "holds" and guard in ((), NEVER):
        return constant(not guard, BOOL)
    if op == "position" and isinstance(index[0], int):
        return constant(index[0], I64)
    if op == "checked" and (guard == NEVER or args[0] is constant(True, BOOL)):
        return select(*args)
    if op == "select":
        condition, chosen, other = args
        if condition.op == "constant" or chosen is other:
            return chosen if chosen is other or condition.value else other
        is_zero = other.op == "constant" and not any(other.data)
        covered = condition.op == "holds" and set(condition.guard) <= set(chosen.guard)
        return chosen if is_zero and covered and chosen.op == "read" else None
    if (
        args
        and op not in ("reduce", "checked", "together")
        and all(arg.op == "constant" for arg in args)
    ):
        values = [primitives.signless(arg.value) for arg in args]
        with np.errstate(all="ignore"):
            return constant(compute(op, dtype, data, values).view(dtype), dtype)
    return None


def compute(op: str, dtype: DType, data: Any, args: Sequence[Array]) -> Array:
    """Apply an operation that needs nothing but its operands, to signless arrays."""
    if op == "select":
        return np.where(*args)
    if op == "compare":
        return np.asarray(primitives.PREDICATES[data](*args))
    if op == "cast":
        return primitives.cast(args[0], *data)
    if op == "bitcast":
        return args[0].view(dtypes.signed(dtype))
    return np.asarray(primitives.UNIFORM[op](*args))


def constant(value: Any, dtype: DType) -> Term:
    return make("constant", dtype, data=np.asarray(value).astype(dtype).tobytes())


def read(source: Source, index: Iterable[Index], guard: Iterable[Index] = ()) -> Term:
    """An element of a tensor, or zero where `guard` fails."""
    guard = ranges.simplify_guard(guard, {})
    return make("read", source.dtype, data=source, index=tuple(index), guard=guard)


def position(index: Index) -> Term:
    return make("position", I64, index=(index,))


def holds(guard: Iterable[Index]) -> Term:
    return make("holds", BOOL, guard=ranges.simplify_guard(guard, {}))


def checked(ok: Term, value: Term, stand_in: Operand, message: str) -> Term:
    """`value` where `ok`. Elsewhere the run fails with `message`, and goes on with `stand_in`."""
    return make("checked", value.dtype, (ok, value, _lift(stand_in, value.dtype)), message)


def lookup(value: Term) -> Index:
    """An i64 term as an index. It must be in range already: see `checked`."""
    if value.op == "constant":
        return int(value.value)
    return value.index[0] if value.op == "position" else sym.from_atom(Lookup(value))


def _lift(value: Operand, dtype: DType) -> Term:
    return value if isinstance(value, Term) else constant(value, dtype)


def _alike(*values: Operand) -> list[Term]:
    dtype = next(value.dtype for value in values if isinstance(value, Term))
    return [_lift(value, dtype) for value in values]


def apply(op: str, *values: Operand) -> Term:
    """An operation of `primitives.UNIFORM`, by name."""
    args = _alike(*values)
    return make(op, args[0].dtype, args)


def primitive(name: str, dtype: DType) -> str:
    """The operation that does add, sub, mul, div, rem, max or min on this type."""
    if dtypes.is_float(dtype):
        special = {"max": "arith.maximumf", "min": "arith.minimumf", "rem": "scalar.fmod"}
        return special.get(name, f"arith.{name}f")
    if dtype == BOOL:
        return {"max": "arith.ori", "min": "arith.andi"}[name]
    if name in ("add", "sub", "mul"):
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
    return make("compare", BOOL, _alike(left, right), predicate)


def select(condition: Term, chosen: Operand, other: Operand) -> Term:
    args = _alike(chosen, other)
    return make("select", args[0].dtype, (condition, *args))


def cast(value: Term, source: DType, target: DType) -> Term:
    """Convert `value`, read as `source`. Halves convert only to and from f32."""
    if target == BOOL:
        return value.widened().differs(0)
    halves = dtypes.is_half(source) or dtypes.is_half(target)
    if halves and dtypes.F32 not in (source, target):
        return cast(cast(value, source, dtypes.F32), dtypes.F32, target)
    return make("cast", target, (value,), (source, target))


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
    return make("reduce", body.dtype, (body,), (combiner, kept)) if kept else body


def walk(*roots: Term, standing_for: Mapping[Term, Term] | None = None) -> Iterator[Term]:
    """Every distinct term under the roots, each after its inputs or the term it stands for."""
    seen: set[Term] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        term, ready = stack.pop()
        if ready:
            yield term
        elif term not in seen:
            seen.add(term)
            stack.append((term, True))
            inputs = (standing_for[term],) if standing_for and term in standing_for else term.inputs
            stack.extend((needed, False) for needed in reversed(inputs))


def reads(*roots: Term) -> list[Term]:
    return [term for term in walk(*roots) if term.op == "read"]


def reduced_axes(root: Term) -> list[Axis]:
    """Those of every reduction in a term."""
    return [axis for term in walk(root) if term.op == "reduce" for axis in term.data[1]]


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
        found = {Lookup(t).key: lookup(new[t]) for t in term.inputs[len(term.args) :]}

        def convert(i: Index, found: Mapping[str, Index] = found) -> Index:
            return index(sym.substitute(i, found) if found else i)

        conditions = guard(term, tuple(map(convert, term.guard)))
        args = [new[arg] for arg in term.args]
        indices = tuple(map(convert, term.index))
        new[term] = result(make(term.op, term.dtype, args, term.data, indices, conditions))
    return new[root]


def map_together(change: Callable[[Term], Term], roots: Sequence[Term]) -> Sequence[Term]:
    """A rewrite of several terms, in which each part that they share is rewritten once."""
    return change(make("together", BOOL, roots)).args


def substitute(root: Term, values: Mapping[str, Index], extents: Extents | None = None) -> Term:
    """Replace index variables, and simplify for the variables' `extents`.

    The values must not mention the axes of a reduction inside `root`.
    """
    known = {**(extents or {}), **dict(reduced_axes(root))}
    return rewrite(
        root,
        lambda index: ranges.simplify(sym.substitute(index, values), known),
        lambda _, guard: ranges.simplify_guard(guard, known),
    )


def guarded(root: Term, guard: Guard, safe: Iterable[Term] = ()) -> Term:
    """`root`, made safe to evaluate where `guard` fails: there it reads and checks nothing.

    The terms in `safe` are evaluated there anyway, and stay as they are.
    """
    if not guard:
        return root
    kept = set(walk(*safe))

    def tighten(term: Term, own: Guard) -> Guard:
        is_risky = term.op in ("read", "checked") and term not in kept
        return ranges.simplify_guard(own + guard, {}) if is_risky else own

    return rewrite(root, guard=tighten)


def replace_reads(root: Term, replace: Callable[[Term], Term | None]) -> Term:
    """Put `replace(read)` in the place of each read for which it is not None."""
    return rewrite(root, result=lambda t: (t.op == "read" and replace(t)) or t)


def inline(read_term: Term, axes: Sequence[Axis], body: Term, extents: Extents) -> Term:
    """What a read gives, if the tensor that it reads is `body` over `axes`."""
    at = {axis.name: i for axis, i in zip(axes, read_term.index, strict=True)}
    value = guarded(substitute(body, at, extents), read_term.guard, read_term.inputs)
    return select(holds(read_term.guard), value, 0) if read_term.guard else value


def address(read_term: Term, extents: Extents) -> Index:
    """A read's offset in the row-major tensor that holds its source."""
    offset = ranges.simplify(sym.flatten(read_term.index, read_term.data.shape), extents)
    if (inside := read_term.data.placement) is None:
        return offset
    same = inside.shape == read_term.data.shape
    index = read_term.index if same else sym.unflatten(offset, inside.shape)
    steps = (i * stride for i, stride in zip(index, inside.strides))
    return ranges.simplify(inside.offset + sym.total(steps), extents)
