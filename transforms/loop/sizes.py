"""Giving names to the sizes that follow from the model's own, such as those of its later images."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import loop, program
from fusewright.dialects.base import Op
from fusewright.transforms.loop.copying import with_indices
from fusewright.transforms.passes import FunctionPass


@dataclass(frozen=True)
class NameSizes(FunctionPass):
    """Works out, before a `threads` loop, each div, mod, min and max that no loop in it changes.

    Exact. The loop's indices get shorter, and kernels that differ only in such sizes become equal.
    """

    name = "name-sizes"

    def run(self, function: FuncOp) -> None:
        taken = {*program.signature_of(function).given, *_defined(function)}
        for kernel in [op for op in function.walk() if isinstance(op, loop.KernelOp)]:
            fresh = (name for number in count() if (name := f"e{number}") not in taken)
            for op in list(kernel.walk()):
                if isinstance(op, loop.ForOp) and op.kind.data == "threads":
                    _name_sizes(op, fresh)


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
            names[atom] = sym.symbol(name := next(fresh))
            let = loop.LetOp.make(index=[value], be=name)
            Rewriter.insert_op(let, InsertPoint.before(threads))
        return names.get(atom) or sym.FUNCTIONS[atom.function](*map(shortened, atom.args))

    def shortened(index: Index) -> Index:
        return sym.map_atoms(index, named)

    for op in inside if outer else ():
        # Memory is planned outside the kernel, where the names are not known.
        if not isinstance(op, loop.AllocOp):
            op.properties = with_indices(op, shortened)
