"""The range of each integer tensor, worked out from the definitions of the ops."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.ranges import Extents
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.values import constant_array
from fusewright.terms import term as T
from fusewright.terms.term import Term


class Interval(NamedTuple):
    """Both ends are included."""

    low: int
    high: int

    @staticmethod
    def around(*values: float) -> Interval:
        return Interval(int(min(values)), int(max(values)))

    @staticmethod
    def of_type(dtype: DType) -> Interval:
        return Interval.around(*dtypes.limits(dtype))

    def within(self, other: Interval) -> bool:
        return other.low <= self.low and self.high <= other.high


class Intervals:
    """`intervals[value]` holds every element that an integer or boolean tensor can have."""

    def __init__(self, function: FuncOp) -> None:
        self.known: dict[SSAValue, Interval] = {}
        for op in function.walk():
            if isinstance(op, IndexedOp) and dtypes.is_integer(op.result.type.dtype):
                axes, body = op.definition()
                self.known[op.result] = self._of_body(body, dict(axes))

    def __getitem__(self, value: SSAValue) -> Interval:
        if value not in self.known:
            if (array := constant_array(value)) is None or not array.size:
                return Interval.of_type(tensor_type(value).dtype)
            self.known[value] = Interval.around(array.min(), array.max())
        return self.known[value]

    def _of_body(self, body: Term, extents: dict[str, sym.Index]) -> Interval:
        terms = [term for term in T.walk(body) if not dtypes.is_float(term.dtype)]
        extents.update(T.reduced_axes(body))
        found: dict[Term, Interval] = {}
        for term in terms:
            own, whole = self._of_term(term, found, extents), Interval.of_type(term.dtype)
            # What overflows wraps round, and can then be anything.
            found[term] = own if own and own.within(whole) else whole
        return found[body]

    def _of_term(
        self, term: Term, found: Mapping[Term, Interval], extents: Extents
    ) -> Interval | None:
        if any(arg not in found for arg in term.args):
            return None
        args = [found[arg] for arg in term.args]
        if isinstance(term, T.Constant):
            return Interval.around(int(term.value))
        if isinstance(term, T.Read):
            return Interval.around(*self[term.source.key], *([0] if term.guard else []))
        if isinstance(term, T.Position):
            low, high = (ranges.bound(term.indices[0], extents, upper) for upper in (False, True))
            return Interval(low, high) if isinstance(low, int) and isinstance(high, int) else None
        if isinstance(term, T.Select | T.Checked):
            return Interval.around(*args[1], *args[2])
        if isinstance(term, T.Cast):
            return args[0] if term.source == term.args[0].dtype else None
        if isinstance(term, T.Reduce):
            return _folded(term.combiner, sym.product(a.extent for a in term.axes), args[0])
        return _combined(term.name, args) if isinstance(term, T.Apply) else None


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
