"""Constant folding, common subexpressions and dead code."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from fusewright.core import limits
from fusewright.core import origin as origins
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.base import origin_of, set_origin
from fusewright.dialects.graph import folding
from fusewright.dialects.graph.builder import Builder
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.values import CheckOp, ConstantOp
from fusewright.transforms.passes import FunctionPass

# Elements. A folded result may be this large, or twice as large as its operands together.
_SMALL_RESULT = 4096


def _is_worth_folding(op: IndexedOp) -> bool:
    if not op.result.uses or (work := folding.work(op)) is None:
        return False
    longest = max(map(sym.estimate, (1, *op.result.type.shape)))
    size, *operands = (
        sym.estimate(sym.product(tensor_type(value).shape)) for value in (op.result, *op.operands)
    )
    is_quick = work <= min(limits.FOLDED_WORK, limits.FOLDED_AT_ONCE * longest)
    return is_quick and size <= max(_SMALL_RESULT, 2 * sum(operands))


def _replace_by_constant(op: IndexedOp, array: Array) -> None:
    owners = (value.owner for value in op.operands)
    names = (o.weight.data for o in owners if isinstance(o, ConstantOp) and o.weight)
    b = Builder(InsertPoint.before(op), origin_of(op))
    constant = b.constant(array, name=next(names, "folded")).value
    Rewriter.replace_op(op, [], [constant])


@dataclass(frozen=True)
class FoldConstants(FunctionPass):
    """Computes ops on constants at compile time, unless the result is much larger than they are."""

    name = "fold-constants"

    def run(self, function: FuncOp) -> None:
        ops = list(function.walk())
        weights = sum(op.result.type.typical_bytes for op in ops if isinstance(op, ConstantOp))
        room = limits.FOLDED_BYTES + limits.FOLDED_PER_WEIGHT * weights
        for op in (op for op in ops if isinstance(op, IndexedOp)):
            fits = _is_worth_folding(op) and op.result.type.typical_bytes <= room
            if fits and (array := folding.fold_to_array(op)) is not None:
                room -= array.nbytes
                _replace_by_constant(op, array)
        remove_dead_ops(function)


@dataclass(frozen=True)
class MergeDuplicates(FunctionPass):
    """Common subexpression elimination. Unlike xDSL's, it merges the ops' source nodes."""

    name = "merge-duplicates"

    def run(self, function: FuncOp) -> None:
        self._merge(function.body.block, ChainMap())

    def _merge(self, block: Block, known: ChainMap[Hashable, Operation]) -> None:
        for op in block.ops:
            for region in op.regions:
                self._merge(region.block, known.new_child())
            if isinstance(op, CheckOp):
                key: Hashable = op.guard
            elif isinstance(op, IndexedOp | ConstantOp):
                key = (op.name, *op.operands, frozenset(op.properties.items()), *op.result_types)
            else:
                continue
            if (first := known.setdefault(key, op)) is not op:
                if isinstance(op, IndexedOp):
                    set_origin(first, origins.merge([origin_of(first), origin_of(op)]))
                Rewriter.replace_op(op, [], first.results)


def remove_dead_ops(function: FuncOp) -> None:
    for op in list(function.body.walk(reverse=True, region_first=True)):
        if is_trivially_dead(op):
            Rewriter.erase_op(op)


@dataclass(frozen=True)
class RemoveDeadCode(FunctionPass):
    """Removes ops whose results nothing uses, and frees their weights."""

    name = "remove-dead-code"

    def run(self, function: FuncOp) -> None:
        remove_dead_ops(function)
