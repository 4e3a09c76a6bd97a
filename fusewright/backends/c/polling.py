"""Where a tile's loops ask whether the run should end, so that none holds up an interrupt.

A tile has credit for some work, and asks whenever that is spent. A loop that is known to be short
counts as part of the loop around it, so most kernels of fixed sizes have no such code.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from xdsl.ir import Block, Operation

from fusewright.backends.c import syntax, toolchain
from fusewright.backends.c.lines import Lines
from fusewright.backends.c.values import AVX512_LANES
from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import loop

# The ops that a tile may run without asking, and the most tiles that the runtime runs so.
_CREDIT = toolchain.constant("fw_runtime.h", "FW_CREDIT")
_TILES_OF_A_PIECE = toolchain.constant("fw_pool.h", "LARGEST_PIECE")
# What a function such as sin counts as, which may be a call for each lane.
_MATH = 32
# Ops. A step with fewer would notice paying, so a strip of such steps pays at once.
_CHEAP = 256
# What a size counts as that only the run knows.
_UNKNOWN = 1 << 40


class _Toll(NamedTuple):
    """What a step of a loop pays, and how many steps pay at once."""

    work: int
    strip: int


class Polls:
    """For the function of one `threads` loop. Without such a loop, nothing asks."""

    def __init__(self, out: Lines, threads: loop.ForOp | None = None) -> None:
        self._out = out
        self._tolls: dict[tuple[Operation, str], _Toll] = {}
        self._deep: set[Operation] = set()
        work = self._work(threads.block, {}) if threads else 0
        self._per_tile = work if work * _TILES_OF_A_PIECE > _CREDIT else 0
        if self._per_tile or self._tolls or self._deep:
            out.add("int64_t credit = FW_CREDIT;")

    def before_tile(self) -> None:
        if self._per_tile:
            self._pay(self._per_tile)

    def before_product(self, op: loop.RegisterTileOp) -> None:
        if op in self._deep:
            self._pay(self._out.index(_products(op)))

    @contextmanager
    def over(self, op: Operation, name: str, extent: Index, unroll: int = 0) -> Iterator[None]:
        """The loop over one axis of an op."""
        out, at, end = self._out, syntax.symbol(name), self._out.index(extent)
        toll = self._tolls.get((op, name))
        if toll and toll.strip > 1:
            with out.braces(f"for (int64_t {at} = 0; {at} < {end};)"):
                out.add(f"const int64_t end_{at} = fw_strip_end({at}, {end}, {toll.strip});")
                self._pay(f"(end_{at} - {at}) * {toll.work}")
                with out.braces(f"for (; {at} < end_{at}; {at}++)"):
                    yield
            return
        with out.loop(at, end, unroll):
            if toll:
                self._pay(toll.work)
            yield

    def _pay(self, work: object) -> None:
        self._out.add(f"if (fw_spend(run, &credit, {work})) return;")

    def _work(self, block: Block, extents: dict[str, int]) -> int:
        """At most how many ops it runs that do not pay for themselves."""
        work = 0
        for op in block.ops:
            work += _MATH if op.name.startswith("math.") else 1
            if isinstance(op, loop.AnyLoop):
                work += self._nest(op, extents)
            elif isinstance(op, loop.IfOp):
                work += self._work(op.block, extents)
            elif isinstance(op, loop.LetOp):
                extents = extents | {op.be.data: _most(op.at[0], extents) + 1}
            elif isinstance(op, loop.RegisterTileOp):
                if (products := _most(_products(op), extents)) > _CREDIT:
                    self._deep.add(op)
                else:
                    work += products
        return work

    def _nest(self, op: loop.AnyLoop, extents: dict[str, int]) -> int:
        steps = {name: _most(extent, extents) for name, extent in op.axes.data}
        payers = len(self._tolls) + len(self._deep)
        work = self._work(op.body.block, extents | steps) + 1
        for name, count in reversed(steps.items()):
            if count * work <= _CREDIT:
                work *= count
                continue
            is_innermost = payers == len(self._tolls) + len(self._deep)
            in_strips = is_innermost and work < _CHEAP and not _breaks(op)
            self._tolls[op, name] = _Toll(work, _CREDIT // work if in_strips else 1)
            work = 1
        return work


def _products(op: loop.RegisterTileOp) -> Index:
    """Roughly the multiply-adds of vectors in a register tile."""
    return sym.product([op.rows.number, -(-op.columns.number // AVX512_LANES), *op.over.indices()])


def _breaks(op: Operation) -> bool:
    return any(isinstance(inner, loop.BreakOp) for inner in op.walk())


def _most(index: Index, extents: dict[str, int]) -> int:
    known = {name: extents.get(name, _UNKNOWN) for name in sym.symbols(index)}
    most = ranges.bound(index, known, upper=True)
    return max(most, 0) if isinstance(most, int) else _UNKNOWN
