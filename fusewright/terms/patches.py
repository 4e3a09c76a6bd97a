"""How Winograd's algorithm cuts a convolution into patches."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Guess, Index
from fusewright.terms import toom_cook
from fusewright.terms.axes import count, size
from fusewright.terms.contraction import Contraction, Window, unslid
from fusewright.terms.term import Axis, Term

# The most inputs that a patch spans, by the number of windows. Rounding errors grow with the span,
# and multiply over the windows.
_LONGEST_SPAN = {1: toom_cook.LONGEST_SPAN, 2: 6}
# The results along each window of the smallest patch, whose transforms need no multiplications.
_SMALLEST_SIDE = 2
# What an open size of the model's input is taken to be, by the number of windows.
_OPEN_SIZE = {1: Guess.LENGTH, 2: Guess.IMAGE_SIDE}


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


def _longest_span(product: Contraction) -> int:
    is_exact = dtypes.is_integer(product.a.dtype)
    return toom_cook.LONGEST_EXACT_SPAN if is_exact else _LONGEST_SPAN[len(product.sliding)]


def sides(product: Contraction) -> range:
    """How many results a patch of a convolution may give along each window."""
    return range(_SMALLEST_SIDE, _longest_span(product))


def sweeps(product: Contraction, side: int) -> list[Sweep]:
    """How each window of a convolution is cut, if a patch gives `side` results along it."""
    found = product.sliding
    needed = (side - 1 + sym.ceil_div(w.tap.extent, w.stride) for w in found)
    spans = (min(sym.estimate((n + 1) // 2 * 2), _longest_span(product)) for n in needed)
    return [Sweep(window, side, span) for window, span in zip(found, spans)]


def least_share(product: Contraction) -> float:
    """The multiplications that the best patch needs, over those of the direct way."""
    return min(
        math.prod(
            sweep.span * count([sweep.part]) / (side * count([sweep.window.tap]))
            for sweep in sweeps(product, side)
        )
        for side in sides(product)
    )


def only_add(product: Contraction, side: int) -> bool:
    """Whether the transforms of the inputs and of the sums need no factors."""
    return all(sweep.span == 2 * _SMALLEST_SIDE for sweep in sweeps(product, side))


def rows(product: Contraction, cuts: list[Sweep]) -> list[Axis]:
    """The row axes, with those of the image counted in patches."""
    patches = {sweep.window.position: sweep.patch for sweep in cuts}
    return [patches.get(axis, axis) for axis in product.rows]


def typical_count(product: Contraction, cuts: list[Sweep]) -> int:
    """The typical number of patches. A symbolic batch size is taken to be 1."""
    image = sym.symbols(*(window.position.extent for window in product.sliding))
    total = size(rows(product, cuts))
    batch = dict.fromkeys(sym.symbols(total) - image, 1)
    return sym.estimate(sym.substitute(total, batch), _OPEN_SIZE[len(product.sliding)])


def channels(product: Contraction) -> list[Axis]:
    """The depth axes that are not transformed, with the longest last."""
    taps = [window.tap for window in product.sliding]
    others = (axis for axis in product.depth if axis not in taps)
    return sorted(others, key=lambda axis: count([axis]))


def swept(a: Term, product: Contraction) -> Term | None:
    """The input by its place in the padded image, if that is all that it depends on."""
    for window in product.sliding:
        if (found := unslid(a, window)) is None:
            return None
        a = found[0]
    return a
