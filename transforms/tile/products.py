"""The pass that turns sums of products into `tile.product`."""

from __future__ import annotations

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects import tile
from fusewright.dialects.tile import Write
from fusewright.dialects.tile.kernels import step_of
from fusewright.dialects.tile.products import Operands
from fusewright.dialects.tile.tensors import is_local, readers, writers
from fusewright.terms import axes as spaces
from fusewright.terms import term as T
from fusewright.terms.contraction import Contraction
from fusewright.terms.term import Axis, Term
from fusewright.transforms import blocking
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing
from fusewright.transforms.tile.roles import Roles, candidates


def _solved(written: Shape, read: Shape, stage: tile.StageOp, extents: dict[str, Index]) -> Shape:
    """The point of a stage that writes an element, if it numbers them in row-major order."""
    point: dict[str, Index] = {}
    for own, wanted in zip(written, read):
        axes = [axis for axis in stage.axes.data if axis.name in sym.symbols(own)]
        offset = wanted - sym.substitute(own, {axis.name: 0 for axis in axes})
        places = sym.unflatten(offset, tuple(axis.extent for axis in axes))
        point |= {axis.name: ranges.simplify(i, extents) for axis, i in zip(axes, places)}
    return tuple(point.get(name, 0) for name in stage.axes.names)


def _forward(copy: tile.StageOp, rewriter: PatternRewriter) -> None:
    """Have later steps read what a stage copies. If it fills a local, it is no longer needed."""
    (store,), phase = copy.stores, copy.phase
    original, tensor = store.operands[0].owner, store.accessed
    later = [op for op in readers(tensor) if phase.is_ancestor(op)]
    is_plain = _solved(store.at, store.at, copy, copy.extents) == T.point(copy.axes.data)
    if not is_plain or len(writers(tensor)) > 1 or any(len(op.at) != len(store.at) for op in later):
        return
    assert isinstance(original, tile.ReadOp)
    for read in later:
        extents = step_of(read).extents
        at = dict(zip(copy.axes.names, _solved(store.at, read.at, copy, extents)))
        read.operands[0] = original.tensor
        read.set(index=[ranges.simplify(sym.substitute(i, at), extents) for i in original.at])
    if is_local(tensor):
        rewriter.erase(copy)
        rewriter.erase(editing.allocation(tensor))


class _FormProducts(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        found = {}
        for stage, product in candidates(op).items():
            if isinstance(product, Refusal):
                self.remark(op.origin, product)
            else:
                found[stage] = product
        if not found:
            return
        # Sinking changes the terms, so the factors are known by their places.
        is_swapped = {stage: self._is_swapped(stage, product) for stage, product in found.items()}
        self._arrange(op, Roles.of(op, [*found.values()]), rewriter)
        for stage, product in found.items():
            self._replace(stage, product, is_swapped[stage], rewriter)
            sizes = (spaces.size(x) for x in (product.rows, product.depth, product.columns))
            self.remark(op.origin, Choice("{} rows, {} deep, {} columns".format(*sizes)))

    @staticmethod
    def _is_swapped(stage: tile.StageOp, product: Contraction) -> bool:
        value = stage.sum_of_products()
        assert isinstance(value, T.Reduce)
        return stage.phase.explicit(value.body.args[0]) is not product.a

    @staticmethod
    def _arrange(phase: tile.PhaseOp, roles: Roles, rewriter: PatternRewriter) -> None:
        """Its axes become the batch axes, one column axis at most, and at least one row axis."""
        kept = roles.batch + roles.rows + roles.columns
        editing.sink(phase, [axis for axis in phase.axes.data if axis not in kept], rewriter)
        column, at = spaces.as_one(roles.columns, sym.fresh_name("n", phase.names))
        columns = [column] if roles.columns else []
        rows = roles.rows or [Axis(sym.fresh_name("m", phase.names), 1)]
        phase.set(axes=roles.batch + columns + rows, inner=column.name if columns else None)
        if columns:
            phase.reindex(at)

    def _replace(
        self, stage: tile.StageOp, product: Contraction, is_swapped: bool, rewriter: PatternRewriter
    ) -> None:
        """By a product, and a stage that copies its sums to where they went before."""
        ((place, value),), phase = stage.writes(), stage.phase
        width = blocking.register_columns(stage.block, self.target)
        factors: list[Term] = [*value.args[0].args][:: -1 if is_swapped else 1]
        axes = [axis for axis in stage.axes.data if axis not in product.columns]
        shape, index = [axis.extent for axis in axes], [*T.point(axes)]
        if not phase.inner:
            columns = [axis for axis in stage.axes.data if axis in product.columns]
            column, at = spaces.as_one(
                columns, sym.fresh_name("n", stage.extents | dict(product.depth))
            )
            extents = stage.extents | dict([column, *product.depth])
            factors[1] = T.substitute(factors[1], at, extents)
            axes.append(column)
            shape.append(sym.ceil_div(column.extent, width) * width)
            index.append(spaces.offset(columns))
        sums = editing.new_local(stage, place.dtype, tuple(shape), "sums", rewriter)
        operands = Operands(factors[0], factors[1], T.read(sums, T.point(axes)))
        copy = tile.StageOp.of(stage.axes.data, [Write(place, T.read(sums, index))])
        rewriter.insert(
            tile.ProductOp.of(axes, product.depth, operands, width), InsertPoint.before(stage)
        )
        rewriter.replace(stage, copy)
        _forward(copy, rewriter)


class _DropBlock(Pattern):
    """A stage that is left gets no register tile, so its text should not name one."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.StageOp, rewriter: PatternRewriter) -> None:
        if op.block and not op.winograd:
            op.set(block=None)
            rewriter.notify_op_modified(op)


class FormProducts(PatternPass):
    """Turns each stage that register tiles could compute into a product. Exact.

        tile.phase [i0 < 8, i1 < 96] inner i1 {       tile.phase [n0 < 96, i0 < 8] inner n0 {
          tile.stage [] block 32 {                      %sums = tile.local : f32[]
            tile.reduce arith.addf [k0 < 64] {    ->    tile.product [] over [k0 < 64] columns 32 {
              ... arith.mulf %a, %b ...                   ... tile.accumulate %a, %b, %sums[]
            ...                                         ...

    The phase's axes become batch axes, one column axis and row axes, in that order. An axis with
    different roles in two products moves into the steps. Later stages read the sums while they
    are in L1. A stage that it leaves loses its `block`, and runs as a plain reduction, as all do
    without this pass.
    """

    name = "form-products"
    takes = "tile"
    patterns = (_FormProducts, _DropBlock)
