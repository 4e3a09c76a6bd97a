"""The pass that has a softmax take its keys a block at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence

from xdsl.ir import Block, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I32, DType
from fusewright.core.symbolic import Shape
from fusewright.dialects import tile
from fusewright.dialects.attributes import source
from fusewright.dialects.tile import Write
from fusewright.dialects.tile.products import Operands
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term
from fusewright.transforms import blocking
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing, softmax
from fusewright.transforms.tile.softmax import Softmax, result_of


def _block(found: Softmax) -> int:
    """The keys of a block: whole register tiles of scores, or one chunk of a state's values."""
    usual = -(-blocking.KEY_BLOCK // found.width) * found.width
    return next(filter(None, map(found.chunk_of, found.sums)), usual)


class _Sweeper:
    """Writes the steps of one softmax anew: before the sweep, and inside it."""

    def __init__(self, found: Softmax, block: int, rewriter: PatternRewriter) -> None:
        self.found, self.block, self.rewriter = found, block, rewriter
        self.phase, self.keys = found.largest.phase, found.keys
        self.number, self.length = (sym.fresh_name(x, self.phase.names) for x in ("s", "l"))
        self.before: list[tile.StepOp] = []
        self.inside: list[tile.StepOp] = []
        # The locals that held a whole row, and those that hold a block in their place.
        self.blocks = {
            result_of(step): self.local(source(result_of(step)).dtype, (block,), "block")
            for step in (*found.scores, found.powers)
        }

    def local(self, dtype: DType, shape: Shape, name: str) -> Source:
        op = tile.LocalOp.of(dtype, shape, name)
        self.rewriter.insert(op, InsertPoint.at_start(self.phase.body.block))
        return source(op.result)

    def axis(self, step: tile.StepOp) -> Axis:
        return Axis(self.keys[step].name, sym.minimum(sym.symbol(self.length), self.block))

    def in_block(self, step: tile.StepOp, value: Term) -> Term:
        """A term of a step, where its axis of keys runs through one block."""
        key = self.keys[step]
        at = {key.name: sym.symbol(self.number) * self.block + key.at}

        def moved(read: T.Read) -> Term | None:
            block = self.blocks.get(read.source.key)
            return block and T.read(block, [key.at])

        value = T.substitute(value, at, step.extents | {key.name: self.block})
        return T.replace_reads(value, moved)

    def stage(self, axes: Sequence[Axis], *writes: tuple[Term, Term]) -> None:
        self.inside.append(tile.StageOp.of(axes, (Write(*write) for write in writes)))

    def carried(self, step: tile.StepOp, start: float) -> Term:
        """The place of a step's result, which goes from block to block."""
        place = step.writes()[0].place
        self.before.append(tile.StageOp.of(step.axes.data, [Write(place, T.constant(start, F32))]))
        return place

    def write(self) -> None:
        found = self.found
        for step in found.scores:
            if isinstance(step, tile.ProductOp):
                operands = Operands(*(self.in_block(step, x) for x in step.factors()))
                self.inside.append(step.of([self.axis(step)], step.over.data, operands, step.width))
            else:
                place, value = (self.in_block(step, x) for x in step.writes()[0])
                self.stage([self.axis(step)], (place, value))

        largest = self.carried(found.largest, -math.inf)
        names = ("next", "shift", "decay")
        following, shift, decay = (T.read(self.local(F32, (), name), ()) for name in names)
        scores = self.in_block(found.largest, softmax.value_of(found.largest).args[0])
        here = T.reduce("max", [self.axis(found.largest)], scores)
        self.stage((), (following, T.maximum(largest, here)))
        # While all scores so far are minus infinity, their powers must be 0 and not NaN.
        finite = T.maximum(following, float(dtypes.finfo(F32).min))
        self.stage((), (shift, finite), (decay, T.apply("math.exp", largest - finite)))
        self.stage((), (largest, following))
        place, value = (self.in_block(found.powers, x) for x in found.powers.writes()[0])
        value = T.replace_reads(value, lambda read: shift if read is largest else None)
        self.stage([self.axis(found.powers)], (place, value))

        for step in sorted(found.sums, key=lambda step: isinstance(step, tile.ProductOp)):
            total, depth = self.carried(step, 0), [self.axis(step)]
            if isinstance(step, tile.ProductOp):
                a, b = (self.in_block(step, x) for x in step.factors()[:2])
                sums = self.local(F32, source(result_of(step)).shape, "part")
                part = T.read(sums, total.indices)
                self.inside.append(step.of(step.axes.data, depth, Operands(a, b, part), step.width))
            else:
                part = T.reduce("add", depth, self.in_block(step, softmax.value_of(step).args[0]))
            self.stage(step.axes.data, (total, total * decay + part))

    def span(self, hidden: Term) -> SSAValue:
        """A local with a row's first key that no mask hides, and the end of the last.

        A row that sees nothing takes all keys, since its hidden scores are then its largest.
        """
        key, axes = self.found.key, [x for x in self.phase.axes.data if x.name in hidden.symbols]
        place, count = T.position(key.at).to(I32), T.position(key.extent).to(I32)
        folds = {
            "first": T.reduce("min", [key], T.select(hidden, count, place)),
            "end": T.reduce("max", [key], T.select(hidden, 0, place + 1)),
        }
        first, end = (
            T.read(editing.precomputed(fold, axes, self.phase, name, self.rewriter), T.point(axes))
            for name, fold in folds.items()
        )
        span, sees = self.local(I32, (2,), "span"), first < end
        ends = (T.select(sees, first, 0), T.select(sees, end, count))
        self.before.append(
            tile.StageOp.of((), (Write(T.read(span, [n]), ends[n]) for n in range(2)))
        )
        return span.key  # type: ignore[no-any-return]

    def replace(self, span: SSAValue | None) -> None:
        """The sweep follows the steps that need none of its results, and all locals lead."""
        body, later = self.phase.body.block, self.found.later_steps()
        for op in [op for op in body.ops if isinstance(op, tile.LocalOp)][::-1]:
            op.detach()
            self.rewriter.insert(op, InsertPoint.at_start(body))
        sweep = tile.SweepOp.make(
            [span] if span else [],
            regions=[Region(Block(self.inside))],
            extent=self.found.key.extent,
            by=self.block,
            number=self.number,
            length=self.length,
        )
        for step in later:
            step.detach()
        self.rewriter.insert([*self.before, sweep, *later], InsertPoint.at_end(body))
        for old in (*self.keys, *map(editing.allocation, self.blocks)):
            self.rewriter.erase(old)


class _SweepKeys(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        if (found := softmax.find(op)) is None:
            return
        if isinstance(found, Refusal):
            return self.remark(op.origin, found)
        keys, block = found.key.extent, _block(found)
        if isinstance(keys, int) and keys <= block + found.width:
            return self.remark(op.origin, Refusal(f"its {keys} keys are about one block"))
        hidden, sweeper = found.hidden(), _Sweeper(found, block, rewriter)
        sweeper.write()
        sweeper.replace(None if hidden is None else sweeper.span(hidden))
        skips = "" if hidden is None else ", and those that a mask hides are skipped"
        self.remark(op.origin, Choice(f"keys go by {block} at a time{skips}"))


class OnlineSoftmax(PatternPass):
    """Has attention take its keys a block at a time, and carry a maximum and sums between blocks.

        tile.product [n0 < keys] ...  tile.stage [] { ... tile.reduce arith.maximumf ... }  ...
        -> tile.sweep %span extent keys by 256 number s0 length l0 {
             tile.product [n0 < min(l0, 256)] ...
             ... tile.write %sum * %decay + %part, %sum ...

    A tile's scores then stay in the cache at any length. It skips the keys before the first and
    after the last that a mask leaves to one of its rows, so a NaN among those no longer spreads.
    It changes rounding.
    """

    name = "online-softmax"
    takes = "tile"
    patterns = (_SweepKeys,)
