"""Patterns for reductions and register tiles."""

from __future__ import annotations

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I8, U8
from fusewright.core.symbolic import Index
from fusewright.dialects import loop
from fusewright.dialects.scalar import LANE, dtype_of, value_type
from fusewright.lowering.loop_to_mlir import memrefs
from fusewright.lowering.loop_to_mlir.conversion import ConversionPattern
from fusewright.lowering.loop_to_mlir.memrefs import Place
from fusewright.lowering.upstream.arithmetic import cast, upstream_name
from fusewright.lowering.upstream.builder import Values
from fusewright.terms import primitives


class ConvertReduce(ConversionPattern):
    """loop.reduce -> scf.for loops that carry the totals."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ReduceOp, rewriter: PatternRewriter) -> None:
        build, combiner, kinds = self.build, op.combiner.data, op.result_types
        names = [upstream_name(combiner, dtype_of(kind)) for kind in kinds]

        def step(*totals: SSAValue) -> Values:
            self.conversion.convert(op.body.block)
            return [*map(build.apply, names, totals, op.yielded)]

        start = [build.constant(primitives.neutral(combiner, dtype_of(t)), t) for t in kinds]
        rewriter.replace(op, [], self.conversion.nest(op.axes.data, step, start))


class ConvertContract(ConversionPattern):
    """loop.contract -> scf.for loops that carry a vector of sums for each row, and their stores."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ContractOp, rewriter: PatternRewriter) -> None:
        build, dtype, rows = self.build, dtype_of(op.c.type), range(op.rows.number)
        multiply, add = (
            ("arith.muli", "arith.addi") if dtype.kind == "i" else ("arith.mulf", "arith.addf")
        )

        def factor(buffer: SSAValue, at: Index, row: int, is_unsigned: bool) -> SSAValue:
            held = dtype_of(buffer.type)
            value = memrefs.load(build, self._row(op, buffer, at, row), held)
            return cast(build, value, U8 if is_unsigned else held, dtype)

        def step(*sums: SSAValue) -> Values:
            right = factor(op.b, op.rhs.data, 0, False)
            lefts = (factor(op.a, op.lhs.data, row, dtype_of(op.a.type) == I8) for row in rows)
            products = (build.apply(multiply, left, right) for left in lefts)
            return [build.apply(add, total, product) for total, product in zip(sums, products)]

        zero = build.constant(0, value_type(dtype, op.columns.number))
        for row, total in enumerate(self.conversion.nest(op.over.data, step, [zero] * len(rows))):
            place = self._row(op, op.c, op.at.data, row)
            if op.onto:
                before = memrefs.load(build, place._replace(guard=op.onto.data), dtype)
                total = build.apply(add, before, total)
            memrefs.store(build, place, total)
        rewriter.erase(op)

    def _row(self, op: loop.ContractOp, buffer: SSAValue, at: Index, row: int) -> Place:
        """The elements that one row of the tile has in a buffer, with a lane for each column."""
        lanes = op.columns.number if loop.COLUMN in sym.symbols(at) else 1
        column = sym.symbol(LANE) if lanes > 1 else 0
        at = sym.substitute(at, {loop.ROW: row, loop.COLUMN: column})
        held = self.conversion.buffer(buffer)
        return Place(held, at, (), self.conversion.symbols_for(lanes, [at]), lanes)


PATTERNS: list[type[ConversionPattern]] = [ConvertReduce, ConvertContract]
