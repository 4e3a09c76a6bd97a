"""Choosing between Winograd's algorithm and the direct way, for each convolution."""

from __future__ import annotations

import math

from fusewright.core import dtypes
from fusewright.core.target import Target
from fusewright.terms import patches
from fusewright.terms.axes import count
from fusewright.terms.contraction import Contraction
from fusewright.transforms import blocking
from fusewright.transforms.fusion.schedule import Product, SchedulePattern
from fusewright.transforms.passes import Choice, PatternPass, Refusal

# Costs in vector multiply-adds, fitted on a Zen 3 and a Zen 4 core: of transforming one vector at
# one point of a patch, by the number of windows, and of fetching a byte of weights for each lane.
_TRANSFORM_COST = {1: 8, 2: 11}
_BYTE_COST = 2.4
# The same for a point of 16 bits, and for multiplying and adding those without VNNI.
_NARROW_TRANSFORM_COST, _WORDS_COST = 8, 0.62
# The share of the shorter of computing and fetching that the longer does not hide.
_EXPOSED = 0.25
# A share of the direct way's cost. A smaller gain is not worth the memory and the rounding.
_WORTHWHILE = 0.9


def _step_cost(product: Contraction, side: int | None, target: Target) -> tuple[float, int]:
    """The cost of a multiply-add in the narrowest types that it can have, and a weight's bytes."""
    if dtypes.is_integer(product.a.dtype):
        weight = 2 if side else 1
        return weight / 4 if blocking.has_vnni(target) else _WORDS_COST, weight
    if blocking.bf16_factors(product.a, product.b, target):
        weight = blocking.point_type(product, side, target).itemsize if side else 2
        return weight / 4, weight
    return 1, 4


def _cost(product: Contraction, side: int | None, target: Target) -> float:
    """The cost of a convolution with patches of `side` results, or computed directly."""
    cuts = patches.sweeps(product, side) if side else []
    *outer, inner = channels = patches.channels(product)
    # A partial vector costs as much as two whole ones.
    whole, rest = divmod(count([inner]), target.lanes)
    vectors_in, outputs = count(outer) * (whole + 2 * bool(rest)), count(product.columns)
    vectors_out = -(-outputs // target.lanes)

    rows = patches.typical_count(product, cuts)
    points, parts = math.prod(s.span for s in cuts), count(s.part for s in cuts)
    depth = points * parts * count(channels) if cuts else count(product.depth)
    step, weight = _step_cost(product, side, target)
    compute = rows * depth * vectors_out * step
    fetch = depth * outputs / max(target.lanes, 8) * weight * _BYTE_COST
    transforms = rows * points * (parts * vectors_in + vectors_out) if cuts else 0
    overlapped = max(compute, fetch) + min(compute, fetch) * _EXPOSED
    each = _TRANSFORM_COST[len(product.sliding)] if weight == 4 else _NARROW_TRANSFORM_COST
    return overlapped + transforms * each


class _CheapestPatch(SchedulePattern):
    def schedule(self, product: Product) -> None:
        found, origin = product.stage.contraction, product.stage.origin
        if not found or not found.sliding:
            return
        if why := product.winograd_obstacle():
            return self.remark(origin, Refusal(why))
        direct = max(_cost(found, None, self.target), 1)
        shares = {side: _cost(found, side, self.target) / direct for side in patches.sides(found)}
        cheapest = sorted(shares, key=shares.__getitem__)
        side = next(side for side in cheapest if not product.winograd_obstacle(side))
        if shares[side] > _WORTHWHILE:
            why = "its transforms and larger filter would cost more than they save"
            return self.remark(origin, Refusal(why))
        product.op.set(winograd=side)
        cost = f"an estimated {shares[side]:.0%} of the direct cost"
        self.remark(origin, Choice(f"patches of {side} results a side take {cost}"))


class ChooseWinograd(PatternPass):
    """Has convolutions use Winograd's algorithm, where the cost model says that it pays.

        fusion.stage [...] reduce arith.addf over [k0 < 64, k1 < 3, k2 < 3]
        -> fusion.stage [...] reduce arith.addf over [k0 < 64, k1 < 3, k2 < 3] winograd 4

    It changes rounding, and an infinity or NaN in the input spreads over its patch's results.
    `expand-winograd` carries it out.
    """

    name = "choose-winograd"
    takes = "fusion"
    patterns = (_CheapestPatch,)
