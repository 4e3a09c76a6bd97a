"""Recognising a softmax whose powers are only summed, whichever ops spelled it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce

from xdsl.ir import SSAValue

from fusewright.core import dtypes
from fusewright.core.symbolic import Index
from fusewright.dialects import tile
from fusewright.dialects.products import reads_any
from fusewright.dialects.tile.kernels import step_of
from fusewright.dialects.tile.products import products_in
from fusewright.dialects.tile.tensors import is_local, readers, writers
from fusewright.terms import term as T
from fusewright.terms.axes import divisors, expressions
from fusewright.terms.term import Axis, Term
from fusewright.transforms.passes import Refusal

# A score that a mask takes this low has a power of zero, beside any that it leaves alone.
_HIDDEN = -1e30


def result_of(step: tile.StepOp) -> SSAValue:
    return step.stores[0].accessed


def value_of(step: tile.StepOp) -> Term:
    return step.writes()[0].value


def _sources(step: tile.StepOp) -> set[SSAValue]:
    return {op.tensor for op in step.walk() if isinstance(op, tile.ReadOp)}


@dataclass(frozen=True)
class Softmax:
    """The steps of `sum(exp(x - max(x)) * v)`, each with the axis on which it runs through keys."""

    scores: dict[tile.StepOp, Axis]
    largest: tile.StepOp
    powers: tile.StepOp
    sums: dict[tile.StepOp, Axis]

    @property
    def key(self) -> Axis:
        return T.reduced_axes(value_of(self.largest))[0]

    @property
    def keys(self) -> dict[tile.StepOp, Axis]:
        own = {self.largest: self.key, self.powers: self.powers.axes.data[0]}
        return self.scores | own | self.sums

    @property
    def width(self) -> int:
        """Keys that are whole register tiles of scores."""
        return math.lcm(*(x.width for x in self.scores if isinstance(x, tile.ProductOp)))

    def chunk_of(self, step: tile.StepOp) -> int | None:
        """How many keys lie together in the values that a step sums, if they lie in chunks."""
        found = (
            divisors(self.sums[step].name, expressions(value_of(step))) if step in self.sums else ()
        )
        return next((chunk for chunk in found if len(found) == 1 and chunk % self.width == 0), None)

    def later_steps(self) -> list[tile.StepOp]:
        """The phase's other steps that need its results."""
        found, made = [], {result_of(step) for step in self.keys}
        for step in self.largest.phase.steps:
            if step not in self.keys and not made.isdisjoint(_sources(step)):
                found.append(step)
                made.update(op.accessed for op in step.stores)
        return found

    def hidden(self) -> Term | None:
        """Whether a mask hides the score at `key`. It needs no value of the phase."""
        written, key = self.largest.phase.written, self.key
        stages = {result_of(x): x for x in self.scores if isinstance(x, tile.StageOp)}
        never = T.constant(False, dtypes.BOOL)

        def hides(x: Term) -> Term:
            if isinstance(x, T.Select) and not reads_any(x.args[0], written):
                return T.select(x.args[0], hides(x.args[1]), hides(x.args[2]))
            if not reads_any(x, written):
                return x <= _HIDDEN
            if isinstance(x, T.Read) and (stage := stages.get(x.source.key)):
                if stage.reductions:  # It is no mask, and would be computed twice.
                    return never
                return hides(T.substitute(value_of(stage), {self.scores[stage].name: key.at}))
            parts = x.args if T.applies(x, "arith.addf") else ()
            masks = [y for y in map(hides, parts) if key.name in y.symbols]
            return reduce(Term.__or__, masks) if masks else never

        found = hides(value_of(self.largest).args[0])
        is_plain = not any(isinstance(term, T.Checked) for term in T.walk(found))
        return found if key.name in found.symbols and is_plain else None


def _is_simple(step: tile.StepOp) -> bool:
    """Whether it alone writes all of one local, along one axis at most."""
    if len(stores := step.stores) != 1 or step.names_loops or not step.writes():
        return False
    is_own = is_local(result_of(step)) and len(writers(result_of(step))) == 1
    is_whole = len(step.axes.data) < 2 and stores[0].at == T.point(step.axes.data)
    return is_own and is_whole and not stores[0].guard


def _fold(step: tile.StepOp, combiner: str) -> T.Reduce | None:
    value = value_of(step)
    fits = isinstance(value, T.Reduce) and value.combiner == combiner and len(value.axes) == 1
    return value if fits and isinstance(value, T.Reduce) else None


def _powers(largest: tile.StepOp, fold: T.Reduce, steps: list[tile.StepOp]) -> tile.StepOp | None:
    """The stage of `exp(x - largest)`."""
    (key,), place = fold.axes, largest.writes()[0].place
    for step in steps:
        if step.axes.indices() == (key.extent,):
            x = T.substitute(fold.body, {key.name: step.axes.data[0].at})
            if value_of(step) is T.apply("math.exp", x - place):
                return step
    return None


def _linear_key(step: tile.StepOp, powers: SSAValue, keys: Index) -> Axis | None:
    """The axis along which a step sums the powers, or their multiples."""
    if not (fold := _fold(step, "arith.addf")) or fold.axes[0].extent != keys:
        return None
    own, *others = fold.body.args if T.applies(fold.body, "arith.mulf") else [fold.body]
    is_linear = isinstance(own, T.Read) and own.source.key is powers
    return fold.axes[0] if is_linear and not any(reads_any(x, [powers]) for x in others) else None


def find(phase: tile.PhaseOp) -> Softmax | Refusal | None:
    """The first softmax between two products, or why its keys cannot go by in blocks."""
    is_flat = all(isinstance(op, tile.LocalOp | tile.StepOp) for op in phase.body.ops)
    if phase.inner or phase.sizes or not is_flat or not products_in(phase):
        return None
    steps = [*filter(_is_simple, phase.steps)]
    for largest in (step for step in steps if not step.axes.data):
        fold = _fold(largest, "arith.maximumf")
        if fold and fold.dtype == dtypes.F32 and (powers := _powers(largest, fold, steps)):
            return _around(largest, powers, steps)
    return None


def _around(
    largest: tile.StepOp, powers: tile.StepOp, steps: list[tile.StepOp]
) -> Softmax | Refusal:
    keys, sums = powers.axes.data[0].extent, {}
    for step in dict.fromkeys(map(step_of, readers(result_of(powers)))):
        if step not in steps or not (key := _linear_key(step, result_of(powers), keys)):
            return Refusal("its powers are needed one by one, and not only in sums")
        sums[step] = key
    scores, needed = {}, _sources(largest)
    for step in reversed(steps):
        if result_of(step) in needed and step.axes.indices() == (keys,):
            scores[step] = step.axes.data[0]
            needed |= _sources(step)
    found = Softmax(dict(reversed(scores.items())), largest, powers, sums)
    axes = found.keys
    for read in (op for step in (*scores, powers) for op in readers(result_of(step))):
        if (step := step_of(read)) not in axes or read.at != (axes[step].at,) or read.guard:
            return Refusal("a score is needed apart from its own key")
    totals = {op.accessed for step in (*found.later_steps(), *sums) for op in step.stores}
    for step in axes:
        if _sources(step) & totals or (step is not powers and result_of(largest) in _sources(step)):
            return Refusal("one of its steps needs a value of the whole row")
    return found
