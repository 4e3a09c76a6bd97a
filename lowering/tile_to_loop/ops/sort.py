"""Loops for `graph.sort`: a merge sort whose runs keep only their first `count` items.

That takes about n log(count) comparisons, whatever the data.
"""

from __future__ import annotations

from collections.abc import Callable

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64
from fusewright.core.symbolic import Index
from fusewright.dialects.attributes import source
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.sequential import SortOp
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.lowering.tile_to_loop.ops.sequential import counter_cell, kernel_for, local, named
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term


class ConvertSort(ConversionPattern[SortOp]):
    def convert(self, op: SortOp, lowering: Lowering) -> None:
        (lists, items, _), count = source(op.keys).shape, op.count.data
        own = Axis("t0", lists)
        with kernel_for(op, lowering, own) as writer:
            # Each round merges the runs of one row in pairs, into the other row.
            runs = local(writer, I64, (2, items))
            body, item = writer.counter("parallel", "i0", items)
            body.store(T.read(runs, (0, item)), T.position(item))

            rounds = named(writer, "r0", _doublings(items))
            body, round_ = writer.counter("serial", "i0", rounds)
            _merge_pairs(body, runs, round_, count, lambda a, b: _precedes(op, own.at, a, b))

            body, item = writer.counter("parallel", "i0", count)
            body.store(element_of(op.result, (own.at, item)), T.read(runs, (rounds % 2, item)))


def _power_of_two(exponent: Index) -> Term:
    return T.apply("arith.shli", 1, T.position(exponent))


def _doublings(size: Index) -> Term:
    """How often 1 must double to reach `size`."""
    if isinstance(size, int):
        return T.constant(max(size - 1, 0).bit_length(), I64)
    bit = Axis("k0", 63)
    return T.reduce("add", [bit], (_power_of_two(bit.at) < T.position(size)).to(I64))


def _merge_pairs(
    writer: LoopWriter,
    runs: Source,
    round_: Index,
    count: Index,
    precedes: Callable[[Index, Index], Term],
) -> None:
    items, old, new = runs.shape[1], round_ % 2, (round_ + 1) % 2
    span = named(writer, "w0", _power_of_two(round_))
    writer, pair = writer.counter("parallel", "i1", sym.ceil_div(items, 2 * span))
    start = 2 * span * pair

    def length(name: str, first: Index) -> Index:
        room = sym.minimum(count, span, sym.maximum(items - first, 0))
        return named(writer, name, T.position(room))

    lefts, rights = length("w1", start), length("w2", start + span)
    taken = counter_cell(writer)
    body, step = writer.counter("serial", "i2", sym.minimum(count, lefts + rights))
    a = named(body, "r1", taken)
    has_left, has_right = [lefts - 1 - a], [rights - 1 - (step - a)]
    left = named(body, "r2", T.read(runs, (old, start + a), has_left))
    right = named(body, "r3", T.read(runs, (old, start + span + step - a), has_right))
    is_right = ~T.holds(has_left) | (T.holds(has_right) & precedes(right, left))
    chosen = T.select(is_right, T.position(right), T.position(left))
    body.store(T.read(runs, (new, start + step)), chosen)
    body.store(taken, taken + (~is_right).to(I64))


def _precedes(op: SortOp, own: Index, a: Index, b: Index) -> Term:
    """Whether item `a` of list `own` must come before item `b`."""
    parts = source(op.keys).shape[2]
    if op.order.data == "descending":
        a, b = b, a

    def is_less(a: Index, b: Index, part: Index) -> Term:
        x, y = (element_of(op.keys, (own, item, part), [parts - 1]).widened() for item in (a, b))
        if x.dtype == BOOL:
            return ~x & y
        return ~(y <= x) & x.equals(x) if dtypes.is_float(x.dtype) else x < y

    if parts == 1:
        return is_less(a, b, 0)
    part, last = Axis("k0", parts), T.position(sym.maximum(parts - 1, 0))
    differs = is_less(a, b, part.at) | is_less(b, a, part.at)
    first = T.reduce("min", [part], T.select(differs, T.position(part.at), last))
    return is_less(a, b, T.lookup(first))
