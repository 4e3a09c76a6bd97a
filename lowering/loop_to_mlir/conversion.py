"""The driver of the conversion, and what its patterns share.

As in MLIR's `applyFullConversion`, every op must find a pattern. The driver takes a block's ops in
order, so a pattern sees operands that are converted already. The pattern appends upstream ops with
the builder, and replaces its op with their results. One with a region has the driver convert that
region's block inside the new one.

A buffer becomes two values, a memref and an offset. A `builtin.unrealized_conversion_cast` of them
stands in for it until all its users are converted.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from fusewright.core import symbolic as sym
from fusewright.core.errors import UnsupportedError
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index
from fusewright.dialects.scalar import LANE, GuardedOp, YieldOp, dtype_of, lanes_in
from fusewright.lowering.loop_to_mlir import memrefs
from fusewright.lowering.loop_to_mlir.memrefs import Buffer
from fusewright.lowering.upstream import indices
from fusewright.lowering.upstream.builder import INDEX, Builder, Values
from fusewright.terms.term import Axis


@dataclass
class Scope:
    """What patterns note about the block that is being converted."""

    # The stand-ins of the buffers that it allocates, and so must free.
    owned: list[SSAValue] = field(default_factory=list)
    # If it may leave the loop around it, one i1 that says whether it does.
    leaves: Values = ()


class Conversion:
    """The conversion of one function. The names of its globals start with `prefix`."""

    def __init__(
        self, build: Builder, prefix: str, patterns: Iterable[type[ConversionPattern]]
    ) -> None:
        self.build, self.prefix = build, prefix
        self.globals: list[Operation] = []
        self.casts: list[Operation] = []
        # The `index` value of each size and loop variable.
        self.symbols: dict[str, SSAValue] = {}
        self.scope = Scope()
        self._patterns = [pattern(self) for pattern in patterns]

    def convert(self, block: Block, last: Callable[[], None] = lambda: None) -> Values:
        """Convert all ops but the terminator, call `last`, and free the block's buffers.

        Gives the scope's `leaves`.
        """
        outer, self.scope = self.scope, Scope()
        while (op := block.first_op) is not None and not isinstance(op, YieldOp | ReturnOp):
            self._convert_op(op)
        last()
        for value in self.scope.owned:
            self.build.op("memref.dealloc", [self.buffer(value).memory])
            if (cell := self.cell(value)) is not None:
                self.build.op("memref.dealloc", [cell])
        inner, self.scope = self.scope, outer
        return inner.leaves

    def _convert_op(self, op: Operation) -> None:
        rewriter = PatternRewriter(op)
        for pattern in self._patterns:
            pattern.match_and_rewrite(op, rewriter)
            if rewriter.has_done_action:
                return
        raise UnsupportedError(f"{op.name} cannot be exported to MLIR; lower it to loops first")

    def stand_in(self, parts: Values, kind: Attribute) -> SSAValue:
        """A value of a buffer's old type, made of a `Buffer` or of a cell."""
        self.casts.append(cast := UnrealizedConversionCastOp.get(parts, [kind]))
        return self.build.add(cast)[0]

    def cell(self, value: SSAValue) -> SSAValue | None:
        """A buffer that grows may move, so a memref of one memref says where it is."""
        parts = _parts(value)
        return parts[0] if len(parts) == 1 else None

    def buffer(self, value: SSAValue) -> Buffer:
        if (cell := self.cell(value)) is None:
            return Buffer(*_parts(value))
        kind = memrefs.flat_type(dtype_of(value.type))
        return memrefs.whole(self.build, *self.build.op("memref.load", [cell], [kind]))

    def index(self, index: Index) -> SSAValue:
        return indices.value_of(self.build, index, self.symbols)

    def holds(self, guard: Guard) -> SSAValue:
        return indices.holds(self.build, guard, self.symbols)

    def symbols_for(self, lanes: int, used: Sequence[Index]) -> dict[str, SSAValue]:
        """The symbols in scope, and the lanes' numbers if the expressions need them."""
        if LANE not in sym.symbols(*used):
            return dict(self.symbols)
        return self.symbols | {LANE: indices.lane_numbers(self.build, lanes)}

    def symbols_in(self, op: GuardedOp) -> dict[str, SSAValue]:
        """All that an op's index and guard may use, with the operands that they look up."""
        symbols = self.symbols_for(lanes_in(op), (*op.at, *op.conditions))
        for name, value in op.lookups.items():
            symbols[name] = self.build.convert("arith.index_cast", value, INDEX)
        return symbols

    def nest(self, axes: Sequence[Axis], body: Callable[..., Values], state: Values = ()) -> Values:
        """An `scf.for` for each axis. `body` takes the state, and gives the next."""
        if not axes:
            return body(*state)

        def iteration(number: SSAValue, *state: SSAValue) -> Values:
            self.symbols[axes[0].name] = number
            return self.nest(axes[1:], body, state)

        return self.build.repeat(self.index(axes[0].extent), iteration, state)


def _parts(stand_in: SSAValue) -> Values:
    assert isinstance(stand_in.owner, UnrealizedConversionCastOp)
    return stand_in.owner.inputs


class ConversionPattern(RewritePattern, ABC):
    """Replaces one kind of op with what it appends through `build`."""

    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.build = conversion, conversion.build
