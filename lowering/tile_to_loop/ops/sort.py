"""Loops for `graph.sort`: it selects the few items that can be among the first, and orders those.

An item's *rank* is a signed integer that orders it as its key does. Its *entry* is what gets
sorted: its rank and its number in one i64 where both fit, and otherwise its number.
"""

from __future__ import annotations

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I32, I64
from fusewright.core.symbolic import Index
from fusewright.dialects.attributes import source
from fusewright.dialects.base import label_of
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.sequential import SortOp
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.lowering.tile_to_loop.ops.writing import (
    counter_cell,
    doublings,
    kernel_for,
    local,
    named,
    power_of_two,
)
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term

# Items that are skipped together, and the fewest such blocks that pay for finding a bound.
_BLOCK, _FEWEST_BLOCKS = 16, 16
# Up to this many entries are picked one by one, in vectors. More are quicker to merge.
_MOST_PICKS = 128
_NUMBER_BITS = 32


class _Items:
    """One list of a sort."""

    def __init__(self, op: SortOp, own: Index) -> None:
        self.op, self.own = op, own
        _, self.size, self.parts = source(op.keys).shape
        self.is_packed = self.parts == 1 and source(op.keys).dtype.itemsize <= 4

    def rank(self, item: Index, part: Index = 0) -> Term:
        key = element_of(self.op.keys, (self.own, item, part), [self.parts - 1]).widened()
        kind = I64 if key.dtype.itemsize == 8 else I32
        lowest, highest = dtypes.limits(kind)
        if dtypes.is_float(key.dtype):
            bits = T.bitcast(key, kind)
            rank = T.select(key.differs(key), highest, T.select(bits < 0, lowest - bits, bits))
        else:
            rank = key.to(kind) ^ lowest if key.dtype == dtypes.unsigned(kind) else key.to(kind)
        return ~rank if self.op.order.data == "descending" else rank

    def entry(self, item: Index) -> Term:
        if not self.is_packed:
            return T.position(item)
        return T.apply("arith.shli", self.rank(item).to(I64), _NUMBER_BITS) | T.position(item)

    def number(self, entry: Term) -> Term:
        return entry & (2**_NUMBER_BITS - 1) if self.is_packed else entry

    def precedes(self, a: Term, b: Term) -> Term:
        """Whether one entry must come before another. The first part that differs decides."""
        if self.is_packed:
            return a < b
        first, second, place = T.lookup(a), T.lookup(b), sym.minimum(self.parts, 0)
        if self.parts != 1:
            part, last = Axis("k0", self.parts), T.position(sym.maximum(self.parts - 1, 0))
            differs = self.rank(first, part.at).differs(self.rank(second, part.at))
            place = T.lookup(T.reduce("min", [part], T.select(differs, T.position(part.at), last)))
        return self.rank(first, place) < self.rank(second, place)


class ConvertSort(ConversionPattern[SortOp]):
    def convert(self, op: SortOp, lowering: Lowering) -> None:
        own, count = Axis("t0", source(op.keys).shape[0]), op.count.data
        items = _Items(op, own.at)
        if items.is_packed:
            message = f"{label_of(op)}: a list has over 2^32 items"
            lowering.writer.check([2**_NUMBER_BITS - items.size], message)
        with kernel_for(op, lowering, own) as writer:
            # Each round of merging goes from one row into the other.
            runs, found = local(writer, I64, (2, items.size)), counter_cell(writer)
            spare = items.size // _BLOCK - sym.maximum(count, _FEWEST_BLOCKS)
            if body := writer.when([spare if items.parts == 1 else -1]):
                _select(body, items, runs, found)
            if body := writer.when([-1 - spare] if items.parts == 1 else []):
                body.store(found, T.position(items.size))
                body, item = body.counter("parallel", "i0", items.size)
                body.store(T.read(runs, (0, item)), items.entry(item))
            size = named(writer.fresh(), "r0", found)
            few = _MOST_PICKS - count if items.is_packed else -1
            if body := writer.when([few]):
                _pick(body, items, runs, size)
            if body := writer.when([-1 - few]):
                _merge(body, items, runs, size)


def _select(writer: LoopWriter, items: _Items, runs: Source, found: Term) -> None:
    """List the entries up to a bound that at least `count` reach, and few others."""
    blocks, count = items.size // _BLOCK, T.position(items.op.count.data)
    best, member = local(writer, items.rank(0).dtype, (blocks,)), Axis("k0", _BLOCK)
    body, block = writer.counter("serial", "i0", blocks)
    body.store(
        T.read(best, [block]), T.reduce("min", [member], items.rank(block * _BLOCK + member.at))
    )
    bound, ties = _smallest(writer, best, count), counter_cell(writer)

    def take(writer: LoopWriter, start: Index, size: Index) -> None:
        body, offset = writer.counter("serial", "i1", size)
        rank = items.rank(start + offset)
        is_tie = rank.equals(bound) & (ties < count)
        body.store(T.read(runs, (0, T.lookup(found))), items.entry(start + offset))
        body.store(found, found + ((rank < bound) | is_tie).to(I64))
        body.store(ties, ties + is_tie.to(I64))

    body, block = writer.counter("serial", "i0", blocks)
    rank = T.read(best, [block])
    is_wanted = (rank < bound) | (rank.equals(bound) & (ties < count))
    take(body, block * _BLOCK, named(body, "r1", is_wanted.to(I64)) * _BLOCK)
    take(writer, blocks * _BLOCK, items.size % _BLOCK)


def _smallest(writer: LoopWriter, ranks: Source, count: Term) -> Term:
    """The `count`th smallest of some ranks, found a bit at a time."""
    dtype, bits = ranks.dtype, 8 * ranks.dtype.itemsize
    bound, each = T.read(local(writer, dtype), ()), Axis("k0", ranks.shape[0])
    writer.store(bound, T.constant(dtypes.limits(dtype)[0], dtype))
    body, step = writer.counter("serial", "i0", bits)
    trial = bound + power_of_two(bits - 1 - step).to(dtype)
    body.value(trial)
    below = T.reduce("add", [each], (T.read(ranks, [each.at]) < trial).to(dtype))
    body.store(bound, T.select(below.to(I64) < count, trial, bound))
    return bound


def _pick(writer: LoopWriter, items: _Items, runs: Source, size: Index) -> None:
    """Take the least entry that is left, again and again. No two are equal."""
    lowest, highest = dtypes.limits(I64)
    floor, each = T.read(local(writer, I64), ()), Axis("k0", size)
    writer.store(floor, T.constant(lowest, I64))
    body, place = writer.counter("serial", "i0", items.op.count.data)
    entry = T.read(runs, (0, each.at))
    least = T.reduce("min", [each], T.select(entry < floor, highest, entry))
    body.store(element_of(items.op.result, (items.own, place)), items.number(least))
    body.store(floor, least + 1)


def _merge(writer: LoopWriter, items: _Items, runs: Source, size: Index) -> None:
    """A merge sort whose runs keep only their first `count` entries."""
    rounds = named(writer, "r1", doublings(size))
    body, round_ = writer.counter("serial", "i0", rounds)
    _merge_pairs(body, items, runs, size, round_)
    body, place = writer.counter("parallel", "i0", items.op.count.data)
    entry = T.read(runs, (rounds % 2, place))
    body.store(element_of(items.op.result, (items.own, place)), items.number(entry))


def _merge_pairs(
    writer: LoopWriter, items: _Items, runs: Source, size: Index, round_: Index
) -> None:
    count, old, new = items.op.count.data, round_ % 2, (round_ + 1) % 2
    span = named(writer, "w0", power_of_two(round_))
    writer, pair = writer.counter("parallel", "i1", sym.ceil_div(size, 2 * span))
    start = 2 * span * pair

    def length(name: str, first: Index) -> Index:
        room = sym.minimum(count, span, sym.maximum(size - first, 0))
        return named(writer, name, T.position(room))

    lefts, rights = length("w1", start), length("w2", start + span)
    taken = counter_cell(writer)
    body, step = writer.counter("serial", "i2", sym.minimum(count, lefts + rights))
    a = named(body, "r2", taken)
    has_left, has_right = [lefts - 1 - a], [rights - 1 - (step - a)]
    left = T.read(runs, (old, start + a), has_left)
    right = T.read(runs, (old, start + span + step - a), has_right)
    is_right = ~T.holds(has_left) | (T.holds(has_right) & items.precedes(right, left))
    body.store(T.read(runs, (new, start + step)), T.select(is_right, right, left))
    body.store(taken, taken + (~is_right).to(I64))
