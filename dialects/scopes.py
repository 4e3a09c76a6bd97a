"""The symbols that ops use and define, and the check that each is defined before its uses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from fusewright.core import symbolic as sym
from fusewright.core.signature import SEED
from fusewright.dialects.attributes import Bare
from fusewright.dialects.base import Op, outline


def defined_in(ops: Iterable[Operation]) -> set[str]:
    """The symbols that some ops define."""
    ours = (op for op in ops if isinstance(op, Op))
    return {name for op in ours for name in (*op.symbols_inside(), *op.symbols_after())}


def used_in(ops: Iterable[Operation]) -> frozenset[str]:
    """The symbols that some ops use."""
    return frozenset().union(*map(symbols_used, ops))


def symbols_used(op: Operation) -> frozenset[str]:
    """The symbols in an op's own properties and result types."""
    names: frozenset[str] = frozenset()
    for holder in (*op.properties.values(), *[result.type for result in op.results]):
        if isinstance(holder, Bare):
            names |= sym.symbols(*holder.indices())
    return names.difference([name for name in names if name[0] == "$"]) if names else names


def uses_seed(function: FuncOp) -> bool:
    return any(SEED in symbols_used(op) for op in outline(function) if op.name == "graph.sizes")


def errors(
    block: Block, values: set[SSAValue], symbols: set[str]
) -> Iterator[tuple[Operation, str]]:
    """Each op that breaks the rules of scope, and how. The sets hold what is defined so far."""
    values.update(block.args)
    defined: list[str] = []
    for op in block.ops:
        if not values.issuperset(op.operands):
            yield op, f"{op.name} uses a value before its definition"
        inside = list(op.symbols_inside()) if isinstance(op, Op) else []
        after = list(op.symbols_after()) if isinstance(op, Op) else []
        own = inside + after
        if twice := sorted(name for name in own if name in symbols or own.count(name) > 1):
            yield op, f"{op.name} defines the symbol {twice[0]!r}, which is already defined"
        symbols.update(inside, after)
        defined += after
        if unknown := sorted(symbols_used(op) - symbols):
            yield op, f"{op.name} uses the symbol {unknown[0]!r}, which nothing defines here"
        for region in op.regions:
            for inner in region.blocks:
                yield from errors(inner, values, symbols)
        symbols.difference_update(inside)
        values.update(op.results)
    symbols.difference_update(defined)
