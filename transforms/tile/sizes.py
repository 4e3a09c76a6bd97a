"""Passes that choose how many points a tile has along each axis, and the order of the tiles."""

from __future__ import annotations

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.dialects import scalar, tile
from fusewright.dialects.tile.products import products_in
from fusewright.terms import term as T
from fusewright.terms.axes import count, size, step_along
from fusewright.terms.term import Axis
from fusewright.transforms.blocking import even_block, resident_bytes
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile.borders import transposes_rows
from fusewright.transforms.tile.columns import Work

# Evaluations of a body in one tile. A tile's f32 values then fit in any L1 cache.
_TILE_WORK = 8192
# Vectors along the inner axis that a tile has at least, however costly its body is.
_FEWEST_VECTORS = 4
# Elements along each of two axes that a transposing tile covers: whole cache lines of both.
_TRANSPOSE_BLOCK = 32
# Windows that slide along the vectors keep a sum in flight for each of several rows of some length.
_WINDOW_ROWS, _WINDOW_RUN = 8, 512
# Rows that a tile has when its `b` has to come from beyond L2 for each tile anew.
_DEEP_ROWS = 48
# Columns. The sums of a tile that deep and this wide stay in L1 for their epilogue.
_DEEP_COLUMNS = 128
# With fewer rows, `a` stays in L2 anyway, or `b` is the larger and should be fetched only once.
_BANDED_ROWS = 4 * _DEEP_ROWS
# A band's rows, where the run says how many there are. A last band of a few would fetch all of
# `b` for little work, and the usual counts are multiples of 64, or just over.
_OPEN_ROWS = 66


def _spelled(sizes: list[int]) -> str:
    return " x ".join(map(str, sizes))


def _bytes_per_column(product: tile.ProductOp) -> int:
    b, bits = product.accumulate.b.owner, 8 * product.dtype.itemsize
    if isinstance(b, scalar.UnpackOp) and product.is_packed:
        bits = b.bits.number
    return count(product.over.data) * bits // 8


def _bytes_per_row(product: tile.ProductOp) -> int:
    return count(product.over.data) * scalar.dtype_of(product.accumulate.a.type).itemsize


class _SizeForProducts(Pattern):
    """Makes a tile of whole register tiles, with as many columns as have their panels in L2."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        if op.sizes or not (found := products_in(op)):
            return
        *batch, row = op.outer_axes
        sizes, height, reasons = dict.fromkeys(op.axes.names, 1), op.granule(row), []
        columns = [count([product.column]) for product in found]
        if column := op.inner_axis:
            per_column = sum(map(_bytes_per_column, found))
            work = Work(batch, row.extent, column.extent, height, op.granule(column), per_column)
            sizes[column.name], why = work.tile_columns(self.target)
            columns = [sizes[column.name]] * len(found)
            reasons.append(f"{sizes[column.name]} columns, since {why}")
        resident = sum(n * _bytes_per_column(product) for n, product in zip(columns, found))
        most, why = self._rows(op, found, resident, height)
        sizes[row.name] = even_block(row.extent, most, height)
        op.set(sizes=[*sizes.values()])
        rewriter.notify_op_modified(op)
        self.remark(
            op.origin, Choice("; ".join([f"{sizes[row.name]} rows, since {why}", *reasons]))
        )

    def _rows(
        self, phase: tile.PhaseOp, found: list[tile.ProductOp], resident: int, height: int
    ) -> tuple[int, str]:
        """About how many rows a tile has, and why. It reads `resident` bytes of the panels."""
        is_open = any(sym.symbols(size([op.column, *op.over.data])) for op in found)
        if resident > resident_bytes(self.target) or (is_open and not phase.inner):
            return _DEEP_ROWS, "each tile may fetch the second operand from beyond L2"
        steps = phase.steps
        if any(isinstance(step, tile.StageOp) and transposes_rows(step) for step in steps):
            return _DEEP_ROWS, "a stage transposes them, and should cover whole cache lines"
        has_folds = any(isinstance(step, tile.StageOp) and step.reductions for step in steps)
        has_tail = len(steps) - steps.index(found[0]) > 2 * len(found)
        if not phase.inner and (has_folds or has_tail):
            why = "its stages do more than an epilogue, and need rows enough to fill vectors"
            return 2 * self.target.lanes + height - 1, why
        return height, "the second operand stays in L2 from tile to tile"


def _picks_rows(read: T.Read, inner: Axis | None) -> bool:
    """Whether it looks up one place of a local for the whole tile, and so reads whole vectors."""
    is_local = isinstance(getattr(read.source.key, "owner", None), tile.LocalOp)
    return bool(inner and is_local and read.inputs and inner.name not in read.symbols)


def _slides(fold: T.Reduce, inner: Axis, phase: tile.PhaseOp) -> bool:
    """Whether it folds a window that lies along the innermost loop."""
    extents = dict((*phase.axes.data, *fold.axes))
    steps = (
        {step_along(x, k.name, extents) for k in fold.axes}
        for x in T.reads(fold)
        if step_along(x, inner.name, extents) in (1, 2)
    )
    return any(1 in found for found in steps)


class _SizeForStages(Pattern):
    """Fills a tile from the innermost axis outward, until it has enough work."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        is_pending = any(isinstance(step, tile.StageOp) and step.winograd for step in op.steps)
        if op.sizes or not op.axes.data or is_pending:
            return
        values = [(step, value) for step in op.steps for _, value in step.writes()]
        work = sum(count(step.axes.data) * self._longest_fold(value) for step, value in values)
        # For each read, the phase's axes along which its elements are neighbours.
        dense = [
            (read, [x for x in op.axes.data if step_along(read, x.name, step.extents) == 1])
            for step, value in values
            for read in T.reads(value)
        ]
        inner = op.inner_axis
        across = [
            axes[0]
            for read, axes in dense
            if inner and axes and inner not in axes and inner.name in read.symbols
        ]
        is_dense = any(axes == [inner] or _picks_rows(read, inner) for read, axes in dense)
        budget = max(_TILE_WORK // max(work, 1), 1)
        folds = (x for _, value in values for x in T.walk(value) if isinstance(x, T.Reduce))
        if inner and any(_slides(x, inner, op) for x in folds):
            run = min(count([inner]) + self.target.lanes, _WINDOW_RUN)
            budget = max(budget, _WINDOW_ROWS * run)
        sizes = self._filled(op, budget, across, is_dense)
        op.set(sizes=sizes)
        rewriter.notify_op_modified(op)
        why = f"aim at {_TILE_WORK} evaluations, whose values fit in L1"
        if across:
            why = "cover whole cache lines on both sides of a transpose"
        self.remark(op.origin, Choice(f"tiles of {_spelled(sizes)} points {why}"))

    @staticmethod
    def _longest_fold(value: T.Term) -> int:
        return max((count(t.axes) for t in T.walk(value) if isinstance(t, T.Reduce)), default=1)

    def _filled(
        self, phase: tile.PhaseOp, budget: int, across: list[Axis], is_dense: bool
    ) -> list[int]:
        """The sizes of a tile of about `budget` points.

        `across` has the outer axes along which some read is dense, as that of a transpose is.
        """
        lanes, inner, sizes = self.target.lanes, phase.inner_axis, {}
        shortest = _FEWEST_VECTORS * lanes
        for axis in (*filter(None, [inner]), *reversed(phase.outer_axes)):
            most, multiple = budget, 1
            if axis == inner and (across or budget >= lanes or is_dense):
                most, multiple = 2 * _TRANSPOSE_BLOCK if across else max(budget, shortest), lanes
            elif axis in across:
                most = max(budget, _TRANSPOSE_BLOCK)
            sizes[axis] = length = even_block(axis.extent, most, multiple)
            is_whole = isinstance(axis.extent, int) and length >= axis.extent
            budget = max(budget // length, 1) if is_whole else 1
        return [sizes[axis] for axis in phase.axes.data]


class ChooseTiles(PatternPass):
    """Gives each phase that has no sizes those of a tile that stays in the caches. Exact.

        tile.phase [i0 < 512, i1 < 1000] inner i1
        -> tile.phase [i0 < 512, i1 < 1000] sizes [8, 1008] inner i1

    With products, a tile is whole register tiles, whose panels stay in L2. Otherwise it is a few
    thousand evaluations of a body. Without this pass, a tile is one register tile or one point.
    """

    name = "choose-tiles"
    takes = "tile"
    patterns = (_SizeForProducts, _SizeForStages)


class _BandRows(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        column = op.inner_axis
        if not (column and op.sizes and products_in(op)) or op.axes.data[-1] == column:
            return
        row, sizes = op.outer_axes[-1], op.tile
        first = count([row]) * sum(_bytes_per_row(product) for product in products_in(op))
        fewest = _BANDED_ROWS // 2 if first > self.target.l2 else _BANDED_ROWS
        if count([row]) < max(sizes[column.name], fewest):
            why = f"{row.extent} rows are too few to fetch the second operand again for each band"
            return self.remark(op.origin, Refusal(why))
        height = op.granule(row)
        columns = even_block(column.extent, _DEEP_COLUMNS, op.granule(column))
        if isinstance(row.extent, int):
            sizes |= {row.name: even_block(row.extent, _DEEP_ROWS, height), column.name: columns}
        else:
            sizes[row.name] = -(-_OPEN_ROWS // height) * height
            sizes[column.name] = min(sizes[column.name], columns)
        axes = [*op.outer_axes, column]
        op.set(axes=axes, sizes=[sizes[axis.name] for axis in axes])
        rewriter.notify_op_modified(op)
        rows, columns = sizes[row.name], sizes[column.name]
        why = f"{rows} rows meet all columns, {columns} at a time, before the next are fetched"
        self.remark(op.origin, Choice(why))


class BandRows(PatternPass):
    """Has a band of rows meet all columns before the next band starts, where rows are many. Exact.

        tile.phase [n0 < 1024, m0 < 960] sizes [256, 6] inner n0
        -> tile.phase [m0 < 960, n0 < 1024] sizes [48, 128] inner n0

    Otherwise each block of columns would fetch all of the first operand anew.
    """

    name = "band-rows"
    takes = "tile"
    patterns = (_BandRows,)
