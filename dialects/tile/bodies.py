"""The scalar body of a step, as ops and as terms."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import ClassVar, NamedTuple

from xdsl.ir import Block, Operation, Region
from xdsl.irdl import irdl_op_definition, prop_def, region_def, result_def

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import scalar
from fusewright.dialects.attributes import AxesAttr, WordAttr
from fusewright.dialects.base import require, require_one_of
from fusewright.dialects.bodies import BodyReader, BodyWriter
from fusewright.dialects.tile.tensors import AccessOp, ReadOp, flat, placed
from fusewright.terms import primitives
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term


class Write(NamedTuple):
    """A store of `value`. Its `place` is the read that would fetch the element."""

    place: Term
    value: Term


@irdl_op_definition
class ReduceOp(scalar.ValueOp):
    """Folds the value that its body yields at each point of its axes, in any order."""

    name = "tile.reduce"
    UNLABELLED: ClassVar = ("combiner", "axes")
    combiner = prop_def(WordAttr)
    axes = prop_def(AxesAttr)
    body = region_def("single_block")
    result = result_def()

    def symbols_inside(self) -> Iterable[str]:
        return self.axes.names

    def verify_(self) -> None:
        require_one_of(self.combiner.data, primitives.COMBINERS)
        names = self.axes.names
        require(len(set(names)) == len(names), f"expected distinct axes, found {list(names)}")
        last = self.body.block.last_op
        kinds = ", ".join(map(str, last.operand_types)) if isinstance(last, scalar.YieldOp) else ""
        expected = str(self.result.type)
        require(kinds == expected, f"expected to yield {expected}, found {kinds or 'nothing'}")


class Reader(BodyReader):
    """Reads a step's body. The key of each tensor in the terms is its SSA value."""

    def __init__(self) -> None:
        super().__init__(cache(placed))

    def term_for(self, op: Operation) -> Term:
        if isinstance(op, ReduceOp):
            return T.reduction(op.combiner.data, op.axes.data, Reader().yielded(op.body.block))
        return super().term_for(op)

    def tensor_of(self, op: scalar.GuardedOp) -> Source:
        require(isinstance(op, AccessOp), f"expected an op of the tile dialect, found {op.name}")
        tensor = super().tensor_of(op)
        return tensor if len(op.at) == len(tensor.shape) else flat(tensor)


class Writer(BodyWriter):
    """The inverse of `Reader`."""

    def op_for(self, term: Term) -> Operation:
        result = [scalar.value_type(term.dtype)]
        if isinstance(term, T.Read):
            return self.guarded(ReadOp, [term.source.key], term.indices, term.guard, result)
        if isinstance(term, T.Reduce):
            body = Block()
            body.add_op(scalar.YieldOp.make([Writer(body).value(term.body)]))
            return ReduceOp.make([], result, [Region(body)], combiner=term.combiner, axes=term.axes)
        return super().op_for(term)

    def store(self, kind: type[AccessOp], values: Iterable[Term], place: Term) -> None:
        """Append a storing op, unless `place` is no read, as when its guard never holds."""
        if isinstance(place, T.Read):
            operands = [*map(self.value, values), place.source.key]
            self.block.add_op(self.guarded(kind, operands, place.indices, place.guard))


def guarded_ops(root: Operation) -> list[scalar.GuardedOp]:
    return [op for op in root.walk() if isinstance(op, scalar.GuardedOp)]


def expressions(root: Operation) -> list[Index]:
    """Every index and every condition under an op, each once."""
    return list(dict.fromkeys(i for op in guarded_ops(root) for i in op.at + op.conditions))


def reindex(block: Block, values: Mapping[str, Index], extents: Mapping[str, Index]) -> None:
    """Replace index variables in a body, and simplify for the variables' `extents`."""

    def moved(index: Index) -> Index:
        return ranges.simplify(sym.substitute(index, values), extents)

    for op in block.ops:
        if isinstance(op, ReduceOp):
            reindex(op.body.block, values, {**extents, **dict(op.axes.data)})
        elif isinstance(op, scalar.GuardedOp):
            index = op.index and tuple(map(moved, op.at))
            guard = ranges.simplify_guard(map(moved, op.conditions), extents)
            if (index or (), guard) != (op.at, op.conditions):
                op.set(index=index, guard=guard or None)
