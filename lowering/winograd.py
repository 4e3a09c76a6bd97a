"""Planning a convolution with Winograd's algorithm (Lavin and Gray, arXiv 1509.09308).

A few results along each window come from one patch of the input. The patch and the filter are
transformed, each point of the transform is a matrix product over the channels, and the products
are transformed back. For a 3 x 3 filter, that takes up to four times fewer multiplications.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial, reduce
from itertools import product as grid

import numpy as np

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.core.target import Target
from fusewright.core.weights import aligned_empty
from fusewright.dialects.fusion import Stage
from fusewright.dialects.graph import folding
from fusewright.lowering import axes as axis_tools
from fusewright.lowering import blocking, packing, patches, tiles, toom_cook
from fusewright.lowering.plan import (
    COLUMN,
    ROW,
    Local,
    Nest,
    Packed,
    Phase,
    Product,
    Scratch,
    Step,
    Store,
    Tiled,
    even_block,
    flat,
    step_along,
)
from fusewright.terms import term as T
from fusewright.terms.contraction import Contraction
from fusewright.terms.evaluate import evaluate
from fusewright.terms.term import Axis, Source, Term
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.flow import Kernel

# Patches. With more than this, each tile transforms its own, and they never exist all at once.
_MANY_PATCHES = 96
_STRIPS_OF_PATCHES = 3
# Elements between the channels of two points, so that a patch's points fall in different sets
# of the cache.
_STAGGER = 16


def _each_way(
    transform: Callable[[Sequence[Term]], list[Term]], values: list[Term], spans: Sequence[int]
) -> list[Term]:
    """A transform along each axis of some values, which are in row-major order."""
    for span in spans:
        lines = len(values) // span
        values = [value for start in range(lines) for value in transform(values[start::lines])]
    return values


class _Planner:
    def __init__(self, stage: Stage, product: Contraction, target: Target) -> None:
        assert stage.winograd
        self.stage, self.product, self.target = stage, product, target
        self.side, self.sweeps = stage.winograd, patches.sweeps(product, stage.winograd)
        self.spans = [sweep.span for sweep in self.sweeps]
        self.point = Axis("q0", math.prod(self.spans))
        self.row, self.rows_at = axis_tools.as_one(patches.rows(product, self.sweeps), ROW)
        self.column, self.columns_at = axis_tools.as_one(product.columns, COLUMN)
        parts = (sweep.part for sweep in self.sweeps if sweep.part.extent != 1)
        self.depth = (*parts, *patches.channels(product))
        self.channel = Axis("c1", access.count(self.depth))
        self.extents = dict([self.row, self.column, self.channel, self.point, *self.depth])
        self.registers = blocking.register_tile(self.row.extent, stage.block, dtypes.F32, target)
        self.packer = packing.Packer(target)

    def _at(self, offsets: Sequence[Index]) -> dict[str, Index]:
        """The original axes, at a result of the patch."""
        at = self.rows_at | self.columns_at
        for sweep, offset in zip(self.sweeps, offsets):
            at[sweep.patch.name] = sweep.result_at(at[sweep.patch.name], offset)
        return at

    def transform_input(self, place: Callable[[Index, Index], Term]) -> Nest:
        """`place` takes a point and a channel."""
        product, a, last = self.product, self.product.a, self.depth[-1]
        if a.op != "read" or step_along(a, last.name, self.stage.extents) != 1:
            a = self.packer.rows(a, product.rows, product.depth, innermost=last)
        swept = patches.swept(a, product)
        assert swept is not None

        def element(offsets: Sequence[int]) -> Term:
            at, guard = self._at([0] * len(offsets)), []
            for sweep, offset in zip(self.sweeps, offsets):
                window, name = sweep.window, sweep.patch.name
                at[name] = window.reaches(at[name], sweep.tap_at(offset))
                end = window.reaches(window.position.extent - 1, window.tap.extent - 1)
                guard.append(end - at[name])
            axes = [*map(Axis._make, self.extents.items())]
            return flat(packing.padded(swept, at, guard, axes), self.extents)

        patch = [*map(element, grid(*map(range, self.spans)))]
        values = _each_way(toom_cook.of_inputs, patch, self.spans)
        channel = sym.flatten([k.at for k in self.depth], tuple(k.extent for k in self.depth))
        places = (flat(place(point, channel), self.extents) for point in range(len(values)))
        return Nest(self.depth, tuple(map(Store, places, values)))

    def filter(self, block: int) -> Term:
        """A read of the transformed filter, which is laid out in the order that tiles need it."""
        product, width = self.product, self.registers.columns
        padded = sym.estimate(sym.ceil_div(self.column.extent, block)) * block
        taps = [Axis(f"u{number}", sweep.taps) for number, sweep in enumerate(self.sweeps)]
        at = {s.window.tap.name: s.tap_at(tap.at) for s, tap in zip(self.sweeps, taps)}
        guard = [s.window.tap.extent - 1 - at[s.window.tap.name] for s in self.sweeps]
        guard.append(self.column.extent - 1 - self.column.at)
        axes = (*taps, *self.depth, Axis(COLUMN, padded))
        value = packing.padded(product.b, self.columns_at | at, guard, axes)
        plain = evaluate(value, axes, folding.array_of).reshape(access.count(taps), -1)
        matrix = reduce(np.kron, (toom_cook.of_filter(s.span, s.taps) for s in self.sweeps))
        whole = matrix.astype(np.float32) @ plain
        blocks = whole.reshape(len(matrix), -1, padded // block, block // width, width)
        array = aligned_empty(tuple(blocks.shape[n] for n in (2, 0, 3, 1, 4)), dtypes.F32)
        array[...] = blocks.transpose(2, 0, 3, 1, 4)
        tensor = Source(Packed(array, packing.packed_name(product.b)), dtypes.F32, array.shape)
        n = self.column.at
        index = (n // block, self.point.at, n % block // width, self.channel.at, n % width)
        return T.read(tensor, index)

    def epilogue(
        self, kernel: Kernel, stored: Collection[Hashable], result: Term, own: tuple[Axis, ...]
    ) -> Nest:
        """Every stage, at each place of the patch that lies inside the image."""
        at = self._at([axis.at for axis in own])
        guard = tuple(w.position.extent - 1 - at[w.position.name] for w in self.product.sliding)
        extents = self.extents | dict(own)
        values: dict[Hashable, Term] = {self.stage.result.key: result}
        stores = []
        for stage in kernel.stages:
            place = T.read(stage.result, access.own_index(stage))
            place, body = (
                T.substitute(T.guarded(T.substitute(x, at), guard), {}, extents)
                for x in (place, stage.body if stage is not self.stage else place)
            )
            value = values.setdefault(
                stage.result.key, T.replace_reads(body, lambda read: values.get(read.data.key))
            )
            if stage.result.key in stored:
                stores.append(Store(flat(place, extents), flat(value, extents)))
        return Nest(own, tuple(stores))

    def phases(self, kernel: Kernel, stored: Collection[Hashable]) -> list[Phase]:
        row, column, point, (height, width) = self.row, self.column, self.point, self.registers
        outputs = sym.estimate(sym.ceil_div(column.extent, width)) * width
        shape = (point.extent, self.channel.extent + _STAGGER)
        typical = patches.typical_count(self.product, self.sweeps)
        is_local = typical > _MANY_PATCHES
        lead: sym.Shape
        columns: tuple[Axis, ...]
        if is_local:
            inputs, lead = Source(Local(), dtypes.F32, shape), ()
            rows = even_block(row.extent, _STRIPS_OF_PATCHES * height, height)
            block, columns = outputs, (Axis(COLUMN, outputs + _STAGGER),)
        else:
            inputs, lead = Source(Scratch(), dtypes.F32, (row.extent, *shape)), (row.at,)
            rows = even_block(typical, _MANY_PATCHES, height)
            rows = rows if typical == row.extent else max(rows, _STRIPS_OF_PATCHES * height)
            block, columns = even_block(outputs, outputs // blocking.ENOUGH_TILES, width), ()
        transform = self.transform_input(lambda *index: T.read(inputs, (*lead, *index)))

        products = tiles.local_place(self.stage.body, (point, *columns))
        a = T.read(inputs, (*lead, point.at, self.channel.at))
        terms = (flat(term, self.extents) for term in (products, a, self.filter(block)))
        place, a, b = terms
        multiply = Product((point,), place, a, b, ROW, column, (self.channel,), self.registers)

        offsets = [Axis(f"u{number}", self.side) for number in range(len(self.sweeps))]
        own = (*offsets, *([column] if is_local else []))
        result = tiles.local_place(self.stage.body, own)
        points = [T.substitute(place, {point.name: n}) for n in range(math.prod(self.spans))]
        values = _each_way(partial(toom_cook.of_products, side=self.side), points, self.spans)
        places = (
            flat(T.substitute(result, dict(zip(dict(offsets), at))), self.extents)
            for at in grid(range(self.side), repeat=len(offsets))
        )
        back = Nest(own[len(offsets) :], tuple(map(Store, places, values)))

        steps: list[Step] = [multiply, back, self.epilogue(kernel, stored, result, own)]
        if is_local:
            return [*self.packer.phases, Phase([Tiled(row, rows)], None, [transform, *steps])]
        first = Phase([Tiled(row, 1)], None, [transform])
        return [
            *self.packer.phases,
            first,
            Phase([Tiled(row, rows)], Tiled(column, block), [*steps]),
        ]


def plan(
    kernel: Kernel, products: dict[Stage, Contraction], stored: Collection[Hashable], target: Target
) -> list[Phase]:
    """The kernel must have no `patches.refusal`."""
    return _Planner(*next(iter(products.items())), target).phases(kernel, stored)
