"""Shortening a window's loops where it overlaps the padding, so that no tap tests anything."""

from __future__ import annotations

from collections.abc import Iterator

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.ranges import Extents
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.values import is_constant
from fusewright.lowering.segments import assume
from fusewright.terms import primitives
from fusewright.terms import term as T
from fusewright.terms.contraction import expressions
from fusewright.terms.term import Axis, Term


def clamped(root: Term, steady: str | None, extents: Extents) -> Term:
    """`root`, whose reductions leave out their padding, but for that along the variable `steady`.

    Their extents then depend on the loops around them, so nothing may be substituted afterwards.
    """

    def clamp(fold: Term) -> Term:
        if fold.op != "reduce":
            return fold
        (combiner, taps), body, axes = fold.data, fold.args[0], []
        for tap in taps:
            limits = {c: step for c, step in _limits(fold, tap) if steady not in sym.symbols(c)}
            gaps = [(sym.substitute(c, {tap.name: 0}), step) for c, step in limits.items()]
            start = sym.maximum(0, *(sym.ceil_div(-gap, step) for gap, step in gaps if step > 0))
            stop = sym.minimum(tap.extent, *(gap // -step + 1 for gap, step in gaps if step < 0))
            start = ranges.simplify(start, extents)
            axes.append(Axis(tap.name, ranges.simplify(sym.maximum(stop - start, 0), extents)))
            if limits:
                body = assume(dict.fromkeys(limits, True), body)
                body = T.substitute(body, {tap.name: tap.at + start})
        return T.reduction(combiner, axes, body)

    is_nested = any(_folds(*fold.args) for fold in _folds(root))
    return root if is_nested else T.rewrite(root, result=clamp)


def _folds(*roots: Term) -> list[Term]:
    return [term for term in T.walk(*roots) if term.op == "reduce"]


def _limits(fold: Term, tap: Axis) -> Iterator[tuple[Index, int]]:
    """The conditions on just this tap without which it adds nothing, and their steps along it."""
    others = {axis.name for axis in fold.data[1] if axis != tap}
    for condition in dict.fromkeys(c for term in T.walk(fold.args[0]) for c in term.guard):
        step = sym.coefficient(condition, tap.name)
        looks_up = any(isinstance(atom, T.Lookup) for atom in sym.atoms(condition))
        is_own = others.isdisjoint(sym.symbols(condition)) and not looks_up
        if isinstance(step, int) and step and is_own and _is_needed(condition, fold):
            yield condition, step


def _is_needed(condition: Index, fold: Term) -> bool:
    """Whether a tap adds nothing where a condition fails. Padding times a weight is zero."""
    value = assume({condition: False}, fold.args[0])
    neutral = primitives.neutral(fold.data[0], fold.dtype).view(fold.dtype)
    is_sum = fold.data[0] in ("arith.addf", "arith.addi")
    factors = value.args if is_sum and value.op in ("arith.mulf", "arith.muli") else (value,)
    # What the run computes may be infinite or NaN, and zero times that is NaN.
    is_known = all(is_constant(read.data.key) for read in T.reads(value))
    return (is_known or value.op == "arith.muli") and any(
        isinstance(factor, T.Constant) and factor.value == neutral for factor in factors
    )


def line_width(terms: list[Term], name: str) -> Index | None:
    """The width of the image whose rows a variable runs through, if windows slide along them."""
    calls = (x for x in sym.atoms(*expressions(*_folds(*terms))) if isinstance(x, sym.Call))
    remainders = (call.args for call in calls if call.function == "mod")
    return min((by for top, by in remainders if top == sym.symbol(name)), key=str, default=None)
