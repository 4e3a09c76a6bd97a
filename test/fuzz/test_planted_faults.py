"""The differential tester can fail: each of these wrong rewrites is caught by a random graph."""

import inspect
import textwrap
from dataclasses import replace
from types import CodeType
from typing import NamedTuple

import pytest

from fusewright.backends.c import arithmetic, values
from fusewright.lowering.tile_to_loop import products
from fusewright.terms import guards, pairs
from fusewright.transforms.fusion import access, joins
from fusewright.transforms.graph import casts, compression, convolutions, state
from fusewright.transforms.loop import memory, vectorize
from fusewright.transforms.tile import blocks, narrowing, sweeps
from support.fuzz.case import Case

# A change to the generator or the compiler can spoil a seed. The search then tries this many.
SEARCHED = 2000


class Plant(NamedTuple):
    """In `function`, the text `right` becomes `wrong`. The graph of `seed` catches that."""

    function: object
    right: str
    wrong: str
    seed: int
    backend: str = "interpreter"
    kind: str = "graphs"


PLANTS = {
    "a pad of ones folds into a convolution": Plant(
        convolutions.pad_then_conv.function, "value.array != 0 or ", "", 49
    ),
    "a cast through an integer is dropped": Plant(
        casts._holds,
        "return dtypes.limits(wide)[0] <= low and",
        "return wide.itemsize >= narrow.itemsize or",
        16,
    ),
    "weights that nearly fit a half are stored as one": Plant(
        compression.narrowed,
        "before.tobytes() == after.tobytes()",
        "np.allclose(before, after, 1e-3)",
        0,
    ),
    "a transpose becomes a view": Plant(
        access.keeps_order, " and T.address(read, stage.extents) == own", "", 10
    ),
    "a part that is also an output is joined in place": Plant(
        joins._refusal, " or not all(isinstance(x, ReadOp) for x in others)", "", 101
    ),
    "a guard that fails for one tap fails for all": Plant(
        guards.segments, "if holds or cut.exact:", "if True:", 10
    ),
    "a deep product forgets its first block": Plant(
        products._split_depth, "(part - 1,)", "(part - 2,)", 12, kind="dense"
    ),
    "a reduction takes in the lanes past its end": Plant(
        vectorize._vectorize_reduction, "if widener.guard:", "if False:", 119
    ),
    "a kernel writes over what it reads last": Plant(
        memory._find_neighbours, "other.last >= buffer.first", "other.last > buffer.last", 0
    ),
    "C loads a whole vector where the run broadcasts": Plant(
        values.ValuePrinter._load, " == 1) {name}", " <= 1) {name}", 9, "c"
    ),
    "C widens an unsigned scalar by its sign": Plant(
        arithmetic._scalar_cast, "{exact}{value}", "{value}", 107, "c"
    ),
    "pairs take off the surplus of other steps": Plant(
        pairs.surplus, "(0, 1)", "(0, 2)", 4, kind="dense"
    ),
    "a sweep forgets to rescale its sums": Plant(
        sweeps._Sweeper.write, "total * decay + part", "total + part", 7, kind="attention"
    ),
    "a stream writes over its first entries": Plant(
        state.KeepStateInPlace._place, "[past.shape[axis]]", "[0]", 0, kind="attention"
    ),
    "activations are rounded to seven bits": Plant(
        blocks._RoundRows._rounded, "1 / _MOST_STEPS", "2 / _MOST_STEPS", 1, kind="few_bits"
    ),
    "signed bytes are multiplied as unsigned ones": Plant(
        narrowing._offset_to_unsigned, "(I8, 128)", "(I8, 0)", 0, kind="integer_product"
    ),
}


def planted_code(plant):
    source = textwrap.dedent(inspect.getsource(plant.function))
    assert source.count(plant.right) == 1, "the function has changed; plant its fault anew"
    module = compile(source.replace(plant.right, plant.wrong), "<planted>", "exec")
    return next(code for code in module.co_consts if isinstance(code, CodeType))


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_fault_is_caught(name, monkeypatch):
    plant = PLANTS[name]
    seeds = range(plant.seed, plant.seed + SEARCHED)
    quickly = {"backends": (plant.backend,), "is_explained": False, "optimisation": 0}
    cases = (replace(Case.of_seed(seed, plant.kind), **quickly) for seed in seeds)
    with monkeypatch.context() as patch:
        patch.setattr(plant.function, "__code__", planted_code(plant))
        seed, caught = next(pair for pair in zip(seeds, cases) if pair[1].fault())
    print(f"seed {seed} catches it")
    assert not caught.fault()
