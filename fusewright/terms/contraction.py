"""Recognising matrix products in reductions, whichever op they came from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term


def expressions(*roots: Term) -> Iterator[Index]:
    """Every index and every condition in some terms."""
    for term in T.walk(*roots):
        yield from term.indices
        yield from term.guard


def divisors(name: str, *roots: Term) -> set[int]:
    """The numbers by which the terms divide a variable, alone or plus an offset."""
    return {
        atom.args[1]
        for atom in sym.atoms(*expressions(*roots))
        if isinstance(atom, sym.Call) and atom.function in ("div", "mod")
        if isinstance(atom.args[1], int) and sym.coefficient(atom.args[0], name) == 1
    }


@dataclass(frozen=True)
class Contraction:
    """The sum over `depth` of `a` times `b`. Only `a` varies by row, and only `b` by column."""

    a: Term
    b: Term
    batch: tuple[Axis, ...]
    rows: tuple[Axis, ...]
    columns: tuple[Axis, ...]
    depth: tuple[Axis, ...]

    @property
    def is_windowed(self) -> bool:
        return bool(windows(self.a, self.rows, self.depth))

    @property
    def sliding(self) -> list[Window]:
        """The last two windows of a convolution that has no groups, if they are of fixed size."""
        if self.batch or any(axis.name in self.a.symbols for axis in self.columns):
            return []
        found = windows(self.a, self.rows, self.depth)
        plain = (w for w in found if isinstance(w.tap.extent, int) and 1 in (w.stride, w.dilation))
        return list(plain)[-2:]


def as_contraction(axes: Iterable[Axis], body: Term) -> Contraction | None:
    """`body` as a matrix product, if it is one that has columns to fill vectors with."""
    if not isinstance(body, T.Reduce) or body.combiner not in ("arith.addf", "arith.addi"):
        return None
    if not T.applies(body.body, "arith.mulf", "arith.muli"):
        return None
    live = [axis for axis in axes if axis.extent != 1]
    a, b = body.body.args
    columns = tuple(axis for axis in live if axis.name in b.symbols and _shares(a, axis))
    if not columns or any(k.name not in a.symbols & b.symbols for k in body.axes):
        return None
    rows = tuple(axis for axis in live if axis.name not in b.symbols)
    batch = tuple(axis for axis in live if axis not in rows + columns)
    return Contraction(a, b, batch, rows, columns, body.axes)


# Neighbours along an axis. A grouped convolution with fewer to a group is a plain window.
_SMALLEST_GROUP = 4


def _shares(operand: Term, axis: Axis) -> bool:
    """Whether an operand is the same all along an axis, or at least along even runs of it."""
    if axis.name not in operand.symbols:
        return True
    for size in divisors(axis.name, operand):
        if size >= _SMALLEST_GROUP and isinstance(axis.extent, int) and axis.extent % size == 0:
            grouped = {axis.name: axis.at * size + sym.symbol("member")}
            if "member" not in T.substitute(operand, grouped, {"member": size}).symbols:
                return True
    return False


@dataclass(frozen=True)
class Window:
    """An operand that depends on two axes only through `position * stride + tap * dilation`."""

    position: Axis
    tap: Axis
    stride: int
    dilation: int

    def reaches(self, position: Index, tap: Index) -> Index:
        return position * self.stride + tap * self.dilation


def windows(operand: Term, positions: Sequence[Axis], taps: Sequence[Axis]) -> list[Window]:
    """The sliding windows that an operand's indices suggest, with no axis in two of them."""
    found: list[Window] = []
    outer = list(expressions(operand))
    inner = (arg for atom in sym.atoms(*outer) if isinstance(atom, sym.Call) for arg in atom.args)
    for index in (*outer, *inner):
        used = [[a for a in axes if a.name in sym.symbols(index)] for axes in (positions, taps)]
        if [len(axes) for axes in used] != [1, 1]:
            continue
        (position,), (tap,) = used
        stride, dilation = (sym.coefficient(index, axis.name) for axis in (position, tap))
        taken = any(w.position == position or w.tap == tap for w in found)
        if isinstance(stride, int) and isinstance(dilation, int) and not taken:
            overlaps = 0 < stride < dilation * sym.estimate(tap.extent)
            if overlaps:
                found.append(Window(position, tap, stride, dilation))
    return found
