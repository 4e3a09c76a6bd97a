"""Moving a softmax's division past the matrix product that follows it in its kernel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

from xdsl.dialects.func import FuncOp

from fusewright.core import symbolic as sym
from fusewright.dialects.fusion import Stage
from fusewright.terms import term as T
from fusewright.terms.contraction import Contraction
from fusewright.terms.term import Term
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.flow import Flow, Kernel, blocks
from fusewright.transforms.passes import FunctionPass


@dataclass(frozen=True)
class DivideLate(FunctionPass):
    """(e / sum(e)) @ v -> (e @ v) / sum(e), where e is exp(x - max). It changes rounding.

    Attention then divides its few results, and not all of its scores.
    """

    name = "divide-late"
    takes = "fusion"

    def run(self, function: FuncOp) -> None:
        for flow in map(Flow.read, blocks(function)):
            stages = [stage for kernel in flow.kernels for stage in kernel.stages]
            uses = Counter(read.source.key for stage in stages for read in T.reads(stage.body))
            private = {key for key, count in uses.items() if count == 1} - flow.pinned
            if sum(_divide_late(kernel, private) for kernel in flow.kernels):
                flow.write()


def _divide_late(kernel: Kernel, private: set[Hashable]) -> bool:
    """Whether anything changed. `private` are the tensors that only one read uses."""
    before = kernel.stages
    makers = {stage.result.key: stage for stage in before}
    for stage in before:
        if (product := access.contraction_of(stage)) and _pays(product):
            a, weights = product.a, _maker(product.a, makers)
            if isinstance(a, T.Read) and weights and weights.result.key in private:
                a = T.inline(a, weights.axes, weights.body, stage.extents)
            if _is_softmax(a, makers) and a.args[1].symbols.isdisjoint(dict(product.depth)):
                kept = [other for other in kernel.stages if other is not weights]
                place = kept.index(stage)
                kept[place : place + 1] = _divided(stage, a.args[0] * product.b, a.args[1])
                kernel.stages = kept
    return kernel.stages is not before


def _pays(product: Contraction) -> bool:
    """Whether a row has fewer results than weights. An open number of weights counts as large."""
    depth = sym.product(axis.extent for axis in product.depth)
    return not isinstance(depth, int) or access.count(product.columns) < depth


def _maker(term: Term, makers: Mapping[Hashable, Stage]) -> Stage | None:
    return makers.get(term.source.key) if isinstance(term, T.Read) and not term.guard else None


def _is_softmax(weight: Term, makers: Mapping[Hashable, Stage]) -> bool:
    """Its powers are at most 1, so a sum of them times v is about as far from overflow as v."""
    if not T.applies(weight, "arith.divf"):
        return False
    powers, total = (_maker(operand, makers) for operand in weight.args)
    if not (
        powers and total and total.combiner == "arith.addf" and T.applies(powers.body, "math.exp")
    ):
        return False
    shifted = powers.body.args[0]
    largest = _maker(shifted.args[1], makers) if T.applies(shifted, "arith.subf") else None
    is_own_sum = total.combiner == "arith.addf" and _maker(total.body.args[0], makers) is powers
    return is_own_sum and largest is not None and largest.combiner == "arith.maximumf"


def _divided(stage: Stage, summand: Term, total: Term) -> list[Stage]:
    """A sum of no terms stays 0, and does not become 0 / 0."""
    sums = stage.result._replace(key=object())
    quotient = T.read(sums, access.own_index(stage)) / total
    has_terms = T.holds([sym.product(axis.extent for axis in stage.reduced) - 1])
    return [
        replace(stage, result=sums, body=T.reduce("add", stage.reduced, summand)),
        Stage(stage.result, stage.axes, T.select(has_terms, quotient, 0), stage.origin),
    ]
