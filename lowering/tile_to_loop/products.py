"""`tile.product` as loops over panels of columns and strips of rows, around `loop.contract`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index
from fusewright.core.weights import ALIGNMENT
from fusewright.dialects import loop, scalar, tile
from fusewright.dialects.attributes import NumbersAttr
from fusewright.dialects.tile.blocks import Weights
from fusewright.dialects.tile.bodies import Reader
from fusewright.lowering.tile_to_loop.tiles import Span, Tile
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.axes import count, live
from fusewright.terms.packing import Rescale, Unpack
from fusewright.terms.term import Axis, Term


class _Height(NamedTuple):
    """One of the register tiles in use."""

    rows: int
    # The condition on the rows left under which it runs.
    guard: Guard
    # The last row that exists, if the register tile may be taller than the rows that are left.
    last: Index | None = None


def write_product(op: tile.ProductOp, here: Tile, writer: LoopWriter) -> None:
    assert op.rows
    terms = T.map_together(lambda term: here.addressed(term, op.extents), op.factors())
    kind, terms, packing = _unpacked(*terms)
    if op.paired:
        packing["paired"] = op.paired
    if len(reads := [term for term in terms if isinstance(term, T.Read)]) < len(terms):
        return  # Its sums are empty.
    height, width, (a, b, sums, *further) = op.rows.number, op.width, reads
    *others, rows = here.outer
    columns = here.inner[0] if here.inner else Span.whole(op.column)
    at: dict[str, Index] = {}
    for name, start, length in (*others, *map(Span.whole, op.batch)):
        writer, offset = writer.counter("parallel", name, length)
        at[name] = start + offset
    writer, depth, onto = _split_depth(op, here, at, writer)
    writer, panel = writer.counter("parallel", here.fresh("p"), sym.ceil_div(columns.length, width))
    writer, strip = writer.counter("parallel", here.fresh("s"), sym.ceil_div(rows.length, height))
    at |= {rows.name: rows.start + strip * height, columns.name: columns.start + panel * width}
    for hint in op.body.ops:
        if isinstance(hint, tile.PrefetchOp):
            _write_prefetch(hint, op, here, at, writer)

    at[columns.name] += sym.symbol(loop.COLUMN)
    for size, guard, last in _heights(op, writer.simplify(rows.length - strip * height)):
        if not (body := writer.when(guard)):
            continue
        extents = body.extents | dict(depth) | {loop.ROW: size, loop.COLUMN: width}

        def address(read: T.Read, row: Index, extents: dict[str, Index] = extents) -> Index:
            index = sym.substitute(read.indices[0], at | {rows.name: at[rows.name] + row})
            return ranges.simplify(index, extents)

        row, rhs = sym.symbol(loop.ROW), address(b, 0)
        # A tile that is taller than the rows left computes the last row again, and ignores it.
        given = row if last is None else sym.minimum(row, last)
        if further:
            packing["others"] = [address(read, given) for read in further]
        contract = kind.make(
            [body.buffer_of(read.source) for read in reads],
            rows=size,
            columns=width,
            over=depth,
            lhs=address(a, given),
            rhs=rhs,
            at=address(sums, row),
            onto=onto,
            prefetch=_ahead(op, rhs, rows, strip),
            **packing,
        )
        body.add(contract)


def _unpacked(
    a: Term, b: Term, sums: Term
) -> tuple[type[loop.RegisterTileOp], Sequence[Term], dict[str, Any]]:
    """The op for a register tile, the reads of its operands, and its properties of packing."""
    if not isinstance(b, Unpack) or not (weights := Weights.of(b)):
        return loop.ContractOp, [a, b, sums], {}
    a, *factors = a.args[:2] if isinstance(a, Rescale) else [a]
    reads, zeros = [a, weights.words, sums, weights.scales, *factors], weights.zeros
    properties = scalar.format_properties(b.format, bool(factors))
    if isinstance(zeros, T.Constant):
        return loop.PackedContractOp, reads, properties | {"zero": NumbersAttr.of(zeros.value)}
    return loop.PackedContractOp, [*reads, zeros], properties


def _split_depth(
    op: tile.ProductOp, here: Tile, at: dict[str, Index], writer: LoopWriter
) -> tuple[LoopWriter, tuple[Axis, ...], Guard | None]:
    """A loop over the parts of the depth, the axes of one part, and when it is not the first."""
    if not op.split:
        return writer, op.over.data, None
    (first, *others), block = op.over.data, op.split.number
    # Without any depth, one part still has to store the zeros.
    parts = sym.maximum(sym.ceil_div(first.extent, block), 1)
    writer, part = writer.counter("serial", here.fresh("d"), parts)
    at[first.name] = part * block + first.at
    length = writer.simplify(sym.minimum(block, first.extent - part * block))
    return writer, (Axis(first.name, length), *others), (part - 1,)


def _heights(op: tile.ProductOp, left: Index) -> Iterator[_Height]:
    """The register tiles for a strip, of which `left` rows exist."""
    assert op.rows
    height, lower = op.rows.number, 0
    yield _Height(height, (left - height,))
    leftovers = op.leftovers(height)
    for size in (*(op.tails.numbers if op.tails else ()), height):
        if served := [rows for rows in leftovers if lower < rows <= size]:
            most = size if served[-1] < leftovers[-1] else height - 1
            guard = (left - lower - 1, most - left) if len(leftovers) > 1 else (most - left,)
            yield _Height(size, guard, None if served == [size] else left - 1)
        lower = size


def _write_prefetch(
    hint: tile.PrefetchOp, op: tile.ProductOp, here: Tile, at: dict[str, Index], writer: LoopWriter
) -> None:
    """Write a hint for the register tile whose first row and column are `at`."""
    assert op.rows
    if not isinstance(first := here.addressed(Reader().term_for(hint), op.extents), T.Read):
        return
    per_line = ALIGNMENT // first.dtype.itemsize
    row = Axis(here.fresh("r"), op.rows.number)
    line = Axis(here.fresh("l"), -(-hint.length.number // per_line))
    start = sym.substitute(first.indices[0], at | {op.row.name: at[op.row.name] + row.at})
    place = ranges.simplify(start + line.at * per_line, writer.extents | dict([row, line]))
    over = live((row, line))
    writer.add(loop.PrefetchOp.make([writer.buffer_of(first.source)], over=over, at=place))


def _ahead(op: tile.ProductOp, rhs: Index, rows: Span, strip: Index) -> Index | None:
    """What to prefetch at each step. Each of some neighbouring strips takes a part of a panel."""
    if not (op.ahead and op.shares and op.rows):
        return None
    shares, panel = op.shares.number, count(op.over.data) * op.width
    if op.phase.tile[rows.name] == op.rows.number:
        # A tile is one strip, so its neighbours are the next tiles.
        strip = rows.start // op.rows.number
    start = sym.substitute(rhs, dict.fromkeys((loop.COLUMN, *op.over.names), 0))
    within, _ = sym.split_multiples(sym.substitute(rhs, {loop.COLUMN: 0}) - start, shares)
    return start + op.ahead.number + sym.minimum(strip, shares - 1) * (panel // shares) + within
