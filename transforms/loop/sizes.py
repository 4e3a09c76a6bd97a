"""Naming the parts of symbolic indices that loops would otherwise work out again and again."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import loop, program
from fusewright.dialects.attributes import with_indices
from fusewright.dialects.scalar import LANE, GuardedOp
from fusewright.dialects.scopes import defined_in, used_in
from fusewright.transforms.passes import FunctionPass, Pattern, apply_in_order


@dataclass
class _NamingPattern(Pattern, ABC):
    """Shortens the indices in a kernel's `threads` loop, by symbols that it defines."""

    # Each kernel counts from e0, so that kernels that are alike get the same names.
    _fresh: dict[Operation, Iterator[str]] = field(default_factory=dict)

    @abstractmethod
    def rewrite(self, threads: loop.ForOp, rewriter: PatternRewriter) -> None: ...

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ForOp, rewriter: PatternRewriter) -> None:
        if op.kind.data == "threads" and _outermost_kernel(op):
            self.rewrite(op, rewriter)

    @cached_property
    def _taken(self) -> set[str]:
        return {*program.given_symbols(self.function), *defined_in(self.function.walk())}

    def let(self, value: Index, place: InsertPoint, rewriter: PatternRewriter) -> Index:
        """A new symbol, which has this value from `place` on."""
        kernel = _outermost_kernel(place.block.parent_op())
        assert kernel is not None
        name = next(self._fresh.setdefault(kernel, sym.fresh_names("e", self._taken)))
        rewriter.insert(loop.LetOp.make(index=[value], be=name), place)
        return sym.symbol(name)


def _outermost_kernel(op: Operation | None) -> Operation | None:
    kernel = None
    while op is not None:
        kernel, op = op if isinstance(op, loop.KernelOp) else kernel, op.parent_op()
    return kernel


def _shorten(
    op: Operation, named: Callable[[sym.Call], Index | None], rewriter: PatternRewriter
) -> None:
    properties = with_indices(op, lambda index: sym.with_calls_replaced(index, named))
    if properties != op.properties:
        op.properties = properties
        rewriter.notify_op_modified(op)


class NameOuterSizes(_NamingPattern):
    """threads { ... div(n, 2) ... } -> let e0 = div(n, 2); threads { ... e0 ... }. Exact."""

    def rewrite(self, threads: loop.ForOp, rewriter: PatternRewriter) -> None:
        inside = list(threads.walk())
        outer = used_in(inside) - defined_in(inside)
        names: dict[sym.Atom, Index] = {}

        def named(atom: sym.Call) -> Index | None:
            value = sym.from_atom(atom)
            if atom not in names and atom.symbols <= outer and ranges.is_nonnegative(value):
                names[atom] = self.let(value, InsertPoint.before(threads), rewriter)
            return names.get(atom)

        for op in inside if outer else ():
            # Memory is planned outside the kernel, where the names are not known.
            if not isinstance(op, loop.AllocOp):
                _shorten(op, named, rewriter)


class NameSizes(FunctionPass):
    """Works out, before a `threads` loop, each div, mod, min and max that no loop in it changes.

        loop.for threads [t < div(n + 1, 2)] { ... }

    becomes

        loop.let [div(n + 1, 2)] be e0
        loop.for threads [t < e0] { ... }

    Exact. The loop's indices get shorter, and kernels that differ only in such sizes become equal.
    """

    name = "name-sizes"
    takes = "loop"

    def run(self, function: FuncOp) -> None:
        apply_in_order(loop.loops_in(function), NameOuterSizes(self, function))


class HoistSlowDivisions(_NamingPattern):
    """for t { for i { ... div(t, n) ... } } -> for t { let e0 = div(t, n); for i ... }. Exact."""

    def rewrite(self, threads: loop.ForOp, rewriter: PatternRewriter) -> None:
        accesses = [op for op in threads.walk() if isinstance(op, GuardedOp)]
        names: dict[tuple[Block, sym.Atom], Index] = {}
        # These have their values only from some place in a block on.
        unsteady = {LANE, *(op.be.data for op in accesses if isinstance(op, loop.LetOp))}

        def named(op: Operation, atom: sym.Call) -> Index | None:
            value = sym.from_atom(atom)
            is_steady = unsteady.isdisjoint(atom.symbols) and not value.has_data
            if not (_is_slow(atom) and is_steady and sym.is_plainly_nonnegative(value)):
                return None
            homes = (x for x in loop.loops_around(op) if atom.symbols.intersection(x.axes.names))
            home = next((x for x in homes if threads.is_ancestor(x)), threads).body.block
            if (home, atom) not in names:
                names[home, atom] = self.let(value, InsertPoint.at_start(home), rewriter)
            return names[home, atom]

        for op in accesses:
            _shorten(op, partial(named, op), rewriter)


def _is_slow(call: sym.Call) -> bool:
    """A C compiler turns a division by a number into a multiplication."""
    return call.function in ("div", "mod") and not isinstance(call.args[1], int)


class HoistDivisions(FunctionPass):
    """Works out each div and mod by a symbolic size once, in the outermost loop that it can be.

        loop.for threads [t < n * 3] {
          loop.for parallel [i < 4] {
            loop.store %one, %y[div(t, n) * 4 + i]

    becomes

        loop.for threads [t < n * 3] {
          loop.let [div(t, n)] be e0
          loop.for parallel [i < 4] {
            loop.store %one, %y[e0 * 4 + i]

    Exact. A C compiler leaves a division where it is, since it might fault.
    """

    name = "hoist-divisions"
    takes = "loop"

    def run(self, function: FuncOp) -> None:
        apply_in_order(loop.loops_in(function), HoistSlowDivisions(self, function))
