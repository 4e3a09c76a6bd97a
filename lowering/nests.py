"""Writing a phase's loops: tiles for the threads, and each step's loops inside a tile."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import SSAValue

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.core.weights import ALIGNMENT
from fusewright.dialects import loop
from fusewright.lowering import borders
from fusewright.lowering.plan import (
    Local,
    Nest,
    Packed,
    Phase,
    Product,
    Step,
    Stream,
    Strips,
    Tiled,
)
from fusewright.lowering.segments import segments
from fusewright.lowering.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term

# Elements. Memory that is asked for any later does not arrive in time.
_NEAREST_PREFETCH = 2048
# Rows. With no more, a product only waits for memory, and the CPU's own prefetching does better.
_FEW_ROWS = 4


class _Span(NamedTuple):
    """The part of an axis that the tile at hand covers."""

    name: str
    start: Index
    length: Index
    block: Index
    extent: Index

    @staticmethod
    def whole(axis: Axis) -> _Span:
        return _Span(axis.name, 0, axis.extent, axis.extent, axis.extent)


@dataclass
class _Tile:
    outer: list[_Span]
    inner: list[_Span]

    def with_offsets(self, term: Term) -> Term:
        """Give reads of tile-local tensors their place in the tile."""

        def localise(read: Term) -> Term | None:
            if not isinstance(read.data.key, Local):
                return None
            before, after = (
                [sym.symbol(s.name) - s.start for s in x] for x in (self.outer, self.inner)
            )
            shape = (
                *(s.block for s in self.outer),
                *read.data.shape,
                *(s.block for s in self.inner),
            )
            offset = sym.flatten((*before, *read.index, *after), shape)
            return T.read(read.data._replace(shape=(sym.product(shape),)), [offset], read.guard)

        return T.replace_reads(term, localise)


def write_phase(phase: Phase, writer: LoopWriter) -> None:
    counts = {axis.name: sym.ceil_div(axis.extent, block) for axis, block in phase.tiled}
    if 0 in counts.values():
        return
    names = [name for name, count in counts.items() if count != 1]
    counters = {name: Axis(f"t{number}", counts[name]) for number, name in enumerate(names)}
    body = writer.loop("threads", *counters.values())
    numbers = {name: counters[name].at if name in counters else 0 for name in counts}

    def span(tiled: Tiled) -> _Span:
        (name, extent), block = tiled
        start = numbers[name] * block
        count = block if block == 1 else body.simplify(sym.minimum(block, extent - start))
        return _Span(name, start, count, block, extent)

    tile = _Tile([*map(span, phase.outer)], [span(phase.inner)] if phase.inner else [])
    steps = [step.map(tile.with_offsets) for step in phase.steps]
    buffers: dict[object, SSAValue] = {}
    for read in T.reads(*(term for step in steps for term in step.terms())):
        if isinstance(read.data.key, Local) and read.data.key not in buffers:
            buffers[read.data.key] = body.add(loop.AllocOp.of(read.dtype, *read.data.shape)).result

    def buffer_of(tensor: Source) -> SSAValue:
        return buffers.get(tensor.key) or writer.buffer_of(tensor)

    body.buffer_of = buffer_of
    _write_steps(steps, tile, body)


def _write_steps(steps: Iterable[Step], tile: _Tile, writer: LoopWriter) -> None:
    for step in steps:
        match step:
            case Product():
                _write_product(step, tile, writer)
            case Nest():
                inner = [*map(_Span.whole, step.axes), *tile.inner]
                _write_by_lines(step, tile.outer, inner, writer.fresh())
            case Strips(rows):
                *others, whole = tile.outer
                body, strip = writer.counter("parallel", "s1", sym.ceil_div(whole.length, rows))
                left = body.simplify(sym.minimum(rows, whole.length - strip * rows))
                part = whole._replace(
                    start=whole.start + strip * rows, length=left if rows > 1 else 1
                )
                _write_steps(step.steps, _Tile([*others, part], tile.inner), body)


def _write_by_lines(nest: Nest, outer: list[_Span], inner: list[_Span], writer: LoopWriter) -> None:
    """Rows that were merged from an image's lines get a loop over those lines, for its windows."""
    if outer and inner and (width := borders.line_width([*nest.terms()], outer[-1].name)):
        name, start, length, *_ = outer[-1]
        first = start // width
        writer, line = writer.counter("parallel", "y0", (start + length - 1) // width - first + 1)
        y, x, offset = sym.symbol("y1"), sym.symbol(name), start - (first + line) * width
        nest = nest.map(lambda term: T.substitute(term, {name: y * width + x}, {name: width}))
        nest = nest.map(lambda term: T.substitute(term, {"y1": first + line}))
        left, right = sym.maximum(offset, 0), sym.minimum(offset + length, width)
        outer = [*outer[:-1], _Span(name, left, right - left, width, width)]
    _write_nest(nest, [*outer, *inner], {}, writer, True)


def _write_nest(
    nest: Nest, spans: list[_Span], at: dict[str, Index], writer: LoopWriter, may_cut: bool
) -> None:
    if not spans:
        innermost = next(reversed(writer.extents), None)
        for place, value in nest.map(lambda term: T.substitute(term, at, writer.extents)).stores:
            writer.store(place, borders.clamped(value, innermost, writer.extents))
        return
    name, start, count, *_ = spans[0]
    variables = {*at, *(span.name for span in spans), *writer.extents}
    if len(spans) > 2:
        # Only the two innermost loops gain from windows of a fixed size.
        folds = (term for term in T.walk(*nest.terms()) if term.op == "reduce")
        variables |= {tap.name for fold in folds for tap in fold.data[1]}
    for part in segments(name, start, start + count, nest.terms() if may_cut else (), variables):
        first = writer.simplify(part.start)
        length = writer.simplify(part.stop - first)
        if (part.start, part.stop) == (start, start + count):
            length = count
        elif not ranges.is_nonnegative(length, writer.extents):
            length = writer.simplify(sym.maximum(length, 0))
        if length == 0:
            continue
        if count == 1 and length != 1:
            inner, offset = writer.when([length - 1]), sym.total(())
            first = start
        else:
            inner, offset = writer.counter("parallel", name, length)
        if inner:
            here = at | {name: first + offset}
            _write_nest(nest.map(part.assume), spans[1:], here, inner, may_cut and part.is_decided)


def _write_product(product: Product, tile: _Tile, writer: LoopWriter) -> None:
    height, width = product.registers
    rows = next(span for span in tile.outer if span.name == product.row)
    columns = tile.inner[0] if tile.inner else _Span.whole(product.column)
    at: dict[str, Index] = {span.name: span.start for span in tile.outer}
    for axis in product.axes:
        writer, at[axis.name] = writer.counter("parallel", *axis)

    (name, extent), *others = depth = product.depth
    onto = None
    if block := product.depth_block:
        writer, part = writer.counter("serial", "d0", sym.ceil_div(extent, block))
        depth = (Axis(name, writer.simplify(sym.minimum(block, extent - part * block))), *others)
        at[name], onto = part * block + sym.symbol(name), (part - 1,)

    writer, panel = writer.counter("parallel", "p0", sym.ceil_div(columns.length, width))
    writer, strip = writer.counter("parallel", "s0", sym.ceil_div(rows.length, height))
    first, corner = rows.start + strip * height, columns.start + panel * width
    for stream in product.streams:
        _write_stream(stream, at | {columns.name: corner}, rows.name, first, height, writer)
    at[columns.name] = corner + sym.symbol(loop.COLUMN)
    left = writer.simplify(rows.length - strip * height)
    for size, guard, last in _heights(height, rows.extent, left):
        if not (body := writer.when(guard)):
            continue
        extents = body.extents | dict(depth) | {loop.ROW: size, loop.COLUMN: width}
        row = sym.symbol(loop.ROW)

        def address(read: Term, row: Index, extents: dict[str, Index] = extents) -> Index:
            return ranges.simplify(
                sym.substitute(read.index[0], at | {rows.name: first + row}), extents
            )

        # A tile that is taller than the rows left computes the last row again, and ignores that.
        lhs = address(product.a, row if last is None else sym.minimum(row, last))
        rhs = address(product.b, 0)
        body.add(
            loop.ContractOp.make(
                [body.buffer_of(term.data) for term in (product.a, product.b, product.place)],
                rows=size,
                columns=width,
                over=depth,
                lhs=lhs,
                rhs=rhs,
                at=address(product.place, row),
                onto=onto,
                prefetch=_prefetch(product, rhs, rows, strip, columns),
            )
        )


def _write_stream(
    stream: Stream, at: dict[str, Index], name: str, first: Index, height: int, writer: LoopWriter
) -> None:
    """`name` is the row axis, of which the register tile has `height` rows from `first` on."""
    per_line = ALIGNMENT // stream.start.dtype.itemsize
    row, line = Axis("r0", height), Axis("l0", -(-stream.length // per_line))
    start = sym.substitute(stream.start.index[0], at | {name: first + row.at})
    place = ranges.simplify(start + line.at * per_line, writer.extents | dict([row, line]))
    over = [axis for axis in (row, line) if axis.extent != 1]
    writer.add(loop.PrefetchOp.make([writer.buffer_of(stream.start.data)], over=over, at=place))


def _heights(
    height: int, rows: Index, left: Index
) -> Iterator[tuple[int, list[Index], Index | None]]:
    """For each register tile in use: its rows, when it runs, and its last row if it is too tall."""
    yield height, [left - height], None
    if isinstance(rest := rows % height, int):
        if rest:
            yield rest, [height - 1 - left], None
        return
    sizes = sorted({size for size in (1, 2, height - 1) if 0 < size < height})
    for smaller, size in zip([0, *sizes], sizes):
        yield size, [left - smaller - 1, size - left], None if size == smaller + 1 else left - 1


def _prefetch(
    product: Product, rhs: Index, rows: _Span, strip: Index, columns: _Span
) -> Index | None:
    """The strips of rows that go by the same constant panels share the fetching of the next."""
    is_brief = isinstance(rows.extent, int) and rows.extent <= _FEW_ROWS
    if not isinstance(product.b.data.key, Packed) or product.depth_block or is_brief:
        return None
    height, width = product.registers
    panel = sym.estimate(sym.product(axis.extent for axis in product.depth)) * width
    if rows.block == height:
        # The next tile reads the same block of columns, and the one after the last row the next.
        strip, strips = rows.start // height, sym.ceil_div(rows.extent, height)
        ahead = sym.estimate(sym.ceil_div(columns.block, width)) * panel
    else:
        strips, ahead = sym.ceil_div(rows.block, height), panel * -(-_NEAREST_PREFETCH // panel)
    shares = max(share for share in (1, 2, 4, 8) if share <= max(sym.estimate(strips), 1))
    start = sym.substitute(rhs, dict.fromkeys((loop.COLUMN, *dict(product.depth)), 0))
    within, _ = sym.split_multiples(sym.substitute(rhs, {loop.COLUMN: 0}) - start, shares)
    return start + ahead + sym.minimum(strip, shares - 1) * (panel // shares) + within
