"""Measuring, splitting, merging and ordering the axes of an iteration space."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term


def size(axes: Iterable[Axis]) -> Index:
    """The number of points in an iteration space."""
    return sym.product(axis.extent for axis in axes)


def count(axes: Iterable[Axis]) -> int:
    """The typical number of points in an iteration space."""
    return sym.estimate(size(axes))


def live(axes: Iterable[Axis]) -> list[Axis]:
    """The axes that need a loop, which are all but those of extent 1."""
    return [axis for axis in axes if axis.extent != 1]


def offset(axes: Sequence[Axis]) -> Index:
    """The number of the point at hand, in row-major order."""
    return sym.flatten([axis.at for axis in axes], tuple(axis.extent for axis in axes))


def as_one(axes: Sequence[Axis], name: str) -> tuple[Axis, dict[str, Index]]:
    """One axis that runs over several in row-major order, and what each of those then is."""
    whole = Axis(name, size(axes))
    places = sym.unflatten(whole.at, tuple(axis.extent for axis in axes))
    return whole, {axis.name: place for axis, place in zip(axes, places)}


def expressions(*roots: Term) -> Iterator[Index]:
    """Every index and every condition in some terms."""
    for term in T.walk(*roots):
        yield from term.indices
        yield from term.guard


def divisors(name: str, indices: Iterable[Index]) -> set[int]:
    """The numbers by which some expressions divide a variable, alone or plus an offset."""
    return {
        atom.args[1]
        for atom in sym.atoms(*indices)
        if isinstance(atom, sym.Call) and atom.function in ("div", "mod")
        if isinstance(atom.args[1], int) and sym.coefficient(atom.args[0], name) == 1
    }


def split(
    axes: Sequence[Axis], indices: Collection[Index], taken: Collection[str]
) -> tuple[tuple[Axis, ...], dict[str, Index]] | None:
    """Split the first axis that `indices` divide by one of its factors, if there is one.

    It gives the new axes, and what the old one then is. The new name is not in `taken`.
    """
    for place, axis in enumerate(axes):
        found = divisors(axis.name, indices)
        factors = [n for n in found if sym.split_multiples(axis.extent, n)[1] == 0]
        if factor := axis.extent != 0 and max({*factors} - {axis.extent}, default=0):
            outer = Axis(axis.name, axis.extent // factor)
            inner = Axis(sym.fresh_name(axis.name[0], taken), factor)
            parts = (*axes[:place], outer, inner, *axes[place + 1 :])
            return parts, {axis.name: offset([outer, inner])}
    return None


def without_divisions(
    axes: Sequence[Axis], body: Term, taken: Iterable[str] = (), most_axes: float = math.inf
) -> tuple[Sequence[Axis], Term]:
    """The same elements in the same order, after every `split` that the body allows.

    x[k div 9, k mod 9] over k < 36 -> x[k, k0] over k < 4 and k0 < 9.
    """
    names = {*taken, *body.symbols, *dict(axes), *dict(T.reduced_axes(body))}
    while len(axes) < most_axes and (found := split(axes, [*expressions(body)], names)):
        axes, at = found
        body = T.substitute(body, at, dict(axes))
        names.update(dict(axes))
    return axes, body


def merged(
    axes: Sequence[Axis], indices: Collection[Index]
) -> tuple[tuple[Axis, ...], dict[str, Index]]:
    """Merge the neighbours that `indices` use only through their row-major offset.

    A run keeps the name of its last axis. It gives the new axes, and 0 for each that is gone.
    """
    kept: list[Axis] = []
    gone: dict[str, Index] = {}
    for before, axis in zip((None, *axes), axes):
        if before and all(_run_together(before, axis, index) for index in indices):
            gone[before.name] = 0
            axis = Axis(axis.name, kept.pop().extent * axis.extent)
        kept.append(axis)
    return tuple(kept), gone


def _run_together(outer: Axis, inner: Axis, index: Index) -> bool:
    step = sym.coefficient(index, inner.name)
    return step is not None and sym.coefficient(index, outer.name) == step * inner.extent


def step_along(read: T.Read, name: str, extents: dict[str, Index]) -> Index | None:
    """How far apart in memory a read's neighbours along an axis lie, if that is steady."""
    return sym.coefficient(T.address(read, extents), name)


def by_step(axes: Iterable[Axis], body: Term) -> list[Axis]:
    """The axes from the longest step to the shortest, in the first read that uses the most."""
    axes = list(axes)
    if not (reads := T.reads(body)):
        return axes
    lead = max(reads, key=lambda read: sum(axis.name in read.symbols for axis in axes))

    def step(axis: Axis) -> float:
        found = step_along(lead, axis.name, dict(axes))
        return abs(sym.estimate(found)) if found else math.inf

    return sorted(axes, key=step, reverse=True)
