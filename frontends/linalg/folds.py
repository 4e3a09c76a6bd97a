"""Reductions, as the graph's convolutions, poolings and matrix products where they are those.

Fusion would find them in any spelling. The graph's passes, which fold, merge and quantise their
weights, know them only as ops.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, DType
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.movement import PadOp
from fusewright.frontends.compositions.windows import Geometry, convolved, pooled
from fusewright.frontends.linalg.space import UNIT, Element, Scalar, Space, element, shape_of
from fusewright.terms.term import Axis, point


def neutral(kind: str, dtype: DType) -> float:
    """What "add", "mul", "max", "min" or "and" gives for no elements."""
    low, high = dtypes.limits(dtype)
    return {"add": 0, "mul": 1, "max": low, "min": high, "and": -1}[kind]


def fold(space: Space, kind: str, factors: Sequence[Scalar], kept: Sequence[Axis]) -> Scalar:
    """One value, or for "add" the product of two, folded along all axes but the `kept` ones."""
    reduced = [axis for axis in space.axes if axis not in kept and axis.extent != 1]
    is_spanning = all({*reduced} <= {*space.used(x)} for x in factors)
    found = None
    match factors if is_spanning else ():
        case [Element() as a, Element() as b] if a.tensor.dtype != BOOL:
            found = _convolution(space, a, b, reduced) or _convolution(space, b, a, reduced)
            found = found or (_product(space, a, b, kept, reduced) if reduced else None)
        case [Element() as x] if reduced and kind != "and":
            found = _pooling(space, kind, x, reduced)
    if found:
        return found
    first, *others = (space.over(x, space.axes) for x in factors)
    body = first * others[0] if others else first
    sizes = tuple(a.extent if a in reduced else size for a, size in zip(space.axes, body.shape))
    return space.scalar(body.broadcast(sizes).reduce(kind, map(space.axes.index, reduced)))


def _grouped(space: Space, x: Element, *groups: Sequence[Axis]) -> Tensor:
    """A tensor with one axis for each group."""
    tensor = space.over(x, [axis for group in groups for axis in group or [UNIT]])
    sizes = iter(tensor.shape)
    return tensor.reshape(sym.product(next(sizes) for _ in group or [UNIT]) for group in groups)


def _flat(axes: Sequence[Axis]) -> Index:
    return sym.flatten(point(axes), shape_of(axes))


def _product(
    space: Space, a: Element, b: Element, kept: Sequence[Axis], depth: Sequence[Axis]
) -> Element | None:
    if a.guard or b.guard or any(len(space.used(i)) > 1 for i in a.at + b.at):
        return None
    own = [
        [x for x in kept if x in space.used(p) and x not in space.used(q)]
        for p, q in ((a, b), (b, a))
    ]
    rows, columns = own
    if not rows and not columns:
        return None
    # The second operand has the result's last axis, unless that is a lone column.
    last = max(rows + columns, key=kept.index)
    if last in rows and (columns or kept[-1].extent != 1):
        a, b, rows, columns = b, a, columns, rows
    units = [axis for axis in kept if axis.extent == 1]
    n = (columns or units or [UNIT])[-1]
    m = (rows or [axis for axis in units if axis != n] or [UNIT])[-1]
    batch = [axis for axis in kept if axis not in (m, n)]
    # A matrix that all batches share keeps its two axes.
    shared = [] if not {*batch} & {*space.used(b)} else batch
    lhs = _grouped(space, a, *([axis] for axis in batch), [m], depth)
    rhs = _grouped(space, b, *([axis] for axis in shared), depth, [n])
    result = lhs @ rhs
    at = (0 if size == 1 else axis.at for axis, size in zip((*batch, m, n), result.shape))
    return element(result, tuple(at))


class _Window(NamedTuple):
    """An axis of a tensor that is read at `position * stride + tap * dilation`."""

    place: int
    position: Axis
    stride: int
    tap: Axis
    dilation: int


def _windows(space: Space, x: Element, reduced: Sequence[Axis], taken: set[Axis]) -> list[_Window]:
    """The windows of `x` whose positions are not `taken`, and whose axes index nothing else."""
    found = []
    for place, index in enumerate(x.at):
        axes = space.used(index)
        positions = [axis for axis in axes if axis not in reduced]
        taps = [axis for axis in axes if axis in reduced] or [UNIT]
        others = space.used(*x.at[:place], *x.at[place + 1 :])
        if len(positions) != 1 or len(taps) != 1 or positions[0] in taken or {*axes} & {*others}:
            continue
        (position,), (tap,) = positions, taps
        stride = sym.coefficient(index, position.name)
        dilation = 1 if tap is UNIT else sym.coefficient(index, tap.name)
        if isinstance(stride, int) and isinstance(dilation, int) and min(stride, dilation) > 0:
            is_exact = index == position.at * stride + point([tap])[0] * dilation
            found += [_Window(place, position, stride, tap, dilation)] * is_exact
    return found if not x.guard and all(isinstance(w.tap.extent, int) for w in found) else []


def _swept(
    space: Space, x: Element, windows: Sequence[_Window], filler: float, *leading: Sequence[Axis]
) -> tuple[Tensor, Geometry]:
    """The input of a window op, and its geometry, which takes in a pad with `filler`."""
    tensor, places = x.tensor, [window.place for window in windows]
    pads: Sequence[Index] = [0] * 2 * len(windows)
    if isinstance(pad := tensor.value.owner, PadOp):
        sides = pad.before.data, pad.after.data
        rest = (amount for side in sides for n, amount in enumerate(side) if n not in places)
        amounts = [side[place] for side in sides for place in places]
        fits = all(amount == 0 for amount in rest) and all(map(ranges.is_nonnegative, amounts))
        if fits and space.b.tensor(pad.value).array == filler:
            tensor, pads = space.b.tensor(pad.input), amounts
    spatial = {place: Axis(f"w{place}", tensor.shape[place]) for place in places}
    at = tuple(point([spatial[n]])[0] if n in spatial else i for n, i in enumerate(x.at))
    wider = Space(space.b, (*space.axes, *spatial.values()))
    image = _grouped(wider, Element(tensor, at), *leading, *([axis] for axis in spatial.values()))
    sizes, strides, dilations = zip(*((w.tap.extent, w.stride, w.dilation) for w in windows))
    return image, Geometry(sizes, strides, dilations, pads)


def _pooling(space: Space, kind: str, x: Element, reduced: Sequence[Axis]) -> Element | None:
    windows = [w for w in _windows(space, x, reduced, set()) if w.tap is not UNIT or w.stride > 1]
    if {window.tap for window in windows} - {UNIT} != {*reduced}:
        return None
    places = [window.place for window in windows]
    others = [[*space.used(i)] for n, i in enumerate(x.at) if n not in places]
    batch = [*dict.fromkeys(axis for axes in others[:1] for axis in axes)]
    channels = [*dict.fromkeys(a for axes in others[1:] for a in axes if a not in batch)]
    image, geometry = _swept(space, x, windows, neutral(kind, x.tensor.dtype), batch, channels)
    result = pooled(image, kind, geometry)
    return Element(result, (_flat(batch), _flat(channels), *(w.position.at for w in windows)))


def _convolution(space: Space, x: Element, w: Element, reduced: Sequence[Axis]) -> Element | None:
    in_x, in_w = space.used(x), space.used(w)
    found = _windows(space, x, reduced, {*in_w})
    windows = [v for v in found if v.place or v.tap is not UNIT]
    slides = any(v.tap is not UNIT or v.stride > 1 for v in windows)
    # A constant filter of one tap, on an image whose channels come first.
    is_pointwise = len(windows) > 1 and windows[-1].place == len(x.at) - 1
    if w.guard or not (slides or (is_pointwise and reduced and w.tensor.array is not None)):
        return None
    own = {axis for v in windows for axis in (v.position, v.tap)}
    rest = [axis for axis in space.axes if axis not in own]
    channels = [axis for axis in rest if axis in reduced]
    batch = [axis for axis in rest if axis in in_x and axis not in in_w]
    groups = [axis for axis in rest if axis in in_x and axis in in_w and axis not in reduced]
    filters = [axis for axis in rest if axis in in_w and axis not in in_x]
    if not isinstance(count := sym.product(shape_of(groups)), int) or count == 0:
        return None
    image, geometry = _swept(space, x, windows, 0, batch, groups + channels)
    weights = _grouped(space, w, groups + filters, channels, *([v.tap] for v in windows))
    result = convolved(image, weights, None, count, geometry)
    at = (_flat(batch), _flat(groups + filters), *(v.position.at for v in windows))
    return Element(result, at)
