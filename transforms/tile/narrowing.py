"""The pass that gives a product's operands the narrowest types that lose nothing."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F16, F32, I8, I16, I32, U8, DType
from fusewright.core.target import Target
from fusewright.dialects import scalar, tile
from fusewright.dialects.graph.intervals import Intervals
from fusewright.dialects.loop import SMALL_WEIGHT
from fusewright.dialects.products import is_weight
from fusewright.terms import guards
from fusewright.terms import term as T
from fusewright.terms.contraction import windows
from fusewright.terms.term import Axis, Term
from fusewright.transforms.blocking import bf16_factors, has_vnni, lies_in_panels, unpadded
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing
from fusewright.transforms.tile.axes import row_axes

# Elements of a group axis for each zero that fills it up.
_LEAST_FILL = 3


class _Narrow(NamedTuple):
    """The product of `a` and `b` is the wanted one plus `offset` times the sum of `b`."""

    a: Term
    b: Term
    why: str
    offset: Term = T.constant(0, I32)


def _floats(a: Term, b: Term, column: Axis, target: Target) -> _Narrow | None:
    if halves := bf16_factors(a, b, target):
        return _Narrow(*halves, "both are bf16, and the target multiplies pairs of those")
    if not isinstance(b, T.Cast) or not (is_weight(b) or lies_in_panels(b, [column], target)):
        return None
    # Every u8 is a bf16, and integers here have no sign to tell a u8 from an i8.
    narrow = {F16: F16, dtypes.BF16: dtypes.BF16, I8: I8, U8: dtypes.BF16}.get(b.source)
    if narrow is None:
        return None
    stored = b.args[0] if b.source == narrow else b.to(narrow)
    return _Narrow(a, stored, f"the weights are exact in {dtypes.NAME[narrow]}")


def _offset_to_unsigned(a: Term, intervals: Intervals) -> Term | None:
    """A value, the same all over the product, that takes `a` into the range of u8."""
    shifts = ((U8, 0), (I8, 128))
    for dtype, shift in shifts:
        if intervals.of_term(a).fits(dtype):
            return T.constant(shift, I32)
    if (inside := unpadded(a)) and isinstance(a.args[0], T.Holds):
        # Padding becomes the offset itself, which is in range when the zero point is.
        unguarded = guards.assume(dict.fromkeys(a.args[0].guard, True), inside)
        return _offset_to_unsigned(unguarded, intervals)
    if not T.applies(a, "arith.subi"):
        return None
    value, zero = a.args
    if zero.symbols or any(isinstance(term, T.Checked | T.Holds) for term in T.walk(zero)):
        return None
    for dtype, shift in shifts:
        if all(intervals.of_term(term).fits(dtype) for term in (value, zero)):
            return zero + shift
    return None


def _plus(a: Term, offset: Term) -> Term:
    if offset is T.constant(0, I32):
        return a
    return a.args[0] if T.applies(a, "arith.subi") and a.args[1] is offset else a + offset


def _narrowed(a: Term, dtype: DType) -> Term:
    """What was only widened is taken as it was, so that register tiles can read it in place."""
    return a.args[0] if isinstance(a, T.Cast) and a.source == dtype else T.cast(a, I32, dtype)


def _integers(a: Term, b: Term, target: Target, may_offset: bool) -> _Narrow | Refusal:
    intervals = Intervals()
    if not (intervals.of_term(a).fits(I16) and (weights := intervals.of_term(b)).fits(I16)):
        return Refusal("an operand may not fit in 16 bits")
    is_small = max(map(abs, weights)) <= SMALL_WEIGHT
    if not (is_weight(b) and weights.fits(I8)):
        why = "the second operand is no constant of bytes"
    elif not (has_vnni(target) or (is_small and "avx2" in target.features)):
        why = "sums of two byte products could overflow 16 bits on this target"
    elif not may_offset or (offset := _offset_to_unsigned(a, intervals)) is None:
        why = "no one offset takes the first operand into a byte"
    else:
        bytes_ = _narrowed(_plus(a, offset), U8), T.cast(b, I32, I8)
        return _Narrow(*bytes_, "each lane sums four products of bytes at a time", offset)
    halves = _narrowed(a, I16), T.cast(b, I32, I8 if weights.fits(I8) else I16)
    return _Narrow(*halves, f"each lane sums two products of 16 bits at a time, since {why}")


class _NarrowOperands(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        is_wide = all(x.type == scalar.value_type(op.dtype) for x in op.accumulate.operands[:2])
        if op.rows or not is_wide or self.target.lanes == 1:
            return
        (a, b, _), origin = op.factors(), op.phase.origin
        found: _Narrow | Refusal | None = None
        if op.dtype == F32:
            found = _floats(a, b, op.column, self.target)
        elif dtypes.signed(op.dtype) == I32:
            found = _integers(a, b, self.target, editing.can_correct(op))
        if found is None:
            return
        if isinstance(found, Refusal):
            return self.remark(origin, found)
        if found.offset is not T.constant(0, I32):
            axes = [axis for axis in op.loops if axis.name in b.symbols]
            total = T.reduce("add", op.over.data, b)
            totals = editing.precomputed(total, axes, op.phase, "totals", rewriter)
            shift = found.offset * T.read(totals, T.point(axes))
            editing.correct(op, op.factors().place - shift, rewriter)
        rewriter.replace(op, self._in_groups(op, found.a, found.b))
        self.remark(origin, Choice(found.why))

    @staticmethod
    def _in_groups(op: tile.ProductOp, a: Term, b: Term) -> tile.ProductOp:
        """Groups run along one depth axis, which zeros fill up to a whole group."""
        if (group := op.dtype.itemsize // a.dtype.itemsize) == 1:
            return op.rebuilt(a=a, b=b)
        taps = [window.tap for window in windows(a, row_axes(op.phase), op.over.data)]

        def preference(axis: Axis) -> tuple[bool, int]:
            """Groups of taps would have the copy of `a` hold each element several times."""
            length = sym.estimate(axis.extent)
            return axis not in taps and -length % group * _LEAST_FILL <= length, length

        last = max(op.over.data, key=preference)
        filled = Axis(last.name, sym.ceil_div(last.extent, group) * group)
        guard = [last.extent - 1 - last.at]
        a, b = (T.padded(factor, {}, guard, dict([filled])) for factor in (a, b))
        return op.rebuilt([*(axis for axis in op.over.data if axis != last), filled], a=a, b=b)


class NarrowOperands(PatternPass):
    """Multiplies in the narrowest types that hold a product's operands. Exact.

        tile.accumulate %a, %b, %sums[n0]    // i32 x i32, widened from bytes
        -> tile.accumulate %x, %w, %sums[n0] // i8 x i8, and readers subtract offset * totals[n0]

    Narrow weights take less of the cache, and narrow pairs fit the target's dot products. Those
    take an unsigned `a`, so an offset is added to it, and taken off the sums again.
    """

    name = "narrow-operands"
    takes = "tile"
    patterns = (_NarrowOperands,)
