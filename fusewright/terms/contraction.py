"""Recognising matrix products in reductions, whichever op they came from."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.terms import term as T
from fusewright.terms.axes import count, divisors, expressions, live
from fusewright.terms.packing import panel_of
from fusewright.terms.term import Axis, Term

# The longest depth at which transposing the sums of many channels costs more than making them.
_SHALLOW = 16


@dataclass(frozen=True)
class Contraction:
    """The sum over `depth` of `a` times `b`. Only `a` varies by row, and only `b` by column."""

    a: Term
    b: Term
    batch: tuple[Axis, ...]
    rows: tuple[Axis, ...]
    columns: tuple[Axis, ...]
    depth: tuple[Axis, ...]

    @cached_property
    def is_in_panels(self) -> bool:
        """Whether `b` is stored as register tiles read it, so that even one row pays."""
        own = (axis for axis in self.columns if axis.name not in self.a.symbols)
        return bool(panel_of(self.b, own)) and any(map(sym.depth, expressions(self.b)))

    @cached_property
    def is_windowed(self) -> bool:
        return bool(windows(self.a, self.rows, self.depth))

    @cached_property
    def sliding(self) -> list[Window]:
        """The last two windows of a convolution that has no groups, if they are of fixed size."""
        if self.batch or any(axis.name in self.a.symbols for axis in self.columns):
            return []
        found = windows(self.a, self.rows, self.depth)
        plain = (w for w in found if isinstance(w.tap.extent, int) and 1 in (w.stride, w.dilation))
        return list(plain)[-2:]


def factors(term: Term) -> tuple[Term, ...]:
    """The two factors of a sum of products, if each uses every summed axis. Otherwise nothing."""
    if not isinstance(term, T.Reduce) or term.combiner not in ("arith.addf", "arith.addi"):
        return ()
    if not T.applies(term.body, "arith.mulf", "arith.muli"):
        return ()
    x, y = term.body.args
    return (x, y) if all(axis.name in x.symbols & y.symbols for axis in term.axes) else ()


def _both_ways(axes: Sequence[Axis], body: Term) -> list[Contraction]:
    """A sum of products with each of its factors as `b`, where that gives it columns."""
    if not (isinstance(body, T.Reduce) and (pair := factors(body))):
        return []
    found = (_roles(axes, body.axes, a, b) for a, b in (pair, pair[::-1]))
    return [product for product in found if product.columns]


def as_convolution(
    axes: Sequence[Axis], body: Term, is_weight: Callable[[Term], bool]
) -> Contraction | None:
    """`body` as a matrix product whose `a` is the image, whatever the order of `axes` is."""
    found = (product for product in _both_ways(axes, body) if product.sliding)
    return max(found, key=lambda product: is_weight(product.b), default=None)


def as_contraction(
    axes: Sequence[Axis],
    body: Term,
    is_weight: Callable[[Term], bool],
    is_nearby: Callable[[Term], bool],
) -> Contraction | None:
    """`body` as a matrix product, if it is one that has columns to fill vectors with.

    The order of the two factors never matters. `b` is the one that gets packed, so it is no
    window, nor a value that `is_nearby` says is made tile by tile. Where both would do, a
    matrix product runs as it is laid out. Otherwise `b` is the weight, or else the one that varies
    along the innermost axis. Only a shallow product packs its windows, if it then stores densely.
    """

    def is_matrix_product(product: Contraction) -> bool:
        if product.rows or is_weight(product.b) or product.is_in_panels:
            return True
        # A lone row counts, as in [1, k] x [k, n]. A matrix times a vector is a plain reduction.
        is_row = axes[-1] in product.columns and any(axis.extent == 1 for axis in axes)
        return is_row and not windows(product.b, axes, product.depth)

    def preference(product: Contraction) -> tuple[int, ...]:
        b, innermost = product.b, axes.index(product.columns[-1])
        fit = 1
        if windows(b, axes, product.depth):
            is_dense = is_weight(product.a) and innermost == len(axes) - 1
            is_shallow = count(product.depth) <= _SHALLOW < count(product.rows) // 2
            fit = 2 if is_dense and is_shallow else 0
        return not is_nearby(b), fit, _runs_as_laid_out(product, axes), is_weight(b), innermost

    found = [*filter(is_matrix_product, _both_ways(axes, body))]
    return max(found, key=preference) if len(found) > 1 else next(iter(found), None)


def _runs_as_laid_out(product: Contraction, axes: Sequence[Axis]) -> bool:
    """Whether `b` has the result's innermost axis as its own, so that neither is transposed.

    A convolution with a window of one tap does not count. It is better off with channels last,
    as its neighbours are.
    """
    innermost = live(axes)[-1]
    summed = (read for read in T.reads(product.a) if read.symbols & dict(product.depth).keys())
    return (
        product.columns[-1] == innermost
        and any(read.indices[-1:] == (innermost.at,) for read in T.reads(product.b))
        and not any(len(read.indices) > 2 and read.indices[-1] == 0 for read in summed)
    )


def _roles(axes: Sequence[Axis], depth: tuple[Axis, ...], a: Term, b: Term) -> Contraction:
    axes = live(axes)
    columns = tuple(axis for axis in axes if axis.name in b.symbols and _shares(a, axis))
    rows = tuple(axis for axis in axes if axis.name not in b.symbols)
    batch = tuple(axis for axis in axes if axis not in rows + columns)
    return Contraction(a, b, batch, rows, columns, depth)


# A grouped convolution with fewer output channels to a group is no matrix product.
_SMALLEST_GROUP = 4


def _shares(operand: Term, axis: Axis) -> bool:
    """Whether an operand is the same all along an axis, or at least along even runs of it."""
    if axis.name not in operand.symbols:
        return True
    for size in divisors(axis.name, expressions(operand)):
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
    # The index of a window is more than one variable.
    outer = [i for i in expressions(operand) if isinstance(i, sym.Expr) and len(i.symbols) > 1]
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


def unslid(a: Term, window: Window) -> tuple[Term, Axis, Index] | None:
    """`a` over the one axis that a window sweeps, that axis, and where the window is on it."""
    common = math.gcd(window.stride, window.dilation)
    stride, dilation = window.stride // common, window.dilation // common
    position, tap = window.position, window.tap
    # With x * stride + y * dilation = 1, every choice of `free` below reaches the same point.
    # Proofs take a symbol to be zero or more. `free` is position * y - tap * x, so x <= 0 < y.
    y = pow(dilation, -1, stride) if stride > 1 else 1
    x = (1 - y * dilation) // stride
    free = sym.symbol("free")
    at = {
        position.name: position.at * x + free * dilation,
        tap.name: position.at * y - free * stride,
    }
    if "free" in (swept := T.substitute(a, at)).symbols:
        return None
    span = (position.extent - 1) * stride + (tap.extent - 1) * dilation + 1
    extent = span * sym.minimum(position.extent, 1) if sym.symbols(span) else span
    axis = Axis(position.name, sym.maximum(extent, 0))
    return swept, axis, position.at * stride + tap.at * dilation
