"""What the lowerings of the sequential ops share: their kernel, variables and scratch memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64, DType
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects import loop
from fusewright.dialects.attributes import source
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.sequential import SequentialOp
from fusewright.lowering.tile_to_loop.buffers import Temporary
from fusewright.lowering.tile_to_loop.context import Lowering
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term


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
    bit = Axis("k0", 63)  # Those of an i64, without its sign.
    return T.reduce("add", [bit], (power_of_two(bit.at) < T.position(size)).to(I64))
