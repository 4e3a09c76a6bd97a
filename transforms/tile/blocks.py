"""Passes for products whose weights are packed in blocks."""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I8, I32
from fusewright.dialects import tile
from fusewright.dialects.tile import Write
from fusewright.dialects.tile.blocks import Weights, weights_obstacle
from fusewright.terms import term as T
from fusewright.terms.axes import as_one, offset
from fusewright.terms.packing import Rescale, Unpack
from fusewright.terms.term import Axis, Term
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import prologues

# The largest value of a block is rounded to this, the largest of a signed byte.
_MOST_STEPS = 127
# The smallest scale. Its reciprocal is finite, so a block of zeros has steps of zero.
_TINY = 2.0**-126


class _DepthByBlocks(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        (a, b, _), phase = op.factors(), op.phase
        if op.rows or not isinstance(b, Unpack) or op.is_packed:
            return
        shape = found.words.source.shape if (found := Weights.of(b)) else ()
        if len(shape) != 4:
            return self.remark(phase.origin, Refusal("its weights do not lie in panels"))
        name, size = op.over.names[0], shape[2] * b.format.per_word
        whole, at = as_one(op.over.data, name)
        a, b = (T.substitute(x, at, op.extents | dict([whole])) for x in (a, b))
        places = Axis(sym.fresh_name("k", phase.names), size)
        depth = Axis(name, sym.ceil_div(whole.extent, size)), places
        at, extents = {name: offset(depth)}, dict(op.loops) | dict(depth)
        a = T.padded(a, at, [whole.extent - 1 - offset(depth)], extents)
        b = T.substitute(b, at, extents)
        if why := weights_obstacle(b, depth, op.column, op.width, extents):
            return self.remark(phase.origin, Refusal(why))
        rewriter.replace(op, op.rebuilt(depth, a=a, b=b))
        self.remark(phase.origin, Choice(f"register tiles unpack blocks of {size} weights"))


class UnpackInRegisters(PatternPass):
    """Has a product of packed weights sum by their blocks, so that they are never widened. Exact.

        tile.product [] over [k0 < 18, k1 < 4, k2 < 8] { ... %b = scalar.unpack ... }
        -> tile.product [] over [k0 < 18, k3 < 32] { ... %b = scalar.unpack ... }

    Zeros in the first operand fill up a partial block. Where this pass refuses, `pack-panels`
    lays the weights out as f32.
    """

    name = "unpack-in-registers"
    takes = "tile"
    patterns = (_DepthByBlocks,)


@dataclass
class _RoundRows(Pattern):
    # What each value of a phase was rounded to, for the products that share it.
    done: dict[tuple[object, ...], Term] = field(default_factory=dict)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        (a, b, _), phase, depth = op.factors(), op.phase, op.over.data
        if op.rows or not op.is_packed or isinstance(a, Rescale):
            return
        if not (isinstance(b, Unpack) and b.rounds):
            return self.remark(phase.origin, Refusal("the model does not allow it"))
        if refusal := prologues.obstacle(op, a):
            return self.remark(phase.origin, refusal)
        names = {axis.name: sym.symbol(f"depth {n}") for n, axis in enumerate(depth)}
        key = (phase, T.substitute(a, names), op.batch, op.over.indices())
        if key not in self.done:
            self.done[key] = T.substitute(self._rounded(op, a, rewriter), names)
        back = {str(name): sym.symbol(own) for own, name in names.items()}
        rewriter.replace(op, op.rebuilt(a=T.substitute(self.done[key], back)))
        self.remark(phase.origin, Choice(f"each block of {depth[1].extent} has its own scale"))

    @staticmethod
    def _rounded(op: tile.ProductOp, a: Term, rewriter: PatternRewriter) -> Term:
        (blocks, places), pair = op.over.data, Axis("pair", 2)
        rows = prologues.Prologue(op, a, [blocks], rewriter)
        steps, pairs = rows.kept("steps", I8, [places]), rows.kept("scales", F32, [pair])
        scale, total = (T.substitute(pairs, {pair.name: n}) for n in range(2))
        if not isinstance(a, T.Read):
            a = rows.held("values", [places], a)
        peak = rows.held("peak", (), T.reduce("max", [places], T.apply("math.absf", a)))
        step = T.maximum(peak * (1 / _MOST_STEPS), _TINY)
        whole = T.apply("math.roundeven", a * rows.held("inverse", (), 1 / step))
        whole = rows.held("whole", [places], whole)
        rows.stage([places], Write(steps, whole.to(I32).to(I8)))
        rows.stage((), Write(scale, step), Write(total, T.reduce("add", [places], whole)))
        return T.make(Rescale, F32, (steps, scale, total))


class RoundActivations(PatternPass):
    """Rounds a product's first operand to bytes by block, where its weights allow that.

        tile.product [] over [k0 < 18, k1 < 32] { %a = tile.read %x[m0, k0 * 32 + k1] ... }
        -> tile.phase [m0 < 8, k0 < 18] { ... tile.write %0, %steps[m0, k0, k1] ... }
           tile.product [] over [k0 < 18, k1 < 32] { ... %a = scalar.rescale ... }

    Register tiles then use integer dot products. It loses precision, and a NaN or an infinity
    makes all results of its row NaN.
    """

    name = "round-activations"
    takes = "tile"
    patterns = (_RoundRows,)
