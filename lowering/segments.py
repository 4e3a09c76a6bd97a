"""Cutting a loop where guards change, so that its parts run without them.

The interior of a padded window then tests nothing, and each part of a concatenation reads only
its own operand.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index
from fusewright.terms import term as T
from fusewright.terms.term import Term


class _Cut(NamedTuple):
    """A condition surely holds from `at` on if it `rises`, and otherwise below `at`.

    If it is `exact`, it fails on the other side.
    """

    condition: Index
    at: Index
    rises: bool
    exact: bool


class Segment(NamedTuple):
    start: Index
    stop: Index
    # Rewrites a term with what is known in this segment.
    assume: Callable[[Term], Term]
    # Whether every guard on the axis is known here.
    is_decided: bool


def _cuts(name: str, terms: Iterable[Term], loop_variables: Collection[str]) -> Iterator[_Cut]:
    every = list(T.walk(*terms))
    taps = (k for term in every if term.op == "reduce" for k in term.data[1])
    folded = {k.name: k.extent for k in taps if k.name not in loop_variables}
    for condition in dict.fromkeys(condition for term in every for condition in term.guard):
        step = sym.coefficient(condition, name)
        worst = ranges.bound(condition, folded, upper=False)
        if not isinstance(step, int) or step == 0 or worst is None:
            continue
        rest = sym.substitute(worst, {name: 0})
        looks_up = any(isinstance(atom, T.Lookup) for atom in sym.atoms(rest))
        if sym.symbols(rest).isdisjoint(loop_variables) and not looks_up:
            at = sym.ceil_div(-rest, step) if step > 0 else rest // -step + 1
            yield _Cut(condition, at, step > 0, worst == condition)


def assume(known: dict[Index, bool], term: Term) -> Term:
    """A term where some conditions are known to hold, or to fail."""

    def decide(_: Term, guard: Guard) -> Guard:
        if any(known.get(condition) is False for condition in guard):
            return ranges.NEVER
        return tuple(condition for condition in guard if condition not in known)

    return T.rewrite(term, guard=decide) if known else term


def segments(
    name: str, start: Index, stop: Index, terms: Iterable[Term], loop_variables: Collection[str]
) -> Iterator[Segment]:
    """The parts of the range of the variable `name`, in order. Some may be empty in the run."""
    cuts = list(_cuts(name, terms, loop_variables))
    points = sorted(dict.fromkeys(cut.at for cut in cuts), key=sym.estimate)
    for number in range(len(points) + 1):
        passed, ahead = points[:number], points[number : number + 1]
        known: dict[Index, bool] = {}
        for cut in cuts:
            is_below = any(ranges.is_nonnegative(cut.at - point) for point in ahead)
            if cut.at in passed or is_below:
                holds = cut.rises == (cut.at in passed)
                if holds or cut.exact:
                    known[cut.condition] = holds
        first, last = sym.maximum(start, *passed), sym.minimum(stop, *ahead)
        yield Segment(first, last, partial(assume, known), len(known) == len(cuts))
