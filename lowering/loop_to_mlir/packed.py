"""Register tiles on packed weights as plain loops, since upstream has no op that unpacks."""

from __future__ import annotations

from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I8, U8
from fusewright.dialects import loop
from fusewright.dialects.scalar import dtype_of
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.packing import Unpack
from fusewright.terms.term import Axis, Source, Term


def expand(op: loop.PackedContractOp) -> None:
    def element(buffer: SSAValue, index: sym.Index) -> Term:
        dtype = dtype_of(buffer.type)
        dtype = U8 if dtype == I8 and buffer is not op.a else dtype
        return T.read(Source(buffer, dtype, (sym.symbol("size"),)), [index])

    a, word, place = (element(*access) for access in op.accesses[:3])
    a = a.to(F32) * element(*op.factors) if op.factors else a
    zero = element(*op.zeros).to(F32) if op.zeros else T.constant(op.shared_zero, F32)
    args = word, T.position(op.over.data[1].at), element(*op.scales).to(F32), zero
    total = T.reduce("add", op.over.data, a * T.make(Unpack, F32, args, op.format, False))
    writer = LoopWriter(block := Block(), lambda tensor: tensor.key)
    axes = Axis(loop.ROW, op.rows.data), Axis(loop.COLUMN, op.columns.data)
    writer.loop("parallel", *axes).store(place, total)
    Rewriter.inline_block(block, InsertPoint.before(op))
    Rewriter.erase_op(op)
