"""Loops for `graph.determinant`: Gaussian elimination with partial pivoting."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects.attributes import source
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.sequential import DeterminantOp
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.lowering.tile_to_loop.ops.writing import kernel_for, local, named
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source


class ConvertDeterminant(ConversionPattern[DeterminantOp]):
    def convert(self, op: DeterminantOp, lowering: Lowering) -> None:
        count, size, _ = source(op.input).shape
        own, dtype = Axis("t0", count), op.result.type.dtype
        with kernel_for(op, lowering, own) as writer:
            matrix, product = local(writer, dtype, (size, size)), element_of(op.result, [own.at])
            row, column = Axis("i0", size), Axis("i1", size)
            at = (row.at, column.at)
            copy = writer.loop("parallel", row, column)
            copy.store(T.read(matrix, at), element_of(op.input, (own.at, *at)))
            writer.store(product, T.constant(1, dtype))

            body, step = writer.counter("serial", "d0", size)
            best = _pivot_row(body, matrix, step)
            _swap_rows(body, matrix, step, best)
            pivot = T.read(matrix, (step, step))
            body.fresh().store(product, product * T.select(T.holds([step - best]), pivot, -pivot))
            _eliminate(body, matrix, step)


def _pivot_row(writer: LoopWriter, matrix: Source, step: Index) -> Index:
    """The row from `step` on whose element in that column is largest, or a NaN."""
    below = Axis("k0", matrix.shape[0] - step)
    magnitude = T.apply("math.absf", T.read(matrix, (step + below.at, step)))
    largest = T.read(local(writer, matrix.dtype), ())
    writer.store(largest, T.reduce("max", [below], magnitude))
    is_best = magnitude.equals(largest) | magnitude.differs(magnitude)
    offset = T.reduce("max", [below], T.select(is_best, T.position(below.at), 0))
    return step + named(writer, "r0", offset)


def _swap_rows(writer: LoopWriter, matrix: Source, a: Index, b: Index) -> None:
    body, column = writer.counter("parallel", "i1", matrix.shape[0] - a)
    first, second = (T.read(matrix, (row, a + column)) for row in (a, b))
    body.value(first)  # Loaded before the store over it.
    body.store(first, second)
    body.store(second, first)


def _eliminate(writer: LoopWriter, matrix: Source, step: Index) -> None:
    """Take multiples of the pivot's row from the rows below it."""
    rest = sym.maximum(matrix.shape[0] - step - 1, 0)
    rows, columns = Axis("i0", rest), Axis("i1", rest)
    row, column = step + 1 + rows.at, step + 1 + columns.at
    pivot, place = T.read(matrix, (step, step)), T.read(matrix, (row, column))
    factor = T.read(matrix, (row, step)) / T.select(pivot.equals(0), 1, pivot)
    body = writer.loop("parallel", rows, columns)
    body.store(place, place - factor * T.read(matrix, (step, column)))
