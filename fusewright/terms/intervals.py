"""The lowest and the highest value that an integer term can have.

This is the range analysis of values. The indices in a term are bounded by `core/ranges.py`.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.ranges import Extents
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term


class Interval(NamedTuple):
    """The integers from `low` to `high`, with both ends."""

    low: int
    high: int

    @staticmethod
    def around(*values: float) -> Interval:
        return Interval(int(min(values)), int(max(values)))

    @staticmethod
    @cache
    def of_type(dtype: DType) -> Interval:
        return Interval.around(*dtypes.limits(dtype))

    def within(self, other: Interval) -> bool:
        return other.low <= self.low and self.high <= other.high

    def fits(self, dtype: DType) -> bool:
        return self.within(Interval.of_type(dtype))

    def wrapped(self, dtype: DType) -> Interval:
        """The interval once its values are held in a type. One that overflows can be anything."""
        return self if self.fits(dtype) else Interval.of_type(dtype)


def interval_of(
    root: Term, of_source: Callable[[Source], Interval], extents: Extents | None = None
) -> Interval:
    """An interval that holds every value of an integer or boolean term.

    `of_source` bounds the elements of a tensor that it reads, and `extents` its variables.
    """
    extents = {**(extents or {}), **T.reduced_extents(root)}
    found: dict[Term, Interval] = {}
    for term in T.walk(root):
        if isinstance(term, T.Read) and not dtypes.is_float(term.dtype):
            stored = of_source(term.source).wrapped(term.dtype)
            found[term] = Interval.around(*stored, 0) if term.guard else stored
        elif not dtypes.is_float(term.dtype):
            own = _of_operation(term, found, extents)
            found[term] = own.wrapped(term.dtype) if own else Interval.of_type(term.dtype)
    return found[root]


def _of_operation(term: Term, found: Mapping[Term, Interval], extents: Extents) -> Interval | None:
    if any(arg not in found for arg in term.args):
        return None
    # Integers are signless, so an operand is read as the type that the operation works on.
    dtype = term.source if isinstance(term, T.Cast) else term.dtype
    args = [found[arg].wrapped(dtype) for arg in term.args]
    match term:
        case T.Constant():
            return Interval.around(int(term.value))
        case T.Position():
            low, high = (ranges.bound(term.indices[0], extents, upper) for upper in (False, True))
            return Interval(low, high) if isinstance(low, int) and isinstance(high, int) else None
        case T.Select() | T.Checked():
            return Interval.around(*args[1], *args[2])
        case T.Cast():
            return args[0]
        case T.Reduce(combiner, axes):
            return _folded(combiner, sym.product(axis.extent for axis in axes), args[0])
        case T.Apply(name):
            return _combined(name, args)
    return None


# Operations whose extremes lie at the ends of their operands' intervals.
_AT_CORNERS: dict[str, Callable[[int, int], int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.maxsi": max,
    "arith.minsi": min,
}


def _combined(op: str, args: Sequence[Interval]) -> Interval | None:
    if op in _AT_CORNERS:
        return Interval.around(*itertools.starmap(_AT_CORNERS[op], itertools.product(*args)))
    if op == "arith.divsi" and args[1].low > 0:
        return Interval(min(args[0].low, 0), max(args[0].high, 0))
    if op == "arith.remsi":
        largest = max(*map(abs, args[1]), 1) - 1
        return Interval(-largest if args[0].low < 0 else 0, largest)
    if op == "arith.andi" and (masks := [arg.high for arg in args if arg.low >= 0]):
        return Interval(0, min(masks))
    return None


def _folded(combiner: str, count: sym.Index, body: Interval) -> Interval | None:
    if not isinstance(count, int):
        return None
    if combiner == "arith.addi":
        return Interval(body.low * count, body.high * count)
    return body if combiner in ("arith.maxsi", "arith.minsi") else None
