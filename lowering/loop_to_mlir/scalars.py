"""Patterns for the ops on scalars and vectors. `arith` leaves cases undefined that ours define."""

from __future__ import annotations

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.dialects import bodies, loop, scalar
from fusewright.dialects.lanes import lane_combiner, lane_reduction
from fusewright.dialects.scalar import dtype_of, lanes_in, value_type
from fusewright.lowering.loop_to_mlir.conversion import ConversionPattern
from fusewright.lowering.upstream import indices
from fusewright.lowering.upstream.arithmetic import apply, cast, upstream_name
from fusewright.terms import primitives


class ConvertConstant(ConversionPattern):
    """arith.constant -> the same, once in a scope."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.ConstantOp, rewriter: PatternRewriter) -> None:
        rewriter.replace(op, [], [self.build.constant(bodies.constant_value(op), op.result.type)])


class ConvertUniform(ConversionPattern):
    """An op whose operands and result have one type -> the same, with all its cases defined."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.name not in primitives.UNIFORM:
            return
        rewriter.replace(op, [], [apply(self.build, op.name, *op.operands)])


class ConvertSelect(ConversionPattern):
    """scalar.select -> arith.select."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scalar.SelectOp, rewriter: PatternRewriter) -> None:
        rewriter.replace(op, [], [self.build.select(*op.operands)])


class ConvertCompare(ConversionPattern):
    """scalar.compare -> arith.cmpi or arith.cmpf."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scalar.CompareOp, rewriter: PatternRewriter) -> None:
        predicate = upstream_name(op.predicate.data, dtype_of(op.operands[0].type))
        rewriter.replace(op, [], [self.build.compare(predicate, *op.operands)])


class ConvertCast(ConversionPattern):
    """scalar.cast -> as many of `arith`'s conversions as it takes."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scalar.CastOp, rewriter: PatternRewriter) -> None:
        rewriter.replace(op, [], [cast(self.build, op.operands[0], op.source.data, op.to.data)])


class ConvertBitcast(ConversionPattern):
    """scalar.bitcast -> arith.bitcast."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scalar.BitcastOp, rewriter: PatternRewriter) -> None:
        element = value_type(dtype_of(op.result.type))
        rewriter.replace(op, [], [self.build.convert("arith.bitcast", op.operands[0], element)])


class ConvertNative(ConversionPattern):
    """scalar.native -> its meaning."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scalar.NativeOp, rewriter: PatternRewriter) -> None:
        rewriter.replace(op, [], [op.meaning])


class ConvertLaneMove(ConversionPattern):
    """vector.broadcast or vector.shuffle -> the same, once in a scope."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: vector.BroadcastOp | vector.ShuffleOp, rewriter: PatternRewriter
    ) -> None:
        new = self.build.pure(op.name, op.operands, op.results[0].type, **op.properties)
        rewriter.replace(op, [], [new])


class ConvertLaneReduction(ConversionPattern):
    """vector.reduction -> the same, but `and` and `or` for the least and most of booleans."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: vector.ReductionOp, rewriter: PatternRewriter) -> None:
        combiner = upstream_name(lane_combiner(op), dtype_of(op.dest.type))
        rewriter.replace(op, [], self.build.add(lane_reduction(combiner, op.vector)))


class ConvertLet(ConversionPattern):
    """loop.let -> arithmetic on `index`, whose result the symbol then stands for."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.LetOp, rewriter: PatternRewriter) -> None:
        value = indices.value_of(self.build, op.at[0], self.conversion.symbols_in(op))
        self.conversion.symbols[op.be.data] = value
        rewriter.erase(op)


class ConvertPosition(ConversionPattern):
    """scalar.position -> arithmetic on `index`, and a cast to i64."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scalar.PositionOp, rewriter: PatternRewriter) -> None:
        at = indices.value_of(self.build, op.at[0], self.conversion.symbols_in(op))
        at = self.build.widened(at, lanes_in(op))
        rewriter.replace(op, [], [self.build.convert("arith.index_cast", at, i64)])


class ConvertHolds(ConversionPattern):
    """scalar.holds -> an arith.cmpi for each condition, joined by arith.andi."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scalar.HoldsOp, rewriter: PatternRewriter) -> None:
        holds = indices.holds(self.build, op.conditions, self.conversion.symbols_in(op))
        rewriter.replace(op, [], [self.build.widened(holds, lanes_in(op))])


class ConvertChecked(ConversionPattern):
    """scalar.checked -> cf.assert on the lanes where the guard holds, and arith.select."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scalar.CheckedOp, rewriter: PatternRewriter) -> None:
        build, (ok, value, stand_in) = self.build, op.operands[:3]
        idle = build.negated(indices.holds(build, op.conditions, self.conversion.symbols_in(op)))
        fine = build.apply("arith.ori", ok, idle)
        if lanes_in(op) > 1:
            (fine,) = build.add(lane_reduction("arith.andi", fine))
        build.require(fine, op.message.data)
        rewriter.replace(op, [], [build.select(ok, value, stand_in)])


PATTERNS: list[type[ConversionPattern]] = [
    ConvertConstant,
    ConvertUniform,
    ConvertSelect,
    ConvertCompare,
    ConvertCast,
    ConvertBitcast,
    ConvertNative,
    ConvertLaneMove,
    ConvertLaneReduction,
    ConvertLet,
    ConvertPosition,
    ConvertHolds,
    ConvertChecked,
]
