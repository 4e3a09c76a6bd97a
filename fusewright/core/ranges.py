"""Bounds, proofs and simplification of index expressions inside loops of known extents.

`terms/intervals.py` builds on these bounds to find those of the values that kernels compute.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, TypeAlias, TypeVar

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Atom, Call, Expr, Index

# Each named variable runs from 0 up to, and not including, its extent.
Extents: TypeAlias = Mapping[str, Index]
# Holds where every expression is zero or more.
Guard: TypeAlias = tuple[Index, ...]
NEVER: Guard = (-1,)

# How many calls a proof may open up. Each can double its cost.
_PROOF_DEPTH = 4

Answer = TypeVar("Answer")


def _remembered(
    function: Callable[[Expr, Extents], Answer],
) -> Callable[[Expr, Extents], Answer]:
    """Keep answers by the expression and just those extents that it depends on."""

    @sym.remembered
    def answer(index: Expr, *reached: Any) -> Answer:
        return function(index, dict(zip(reached[::2], reached[1::2])))

    @wraps(function)
    def ask(index: Expr, extents: Extents) -> Answer:
        # Names and their extents by turns. The list of names grows while it is read.
        reached: list[str | Index] = []
        for name in (names := list(index.symbols) if extents else []):
            if (extent := extents.get(name)) is not None:
                reached += name, extent
                if isinstance(extent, Expr):
                    names += extent.symbols.difference(names)
        return answer(index, *reached)

    return ask


def bound(index: Index, extents: Extents, upper: bool) -> Index | None:
    """A bound of `index` that mentions no variable of `extents`, if one can be found."""
    variables = extents.keys()
    if variables.isdisjoint(sym.symbols(index)):
        return index
    parts: list[Index] = []
    steady: dict[sym.Monomial, int] = {}
    for monomial, factor in sym.terms(index).items():
        if not (varying := [atom for atom in monomial if not variables.isdisjoint(atom.symbols)]):
            steady[monomial] = factor
            continue
        fixed = sym.from_terms({tuple(atom for atom in monomial if atom not in varying): 1})
        ends = [_bound_atom(atom, extents, upper == (factor > 0)) for atom in varying]
        if len(monomial) > 1:
            # A product is monotonic only while its other factors keep their signs.
            signed = [sym.from_atom(atom) for atom in varying if len(varying) > 1]
            if not all(map(sym.is_plainly_nonnegative, [fixed, *signed])):
                return None
        if None in ends:
            return None
        parts.append(sym.product([fixed, factor, *(end for end in ends if end is not None)]))
    # An extent may itself mention an outer variable.
    return bound(sym.total([sym.from_terms(steady), *parts]), extents, upper)


def _bound_atom(atom: Atom, extents: Extents, upper: bool) -> Index | None:
    if not isinstance(atom, Call):
        if atom.key in extents:
            return extents[atom.key] - 1 if upper else 0
        return None if upper else 0
    if atom.function == "mod":
        return atom.args[1] - 1 if upper else 0
    ends = [bound(arg, extents, upper) for arg in atom.args]
    known = [end for end in ends if end is not None]
    if atom.function == "div":
        if ends[0] is None or not sym.symbols(atom.args[1]).isdisjoint(extents):
            return None
        quotient, rest = sym.split_multiples(ends[0], atom.args[1])
        return quotient - 1 if rest == -1 else sym.div(ends[0], atom.args[1])
    one_suffices = (atom.function == "min") == upper
    if atom.function == "broadcast" or not known or (len(known) < len(ends) and not one_suffices):
        return None
    return sym.FUNCTIONS[atom.function](*known)


def is_nonnegative(index: Index, extents: Extents | None = None) -> bool:
    """Whether `index` is proven to be zero or more. False means unknown."""
    return _is_proven(index, extents or {}) if isinstance(index, Expr) else index >= 0


@_remembered
def _is_proven(index: Expr, extents: Extents) -> bool:
    return _prove(index, extents, _PROOF_DEPTH)


@sym.remembered
def _prove_plainly(index: Index, depth: int) -> bool:
    return _prove(index, {}, depth)


def _prove(index: Index, extents: Extents, depth: int) -> bool:
    if isinstance(index, int):
        return index >= 0
    if sym.is_plainly_nonnegative(index):
        return True
    if not index.symbols.isdisjoint(extents):
        lowest = bound(index, extents, upper=False)
        if lowest is not None and _prove_plainly(lowest, depth):
            return True
    calls = [
        (monomial[0], factor)
        for monomial, factor in index.terms.items()
        if len(monomial) == 1 and isinstance(monomial[0], Call)
    ]
    if not calls or depth == 0:
        return False
    # Open first the calls where every case must hold, so later choices may differ by case.
    call, factor = min(calls, key=lambda pair: (pair[0].function == "min") != (pair[1] > 0))
    rest = index - sym.from_atom(call) * factor
    if call.function in ("min", "max"):
        every = (call.function == "min") == (factor > 0)
        cases = (_prove(rest + arg * factor, extents, depth - 1) for arg in call.args)
        return all(cases) if every else any(cases)
    if call.function == "broadcast":
        return all(_prove(rest + arg * factor, extents, depth - 1) for arg in call.args)
    top, divisor = call.args
    if not isinstance(divisor, int):
        return False
    if call.function == "mod":
        return _prove(rest + min(factor, 0) * (divisor - 1), extents, depth - 1)
    nearest = top - (divisor - 1) if factor > 0 else top
    return _prove(rest * divisor + nearest * factor + divisor - 1, extents, depth - 1)


def simplify(index: Index, extents: Extents) -> Index:
    """An equal expression, with the calls that the extents decide taken out."""
    if isinstance(index, Expr) and (index.has_calls or 1 in map(extents.get, index.symbols)):
        return _simplify(index, extents)
    return index


@_remembered
def _simplify(index: Expr, extents: Extents) -> Index:
    def replace(atom: Atom) -> Index | None:
        if not isinstance(atom, Call):
            return 0 if extents.get(atom.key) == 1 else None
        args = [simplify(arg, extents) for arg in atom.args]
        if atom.function in ("min", "max"):
            return sym.extreme(atom.function, args, lambda gap: is_nonnegative(gap, extents))
        if atom.function == "broadcast":
            return sym.broadcast(*args)
        return _divide(args[0], args[1], extents)[atom.function == "mod"]

    return _recombine(sym.map_atoms(index, replace))


def _divide(index: Index, divisor: Index, extents: Extents) -> tuple[Index, Index]:
    """Quotient and remainder. (a*x + r) / (a*k) is x / k when r stays below a."""
    if divisor == 0:
        return 0, 0
    for unit in _units(index, divisor):
        high, low = sym.split_multiples(index, unit)
        if isinstance(unit, int):
            carry = sym.terms(low).get((), 0) // unit
            high, low = high + carry, low - carry * unit
        if is_nonnegative(low, extents) and is_nonnegative(unit - 1 - low, extents):
            times = sym.split_multiples(divisor, unit)[0]
            return sym.div(high, times), sym.mod(high, times) * unit + low
    return sym.div(index, divisor), sym.mod(index, divisor)


def _units(index: Index, divisor: Index) -> list[Index]:
    """The factors of `divisor` that some term of `index` steps by, largest first."""
    if not isinstance(divisor, int):
        factors = next(iter(divisor.terms)) if len(divisor.terms) == 1 else ()
        return [divisor, *(map(sym.from_atom, factors) if len(factors) > 1 else ())]
    shared = {math.gcd(factor, divisor) for factor in sym.terms(index).values()}
    return [*sorted((shared | {divisor}) - {1}, reverse=True)]


@sym.remembered
def _recombine(index: Index) -> Index:
    """div(a, b) * b + mod(a, b) -> a, wherever that leaves fewer terms."""
    for atom in dict.fromkeys(atom for monomial in sym.terms(index) for atom in monomial):
        if isinstance(atom, Call) and atom.function == "mod":
            top, divisor = atom.args
            opened = top - sym.div(top, divisor) * divisor
            candidate = sym.replace_atom(index, atom, opened)
            if _calls(candidate) < _calls(index):
                return _recombine(candidate)
    return index


@sym.remembered
def _calls(index: Index) -> int:
    return len({atom for atom in sym.atoms(index) if isinstance(atom, Call)})


def longest(extent: Index, extents: Extents) -> int:
    """For cost models: about the most steps that a loop takes inside loops of these extents."""
    return sym.estimate(bound(extent, extents, upper=True) or extent)


def simplify_guard(guard: Iterable[Index], extents: Extents) -> Guard:
    """Drop the conditions that are known to hold. If one is known to fail, give `NEVER`."""
    if guard == ():
        return ()
    kept: dict[Index, Index] = {}
    for condition in guard:
        part: Index = 0
        if isinstance(condition, Expr):
            part, condition = _judge(condition, extents)
        if isinstance(condition, Expr):
            # Of two conditions that differ by a number, the one implies the other.
            kept[part] = min(kept[part], condition, key=_slack) if part in kept else condition
        elif condition < 0:
            return NEVER
    return tuple(sorted(kept.values(), key=str))


def _slack(condition: Index) -> int:
    return sym.terms(condition).get((), 0)


@_remembered
def _judge(condition: Expr, extents: Extents) -> tuple[Index, Index]:
    """Simplify a condition, and give it both without and with its constant term.

    One that the extents decide becomes 0 if it holds, and -1 if it does not.
    """
    simpler = simplify(condition, extents)
    if is_nonnegative(-1 - simpler, extents):
        return 0, -1
    return (0, 0) if is_nonnegative(simpler, extents) else (simpler - _slack(simpler), simpler)


def within(index: Index, size: Index) -> Guard:
    """The guard for 0 <= index < size."""
    return (index, size - 1 - index)
