"""Moving a softmax's division past the matrix product that follows it in its kernel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL
from fusewright.dialects.attributes import source
from fusewright.dialects.fusion import KernelOp, Stage
from fusewright.terms import term as T
from fusewright.terms.axes import count
from fusewright.terms.contraction import Contraction
from fusewright.terms.term import Term
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.flow import kernel_of
from fusewright.transforms.passes import Pattern, PatternPass

# A kernel with a softmax has the largest score, the powers, their sum, and a stage that divides.
_FEWEST_STAGES = 4


class DivideAfterProduct(Pattern):
    """(e / sum(e)) @ v -> (e @ v) / sum(e), where e is exp(x - max). It changes rounding."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: KernelOp, rewriter: PatternRewriter) -> None:
        if len(op.stage_ops) < _FEWEST_STAGES:
            return
        kernel = kernel_of(op)
        stages = _with_reciprocals(_dividing_late(kernel.stages, op.results))
        if stages != kernel.stages:
            rewriter.replace(op, KernelOp.of(stages, [*map(source, op.results)], kernel.tile))


class DivideLate(PatternPass):
    """Moves a softmax's division past the matrix product that follows it in its kernel.

        %y = fusion.stage [i < 96, j < 8] reduce arith.addf over [k < 32] {
          ... %powers[i, k] / %total[i] * %v[k, j]
        }

    becomes

        %sums = fusion.stage [i < 96, j < 8] reduce arith.addf over [k < 32] {
          ... %powers[i, k] * %v[k, j]
        }
        %y = fusion.stage [i < 96, j < 8] {
          ... %sums[i, j] / %total[i]
        }

    Attention then divides its few results, and not all of its scores. It changes rounding.
    Where exporters set the weights of a row that sees no key to 0, its results are set to 0.
    Any other softmax divides once for each row, and multiplies its powers by that.
    """

    name = "divide-late"
    takes = "fusion"
    patterns = (DivideAfterProduct,)


def _dividing_late(stages: list[Stage], stored: Collection[Hashable]) -> list[Stage]:
    """The stages, with each product of a softmax dividing its sums in the place of its weights.

    A stage of weights that only the product reads, and that is not stored, goes away.
    """
    makers = {stage.result.key: stage for stage in stages}
    uses = Counter(read.source.key for stage in stages for read in stage.reads)
    for stage in makers.values():
        if (product := stage.contraction) and _pays(product):
            a, weights = product.a, _maker(product.a, makers)
            is_private = weights and uses[key := weights.result.key] == 1 and key not in stored
            if isinstance(a, T.Read) and weights and is_private:
                a = T.inline(a, weights.axes, weights.body, stage.extents)
            a, is_kept = _without_zeroing(a)
            depth = dict(product.depth)
            if _is_softmax(a, makers) and (a.args[1].symbols | is_kept.symbols).isdisjoint(depth):
                stages = [other for other in stages if other is not weights]
                place = stages.index(stage)
                parts = _divided(stage, a.args[0] * product.b, a.args[1], is_kept)
                stages[place : place + 1] = parts
    return stages


def _with_reciprocals(stages: list[Stage]) -> list[Stage]:
    """The stages, with each softmax multiplying by the reciprocal of its total.

    That total lies between 1 and the row's length, so its reciprocal is a normal number.
    """
    makers, result = {stage.result.key: stage for stage in stages}, []
    for stage in stages:
        if _is_softmax(stage.body, makers) and (total := _maker(stage.body.args[1], makers)):
            power, divisor = stage.body.args
            inverse = total.result._replace(key=object())
            value = 1 / T.read(total.result, access.own_index(total))
            result.append(Stage(inverse, total.axes, value, stage.origin))
            stage = replace(stage, body=power * T.read(inverse, divisor.indices))
        result.append(stage)
    return result


def _without_zeroing(weight: Term) -> tuple[Term, Term]:
    """A quotient that is set to 0 in rows that see no key, and in which rows it is kept."""
    if isinstance(weight, T.Select) and weight.args[1] is T.constant(0, weight.dtype):
        is_zeroed, _, quotient = weight.args
        if is_zeroed not in (quotient.differs(quotient), ~quotient.equals(quotient)):
            return quotient, ~is_zeroed
        if T.applies(quotient, "arith.divf"):
            # A softmax is NaN in all of a row or nowhere, and its total tells which.
            return quotient, quotient.args[1] > 0
    return weight, T.constant(True, BOOL)


def _pays(product: Contraction) -> bool:
    """Whether a row has fewer results than weights. An open number of weights counts as large."""
    depth = sym.product(axis.extent for axis in product.depth)
    return not isinstance(depth, int) or count(product.columns) < depth


def _maker(term: Term, makers: Mapping[Hashable, Stage]) -> Stage | None:
    return makers.get(term.source.key) if isinstance(term, T.Read) and not term.guard else None


def _is_softmax(weight: Term, makers: Mapping[Hashable, Stage]) -> bool:
    """Whether it is exp(x - max) / the sum of those.

    Such powers are at most 1, so a sum of them times v is about as far from overflow as v.
    """
    if not T.applies(weight, "arith.divf"):
        return False
    powers, total = (_maker(operand, makers) for operand in weight.args)
    if not (
        powers and total and total.combiner == "arith.addf" and T.applies(powers.body, "math.exp")
    ):
        return False
    summed = total.body.args[0]
    if not (isinstance(summed, T.Read) and _maker(summed, makers) is powers):
        return False
    shifted = T.inline(summed, powers.axes, powers.body.args[0], total.extents)
    return T.applies(shifted, "arith.subf") and _takes_off_largest(shifted, total, makers)


def _takes_off_largest(shifted: Term, total: Stage, makers: Mapping[Hashable, Stage]) -> bool:
    """Whether it is x - max(x), with the maximum of just the row that `total` sums."""
    x, shift = shifted.args
    largest = _maker(shift, makers)
    if not largest or largest.combiner != "arith.maximumf":
        return False
    if [k.extent for k in largest.reduced] != [k.extent for k in total.reduced]:
        return False
    at = {axis.name: i for axis, i in zip(largest.axes, shift.indices)}
    at |= {own.name: k.at for own, k in zip(largest.reduced, total.reduced)}
    is_steady = shift.symbols.isdisjoint(dict(total.reduced))
    return is_steady and T.substitute(largest.body.args[0], at, total.extents) is x


def _divided(stage: Stage, summand: Term, total: Term, is_kept: Term) -> list[Stage]:
    """A stage that sums and one that divides. A sum of no terms stays 0, and is not 0 / 0."""
    sums = stage.result._replace(key=object())
    quotient = T.read(sums, access.own_index(stage)) / total
    quotient = T.select(is_kept, quotient, 0)
    has_terms = T.holds([sym.product(axis.extent for axis in stage.reduced) - 1])
    return [
        replace(stage, result=sums, body=T.reduce("add", stage.reduced, summand)),
        Stage(stage.result, stage.axes, T.select(has_terms, quotient, 0), stage.origin),
    ]
