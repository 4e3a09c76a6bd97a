"""Pooling one axis at a time."""

from __future__ import annotations

import math

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.dialects.graph.builder import Builder, Tensor, replaced
from fusewright.dialects.graph.reductions import PoolOp
from fusewright.transforms.passes import Refusal
from fusewright.transforms.rules import RulePass, match, rule

# Taps. About what storing the result of one axis, and loading it again, costs.
_STORE_COST = 8


@rule(match(PoolOp, "x").named("op"))
def separate(b: Builder, x: Tensor, op: PoolOp) -> Tensor | Refusal | None:
    """pool(x, [h, w]) -> pool(pool(x, [h, 1]), [1, w]). It changes the order of sums."""
    taps, strides = [*map(sym.estimate, op.window.data)], op.strides.numbers
    if sum(count > 1 for count in taps) < 2 or dtypes.is_half(x.dtype):
        return None
    costs = ((count + _STORE_COST) * math.prod(strides[n + 1 :]) for n, count in enumerate(taps))
    if sum(costs) - _STORE_COST >= math.prod(taps):
        return Refusal("its windows overlap too little to pay for a tensor between the axes")
    rank, pads = len(taps), op.pads.data
    for n in range(rank):
        sides = (replaced((0,) * rank, n, pads[side + n]) for side in (0, rank))
        own = {
            name: replaced((1,) * rank, n, getattr(op, name).data[n])
            for name in ("window", "strides", "dilations")
        }
        x = b.emit(PoolOp, x, kind=op.kind, pads=sum(sides, ()), **own)
    # Each pool clamps every size at 0, so the same sizes may now be spelled differently.
    return x.slice((0,) * x.rank, op.result.type.shape)


class SeparatePools(RulePass):
    """Pools a large window one axis at a time, so that neighbours share their partial results.

        %y = graph.pool %x max window [9, 9] ...
        -> %a = graph.pool %x max window [9, 1] ...
           %y = graph.pool %a max window [1, 9] ...

    It changes the order of sums.
    """

    name = "separate-pools"
    rules = (separate,)
