"""Patterns for the ops that make, read and write buffers."""

from __future__ import annotations

from functools import partial

from xdsl.dialects.builtin import MemRefType
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.dialects import loop
from fusewright.dialects.scalar import dtype_of, lanes_in
from fusewright.lowering.loop_to_mlir import memrefs
from fusewright.lowering.loop_to_mlir.conversion import Conversion, ConversionPattern
from fusewright.lowering.loop_to_mlir.memrefs import Place
from fusewright.lowering.upstream.builder import Values


def _place(conversion: Conversion, op: loop.LoadOp | loop.StoreOp) -> Place:
    symbols = conversion.symbols_in(op)
    return Place(conversion.buffer(op.buffer), op.at[0], op.conditions, symbols, lanes_in(op))


class ConvertLoad(ConversionPattern):
    """loop.load -> memref.load, under scf.if for a guard; or a vector load, masked or a gather."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.LoadOp, rewriter: PatternRewriter) -> None:
        value = memrefs.load(self.build, _place(self.conversion, op), dtype_of(op.result.type))
        rewriter.replace(op, [], [value])


class ConvertStore(ConversionPattern):
    """loop.store -> memref.store, under scf.if for a guard; or a vector store, or a scatter."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.StoreOp, rewriter: PatternRewriter) -> None:
        memrefs.store(self.build, _place(self.conversion, op), op.value)
        rewriter.erase(op)


class DropPrefetch(ConversionPattern):
    """loop.prefetch -> nothing. It is only a hint."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.PrefetchOp, rewriter: PatternRewriter) -> None:
        rewriter.erase(op)


class ConvertAlloc(ConversionPattern):
    """loop.alloc -> memref.alloc, and memref.dealloc at the end of its block."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.AllocOp, rewriter: PatternRewriter) -> None:
        build, kind = self.build, memrefs.flat_type(dtype_of(op.result.type))
        held = memrefs.allocate(build, kind, [self.conversion.index(op.size.data)])
        parts: Values = memrefs.whole(build, held)
        if op.grows:
            parts = [memrefs.allocate(build, MemRefType(kind, []), [])]
            build.op("memref.store", [held, *parts])
        self.conversion.scope.owned.append(new := self.conversion.stand_in(parts, op.result.type))
        rewriter.replace(op, [], [new])


class ConvertGrow(ConversionPattern):
    """loop.grow -> memref.realloc if the buffer is too small, and a store to the buffer's cell."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.GrowOp, rewriter: PatternRewriter) -> None:
        build, size = self.build, self.conversion.index(op.size.data)
        held, cell = self.conversion.buffer(op.buffer).memory, self.conversion.cell(op.buffer)

        def enlarge() -> None:
            # Doubling keeps the copying linear.
            twice = build.apply("arith.muli", size, build.constant(2))
            larger = build.op("memref.realloc", [held, twice], [held.type])
            build.op("memref.store", [*larger, cell])

        build.when(build.compare("sgt", size, memrefs.size_along(build, held)), enlarge)
        rewriter.erase(op)


class ConvertView(ConversionPattern):
    """loop.view -> another offset into the same memref, or memref.view for another type."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ViewOp, rewriter: PatternRewriter) -> None:
        offset, dtype = self.conversion.index(op.offset.data), dtype_of(op.result.type)
        view = memrefs.view(self.build, self.conversion.buffer(op.buffer), offset, dtype)
        rewriter.replace(op, [], [self.conversion.stand_in(view, op.result.type)])


class ConvertChoose(ConversionPattern):
    """loop.choose -> arith.select of the memrefs, and of the offsets."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ChooseOp, rewriter: PatternRewriter) -> None:
        choose = partial(self.build.select, self.conversion.holds(op.guard.data))
        parts = [*map(choose, self.conversion.buffer(op.chosen), self.conversion.buffer(op.other))]
        rewriter.replace(op, [], [self.conversion.stand_in(parts, op.result.type)])


class ConvertConstantBuffer(ConversionPattern):
    """loop.constant -> memref.get_global, of a new memref.global that holds its elements."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ConstantOp, rewriter: PatternRewriter) -> None:
        name = f"{self.conversion.prefix}_constant_{len(self.conversion.globals)}"
        definition, buffer = memrefs.constant(self.build, op.array(), name)
        self.conversion.globals.append(definition)
        rewriter.replace(op, [], [self.conversion.stand_in(buffer, op.result.type)])


PATTERNS: list[type[ConversionPattern]] = [
    ConvertLoad,
    ConvertStore,
    DropPrefetch,
    ConvertAlloc,
    ConvertGrow,
    ConvertView,
    ConvertChoose,
    ConvertConstantBuffer,
]
