"""How Winograd's algorithm cuts a convolution into patches, and whether that pays."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.core.target import Target
from fusewright.dialects.fusion import Stage
from fusewright.lowering import packing, toom_cook
from fusewright.terms.contraction import Contraction, Window
from fusewright.terms.term import Axis, Term
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.flow import Kernel
from fusewright.transforms.passes import Refusal

# By the number of windows. Rounding errors grow with the span, and multiply over the windows.
_LONGEST_SPAN = {1: toom_cook.LONGEST_SPAN, 2: 6}
# Costs in vector multiply-adds, fitted on one Zen 3 core: of transforming one vector at one
# point of a patch, by the number of windows, and of fetching a byte of weights from memory.
_TRANSFORM_COST = {1: 8, 2: 11}
_BYTE_COST = 0.3
# The share of the shorter of computing and fetching that the longer does not hide.
_EXPOSED = 0.25
# Of the direct way's cost. A smaller gain is not worth the memory and the rounding.
_WORTHWHILE = 0.9
# What an open size of the model's input is taken to be, by the number of windows.
_OPEN_SIZE = {1: 1024, 2: 224}


@dataclass(frozen=True)
class Sweep:
    """Along one window, a patch of `span` inputs gives `side` results.

    A filter that is strided, or longer than a patch allows, is cut into parts. Each has patches
    of its own, as more channels would.
    """

    window: Window
    side: int
    span: int

    @property
    def taps(self) -> int:
        return self.span - self.side + 1

    @property
    def part(self) -> Axis:
        (name, taps), stride = self.window.tap, self.window.stride
        return Axis(name, stride * sym.ceil_div(taps, stride * self.taps))

    @property
    def patch(self) -> Axis:
        (name, extent), dilation = self.window.position, self.window.dilation
        if dilation == 1:
            return Axis(name, sym.ceil_div(extent, self.side))
        # Patches interleave. Of the last ones, only those that hold a result count.
        group = self.side * dilation
        return Axis(name, extent // group * dilation + sym.minimum(extent % group, dilation))

    def result_at(self, patch: Index, offset: Index) -> Index:
        dilation = self.window.dilation
        return (patch // dilation * self.side + offset) * dilation + patch % dilation

    def tap_at(self, offset: Index) -> Index:
        """The filter's own tap, at a place in the part."""
        part, stride = self.part.at if self.part.extent != 1 else 0, self.window.stride
        return (part // stride * self.taps + offset) * stride + part % stride


def sweeps(product: Contraction, side: int) -> list[Sweep]:
    """None of them, if no patch has that side."""
    found = product.sliding
    if not found or not 2 <= side < (longest := _LONGEST_SPAN[len(found)]):
        return []
    needed = (side - 1 + sym.ceil_div(w.tap.extent, w.stride) for w in found)
    spans = (min(sym.estimate((count + 1) // 2 * 2), longest) for count in needed)
    return [Sweep(window, side, span) for window, span in zip(found, spans)]


def rows(product: Contraction, cuts: list[Sweep]) -> list[Axis]:
    """The row axes, with those of the image counted in patches."""
    patches = {sweep.window.position: sweep.patch for sweep in cuts}
    return [patches.get(axis, axis) for axis in product.rows]


def typical_count(product: Contraction, cuts: list[Sweep]) -> int:
    """Of patches. An open batch is taken to be one."""
    image = sym.symbols(*(window.position.extent for window in product.sliding))
    count = sym.product(axis.extent for axis in rows(product, cuts))
    sizes = dict.fromkeys(sym.symbols(count), 1) | dict.fromkeys(
        image, _OPEN_SIZE[len(product.sliding)]
    )
    return sym.estimate(sym.substitute(count, sizes))


def channels(product: Contraction) -> list[Axis]:
    """The depth axes that are not transformed, with the longest last."""
    taps = [window.tap for window in product.sliding]
    others = (axis for axis in product.depth if axis not in taps)
    return sorted(others, key=lambda axis: access.count([axis]))


def swept(a: Term, product: Contraction) -> Term | None:
    """The input by its place in the padded image, if that is all that it depends on."""
    for window in product.sliding:
        if (found := packing.unslid(a, window)) is None:
            return None
        a = found[0]
    return a


def refusal(kernel: Kernel, products: dict[Stage, Contraction]) -> Refusal | None:
    stage, product = next(iter(products.items()))
    is_plain = product.sliding and channels(product) and swept(product.a, product)
    if not is_plain or product.a.dtype != dtypes.F32:
        return Refusal("it is no convolution of floats over several channels")
    if not packing.is_known(product.b, product.columns + product.depth):
        return Refusal("the filter is not a constant, so each run would have to transform it")
    axes = {axis for axis in stage.axes if axis.extent != 1}
    others = kernel.stages[1:]
    if (
        stage is not kernel.stages[0]
        or {axis.name for axis in axes} - set(kernel.tile)
        or any(
            other.reduced or {axis for axis in other.axes if axis.extent != 1} != axes
            for other in others
        )
    ):
        return Refusal("its kernel has more than a pointwise epilogue")
    return None


def best_side(product: Contraction, target: Target) -> int | Refusal:
    *outer, inner = channels(product)
    outputs, count = access.count(product.columns), len(product.sliding)
    # A partial vector costs as much as two whole ones.
    whole, rest = divmod(access.count([inner]), target.lanes)
    vectors_in = access.count(outer) * (whole + 2 * bool(rest))
    vectors_out = -(-outputs // target.lanes)

    def cost(cuts: list[Sweep]) -> float:
        patches = typical_count(product, cuts)
        points, parts = math.prod(s.span for s in cuts), access.count(s.part for s in cuts)
        depth = (
            points * parts * access.count([*outer, inner]) if cuts else access.count(product.depth)
        )
        compute, fetch = patches * depth * vectors_out, depth * outputs * 4 * _BYTE_COST
        transforms = patches * points * (parts * vectors_in + vectors_out) if cuts else 0
        return (
            max(compute, fetch)
            + min(compute, fetch) * _EXPOSED
            + transforms * _TRANSFORM_COST[count]
        )

    costs = {side: cost(sweeps(product, side)) for side in range(2, _LONGEST_SPAN[count])}
    best = min(costs, key=costs.__getitem__)
    if costs[best] > _WORTHWHILE * cost([]):
        return Refusal("its transforms and larger filter would cost more than they save")
    return best
