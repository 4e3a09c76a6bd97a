"""Where the guards in a term change, so that loops can be cut there and run without them.

The interior of a padded window then tests nothing, and each part of a concatenation reads only
its own operand.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.ranges import Extents, Guard
from fusewright.core.symbolic import Index
from fusewright.terms import primitives
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term


class Cut(NamedTuple):
    """A condition surely holds from `at` on if it `rises`, and otherwise below `at`.

    If it is `exact`, it fails on the other side. One that depends on a window's taps is not.
    """

    condition: Index
    at: Index
    rises: bool
    exact: bool


class Segment(NamedTuple):
    start: Index
    stop: Index
    # Whether each condition holds, for those that are the same all through it.
    known: dict[Index, bool]
    # Whether `known` has every condition that was cut.
    is_decided: bool


def _folds(*roots: Term) -> list[T.Reduce]:
    return [term for term in T.walk(*roots) if isinstance(term, T.Reduce)]


def outermost_folds(root: Term) -> set[T.Reduce]:
    folds = _folds(root)
    return {*folds} - {inner for fold in folds for inner in _folds(fold.body)}


def _conditions(*roots: Term) -> list[Index]:
    return list(dict.fromkeys(condition for term in T.walk(*roots) for condition in term.guard))


def _looks_up(index: Index) -> bool:
    return any(isinstance(atom, T.Lookup) for atom in sym.atoms(index))


def cuts(name: str, terms: Sequence[Term], loops: Collection[str]) -> Iterator[Cut]:
    """The places along one of the `loops` where a guard changes, whatever the others are."""
    taps = T.reduced_extents(*terms)
    for condition in _conditions(*terms):
        step = sym.coefficient(condition, name)
        if not isinstance(step, int) or step == 0:
            continue
        if (worst := ranges.bound(condition, taps, upper=False)) is None:
            continue
        rest = sym.substitute(worst, {name: 0})
        if sym.symbols(rest).isdisjoint(loops) and not _looks_up(rest):
            at = sym.ceil_div(-rest, step) if step > 0 else rest // -step + 1
            yield Cut(condition, at, step > 0, worst == condition)


def segments(start: Index, stop: Index, found: Sequence[Cut]) -> Iterator[Segment]:
    """The parts of a range between some cuts, in order. Some may be empty in the run."""
    points = sorted(dict.fromkeys(cut.at for cut in found), key=sym.estimate)
    for number in range(len(points) + 1):
        passed, ahead = points[:number], points[number : number + 1]
        known: dict[Index, bool] = {}
        for cut in found:
            is_below = any(ranges.is_nonnegative(cut.at - point) for point in ahead)
            if cut.at in passed or is_below:
                holds = cut.rises == (cut.at in passed)
                if holds or cut.exact:
                    known[cut.condition] = holds
        first, last = sym.maximum(start, *passed), sym.minimum(stop, *ahead)
        yield Segment(first, last, known, len(known) == len(found))


def assume(known: dict[Index, bool], term: Term) -> Term:
    """A term where some conditions are known to hold, or to fail."""

    def decide(_: Term, guard: Guard) -> Guard:
        if any(known.get(condition) is False for condition in guard):
            return ranges.NEVER
        return tuple(condition for condition in guard if condition not in known)

    return T.rewrite(term, guard=decide) if known else term


def in_lines(root: Term, name: str, line: Index, width: Index) -> Term:
    """Restrict a variable that runs through a whole image to one `line` of that image."""
    number = sym.symbol(other := sym.fresh_name("line", root.symbols))
    moved = T.substitute(root, {name: number * width + sym.symbol(name)}, {name: width})
    return T.substitute(moved, {other: line})


def limits(
    fold: T.Reduce, tap: Axis, steady: str | None, is_finite: Callable[[Term], bool]
) -> dict[Index, int]:
    """The conditions that bound one axis of a reduction, each with its step along that axis.

    A condition counts if the reduction adds nothing where it fails, and if it uses no other
    reduced axis. Those that use the variable `steady` are left out, since its values share one
    vector.
    """
    if _folds(fold.body):
        return {}
    others = {steady, *(axis.name for axis in fold.axes if axis != tap)}
    steps = {c: sym.coefficient(c, tap.name) for c in _conditions(fold.body) if not _looks_up(c)}
    return {
        condition: step
        for condition, step in steps.items()
        if isinstance(step, int) and step and others.isdisjoint(sym.symbols(condition))
        if _adds_nothing(assume({condition: False}, fold.body), fold, is_finite)
    }


def _adds_nothing(value: Term, fold: T.Reduce, is_finite: Callable[[Term], bool]) -> bool:
    """Whether a value is neutral in a reduction. Zero times a factor is, if that is finite."""
    neutral = primitives.neutral(fold.combiner, fold.dtype).view(fold.dtype)
    is_sum = fold.combiner in ("arith.addf", "arith.addi")
    factors = value.args if is_sum and T.applies(value, "arith.mulf", "arith.muli") else (value,)
    return (is_finite(value) or T.applies(value, "arith.muli")) and any(
        isinstance(factor, T.Constant) and factor.value == neutral for factor in factors
    )


def clamped(
    fold: T.Reduce, limits_of: Callable[[Axis], dict[Index, int]], extents: Extents
) -> Term:
    """A reduction over just the taps that are within their `limits`.

    Its extents then depend on the loops around it, so nothing may be substituted afterwards.
    """
    body, axes = fold.body, []
    for tap in fold.axes:
        found = limits_of(tap)
        gaps = [(sym.substitute(c, {tap.name: 0}), step) for c, step in found.items()]
        start = sym.maximum(0, *(sym.ceil_div(-gap, step) for gap, step in gaps if step > 0))
        stop = sym.minimum(tap.extent, *(gap // -step + 1 for gap, step in gaps if step < 0))
        start = ranges.simplify(start, extents)
        axes.append(Axis(tap.name, ranges.simplify(sym.maximum(stop - start, 0), extents)))
        if found:
            body = assume(dict.fromkeys(found, True), body)
            body = T.substitute(body, {tap.name: tap.at + start})
    return T.reduction(fold.combiner, axes, body)
