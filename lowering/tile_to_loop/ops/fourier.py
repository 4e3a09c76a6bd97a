"""Loops for `graph.fft`: Stockham's algorithm, on a few columns side by side."""

from __future__ import annotations

import math

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.sequential import FftOp
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.lowering.tile_to_loop.ops.writing import (
    doublings,
    kernel_for,
    local,
    named,
    power_of_two,
)
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source

# Columns of a tile. They fill whole vectors on every target.
_COLUMNS = 16


class ConvertFft(ConversionPattern[FftOp]):
    def convert(self, op: FftOp, lowering: Lowering) -> None:
        dtype, (count, _, length, width) = op.result.type.data
        outer, block = Axis("t0", count), Axis("t1", sym.ceil_div(width, _COLUMNS))
        part, row, column = axes = Axis("i0", 2), Axis("i1", length), Axis("i2", _COLUMNS)
        place = outer.at, part.at, row.at, block.at * _COLUMNS + column.at
        inside = [] if width % _COLUMNS == 0 else [width - 1 - place[-1]]
        with kernel_for(op, lowering, outer, block) as writer:
            # Each round goes from one half of it into the other.
            values = local(writer, dtype, (2, 2, length, _COLUMNS))
            roots = local(writer, dtype, (2, length // 2))
            _write_roots(writer, roots)
            first = T.read(values, (0, *T.point(axes)))
            writer.loop("parallel", *axes).store(first, element_of(op.input, place, inside))
            rounds = named(writer, "r0", doublings(length))
            body, round_ = writer.counter("serial", "i3", rounds)
            _butterflies(body, values, roots, round_)
            last = T.read(values, (rounds % 2, *T.point(axes)))
            writer.loop("parallel", *axes).store(element_of(op.result, place, inside), last)


def _write_roots(writer: LoopWriter, roots: Source) -> None:
    """The lower half of the unit circle. Sines of small angles keep quarter turns exact."""
    count = roots.shape[1]
    body, step = writer.counter("parallel", "i0", count)
    real = 0.5 - T.position(step).to(roots.dtype) / T.position(count).to(roots.dtype)
    for part, angle in enumerate((real, T.apply("math.absf", real) - 0.5)):
        body.store(T.read(roots, (part, step)), T.apply("math.sin", angle * math.pi))


def _butterflies(writer: LoopWriter, values: Source, roots: Source, round_: Index) -> None:
    half, span = roots.shape[1], named(writer, "w0", power_of_two(round_))
    groups = named(writer, "w1", T.apply("arith.shrui", T.position(half), T.position(round_)))
    writer, group = writer.counter("parallel", "i0", groups)
    cos, sin = (T.read(roots, (part, group * span)) for part in range(2))
    body = writer.loop("parallel", member := Axis("i1", span), column := Axis("i2", _COLUMNS))
    old, new = group * span + member.at, 2 * group * span + member.at
    a, b = (
        [T.read(values, (round_ % 2, part, row, column.at)) for part in range(2)]
        for row in (old, old + half)
    )
    real, imaginary = a[0] - b[0], a[1] - b[1]
    results = {
        (0, new): a[0] + b[0],
        (1, new): a[1] + b[1],
        (0, new + span): real * cos - imaginary * sin,
        (1, new + span): real * sin + imaginary * cos,
    }
    for value in results.values():
        body.value(value)  # Loaded before the first store.
    for at, value in results.items():
        body.store(T.read(values, ((round_ + 1) % 2, *at, column.at)), value)
