"""Loops for the ops that walk a tensor once, in order: scan, scatter and compact."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.core.symbolic import Index
from fusewright.dialects.attributes import source
from fusewright.dialects.base import label_of, origin_of
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.sequential import CompactOp, ScanOp, ScatterOp
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.lowering.tile_to_loop.ops.writing import counter_cell, kernel_for, named
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term

# One thread takes this many columns at a time: several cache lines of any type.
_COLUMN_BLOCK = 256
# Elements of a mask that are skipped together if all are false.
_MASK_BLOCK = 16


def _column_blocks(width: Index) -> Axis:
    return Axis("t0", sym.ceil_div(width, _COLUMN_BLOCK))


def _columns(writer: LoopWriter, width: Index) -> tuple[LoopWriter, Index]:
    """A loop over the columns of the block at hand."""
    start = _column_blocks(width).at * _COLUMN_BLOCK
    body, column = writer.counter("parallel", "i1", sym.minimum(_COLUMN_BLOCK, width - start))
    return body, start + column


def _combined(kind: str, a: Term, b: Term) -> Term:
    return T.arithmetic(kind, a.widened(), b.widened()).to(a.dtype)


class ConvertScan(ConversionPattern[ScanOp]):
    def convert(self, op: ScanOp, lowering: Lowering) -> None:
        count, length, width = op.result.type.shape
        outer = Axis("t1", count)
        with kernel_for(op, lowering, outer, _column_blocks(width)) as writer:
            if first := writer.when([length - 1]):
                body, column = _columns(first, width)
                start = (outer.at, 0, column)
                body.store(element_of(op.result, start), element_of(op.input, start))
            later, step = writer.counter("serial", "i0", sym.maximum(length - 1, 0))
            body, column = _columns(later, width)
            before, at = (outer.at, step, column), (outer.at, step + 1, column)
            total = _combined(op.kind.data, element_of(op.result, before), element_of(op.input, at))
            body.store(element_of(op.result, at), total)


class ConvertScatter(ConversionPattern[ScatterOp]):
    """Threads share out the columns, so updates of one element keep their order."""

    def convert(self, op: ScatterOp, lowering: Lowering) -> None:
        height, width = op.result.type.shape
        with lowering.kernel(origin_of(op)) as writer:
            lowering.buffers(source(op.result))
            if not op.overwrites:
                writer.copy(source(op.input), source(op.result))
            writer = writer.loop("threads", _column_blocks(width))
            each, number = writer.counter("serial", "i0", source(op.rows).shape[0])
            wanted = element_of(op.rows, [number])
            is_inside = T.compare("ult", wanted, T.position(height))
            message = f"{label_of(op)}: a row is outside {height} rows"
            row = named(each, "r0", T.checked(is_inside, wanted, 0, message))
            body, column = _columns(each, width)
            place = element_of(op.result, (row, column), [height - 1])
            update = element_of(op.updates, (number, column))
            body.store(place, _combined(op.combine.data, place, update) if op.combine else update)


class ConvertCompact(ConversionPattern[CompactOp]):
    def convert(self, op: CompactOp, lowering: Lowering) -> None:
        count = op.count.data
        with kernel_for(op, lowering) as writer:
            body, place = writer.counter("parallel", "i0", count)
            body.store(element_of(op.result, [place]), T.constant(0, I64))
            found = counter_cell(writer)
            (size,), member = source(op.mask).shape, Axis("k0", _MASK_BLOCK)

            def take(writer: LoopWriter, start: Index, length: Index) -> None:
                """A false element is stored too, and overwritten: a branch would often miss."""
                body, offset = writer.counter("serial", "i1", length)
                is_true, slot = element_of(op.mask, [start + offset]), T.lookup(found)
                place = T.position(start + offset) & -is_true.to(I64)
                body.store(element_of(op.result, [slot], [count - 1 - slot]), place)
                body.store(found, found + is_true.to(I64))

            body, block = writer.counter("serial", "i0", size // _MASK_BLOCK)
            start = block * _MASK_BLOCK
            has_any = T.reduce("max", [member], element_of(op.mask, [start + member.at]))
            take(body, start, named(body, "r0", has_any.to(I64)) * _MASK_BLOCK)
            take(writer, size // _MASK_BLOCK * _MASK_BLOCK, size % _MASK_BLOCK)
