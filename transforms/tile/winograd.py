"""Winograd's algorithm for convolutions (Lavin and Gray, arXiv 1509.09308), as a rewrite.

A few results along each window come from one patch of the input. The patch and the filter are
transformed, each point of the transform is a matrix product over the channels, and the products
are transformed back. For a 3 x 3 filter, that takes up to four times fewer multiplications.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from itertools import product as grid

import numpy as np
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, DType
from fusewright.core.errors import ModelError
from fusewright.core.symbolic import Index, Shape
from fusewright.core.target import Target
from fusewright.dialects import tile
from fusewright.dialects.attributes import TensorType, source
from fusewright.dialects.graph.values import ConstantOp
from fusewright.dialects.tile import Write
from fusewright.dialects.tile.products import Operands
from fusewright.dialects.tile.tensors import is_local
from fusewright.terms import axes as spaces
from fusewright.terms import patches, toom_cook
from fusewright.terms import term as T
from fusewright.terms.contraction import Contraction
from fusewright.terms.term import Axis, Source, Term
from fusewright.transforms import blocking
from fusewright.transforms.blocking import even_block
from fusewright.transforms.passes import Choice, Pattern, PatternPass
from fusewright.transforms.tile import editing
from fusewright.transforms.tile.rows import packed_whole

# Patches. With more than this, each tile transforms its own, and they never exist all at once.
_MANY_PATCHES = 96
# Register tiles, one below the other. A tile that transforms its own patches is so high.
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


class _Patches:
    """The axes of a convolution that is cut into patches, and the stages over them."""

    def __init__(self, phase: tile.PhaseOp, product: Contraction, side: int, kind: DType) -> None:
        """`kind` is the type of the transformed operands."""
        self.kind, self.dtype = kind, product.a.dtype
        self.product, self.side, self.sweeps = product, side, patches.sweeps(product, side)
        self.spans = [sweep.span for sweep in self.sweeps]
        self.is_exact = dtypes.is_integer(kind)
        taken = phase.names

        def fresh(prefix: str) -> str:
            taken.add(name := sym.fresh_name(prefix, taken))
            return name

        self.point = Axis(fresh("q"), math.prod(self.spans))
        self.row, rows_at = spaces.as_one(patches.rows(product, self.sweeps), fresh("m"))
        self.column, columns_at = spaces.as_one(product.columns, fresh("n"))
        self.at = rows_at | columns_at
        self.offsets = [Axis(fresh("u"), side) for _ in self.sweeps]
        parts = (sweep.part for sweep in self.sweeps if sweep.part.extent != 1)
        self.depth = (*parts, *patches.channels(product))
        self.extents = dict([self.row, self.column, self.point, *self.depth])

    def _result_at(self, offsets: Sequence[Index]) -> dict[str, Index]:
        """The original axes, at a result of the patch."""
        at = dict(self.at)
        for sweep, offset in zip(self.sweeps, offsets):
            at[sweep.patch.name] = sweep.result_at(at[sweep.patch.name], offset)
        return at

    def transform_input(self, a: Term, place: Callable[[Index], Term]) -> tile.StageOp:
        """`place` is where each point goes."""
        swept = patches.swept(a, self.product)
        assert swept is not None

        def element(offsets: Sequence[int]) -> Term:
            at, guard = self._result_at([0] * len(offsets)), []
            for sweep, offset in zip(self.sweeps, offsets):
                window, name = sweep.window, sweep.patch.name
                at[name] = window.reaches(at[name], sweep.tap_at(offset))
                end = window.reaches(window.position.extent - 1, window.tap.extent - 1)
                guard.append(end - at[name])
            return T.padded(swept, at, guard, self.extents)

        patch = [*map(element, grid(*map(range, self.spans)))]
        values = _each_way(toom_cook.of_inputs, patch, self.spans)
        writes = (Write(place(n), x.to(self.kind)) for n, x in enumerate(values))
        return tile.StageOp.of(self.depth, writes)

    def transform_filter(self, phase: tile.PhaseOp, rewriter: PatternRewriter) -> Term:
        """A read of the transformed filter, which a new phase computes."""
        taps = [Axis(x.name, sweep.taps) for x, sweep in zip(self.offsets, self.sweeps)]
        at = {s.window.tap.name: s.tap_at(tap.at) for s, tap in zip(self.sweeps, taps)}
        guard = [s.window.tap.extent - 1 - at[s.window.tap.name] for s in self.sweeps]
        weight = T.padded(self.product.b, self.at | at, guard, self.extents | dict(taps))

        matrices = (toom_cook.of_filter(s.span, s.taps, self.is_exact) for s in self.sweeps)
        matrix = reduce(np.kron, matrices)
        kind = TensorType.of(F32, matrix.shape)
        constant = ConstantOp.holding(matrix.astype(F32), kind, phase, "winograd")
        rewriter.insert(constant, InsertPoint.before(phase.kernel))
        factor = T.read(source(constant.result), (self.point.at, spaces.offset(taps)))
        axes = (*self.depth, self.point, self.column)
        value = T.reduce("add", taps, weight.to(F32) * factor).to(self.kind)
        stored = editing.precomputed(value, axes, phase, "filter", rewriter)
        return T.read(stored, T.point(axes)).to(self.dtype)

    def transform_sums(self, sums: Source, results: Source, own: Sequence[Axis]) -> tile.StageOp:
        """`own` is the column axis, if the phase does not have it."""
        points = [T.read(sums, (n, *T.point(own))) for n in range(math.prod(self.spans))]
        values = _each_way(partial(toom_cook.of_products, side=self.side), points, self.spans)
        if self.is_exact:
            values = [toom_cook.divided(value, self.spans) for value in values]
        offsets = grid(range(self.side), repeat=len(self.sweeps))
        places = (T.read(results, (*at, *T.point(own))) for at in offsets)
        return tile.StageOp.of(own, map(Write, places, values))

    def epilogue(self, phase: tile.PhaseOp, results: Source, own: Sequence[Axis]) -> tile.StageOp:
        """All of the old phase but its sum, at each place of the patch that lies in the image."""
        axes = (*self.offsets, *own)
        at, extents = self._result_at(T.point(self.offsets)), self.extents | dict(axes)
        guard = tuple(w.position.extent - 1 - at[w.position.name] for w in self.product.sliding)
        values: dict[Hashable, Term] = {}

        def earlier(read: T.Read) -> Term | None:
            value = values.get(read.source.key)
            return None if value is None else T.select(T.holds(read.guard), value, 0)

        def moved(term: Term) -> Term:
            placed = T.replace_reads(T.substitute(term, at), earlier)
            return T.substitute(T.guarded(placed, guard, values.values()), {}, extents)

        kept = []
        for number, step in enumerate(phase.steps):
            for place, old in step.writes():
                assert isinstance(place, T.Read)
                value = moved(old) if number else T.read(results, T.point(axes))
                if not is_local(place.source.key):
                    kept.append(Write(moved(place), value))
                values[place.source.key] = value
        return tile.StageOp.of(axes, kept)


def _local(dtype: DType, shape: Shape, name: str, ops: list[Operation]) -> Source:
    ops.append(op := tile.LocalOp.of(dtype, shape, name))
    return source(op.result)


def _only_widens(a: Term) -> bool:
    """Whether it is a read, which may be cast and padded."""
    if isinstance(a, T.Cast):
        return _only_widens(a.args[0])
    if (inside := blocking.unpadded(a)) and isinstance(a.args[0], T.Holds):
        return _only_widens(inside)
    return isinstance(a, T.Read)


class _Expansion:
    """The two ways to schedule the patches."""

    def __init__(self, stage: tile.StageOp, target: Target, rewriter: PatternRewriter) -> None:
        product, self.phase = stage.contraction(), stage.phase
        assert product and stage.winograd
        if why := blocking.point_overflow(product, side := stage.winograd.number):
            raise ModelError(f"a stage cannot have `winograd`: {why}")
        self.cut = cut = _Patches(
            self.phase, product, side, blocking.point_type(product, side, target)
        )
        self.width = blocking.register_columns(stage.block, target)
        self.height = blocking.register_rows(cut.row.extent, self.width, F32, target)
        self.count = patches.typical_count(product, cut.sweeps)
        self.outputs = sym.estimate(sym.ceil_div(cut.column.extent, self.width)) * self.width
        self.input_shape = (cut.point.extent, spaces.count(cut.depth) + _STAGGER)
        self.rewriter = rewriter

        self.a, channel = product.a, cut.depth[-1]
        read = T.reads(self.a)[0] if _only_widens(self.a) else None
        if not read or spaces.step_along(read, channel.name, stage.extents) != 1:
            self.a = packed_whole(
                self.a, product.rows, product.depth, channel, self.phase, rewriter
            )
        self.b = cut.transform_filter(self.phase, rewriter)

    def in_tiles(self) -> list[tile.PhaseOp]:
        """Each tile transforms its own patches, and takes them through all columns."""
        cut, ops = self.cut, list[Operation]()
        inputs = _local(cut.kind, self.input_shape, "patches", ops)
        place = partial(self._input, inputs, ())
        ops.append(cut.transform_input(self.a, place))
        self._multiply(place(cut.point.at), [cut.column], ops)
        rows = even_block(cut.row.extent, _STRIPS_OF_PATCHES * self.height, self.height)
        return [tile.PhaseOp.of([cut.row], ops, sizes=[rows])]

    def in_phases(self) -> list[tile.PhaseOp]:
        """One phase transforms all patches. In the next, each tile takes a few columns."""
        cut, ops, shape = self.cut, list[Operation](), (self.cut.row.extent, *self.input_shape)
        inputs = editing.new_tensor(self.phase, cut.kind, shape, "patches", self.rewriter)
        place = partial(self._input, inputs, (cut.row.at,))
        first = tile.PhaseOp.of([cut.row], [cut.transform_input(self.a, place)], sizes=[1])
        self._multiply(place(cut.point.at), [], ops)
        rows = even_block(self.count, _MANY_PATCHES, self.height)
        if self.count != cut.row.extent:
            rows = max(rows, _STRIPS_OF_PATCHES * self.height)
        columns = even_block(self.outputs, self.outputs // blocking.ENOUGH_TILES, self.width)
        return [first, tile.PhaseOp.of([cut.row, cut.column], ops, cut.column, [rows, columns])]

    def _input(self, inputs: Source, row: Shape, point: Index) -> Term:
        return T.read(inputs, (*row, point, spaces.offset(self.cut.depth)))

    def _multiply(self, a: Term, own: list[Axis], ops: list[Operation]) -> None:
        """Add the products, their transform, and the epilogue."""
        cut, axes = self.cut, [self.cut.point, *own]
        sums = _local(
            cut.dtype, (cut.point.extent, *(self.outputs + _STAGGER for _ in own)), "sums", ops
        )
        operands = Operands(a.to(cut.dtype), self.b, T.read(sums, T.point(axes)))
        ops.append(tile.ProductOp.of(axes, cut.depth, operands, self.width))
        results = _local(
            cut.dtype, tuple(axis.extent for axis in (*cut.offsets, *own)), "results", ops
        )
        ops += [cut.transform_sums(sums, results, own), cut.epilogue(self.phase, results, own)]


class _ExpandWinograd(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.StageOp, rewriter: PatternRewriter) -> None:
        if not op.winograd:
            return
        expansion, origin = _Expansion(op, self.target, rewriter), op.phase.origin
        if expansion.count > _MANY_PATCHES:
            phases, how = expansion.in_tiles(), "many, so each tile transforms its own"
        else:
            phases, how = expansion.in_phases(), "few, so threads share the filter's columns"
        rewriter.replace(op.phase, phases)
        self.remark(origin, Choice(f"its {expansion.cut.row.extent} patches are {how}"))


class ExpandWinograd(PatternPass):
    """Rewrites each stage that has `winograd` into transforms around a batch of products.

        tile.phase [i1 < 56, i2 < 56, i3 < 64] { tile.stage [] winograd 4 {...}  ... }
        -> tile.phase [k0 < 64, q0 < 36, n0 < 64] { ... }       // the filter, for folding
           tile.phase [m0 < 196] sizes [18] {
             tile.stage [k0 < 64] {...}                         // 36 points from 6 x 6 inputs
             tile.product [q0 < 36, n0 < 64] over [k0 < 64] ...
             tile.stage [n0 < 64] {...}                         // 4 x 4 results from 36 sums
             tile.stage [u0 < 4, u1 < 4, n0 < 64] {...}         // the epilogue
           }

    With few patches, one phase transforms them all, and the tiles of the next each take a few
    columns. It sets the sizes of both. Each point's channels are padded by 16 elements, so that a
    patch's points fall in different sets of the cache. It changes the rounding of floats.
    Bytes stay exact in i16. Patches of 2 results keep bf16, where the target multiplies those.
    To do without it, disable `choose-winograd`.
    """

    name = "expand-winograd"
    takes = "tile"
    optional = False
    patterns = (_ExpandWinograd,)
