"""Branches and loops. Their regions use the values and the symbols around them directly.

Conditions are guards on symbols, so one that comes from data goes through a `graph.bind`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import EffectInstance, IsTerminator, MemoryEffect

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects.attributes import (
    AxesAttr,
    GuardAttr,
    IndexAttr,
    TensorType,
    WordAttr,
    WordsAttr,
    tensor_type,
)
from fusewright.dialects.base import Op, require, require_kind
from fusewright.terms.term import Axis


class _PureUnlessItFinds(MemoryEffect):
    """An op that defines symbols stays, since no operand shows that they are in use."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance] | None:
        return None if isinstance(op, Op) and any(op.symbols_after()) else set()


@irdl_op_definition
class YieldOp(Op):
    """Ends a region. In a loop, `until` makes this iteration the last if it holds."""

    name = "graph.yield"
    values = var_operand_def(TensorType)
    until = opt_prop_def(GuardAttr)
    traits = traits_def(IsTerminator())

    def verify_(self) -> None:
        parent = self.parent_op()
        require(isinstance(parent, IfOp | LoopOp), "expected a graph.if or a graph.loop around it")
        is_counted = isinstance(parent, LoopOp) and parent.count is not None
        require(
            is_counted == (self.until is not None), "expected `until` just in a loop with `count`"
        )


def yield_of(block: Block) -> YieldOp:
    return require_kind(block.last_op, YieldOp, "expected a region that ends in graph.yield")


def _words(attribute: WordsAttr | None) -> tuple[str, ...]:
    return attribute.data if attribute else ()


def _require_fit(wanted: TensorType, found: TensorType, free: Sequence[str]) -> None:
    """A size that is one of the `free` symbols stands for any size."""
    sizes = zip(wanted.shape, found.shape)
    fits = wanted.dtype == found.dtype and len(wanted.shape) == len(found.shape)
    fits = fits and all(a == b or sym.as_name(a) in free for a, b in sizes)
    require(fits, f"expected {wanted.spell()}, found {found.spell()}")


def _require_each_once(names: Sequence[str], values: Iterable[SSAValue]) -> None:
    sizes = [size for value in values for size in tensor_type(value).shape]
    for name in names:
        users = [size for size in sizes if name in sym.symbols(size)]
        require(users == [sym.symbol(name)], f"expected {name} as one whole size, found {users}")


@irdl_op_definition
class IfOp(Op):
    """What its first region yields if the guard holds, and else what its second does.

    It `finds` a symbol for each size of a result that depends on the branch.
    """

    name = "graph.if"
    UNLABELLED: ClassVar = ("guard",)
    guard = prop_def(GuardAttr)
    finds = opt_prop_def(WordsAttr)
    then = region_def("single_block")
    otherwise = region_def("single_block")
    outputs = var_result_def(TensorType)
    traits = traits_def(_PureUnlessItFinds())

    def symbols_after(self) -> tuple[str, ...]:
        return _words(self.finds)

    def verify_(self) -> None:
        _require_each_once(self.symbols_after(), self.results)
        for region in self.regions:
            require(not region.block.args, "expected regions without arguments")
            for result, value in zip(self.results, _yielded(region, len(self.results))):
                _require_fit(tensor_type(result), tensor_type(value), self.symbols_after())


@irdl_op_definition
class LoopOp(Op):
    """Runs its body for each value of one axis, in order.

    The body's arguments are the state, which starts as the operands. It yields the next state,
    and then rows. The results are the last state, and then each row stacked over the iterations.

    A loop that may end early has a symbol for the `count` of iterations that ran. The sizes of
    the state that change are `varying` symbols in the body. It `finds` a symbol for each size of a
    result that the body decides; those of rows are 0 if the body never runs.

    The last rows, as many as it `joins`, are vectors of any length. Their results have them end to
    end, and it finds their lengths.
    """

    name = "graph.loop"
    UNLABELLED: ClassVar = ("over",)
    initial = var_operand_def(TensorType)
    over = prop_def(AxesAttr)
    count = opt_prop_def(WordAttr)
    varying = opt_prop_def(WordsAttr)
    joins = opt_prop_def(IndexAttr)
    finds = opt_prop_def(WordsAttr)
    body = region_def("single_block")
    outputs = var_result_def(TensorType)
    traits = traits_def(_PureUnlessItFinds())

    @property
    def axis(self) -> Axis:
        return self.over.data[0]

    @property
    def first_joined(self) -> int:
        """The place among the results at which the joined ones start."""
        return len(self.results) - (self.joins.number if self.joins else 0)

    @property
    def iterations(self) -> Index:
        return sym.symbol(self.count.data) if self.count else self.axis.extent

    def symbols_inside(self) -> tuple[str, ...]:
        return (*self.over.names, *_words(self.varying))

    def symbols_after(self) -> tuple[str, ...]:
        return (*([self.count.data] if self.count else []), *_words(self.finds))

    def verify_(self) -> None:
        require(len(self.over.data) == 1, f"expected one axis, found {self.over.spell()}")
        args, carried = self.body.block.args, len(self.initial)
        require(len(args) == carried, f"expected {carried} arguments, found {len(args)}")
        require(len(self.results) >= carried, f"expected at least {carried} results")
        varying, finds = _words(self.varying), _words(self.finds)
        _require_each_once(varying, args)
        _require_each_once(finds, self.results)
        outside = sym.symbols(
            self.axis.extent, *(n for r in self.results for n in tensor_type(r).shape)
        )
        own = sorted(outside.intersection(self.symbols_inside()))
        require(not own, f"expected the body's symbols to stay inside it, found {own}")
        yielded = _yielded(self.body, len(self.results))
        for arg, first, following, last in zip(args, self.initial, yielded, self.results):
            _require_fit(tensor_type(arg), tensor_type(first), varying)
            _require_fit(tensor_type(arg), tensor_type(following), varying)
            _require_fit(tensor_type(last), tensor_type(arg), finds)
        first_joined = self.first_joined
        require(carried <= first_joined <= len(yielded), "expected no more joins than rows")
        for row, whole in zip(yielded[first_joined:], self.results[first_joined:]):
            kind = tensor_type(whole)
            fits = len(kind.shape) == 1 and sym.as_name(kind.shape[0]) in finds
            require(fits, f"expected a vector whose length it finds, found {kind.spell()}")
            _require_fit(kind, tensor_type(row), finds)
        for row, stack in zip(yielded[carried:first_joined], self.results[carried:]):
            dtype, shape = tensor_type(row).data
            _require_fit(tensor_type(stack), TensorType.of(dtype, (self.iterations, *shape)), finds)
            length = tensor_type(stack).shape[0]
            require(length == self.iterations, f"expected {self.iterations} rows, found {length}")


def _yielded(region: Region, count: int) -> tuple[SSAValue, ...]:
    values = tuple(yield_of(region.block).values)
    require(len(values) == count, f"expected a region that yields {count}, found {len(values)}")
    return values


OPS = [YieldOp, IfOp, LoopOp]
