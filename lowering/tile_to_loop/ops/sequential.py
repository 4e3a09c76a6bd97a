"""Loops for the ops that walk a tensor once, in order: scan, scatter and compact."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64, DType
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects import loop
from fusewright.dialects.attributes import source
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.sequential import CompactOp, ScanOp, ScatterOp, SequentialOp
from fusewright.lowering.tile_to_loop.buffers import Temporary
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term

# Elements. One thread takes this many columns at a time: several cache lines of any type.
_COLUMN_BLOCK = 256
# Elements of a mask that are skipped together if all are false.
_MASK_BLOCK = 16


@contextmanager
def kernel_for(op: SequentialOp, lowering: Lowering, *axes: Axis) -> Iterator[LoopWriter]:
    """A writer for the op's kernel, inside a loop over `axes` that threads share out."""
    with lowering.kernel(origin_of(op)) as writer:
        lowering.buffers(source(op.result))
        yield writer.loop("threads", *axes)


def local(writer: LoopWriter, dtype: DType, shape: Shape = ()) -> Source:
    """A new tensor for this writer and those that it opens from now on."""
    tensor, outer = Source(Temporary(), dtype, shape), writer.buffer_of
    buffer = writer.add(loop.AllocOp.of(dtype, sym.product(shape))).result
    writer.buffer_of = lambda other: buffer if other.key is tensor.key else outer(other)
    return tensor


def counter_cell(writer: LoopWriter) -> Term:
    """The place of a new i64 variable, which starts at 0."""
    cell = T.read(local(writer, I64), ())
    writer.store(cell, T.constant(0, I64))
    return cell


def named(writer: LoopWriter, name: str, value: Term) -> Index:
    """A value of zero or more as a symbol, which later stores do not change."""
    if isinstance(value, T.Constant):
        return T.lookup(value)
    writer.let(name, value)
    return sym.symbol(name)


def power_of_two(exponent: Index) -> Term:
    return T.apply("arith.shli", 1, T.position(exponent))


def doublings(size: Index) -> Term:
    """How often 1 must double to reach `size`."""
    if isinstance(size, int):
        return T.constant(max(size - 1, 0).bit_length(), I64)
    bit = Axis("k0", 63)
    return T.reduce("add", [bit], (power_of_two(bit.at) < T.position(size)).to(I64))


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
            message = f"{next(reversed(origin_of(op)), op.name)}: a row is outside {height} rows"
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
