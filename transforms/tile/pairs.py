"""The pass that takes up to a third of the multiplications out of large products of floats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, F64, I32
from fusewright.core.symbolic import Index
from fusewright.dialects import tile
from fusewright.dialects.graph.values import possible_arrays
from fusewright.dialects.products import is_known
from fusewright.dialects.tile import Write
from fusewright.terms import pairs
from fusewright.terms import term as T
from fusewright.terms.axes import as_one, by_step, count, offset
from fusewright.terms.contraction import windows
from fusewright.terms.term import Axis, Term
from fusewright.transforms import blocking
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing, prologues, softmax
from fusewright.transforms.tile.axes import row_axes


class _Pairing(NamedTuple):
    """Two in every `steps` steps of the depth are a pair.

    A register tile whose width is among `vectors` then takes `cost` times its plain time.
    """

    steps: int
    vectors: range
    cost: float


# By the lanes of a vector, from one Zen 3 and one Zen 4 core. With 8 lanes, more pairs are no
# faster, since each adds instructions. With 16, one in three steps fills all units.
_PAIRINGS = {8: _Pairing(6, range(2, 3), 0.9), 16: _Pairing(3, range(1, 4), 0.7)}
# Costs in vector multiply-adds: of scaling a vector of a row, and of correcting a vector of sums.
_ROW_COST, _SUM_COST = 16, 6
# A share of the plain product's cost. A smaller gain is not worth the rounding.
_WORTHWHILE = 0.95
# The factor by which a column's rounding error may grow. It then stays below 1e-4 of the results.
_MOST_GROWTH = 64
# The bits of an f32's exponent, and the powers of two whose reciprocals are normal numbers.
_EXPONENT, _SMALLEST, _LARGEST = 0x7F800000, 2.0**-126, 2.0**126


def _size(value: Term, axes: Sequence[Axis]) -> Term:
    """The root of the mean square. In f64, no square overflows or vanishes."""
    total = T.reduce("add", axes, value.to(F64) * value.to(F64))
    return T.apply("math.sqrt", total * (1 / count(axes))).to(F32)


def _power(size: Term) -> Term:
    """A finite power of two near a size. Scaling by it rounds nothing."""
    floor = T.bitcast(T.bitcast(size, I32) & _EXPONENT, F32)
    return T.minimum(T.maximum(floor, _SMALLEST), _LARGEST)


def _factor(size: Term) -> Term:
    """What undoes that scaling. Whatever a row or a column of zeros multiplies stays exactly 0."""
    return T.select(size.equals(0), 0, _power(size))


def _scaled_rows(rows: prologues.Prologue, a: Term, depth: Axis, length: Index) -> list[Term]:
    """Rows whose size is about 1, with zeros up to a length, and the factors that undo that."""
    row = rows.held("row", [depth], a)
    peak = rows.held("peak", (), T.reduce("max", [depth], T.bitcast(row, I32) & _EXPONENT))
    peak = _power(T.bitcast(peak, F32))
    shrunk = row * rows.held("shrink", (), 1 / peak)
    squares = rows.held("squares", (), T.reduce("add", [depth], shrunk * shrunk))
    size = T.apply("math.sqrt", squares * (1 / count([depth]))) * peak
    longer = Axis(depth.name, length)
    scaled, scale = rows.kept("rows", F32, [longer]), rows.kept("row_scales", F32, ())
    value = row * rows.held("inverse", (), 1 / _power(size))
    value = T.padded(value, {}, [depth.extent - 1 - depth.at], dict([longer]))
    rows.stage([longer], Write(scaled, value))
    rows.stage((), Write(scale, _factor(size)))
    return [scaled, scale]


def _weights_obstacle(b: T.Read, column: Axis) -> Refusal | None:
    across = [n for n, index in enumerate(b.indices) if column.name in sym.symbols(index)]
    for array in possible_arrays(b.source.key):
        if not np.isfinite([array.min(initial=0), array.max(initial=0)]).all():
            return Refusal("a weight is not finite")
        if 2 * np.count_nonzero(array.view(I32)) < array.size:
            return Refusal("most weights are 0, and so hide values whose rounding would then show")
        by_steps = np.moveaxis(array, across, range(-len(across), 0))
        steps = by_steps.reshape(-1, int(np.prod([array.shape[n] for n in across])) or 1)
        if array.size and pairs.error_growth(steps) > _MOST_GROWTH:
            return Refusal("a few weights dwarf the rest, whose columns would lose digits")
    return None


class _PairProducts(Pattern):
    @property
    def pairing(self) -> _Pairing:
        return _PAIRINGS.get(self.target.lanes, _PAIRINGS[8])

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        if op.rows or op.paired or op.dtype != F32 or not self.target.adders:
            return
        (a, b, _), origin = op.factors(), op.phase.origin
        if refusal := self._obstacle(op, a, b) or self._too_small(op):
            return self.remark(origin, refusal)
        assert isinstance(b, T.Read)
        if refusal := _weights_obstacle(b, op.column):
            return self.remark(origin, refusal)
        why = f"it takes an estimated {self._cost(op):.0%} of the plain product's time"
        self._pair(op, a, b, rewriter)
        self.remark(origin, Choice(why))

    @staticmethod
    def _obstacle(op: tile.ProductOp, a: Term, b: Term) -> Refusal | None:
        is_weight = isinstance(b, T.Read) and is_known(b, (op.column, *op.over.data))
        if not is_weight or (a.dtype, b.dtype) != (F32, F32) or op.batch:
            return Refusal("its second operand is not one constant matrix of f32")
        if windows(a, row_axes(op.phase), op.over.data):
            return Refusal("its windows overlap, so a scaled copy would repeat their elements")
        if not editing.can_correct(op) or isinstance(softmax.find(op.phase), softmax.Softmax):
            return Refusal("its sums cannot be corrected where they are read")
        return prologues.obstacle(op, a)

    def _too_small(self, op: tile.ProductOp) -> Refusal | None:
        if op.width // self.target.lanes not in self.pairing.vectors:
            return Refusal(f"pairs gain nothing in register tiles of {op.width} columns")
        if count(row_axes(op.phase)) < blocking.MANY_ROWS:
            return Refusal("so few rows only wait for their weights")
        if self._cost(op) > _WORTHWHILE:
            return Refusal("scaling its rows and correcting its sums would cost what it saves")
        return None

    def _cost(self, op: tile.ProductOp) -> float:
        columns, depth = (max(count(x), 1) for x in ([op.column], op.over.data))
        return self.pairing.cost + _ROW_COST / columns + _SUM_COST / depth

    def _pair(self, op: tile.ProductOp, a: Term, b: Term, rewriter: PatternRewriter) -> None:
        phase, column, given = op.phase, op.column, by_step(op.over.data, a)
        names, steps = phase.names, self.pairing.steps
        flat, at = as_one(given, sym.fresh_name("k", names))
        groups = Axis(flat.name, sym.ceil_div(flat.extent, steps))
        depth = groups, Axis(sym.fresh_name("k", {*names, flat.name}), steps)

        def constant(name: str, value: Term, axis: Axis) -> Term:
            return T.read(editing.precomputed(value, [axis], phase, name, rewriter), [axis.at])

        b = T.substitute(b, at, dict([column, flat]))
        weight = constant("depth_scales", _factor(_size(b, [column])), flat)
        size = constant("column_sizes", _size(b := b * (1 / _power(weight)), [flat]), column)
        inside, extents = [flat.extent - 1 - offset(depth)], dict([column, *depth])
        b = T.padded(b * (1 / _power(size)), {flat.name: offset(depth)}, inside, extents)
        surplus = constant("column_surplus", pairs.surplus(b, depth), column)
        factor = constant("column_scales", _factor(size), column)
        lanes = self.target.lanes
        vectors = Axis(flat.name, sym.ceil_div(groups.extent * steps, lanes) * lanes)
        starts = constant("pairs", T.holds([-(flat.at % steps)]).to(F32), vectors)

        rows = prologues.Prologue(op, a, (), rewriter)
        a = T.substitute(a, at, op.extents | dict([flat])) * weight
        scaled, scale = _scaled_rows(rows, a, flat, vectors.extent + lanes)
        # Whole vectors of neighbours' products are quicker than every sixth of them.
        neighbours = scaled * T.substitute(scaled, {flat.name: flat.at + 1})
        total = rows.held("surplus", (), T.reduce("add", [vectors], neighbours * starts))
        own = rows.kept("row_surplus", F32, ())
        rows.stage((), Write(own, pairs.finite_or_zero(total)))

        editing.correct(op, (op.factors().place - own - surplus) * (scale * factor), rewriter)
        paired = op.rebuilt(depth, a=T.substitute(scaled, {flat.name: offset(depth)}), b=b)
        paired.set(paired=depth[-1].name)
        rewriter.replace(op, paired)


class PairProducts(PatternPass):
    """Has register tiles take two steps in three or six by one multiplication and two additions.

        tile.product [] over [k0 < 384] columns 16 { ... }
        -> tile.phase [m0 < 128] { ... }                // scaled rows, and each one's surplus
           tile.product [] over [k1 < 64, k2 < 6] columns 16 paired k2 { ... }
           tile.stage [] { ... (%sum - %row_surplus - %column_surplus) * %scales ... }

    It is Winograd's inner product, for targets whose adders would otherwise be idle. Adding the
    operands needs them to be of like size, so powers of two scale each row, each column and each
    step of the depth. It changes rounding.
    """

    name = "pair-products"
    takes = "tile"
    patterns = (_PairProducts,)
