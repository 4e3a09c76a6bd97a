"""Planning a kernel that holds matrix products or convolutions.

Its tile axes become batch axes, one row axis and at most one column axis. Each product sums
into tile-local memory, and the stages after it read that while it is still in L1.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.core.target import Target
from fusewright.dialects.fusion import Stage
from fusewright.dialects.graph.values import is_constant
from fusewright.lowering import axes as axis_tools
from fusewright.lowering import blocking, locality, narrowing, packing, streams, tiles
from fusewright.lowering.plan import (
    COLUMN,
    ROW,
    Local,
    Nest,
    Phase,
    Product,
    RegisterTile,
    Step,
    Tiled,
    even_block,
    flat,
    step_along,
)
from fusewright.terms import term as T
from fusewright.terms.contraction import Contraction, windows
from fusewright.terms.term import Axis, Term
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.flow import Kernel

# Rows that a tile has when its b has to come from beyond L2 for each tile anew.
_DEEP_ROWS = 48
# Columns. The sums of a tile that deep and this wide stay in L1 for their epilogue.
_DEEP_COLUMNS = 128
# With fewer rows, a stays in L2 anyway, or b is the larger and should be fetched only once.
_BANDED_ROWS = 4 * _DEEP_ROWS
# A band's rows, where the run says how many there are. A last band of a few would fetch all of b
# for little work, and the usual counts are multiples of 64, or just over.
_OPEN_ROWS = 66


def products_of(kernel: Kernel) -> dict[Stage, Contraction]:
    """The stages that register tiles can compute."""
    own = {stage.result.key for stage in kernel.stages}
    found = {}
    for stage in kernel.stages:
        product = access.contraction_of(stage)
        if product is None or product.a.dtype.itemsize < 4:
            continue
        columns = tuple(axis for axis in product.columns if axis.name not in product.a.symbols)
        keys = [read.data.key for read in T.reads(product.b)]
        # With one row, packing b in the run would cost as much as the product itself.
        pays = bool(product.rows) or all(map(is_constant, keys))
        if columns and pays and own.isdisjoint(keys):
            found[stage] = replace(product, columns=columns)
    return found


@dataclass
class _Shape:
    """The roles of a kernel's tile axes, and the sizes chosen for them."""

    batch: list[Axis]
    rows: list[Axis]
    columns: list[Axis]
    registers: dict[Stage, RegisterTile]
    row_block: int = 1
    column_block: int = 1
    # Whether a band of rows meets all columns before the next band starts.
    by_bands: bool = False


def _size(axes: Collection[Axis]) -> Index:
    return sym.product(axis.extent for axis in axes)


def _choose_shape(kernel: Kernel, products: dict[Stage, Contraction], target: Target) -> _Shape:
    first = next(iter(products))
    shared = [axis for axis in first.axes if axis.name in kernel.tile and axis.extent != 1]
    found = products.values()
    rows = [axis for axis in shared if all(axis.name not in p.b.symbols for p in found)]
    batch = [a for a in shared if a not in rows and all(a not in p.columns for p in found)]
    columns = [axis for axis in shared if all(axis in p.columns for p in found)]
    if any(len(p.columns) != len(columns) for p in found):
        columns = []
    registers = {
        stage: blocking.register_tile(_size(rows), stage.block, p.b.dtype, target)
        for stage, p in products.items()
    }
    height = math.lcm(*(tile.rows for tile in registers.values()))
    shape = _Shape(batch, rows, columns, registers, height)
    per_column = sum(access.count(p.depth) * p.b.dtype.itemsize for p in found)
    if columns:
        width = math.lcm(*(tile.columns for tile in registers.values()))
        block = blocking.column_block(_size(columns), per_column, width, target)
        # With few rows, the threads have to share the columns.
        strips = 1 if sym.symbols(_size(rows)) else -(-access.count(rows) // height)
        if (others := max(strips * access.count(batch), 1)) < blocking.ENOUGH_TILES:
            share = access.count(columns) * others // blocking.ENOUGH_TILES
            worthwhile = blocking.SMALLEST_TILE * 4 // max(per_column * height, 1)
            block = min(block, even_block(_size(columns), max(share, worthwhile, 64), width))
        shape.column_block = block
        if isinstance(total := _size(columns), int) and block >= total:
            shape.columns = []
    if shape.columns and access.count(rows) >= max(shape.column_block, _BANDED_ROWS):
        # Each block of columns would fetch all of a anew. A band of it stays in L2 instead.
        shape.by_bands = True
        if isinstance(_size(rows), int):
            shape.row_block = even_block(_size(rows), _DEEP_ROWS, height)
            shape.column_block = even_block(_size(columns), _DEEP_COLUMNS, width)
        else:
            shape.row_block = -(-_OPEN_ROWS // height) * height
            shape.column_block = min(
                shape.column_block, even_block(_size(columns), _DEEP_COLUMNS, width)
            )
        return shape
    resident = sum(
        access.count(p.depth)
        * p.b.dtype.itemsize
        * (shape.column_block if shape.columns else access.count(p.columns))
        for p in found
    )
    open_ended = not shape.columns and any(sym.symbols(_size(p.columns + p.depth)) for p in found)
    if resident > target.l2 * 5 // 8 or open_ended:
        shape.row_block = even_block(_size(rows), _DEEP_ROWS, height)
    elif len(kernel.stages) > 2 * len(products) and not shape.columns:
        # Stages with one value for each row fill a vector only if there are rows enough.
        shape.row_block = even_block(_size(rows), 2 * target.lanes + height - 1, height)
    return shape


class _Planner:
    def __init__(
        self,
        kernel: Kernel,
        products: dict[Stage, Contraction],
        stored: Collection[Hashable],
        target: Target,
    ) -> None:
        self.kernel, self.products, self.stored, self.target = kernel, products, stored, target
        self.shape = shape = _choose_shape(kernel, products, target)
        self.places = tiles.Places(
            {a.name for a in shape.batch + shape.rows + shape.columns}, stored
        )
        self.packer = packing.Packer(target)
        self.steps: list[Nest | Product] = []

    def phases(self) -> list[Phase]:
        for stage in self.kernel.stages:
            if stage in self.products:
                self._add_product(stage, self.products[stage])
            else:
                self.steps += self.places.nests(stage, self.kernel)
        shape = self.shape
        row, rows_at = axis_tools.as_one(shape.rows, ROW)
        column, columns_at = axis_tools.as_one(shape.columns, COLUMN)
        tile = dict([*shape.batch, row, *([column] if shape.columns else [])])
        steps = [self._merged(step, rows_at | columns_at, tile) for step in self.steps]
        outer = [*(Tiled(axis, 1) for axis in shape.batch), Tiled(row, shape.row_block)]
        inner = Tiled(column, shape.column_block) if shape.columns else None
        phase = Phase(outer, inner, steps, None if shape.by_bands else len(shape.batch))
        phase = streams.with_streams(locality.in_place(phase), self.target)
        return [*self.packer.phases, locality.in_strips(phase, self.target)]

    @staticmethod
    def _merged(step: Nest | Product, at: dict[str, Index], tile: dict[str, Index]) -> Step:
        extents = tile | dict(step.axes)
        return step.map(lambda term: T.substitute(term, at, extents))

    def _add_product(self, stage: Stage, product: Contraction) -> None:
        registers = self.shape.registers[stage]
        own = tuple(axis for axis in self.places.own_axes(stage) if axis not in product.columns)
        column, columns_at = axis_tools.as_one(product.columns, COLUMN)
        extents = stage.extents | dict([column])
        operands = narrowing.operands(product, self.places.body(stage).args[0].args[0], self.target)
        b = T.substitute(operands.b, columns_at, extents)
        a, b, depth = self._packed(operands.a, b, operands.group, stage, own, column)
        extents |= dict(depth)

        padded = Axis(COLUMN, sym.ceil_div(column.extent, registers.columns) * registers.columns)
        place = tiles.local_place(stage.body, own if self.shape.columns else (*own, padded))
        names, sizes = zip(*product.columns)
        result = T.substitute(place, {COLUMN: sym.flatten(map(sym.symbol, names), sizes)})
        if operands.offset is not None:
            axes = [axis for axis in stage.axes if axis.name in product.b.symbols]
            sums = self.packer.tensor(axes, T.reduce("add", product.depth, product.b))
            result = result - operands.offset * T.read(sums, (axis.at for axis in axes))
        self.places.keep_local(stage, result)

        a, b = flat(a, extents), flat(b, extents)
        loops, change = axis_tools.merge_runs(depth[:-1] if operands.group > 1 else depth, [a, b])
        depth = [*loops, *depth[-1:]] if operands.group > 1 else list(loops)
        per_step = access.count(depth[1:]) * registers.columns * b.dtype.itemsize
        block = blocking.depth_block(depth[0].extent, per_step, self.target)
        step = Product(own, flat(place, extents), a, b, ROW, column, (*depth,), registers, block)
        self.steps.append(step.map(change))
        if stage.result.key in self.stored:
            whole = T.read(stage.result, access.own_index(stage))
            self.steps.append(
                tiles.simple_nest(self.places.own_axes(stage), whole, result, extents)
            )

    def _packed(
        self, a: Term, b: Term, group: int, stage: Stage, own: tuple[Axis, ...], column: Axis
    ) -> tuple[Term, Term, list[Axis]]:
        """Both operands as reads that register tiles can make, and the depth axes in order."""
        depth, registers = list(self.products[stage].depth), self.shape.registers[stage]
        batch, extents = [*self.shape.batch, *own], stage.extents | dict([column])
        if group == 1:
            a = self._left_operand(a, stage, own, depth)
            depth = axis_tools.by_step(depth, a)
            if not self._reads_in_place(b, column, depth, registers, extents):
                b = self.packer.panels(b, batch, depth, column, registers.columns)
            return a, b, depth
        # The groups run along the longest axis, which zeros fill up to a whole group.
        longest = max(depth, key=lambda axis: sym.estimate(axis.extent))
        groups, member = Axis(longest.name, sym.ceil_div(longest.extent, group)), Axis("g0", group)
        filled = Axis(longest.name, groups.extent * group)
        depth.remove(longest)
        guard = [longest.extent - 1 - longest.at]
        a, b = (packing.padded(x, {}, guard, [filled]) for x in (a, b))
        a = self._left_operand(a, stage, own, [*depth, filled], innermost=filled)
        depth = [*axis_tools.by_step(depth, a), groups]
        a, b = (T.substitute(x, {longest.name: groups.at * group + member.at}) for x in (a, b))
        b = self.packer.panels(b, batch, depth, column, registers.columns, member)
        return a, b, [*depth, member]

    def _left_operand(
        self,
        a: Term,
        stage: Stage,
        own: tuple[Axis, ...],
        depth: list[Axis],
        innermost: Axis | None = None,
    ) -> Term:
        """A plain read of `a` that steps evenly along every depth axis."""
        extents = stage.extents | dict(depth)
        innermost = innermost or self._scattered_channels(a, stage, depth)
        steps = _steady_steps(a, depth, extents)
        if steps and not innermost and (1 in steps or _size(self.shape.rows) == 1):
            return a
        made_here = {other.result.key for other in self.kernel.stages}
        keys = [read.data.key for read in T.reads(a)]
        is_internal = any(isinstance(key, Local) or key in made_here for key in keys)
        if is_internal or not (self.shape.columns or self.products[stage].is_windowed):
            axes = (*(axis for axis in own if axis.name in a.symbols), *depth)
            place = tiles.local_place(a, axes)
            self.steps.append(tiles.simple_nest(axes, place, a, extents))
            return place
        return self.packer.rows(a, [*self.shape.batch, *own, *self.shape.rows], depth, innermost)

    def _scattered_channels(self, a: Term, stage: Stage, depth: list[Axis]) -> Axis | None:
        """A convolution's channel axis, if it is long and a row would read a line for each."""
        taps = [window.tap for window in windows(a, self.shape.rows, depth)]
        channels = [axis for axis in depth if axis not in taps]
        if not taps or access.count(channels) < 2 * self.target.lanes:
            return None
        densest = axis_tools.by_step(depth, a)[-1]
        return channels[-1] if densest in taps else None

    def _reads_in_place(
        self,
        b: Term,
        column: Axis,
        depth: list[Axis],
        registers: RegisterTile,
        extents: dict[str, Index],
    ) -> bool:
        """Packing in the run pays only if more than one strip of rows reads the result."""
        rows = _size(self.shape.rows)
        return (
            isinstance(rows, int)
            and rows <= registers.rows
            and _steady_steps(b, depth, extents) is not None
            and not is_constant(b.data.key)
            and step_along(b, column.name, extents) == 1
            and column.extent % registers.columns == 0
        )


def _steady_steps(
    operand: Term, depth: Collection[Axis], extents: dict[str, Index]
) -> list[Index] | None:
    """The steps of a plain read along the depth axes, if they do not depend on any axis."""
    if operand.op != "read" or operand.guard or operand.inputs:
        return None
    steps = [step_along(operand, axis.name, extents) for axis in depth]
    steady = [s for s in steps if s is not None and sym.symbols(s).isdisjoint(extents)]
    return steady if len(steady) == len(steps) else None


def plan(
    kernel: Kernel, products: dict[Stage, Contraction], stored: Collection[Hashable], target: Target
) -> list[Phase]:
    return _Planner(kernel, products, stored, target).phases()
