"""The pass that takes checks of indices out of the loops that do not change them."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.traits import Pure

from fusewright.core import ranges
from fusewright.dialects import loop
from fusewright.dialects.scalar import CheckedOp, HoldsOp, PositionOp
from fusewright.dialects.scopes import symbols_used
from fusewright.transforms.passes import FunctionPass


def _steady_ops(nest: loop.ForOp) -> set[Operation]:
    """The ops of an innermost loop that give the same value in each of its steps."""
    ops, steady = list(nest.body.ops), set[Operation]()
    stored = {op.buffer for op in ops if isinstance(op, loop.StoreOp)}
    for op in ops:
        is_load = isinstance(op, loop.LoadOp) and op.buffer not in stored
        if not (is_load or isinstance(op, CheckedOp | HoldsOp | PositionOp) or op.has_trait(Pure)):
            if not isinstance(op, loop.LoadOp | loop.StoreOp):
                return set()
        elif symbols_used(op).isdisjoint(nest.axes.names):
            makers = (x.owner for x in op.operands if x.owner.parent is nest.body.block)
            steady.update([op] if steady.issuperset(makers) else [])
    return steady


class HoistChecks(FunctionPass):
    """Checks an index from data once, before the innermost loop that copies the row it picks.

        loop.for parallel [i < 48] { %0 = loop.load %tokens[t] ... %1 = scalar.checked ... }
        -> %0 = loop.load %tokens[t] ... %1 = scalar.checked ...; loop.for parallel [i < 48] {...}

    Exact. A C compiler leaves a check where it is, since a failing one writes to memory. A loop
    that may have no steps keeps its checks.
    """

    name = "hoist-checks"
    takes = "loop"

    def run(self, function: FuncOp) -> None:
        for nest in list(loop.loops_in(function)):
            ops = list(nest.body.ops)
            if loop.kind_of(nest) != "parallel" or not any(isinstance(x, CheckedOp) for x in ops):
                continue
            assert isinstance(nest, loop.ForOp) and nest.parent
            extents, steady = loop.extents_at(nest), _steady_ops(nest)
            has_steps = all(ranges.is_nonnegative(n - 1, extents) for n in nest.axes.indices())
            if has_steps and any(isinstance(op, CheckedOp) for op in steady):
                for op in filter(steady.__contains__, ops):
                    op.detach()
                    nest.parent.insert_op_before(op, nest)
