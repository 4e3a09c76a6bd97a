"""Naming the parts of symbolic indices that loops would otherwise work out again and again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import loop, program
from fusewright.dialects.base import Op
from fusewright.dialects.scalar import LANE, GuardedOp
from fusewright.transforms.loop.copying import with_indices
from fusewright.transforms.passes import FunctionPass


@dataclass(frozen=True)
class NameSizes(FunctionPass):
    """Works out, before a `threads` loop, each div, mod, min and max that no loop in it changes.

    Exact. The loop's indices get shorter, and kernels that differ only in such sizes become equal.
    """

    name = "name-sizes"
    takes = "loop"

    def run(self, function: FuncOp) -> None:
        for threads, fresh in _threads_loops(function):
            _name_sizes(threads, fresh)


def _threads_loops(function: FuncOp) -> Iterator[tuple[loop.ForOp, Iterator[str]]]:
    """Each with the unused names of its kernel, which are the same for kernels that are alike."""
    taken = {*program.signature_of(function).given, *_defined(function)}
    for kernel in [op for op in function.walk() if isinstance(op, loop.KernelOp)]:
        fresh = sym.fresh_names("e", taken)
        for op in list(kernel.walk()):
            if isinstance(op, loop.ForOp) and op.kind.data == "threads":
                yield op, fresh


def _let(name: str, value: Index, place: InsertPoint) -> Index:
    Rewriter.insert_op(loop.LetOp.make(index=[value], be=name), place)
    return sym.symbol(name)


def _defined(root: Operation) -> set[str]:
    ops = (op for op in root.walk() if isinstance(op, Op))
    return {name for op in ops for name in (*op.symbols_inside(), *op.symbols_after())}


def _name_sizes(threads: loop.ForOp, fresh: Iterator[str]) -> None:
    inside = list(threads.walk())
    outer = frozenset().union(*map(program.symbols_used, inside)) - _defined(threads)
    names: dict[sym.Atom, Index] = {}

    def named(atom: sym.Atom) -> Index | None:
        if not isinstance(atom, sym.Call):
            return None
        value = sym.from_atom(atom)
        if atom not in names and atom.symbols <= outer and ranges.is_nonnegative(value):
            names[atom] = _let(next(fresh), value, InsertPoint.before(threads))
        return names.get(atom) or sym.FUNCTIONS[atom.function](*map(shortened, atom.args))

    def shortened(index: Index) -> Index:
        return sym.map_atoms(index, named)

    for op in inside if outer else ():
        # Memory is planned outside the kernel, where the names are not known.
        if not isinstance(op, loop.AllocOp):
            op.properties = with_indices(op, shortened)


@dataclass(frozen=True)
class HoistDivisions(FunctionPass):
    """Works out each div and mod by a symbolic size once, in the outermost loop that it can be.

    Exact. A C compiler leaves a division where it is, since it might fault.
    """

    name = "hoist-divisions"
    takes = "loop"

    def run(self, function: FuncOp) -> None:
        for threads, fresh in _threads_loops(function):
            _hoist_divisions(threads, fresh)


def _hoist_divisions(threads: loop.ForOp, fresh: Iterator[str]) -> None:
    names: dict[tuple[Block, sym.Atom], Index] = {}
    # These have their values only from some place in a block on.
    unsteady = {LANE, *(op.be.data for op in threads.walk() if isinstance(op, loop.LetOp))}

    def named(op: Operation, atom: sym.Atom) -> Index | None:
        if not isinstance(atom, sym.Call):
            return None
        value = sym.from_atom(atom)
        is_slow = atom.function in ("div", "mod") and not isinstance(atom.args[1], int)
        is_steady = unsteady.isdisjoint(atom.symbols) and not value.has_data
        if not (is_slow and is_steady and sym.is_plainly_nonnegative(value)):
            return sym.FUNCTIONS[atom.function](*(shortened(op, arg) for arg in atom.args))
        homes = (x for x in loop.loops_around(op) if atom.symbols.intersection(x.axes.names))
        home = next((x for x in homes if threads.is_ancestor(x)), threads).body.block
        if (home, atom) not in names:
            names[home, atom] = _let(next(fresh), value, InsertPoint.at_start(home))
        return names[home, atom]

    def shortened(op: Operation, index: Index) -> Index:
        return sym.map_atoms(index, partial(named, op))

    for op in [op for op in threads.walk() if isinstance(op, GuardedOp)]:
        op.properties = with_indices(op, partial(shortened, op))
