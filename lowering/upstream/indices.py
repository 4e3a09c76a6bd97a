"""Index expressions and guards, as arithmetic on `index` and on vectors of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import TypeAlias

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, VectorType, i1
from xdsl.ir import SSAValue

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects.scalar import lanes_of
from fusewright.lowering.upstream.builder import INDEX, Builder

Symbols: TypeAlias = Mapping[str, SSAValue]


def lane_numbers(build: Builder, lanes: int) -> SSAValue:
    kind = VectorType(INDEX, [lanes])
    numbers = DenseIntOrFPElementsAttr.from_list(kind, range(lanes))
    return build.pure("arith.constant", [], kind, value=numbers)


def value_of(build: Builder, index: Index, symbols: Symbols) -> SSAValue:
    """Write the ops that compute an index. It is a vector if one of its symbols is."""
    parts = []
    for monomial, factor in sym.terms(index).items():
        factors = [_atom(build, atom, symbols) for atom in monomial]
        factors += [build.constant(factor)] if factor != 1 or not factors else []
        parts.append(_fold(build, "arith.muli", factors))
    return _fold(build, "arith.addi", parts or [build.constant(0)])


def holds(build: Builder, guard: Iterable[Index], symbols: Symbols) -> SSAValue:
    conditions = [build.compare("sge", value_of(build, index, symbols), 0) for index in guard]
    return _fold(build, "arith.andi", conditions or [build.constant(True, i1)])


def _fold(build: Builder, name: str, values: list[SSAValue]) -> SSAValue:
    scalars_first = sorted(values, key=lambda value: lanes_of(value.type))
    return reduce(lambda a, b: build.apply(name, a, b), scalars_first)


def _atom(build: Builder, atom: sym.Atom, symbols: Symbols) -> SSAValue:
    if not isinstance(atom, sym.Call):
        return symbols[atom.key]
    values = [value_of(build, arg, symbols) for arg in atom.args]
    if atom.function in ("min", "max"):
        return _fold(build, f"arith.{atom.function}si", values)
    if atom.function == "broadcast":
        return reduce(lambda a, b: build.select(build.compare("eq", a, 1), b, a), values)
    # Division rounds down, and dividing by zero gives zero.
    top, divisor = values
    is_fixed = isinstance(atom.args[1], int)
    safe = divisor if is_fixed else build.apply("arith.maxsi", divisor, build.constant(1))
    is_natural = sym.is_plainly_nonnegative(atom.args[0])
    quotient = build.apply("arith.divui" if is_natural else "arith.floordivsi", top, safe)
    if atom.function == "mod":
        return build.apply("arith.subi", top, build.apply("arith.muli", quotient, safe))
    return quotient if is_fixed else build.select(build.compare("eq", divisor, 0), 0, quotient)
