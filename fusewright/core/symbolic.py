"""Integer expressions: the sizes of dimensions and the indices of reads.

An `Index` is a plain `int` or an `Expr`, a polynomial over atoms in a canonical form, so
equal forms compare equal. Every symbol is zero or more, and so is every divisor; dividing
by zero gives zero. `ranges.py` simplifies further when it knows the loops' extents.
"""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from enum import IntEnum
from functools import lru_cache, reduce
from operator import attrgetter
from typing import Any, Self, TypeAlias, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np

from fusewright.core import limits


class Atom(str):
    """A factor that arithmetic cannot see into. Atoms with the same `key` are equal.

    It is a string, its key, because polynomials spend their time on hashing and sorting atoms.
    """

    __slots__ = ("key", "symbols")
    key: str
    symbols: frozenset[str]

    def __new__(cls, key: str, symbols: frozenset[str]) -> Self:
        atom = super().__new__(cls, key)
        atom.key, atom.symbols = key, symbols
        return atom

    def __repr__(self) -> str:
        return self.key


class Symbol(Atom):
    """A named dimension or loop variable."""

    __slots__ = ()

    def __new__(cls, name: str) -> Self:
        return super().__new__(cls, name, frozenset((name,)))


class Call(Atom):
    """`div` (rounding down), `mod`, `min`, `max` or `broadcast` of expressions."""

    __slots__ = ("args", "depth", "function")
    function: str
    args: tuple[Index, ...]
    depth: int

    def __new__(cls, function: str, args: Iterable[Index]) -> Self:
        args = tuple(args)
        call = super().__new__(cls, f"{function}({', '.join(map(str, args))})", symbols(*args))
        call.function, call.args, call.depth = function, args, 1 + depth(*args)
        limits.SIZE_DEPTH.require(call.depth, _SUBJECT)
        return call

    def __reduce__(self) -> tuple[object, ...]:
        return Call, (self.function, self.args)


# The key of an atom whose value is read from a tensor starts with this.
DATA_MARK = "$"
# Answers that a function keeps. A large model asks a few tens of thousands of questions.
KEPT_ANSWERS = 1 << 15
_key, _symbols = attrgetter("key"), attrgetter("symbols")
_NO_SYMBOLS: frozenset[str] = frozenset()
_SUBJECT = "the expression for a size or an index"

Monomial: TypeAlias = tuple[Atom, ...]
Function = TypeVar("Function", bound=Callable[..., Any])


_memories: list[Any] = []


def remembered(function: Function) -> Function:
    """Keep the answers of a function of expressions. A compile asks the same ones over and over."""
    # Without `typed`, a NumPy integer would pass for one of Python's.
    _memories.append(memory := lru_cache(KEPT_ANSWERS, typed=True)(function))
    return cast(Function, memory)


def forget_data() -> None:
    """Drop the kept answers, if any may look up data. Those would keep a whole model alive."""
    if _with_data:
        _with_data.clear()
        for memory in _memories:
            memory.cache_clear()


class Expr:
    """A sum of products of atoms with integer coefficients. It is never a constant.

    `from_terms` makes them, and interns them, so equal expressions are one object.
    """

    __slots__ = ("__weakref__", "_text", "has_calls", "has_data", "symbols", "terms")

    def __init__(self, terms: Iterable[tuple[Monomial, int]]) -> None:
        # Large strides come first and the constant last, as in a hand-written address.
        order = sorted([(not m, c < 0, -abs(c), m, c) for m, c in terms])
        self.terms: dict[Monomial, int] = {entry[3]: int(entry[4]) for entry in order}
        factors = [atom for monomial in self.terms for atom in monomial]
        self.symbols: frozenset[str] = _NO_SYMBOLS.union(*map(_symbols, factors))
        keys = "".join(factors)
        limits.SIZE_LENGTH.require(len(keys) + len(" * ") * (len(factors) - 1), _SUBJECT)
        self.has_data: bool = DATA_MARK in keys
        self.has_calls: bool = "(" in keys
        self._text = ""

    @property
    def text(self) -> str:
        self._text = self._text or spell(self, _key)
        return self._text

    def __reduce__(self) -> tuple[object, ...]:
        return from_terms, (self.terms,)

    @remembered
    def __add__(self, other: Index) -> Index:
        return total((self, other)) if other else self

    @remembered
    def __mul__(self, other: Index) -> Index:
        if other == 1:
            return self
        product: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in terms(other).items():
                monomial = tuple(sorted(left + right)) if right else left
                product[monomial] = product.get(monomial, 0) + a * b
            limits.SIZE_TERMS.require(len(product), _SUBJECT)
        return from_terms(product)

    def __radd__(self, other: int) -> Index:
        return self + other

    def __rmul__(self, other: int) -> Index:
        return self * other

    def __neg__(self) -> Index:
        return self * -1

    @remembered
    def __sub__(self, other: Index) -> Index:
        parts = dict(self.terms)
        for monomial, factor in terms(other).items():
            parts[monomial] = parts.get(monomial, 0) - factor
        return from_terms(parts)

    def __rsub__(self, other: int) -> Index:
        return -self + other

    def __floordiv__(self, other: Index) -> Index:
        return div(self, other)

    def __rfloordiv__(self, other: int) -> Index:
        return div(other, self)

    def __mod__(self, other: Index) -> Index:
        return mod(self, other)

    def __rmod__(self, other: int) -> Index:
        return mod(other, self)

    def __repr__(self) -> str:
        return self.text


Index: TypeAlias = int | Expr
Shape: TypeAlias = tuple[Index, ...]


def spell(index: Index, atom_text: Callable[[Atom], str]) -> str:
    """Write a polynomial in the infix form that IR text and C share."""
    text = ""
    for monomial, coefficient in terms(index).items():
        factors = [*map(atom_text, monomial)]
        if abs(coefficient) != 1 or not factors:
            factors.append(str(abs(coefficient)))
        signs = (" + ", " - ") if text else ("", "-")
        text += signs[coefficient < 0] + " * ".join(factors)
    return text or "0"


def terms(index: Index) -> Mapping[Monomial, int]:
    if isinstance(index, Expr):
        return index.terms
    return {(): int(index)} if index else {}


_interned: WeakValueDictionary[frozenset[tuple[Monomial, int]], Expr] = WeakValueDictionary()
_interning = threading.RLock()
# Whether an expression with data was made since `forget_data`.
_with_data: set[bool] = set()


def from_terms(parts: Mapping[Monomial, int]) -> Index:
    return _from_items(frozenset(parts.items()))


@remembered
def _from_items(items: frozenset[tuple[Monomial, int]]) -> Index:
    kept = [item for item in items if item[1]]
    if len(kept) < len(items):
        return _from_items(frozenset(kept))
    if not kept or (len(kept) == 1 and not kept[0][0]):
        return int(kept[0][1]) if kept else 0
    with _interning:
        if (index := _interned.get(items)) is None:
            index = _interned[items] = Expr(kept)
    if index.has_data:
        _with_data.add(True)
    return index


def from_atom(atom: Atom) -> Expr:
    return cast(Expr, from_terms({(atom,): 1}))


def as_atom(index: Index) -> Atom | None:
    """The atom that `index` consists of, if it is nothing more."""
    if isinstance(index, Expr) and len(index.terms) == 1:
        ((monomial, coefficient),) = index.terms.items()
        if coefficient == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def as_call(index: Index, function: str) -> Call | None:
    atom = as_atom(index)
    return atom if isinstance(atom, Call) and atom.function == function else None


def as_name(index: Index) -> str | None:
    atom = as_atom(index)
    return atom.key if isinstance(atom, Symbol) else None


@lru_cache(1024)
def symbol(name: str) -> Expr:
    return from_atom(Symbol(name))


def fresh_names(prefix: str, taken: Container[str]) -> Iterator[str]:
    """Those of prefix0, prefix1 and so on that are not taken."""
    return (name for number in itertools.count() if (name := f"{prefix}{number}") not in taken)


def fresh_name(prefix: str, taken: Container[str]) -> str:
    return next(fresh_names(prefix, taken))


def symbols(*indices: Index) -> frozenset[str]:
    found = _NO_SYMBOLS
    for index in indices:
        if isinstance(index, Expr):
            found = found | index.symbols if found else index.symbols
    return found


def atoms(*indices: Index) -> Iterator[Atom]:
    """Every atom, also those inside calls."""
    for index in indices:
        for monomial in terms(index):
            for atom in monomial:
                yield atom
                if isinstance(atom, Call):
                    yield from atoms(*atom.args)


@remembered
def depth(*indices: Index) -> int:
    """How deep calls nest."""
    outermost = (atom for index in indices for monomial in terms(index) for atom in monomial)
    return max((atom.depth for atom in outermost if isinstance(atom, Call)), default=0)


def total(indices: Iterable[Index]) -> Index:
    parts: dict[Monomial, int] = {}
    for index in indices:
        for monomial, coefficient in terms(index).items():
            parts[monomial] = parts.get(monomial, 0) + coefficient
    return from_terms(parts)


def product(indices: Iterable[Index]) -> Index:
    return _product(*indices)


@remembered
def _product(*indices: Index) -> Index:
    result: Index = 1
    for index in indices:
        result = result * index
    return result


def strides(shape: Shape) -> Shape:
    """The steps between neighbours along each axis of a row-major array."""
    return _strides(*shape)


@remembered
def _strides(*shape: Index) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def flatten(index: Iterable[Index], shape: Shape) -> Index:
    """The row-major offset of an element."""
    return _flatten(len(shape), *shape, *index)


@remembered
def _flatten(rank: int, *both: Index) -> Index:
    return total(i * stride for i, stride in zip(both[rank:], strides(both[:rank]), strict=True))


def unflatten(offset: Index, shape: Shape) -> Shape:
    """The element at a row-major offset, which must lie inside `shape`."""
    index = [div(offset, stride) for stride in strides(shape)]
    return tuple(
        0 if size == 1 else mod(i, size) if any(s != 1 for s in shape[:axis]) else i
        for axis, (i, size) in enumerate(zip(index, shape))
    )


@remembered
def coefficient(index: Index, name: str) -> Index | None:
    """What `index` grows by when the symbol does by one, or None if that is not steady."""
    parts: dict[Monomial, int] = {}
    for monomial, factor in terms(index).items():
        users = [atom for atom in monomial if name in atom.symbols]
        if users and (len(users) > 1 or not isinstance(users[0], Symbol)):
            return None
        if users:
            parts[tuple(atom for atom in monomial if atom is not users[0])] = factor
    return from_terms(parts)


@remembered
def split_multiples(index: Index, divisor: Index) -> tuple[Index, Index]:
    """(q, r) with index = q * divisor + r, where q takes the terms that divide evenly."""
    if len(terms(divisor)) != 1:
        return _split_by_polynomial(index, divisor)
    ((factors, scale),) = terms(divisor).items()
    quotient: dict[Monomial, int] = {}
    rest: dict[Monomial, int] = {}
    for monomial, factor in terms(index).items():
        remaining = _without(monomial, factors)
        if remaining is not None and factor % scale == 0:
            quotient[remaining] = factor // scale
        else:
            rest[monomial] = factor
    return from_terms(quotient), from_terms(rest)


def _split_by_polynomial(index: Index, divisor: Index) -> tuple[Index, Index]:
    leading = max(terms(divisor), key=len)
    candidates, _ = split_multiples(index, from_terms({leading: terms(divisor)[leading]}))
    quotient: Index = 0
    for monomial, factor in terms(candidates).items():
        part = from_terms({monomial: factor})
        if all(terms(index).get(m) == c for m, c in terms(part * divisor).items()):
            quotient, index = quotient + part, index - part * divisor
    return quotient, index


def _without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    remaining = list(monomial)
    for factor in factors:
        if factor not in remaining:
            return None
        remaining.remove(factor)
    return tuple(remaining)


def _content(*indices: Index) -> Index:
    """The largest single term that divides every term of the operands."""
    parts = [part for index in indices for part in terms(index).items()]
    shared: Monomial = ()
    for atom in parts[0][0]:
        if all(_without(monomial, (*shared, atom)) is not None for monomial, _ in parts):
            shared = (*shared, atom)
    return from_terms({shared: math.gcd(*(factor for _, factor in parts))})


@remembered
def div(index: Index, divisor: Index) -> Index:
    """Division that rounds down."""
    if divisor == 0:
        return 0
    if isinstance(index, int) and isinstance(divisor, int):
        return index // divisor
    quotient, rest = split_multiples(index, divisor)
    if rest == 0:
        return quotient
    if isinstance(divisor, int):
        carry = terms(rest).get((), 0) // divisor
        quotient, rest = quotient + carry, rest - carry * divisor
        if isinstance(rest, int):
            return quotient
    if (common := _content(rest, divisor)) != 1:
        return quotient + div(split_multiples(rest, common)[0], split_multiples(divisor, common)[0])
    for monomial, factor in terms(rest).items():
        inner = as_call(from_terms({monomial: factor}), "div")
        if inner and (len(terms(rest)) == 1 or isinstance(rest - from_atom(inner), int)):
            top, bottom = inner.args
            return quotient + div(top + (rest - from_atom(inner)) * bottom, bottom * divisor)
    return quotient + from_atom(Call("div", (rest, divisor)))


@remembered
def ceil_div(index: Index, divisor: Index) -> Index:
    return div(index + divisor - 1, divisor)


@remembered
def mod(index: Index, divisor: Index) -> Index:
    """The remainder of `div`."""
    if divisor == 0:
        return 0
    if isinstance(index, int) and isinstance(divisor, int):
        return index % divisor
    _, rest = split_multiples(index, divisor)
    if isinstance(divisor, int):
        rest = rest - terms(rest).get((), 0) // divisor * divisor
    if rest == 0 or (isinstance(rest, int) and isinstance(divisor, int)):
        return rest
    if (inner := as_call(rest, "mod")) and split_multiples(inner.args[1], divisor)[1] == 0:
        return mod(inner.args[0], divisor)
    if (common := _content(rest, divisor)) != 1:
        return common * mod(split_multiples(rest, common)[0], split_multiples(divisor, common)[0])
    return from_atom(Call("mod", (rest, divisor)))


@remembered
def is_plainly_nonnegative(index: Index) -> bool:
    """Whether each term by itself is zero or more. `ranges.is_nonnegative` proves more."""
    return all(
        factor > 0 and all(map(_is_nonnegative_atom, monomial))
        for monomial, factor in terms(index).items()
    )


def _is_nonnegative_atom(atom: Atom) -> bool:
    if not isinstance(atom, Call) or atom.function in ("mod", "broadcast"):
        return True
    if atom.function == "div":
        return is_plainly_nonnegative(atom.args[0])
    return (any if atom.function == "max" else all)(map(is_plainly_nonnegative, atom.args))


def _operands(function: str, indices: Iterable[Index]) -> list[Index]:
    """The distinct operands of nested calls of an associative function, in a fixed order."""
    found: set[Index] = set()
    for index in indices:
        found.update(call.args if (call := as_call(index, function)) else (index,))
    return sorted(found, key=lambda index: (isinstance(index, int), str(index)))


def extreme(function: str, indices: Iterable[Index], holds: Callable[[Index], bool]) -> Index:
    """Make a `min` or a `max`, without the operands that can never be the result.

    `holds` says whether an expression is known to be zero or more.
    """
    sign = 1 if function == "max" else -1
    kept: list[Index] = []
    for index in _operands(function, indices):
        if not any(holds((other - index) * sign) for other in kept):
            kept = [other for other in kept if not holds((index - other) * sign)] + [index]
    return kept[0] if len(kept) == 1 else from_atom(Call(function, kept))


@remembered
def minimum(*indices: Index) -> Index:
    return extreme("min", indices, is_plainly_nonnegative)


@remembered
def maximum(*indices: Index) -> Index:
    return extreme("max", indices, is_plainly_nonnegative)


def broadcast(*sizes: Index) -> Index:
    """The size that is not 1, among sizes that are each either 1 or that size."""
    kept = [size for size in _operands("broadcast", sizes) if size != 1] or [1]
    if len(kept) == 1 or isinstance(kept[-1], int):
        return kept[-1]
    return from_atom(Call("broadcast", kept))


FUNCTIONS: dict[str, Callable[..., Index]] = {
    "div": div,
    "mod": mod,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast,
}


def map_atoms(index: Index, replace: Callable[[Atom], Index | None]) -> Index:
    """Rebuild `index` with each outermost atom replaced; None keeps an atom."""
    if not isinstance(index, Expr):
        return index
    parts: dict[Monomial, int] = {}
    is_changed = False
    for monomial, factor in index.terms.items():
        kept: Monomial = ()
        replaced: Index | None = None
        for atom in monomial:
            if (new := replace(atom)) is None:
                kept += (atom,)
            else:
                replaced = new if replaced is None else replaced * new
        if replaced is None:
            parts[monomial] = parts.get(monomial, 0) + factor
            continue
        is_changed = True
        for other, scale in terms(replaced).items():
            merged = tuple(sorted(kept + other)) if kept and other else kept or other
            parts[merged] = parts.get(merged, 0) + factor * scale
    return from_terms(parts) if is_changed else index


def with_calls_replaced(index: Index, replace: Callable[[Call], Index | None]) -> Index:
    """Offer each div, mod, min and the like to `replace`, and look inside those that it keeps."""

    def value(atom: Atom) -> Index | None:
        if not isinstance(atom, Call):
            return None
        if (new := replace(atom)) is not None:
            return new
        return FUNCTIONS[atom.function](*(map_atoms(arg, value) for arg in atom.args))

    return map_atoms(index, value)


def replace_atom(index: Index, old: Atom, new: Index) -> Index:
    return map_atoms(index, lambda atom: new if atom == old else None)


def substitute(index: Index, values: Mapping[str, Index]) -> Index:
    """Replace symbols (and other atoms, by key), all at once."""
    if not isinstance(index, Expr):
        return index
    if index.has_data:
        return _substitute(index, values)
    used = [part for name in index.symbols if name in values for part in (name, values[name])]
    return _substitute_again(index, *used) if used else index


def _substitute(index: Expr, values: Mapping[str, Index]) -> Index:
    def replace(atom: Atom) -> Index | None:
        if isinstance(atom, Call):
            args = tuple(substitute(arg, values) for arg in atom.args)
            return None if args == atom.args else FUNCTIONS[atom.function](*args)
        return values.get(atom.key)

    return map_atoms(index, replace)


@remembered
def _substitute_again(index: Expr, *used: Any) -> Index:
    """A substitution whose answer is kept. `used` alternates names and their values."""
    return _substitute(index, dict(zip(used[::2], used[1::2])))


_EVALUATORS: dict[str, Callable[[Any, Any], Any]] = {
    "div": lambda a, b: a // (b + (b == 0)) * (b != 0),
    "mod": lambda a, b: a % (b + (b == 0)),
    "min": np.minimum,
    "max": np.maximum,
    "broadcast": lambda a, b: np.where(a == 1, b, a),
}


def evaluate(index: Index, values: Mapping[str, Any]) -> Any:
    """The value of `index`, given integers or NumPy arrays for its atoms' keys."""
    if isinstance(index, int):
        return index

    def value(atom: Atom) -> Any:
        if isinstance(atom, Call):
            return reduce(_EVALUATORS[atom.function], (evaluate(a, values) for a in atom.args))
        return values[atom.key]

    parts = [math.prod(map(value, m), start=factor) for m, factor in terms(index).items()]
    return sum(sorted(parts, key=lambda part: getattr(part, "size", 1)))


class Guess(IntEnum):
    """What a cost model takes an open size to be. It never decides whether code is right."""

    # A dimension of which nothing more is known, such as a count of tokens.
    SIZE = 64
    # The side of an image that windows slide over.
    IMAGE_SIDE = 224
    # The length of a signal that windows slide along, or of a sum whose rounding must stay small.
    LENGTH = 1024


@remembered
def estimate(index: Index, guess: Guess = Guess.SIZE) -> int:
    """A typical value, for cost models."""
    if isinstance(index, int):
        return index
    with np.errstate(over="ignore"):
        return int(evaluate(index, {atom.key: guess.value for atom in atoms(index)}))
