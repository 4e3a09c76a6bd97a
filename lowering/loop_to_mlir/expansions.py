"""Register tiles as plain loops, for the kinds that no loop of vectors upstream can state."""

from __future__ import annotations

from functools import partial

from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I8, U8
from fusewright.dialects import loop
from fusewright.dialects.scalar import dtype_of
from fusewright.lowering.tile_to_loop.writer import writer_before
from fusewright.terms import term as T
from fusewright.terms.packing import Unpack
from fusewright.terms.pairs import paired_sum
from fusewright.terms.term import Axis, Source, Term


def _element(op: loop.RegisterTileOp, buffer: SSAValue, index: sym.Index) -> Term:
    dtype = dtype_of(buffer.type)
    dtype = U8 if dtype == I8 and buffer is not op.operands[0] else dtype
    return T.read(Source(buffer, dtype, (sym.symbol("size"),)), [index])


def expand(op: loop.RegisterTileOp) -> None:
    """Replace a packed or a paired register tile by loops. A plain one stays as it is."""
    if isinstance(op, loop.PackedContractOp):
        _replace(op, _unpacked(op))
    elif isinstance(op, loop.ContractOp) and op.paired:
        a, b, before = (_element(op, *access) for access in op.accesses)
        total = paired_sum(a, b, op.over.data)
        _replace(op, total + T.guarded(before, op.onto.data) if op.onto else total)


def _unpacked(op: loop.PackedContractOp) -> Term:
    element = partial(_element, op)
    a, word = (element(*access) for access in op.accesses[:2])
    a = a.to(F32) * element(*op.factors) if op.factors else a
    zero = element(*op.zeros).to(F32) if op.zeros else T.constant(op.shared_zero, F32)
    args = word, T.position(op.over.data[1].at), element(*op.scales).to(F32), zero
    return T.reduce("add", op.over.data, a * T.make(Unpack, F32, args, op.format, False))


def _replace(op: loop.RegisterTileOp, total: Term) -> None:
    axes = Axis(loop.ROW, op.rows.data), Axis(loop.COLUMN, op.columns.data)
    with writer_before(op) as writer:
        writer.loop("parallel", *axes).store(_element(op, *op.accesses[2]), total)
    Rewriter.erase_op(op)
