"""Stages that prepare a product's first operand, a row at a time."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from fusewright.core.dtypes import DType
from fusewright.dialects import tile
from fusewright.dialects.attributes import source
from fusewright.dialects.products import reads_any
from fusewright.dialects.tile import Write
from fusewright.dialects.tile.tensors import AllocationOp
from fusewright.terms import term as T
from fusewright.terms.axes import live
from fusewright.terms.term import Axis, Term
from fusewright.transforms.passes import Refusal


def obstacle(op: tile.ProductOp, a: Term) -> Refusal | None:
    if op.column.name in a.symbols or (reads_any(a, op.phase.written) and op.phase.inner):
        return Refusal("the rows differ from column to column")
    return None


class Prologue:
    """Tiles that share the rows have an earlier phase prepare them, and others do it alone.

    Each stage also runs over the batch axes of `a`, and over `parts`.
    """

    def __init__(
        self, op: tile.ProductOp, a: Term, parts: Sequence[Axis], rewriter: PatternRewriter
    ) -> None:
        self._own = self._outer = (*(x for x in op.batch if x.name in a.symbols), *parts)
        self._rewriter, self._phase, self._point = rewriter, None, InsertPoint.before(op)
        if op.phase.inner:
            shared = [axis for axis in op.phase.outer_axes if axis.name in a.symbols]
            self._outer, self._own = (*shared, *self._own), ()
            self._phase = tile.PhaseOp.of(live(self._outer), [])
            rewriter.insert(self._phase, InsertPoint.before(op.phase))
            self._point = InsertPoint.at_end(self._phase.body.block)

    def kept(self, name: str, dtype: DType, axes: Sequence[Axis]) -> Term:
        """A place that the product's phase can read."""
        if self._phase is None:
            return self._local(name, dtype, axes)
        axes = (*self._outer, *axes)
        made = tile.TensorOp.of(dtype, tuple(axis.extent for axis in axes), name)
        self._rewriter.insert(made, InsertPoint.before(self._phase))
        return self._at(made, axes)

    def stage(self, axes: Sequence[Axis], *writes: Write) -> None:
        self._rewriter.insert(tile.StageOp.of((*self._own, *axes), writes), self._point)

    def held(self, name: str, axes: Sequence[Axis], value: Term) -> Term:
        """A value as later stages of the prologue read it."""
        self.stage(axes, Write(place := self._local(name, value.dtype, axes), value))
        return place

    def _local(self, name: str, dtype: DType, axes: Sequence[Axis]) -> Term:
        axes = (*self._own, *axes)
        made = tile.LocalOp.of(dtype, tuple(axis.extent for axis in axes), name)
        return self._at(self._rewriter.insert(made, self._point), axes)

    @staticmethod
    def _at(made: AllocationOp, axes: Sequence[Axis]) -> Term:
        return T.read(source(made.result), T.point(axes))
