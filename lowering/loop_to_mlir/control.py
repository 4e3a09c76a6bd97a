"""Patterns for kernels, loops, branches and checks."""

from __future__ import annotations

from functools import partial
from itertools import takewhile

from xdsl.dialects.builtin import ArrayAttr, StringAttr, i1
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.dialects import loop
from fusewright.dialects.base import origin_of
from fusewright.lowering.loop_to_mlir.conversion import ConversionPattern
from fusewright.lowering.upstream.builder import INDEX, Values, segments


def _breaks(op: Operation) -> bool:
    """Whether it may leave the loop around it."""
    inside = op.block.ops if isinstance(op, loop.IfOp) else ()
    return isinstance(op, loop.BreakOp) or any(map(_breaks, inside))


class ConvertKernel(ConversionPattern):
    """loop.kernel -> its body, whose outermost loops name its source nodes."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.KernelOp, rewriter: PatternRewriter) -> None:
        before = self.build.block.last_op
        self.conversion.convert(op.block)
        labels = ArrayAttr(StringAttr(node.label) for node in origin_of(op))
        for new in takewhile(lambda new: new is not before, reversed(self.build.block.ops)):
            if new.regions:
                new.attributes["fusewright.nodes"] = labels
        rewriter.erase(op)


class ConvertLoopWithBreak(ConversionPattern):
    """loop.for with a loop.break -> scf.while, whose counter jumps to its end at the break."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ForOp, rewriter: PatternRewriter) -> None:
        if not any(map(_breaks, op.block.ops)):
            return
        build, (axis,) = self.build, op.axes.data
        count = self.conversion.index(axis.extent)

        def step(number: SSAValue) -> Values:
            following = build.apply("arith.addi", number, build.constant(1))
            self.conversion.symbols[axis.name] = number
            (leaves,) = self.conversion.convert(op.block)
            return [build.select(leaves, count, following)]

        test = build.region([INDEX], lambda n: [build.compare("slt", n, count), n], "scf.condition")
        build.op("scf.while", [build.constant(0)], [INDEX], [test, build.region([INDEX], step)])
        rewriter.erase(op)


class ConvertThreadsLoop(ConversionPattern):
    """loop.for threads -> scf.parallel."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ForOp, rewriter: PatternRewriter) -> None:
        if op.kind.data != "threads" or not op.axes.data:
            return
        build, rank = self.build, len(op.axes.data)

        def iteration(*numbers: SSAValue) -> Values:
            self.conversion.symbols.update(zip(op.axes.names, numbers))
            return self.conversion.convert(op.block)

        zeros, ones = ([build.constant(number)] * rank for number in (0, 1))
        operands = [*zeros, *map(self.conversion.index, op.axes.indices()), *ones]
        region = build.region([INDEX] * rank, iteration, "scf.reduce")
        build.op("scf.parallel", operands, [], [region], **segments(rank, rank, rank, 0))
        rewriter.erase(op)


class ConvertLoop(ConversionPattern):
    """Any other loop.for -> an scf.for for each axis."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ForOp, rewriter: PatternRewriter) -> None:
        self.conversion.nest(op.axes.data, partial(self.conversion.convert, op.block))
        rewriter.erase(op)


class ConvertBreak(ConversionPattern):
    """loop.break, or a loop.if with one -> an i1, and the rest of the block under its negation."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.BreakOp | loop.IfOp, rewriter: PatternRewriter) -> None:
        if not _breaks(op) or (block := op.parent) is None:
            return
        build, convert = self.build, self.conversion.convert
        leaves, is_last = self.conversion.holds(op.guard.data), op.next_op is None
        no, yes = build.constant(False, i1), build.constant(True, i1)
        if isinstance(op, loop.IfOp):
            (leaves,) = build.when(leaves, partial(convert, op.block), [no])
        rewriter.erase(op)
        if not is_last:
            (leaves,) = build.when(build.negated(leaves), lambda: convert(block) or [no], [yes])
        self.conversion.scope.leaves = [leaves]


class ConvertIf(ConversionPattern):
    """Any other loop.if -> scf.if."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.IfOp, rewriter: PatternRewriter) -> None:
        condition = self.conversion.holds(op.guard.data)
        self.build.when(condition, partial(self.conversion.convert, op.block))
        rewriter.erase(op)


class ConvertCheck(ConversionPattern):
    """loop.check -> cf.assert."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.CheckOp, rewriter: PatternRewriter) -> None:
        self.build.require(self.conversion.holds(op.guard.data), op.message.data)
        rewriter.erase(op)


# Where several match one kind of op, the special cases come first.
PATTERNS: list[type[ConversionPattern]] = [
    ConvertKernel,
    ConvertLoopWithBreak,
    ConvertThreadsLoop,
    ConvertLoop,
    ConvertBreak,
    ConvertIf,
    ConvertCheck,
]
