"""Index expressions against plain integers, at every point of a small grid."""

import gc
import itertools
import operator
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.parser import Parser

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.dialects import index_syntax, program
from fusewright.runtime import records
from fusewright.terms import term as T

NAMES = ("i", "j", "n")
I, J, N = map(sym.symbol, NAMES)  # noqa: E741
GRID = dict(zip(NAMES, np.array([*itertools.product(range(9), range(7), range(7))]).T))

# A pair is an expression, and its values on the grid as NumPy alone finds them.
leaves = st.sampled_from([(sym.symbol(name), GRID[name]) for name in NAMES])
numbers = st.integers(-6, 12).map(lambda number: (number, np.full_like(GRID["i"], number)))
divisors = st.one_of(
    st.sampled_from([1, 2, 3, 4, 6, 8]).map(lambda number: (number, number)),
    st.sampled_from([(N + 1, GRID["n"] + 1), (N * 2 + 2, GRID["n"] * 2 + 2)]),
)


def joined(functions, left, right):
    def apply(pair, a, b):
        return pair[0](a[0], b[0]), pair[1](a[1], b[1])

    return st.builds(apply, st.sampled_from(functions), left, right)


def grow(inner):
    sums = [(operator.add,) * 2, (operator.sub,) * 2]
    return st.one_of(
        joined(sums, inner, inner),
        joined([(operator.mul,) * 2], inner, numbers | leaves),
        joined([(sym.div, np.floor_divide), (sym.mod, np.mod)], inner, divisors),
        joined([(sym.minimum, np.minimum), (sym.maximum, np.maximum)], inner, inner),
    )


expressions = st.recursive(leaves | numbers, grow, max_leaves=6)
loops = st.fixed_dictionaries(
    {
        "i": st.sampled_from([1, 2, 4, 9, N, N + 1, sym.minimum(N, 4)]),
        "j": st.sampled_from([1, 3, 6, N, I + 1]),
    }
)
many = settings(max_examples=300)


def values(index):
    return np.broadcast_to(sym.evaluate(index, GRID), GRID["i"].shape)


def inside(extents):
    return np.all([GRID[name] < values(extent) for name, extent in extents.items()], axis=0)


@many
@given(expressions)
def test_building_an_expression_keeps_its_value(pair):
    index, expected = pair
    np.testing.assert_array_equal(values(index), expected)
    assert not sym.is_plainly_nonnegative(index) or expected.min() >= 0


@given(expressions)
def test_its_text_parses_back_to_the_same_values(pair):
    parsed = index_syntax.parse_index(Parser(program.new_context(), str(pair[0])))
    np.testing.assert_array_equal(values(parsed), pair[1])


@given(expressions, st.sampled_from([0, 5, J * 4, J * 2 + N + 1, sym.mod(I + J, 3)]))
def test_substituting_is_evaluating_in_two_steps(pair, new):
    expected = sym.evaluate(pair[0], GRID | {"i": values(new)})
    np.testing.assert_array_equal(values(sym.substitute(pair[0], {"i": new})), expected)


@given(expressions)
def test_a_coefficient_is_the_step(pair):
    step = sym.coefficient(pair[0], "i")
    grown = sym.evaluate(pair[0], GRID | {"i": GRID["i"] + 1}) - pair[1]
    assert step is None or np.array_equal(values(step), grown)


@many
@given(expressions, loops)
def test_simplifying_keeps_the_value_inside_the_loops(pair, extents):
    index, expected = pair
    here = inside(extents)
    np.testing.assert_array_equal(values(ranges.simplify(index, extents))[here], expected[here])


@many
@given(expressions, loops)
def test_bounds_and_proofs_hold(pair, extents):
    index, expected = pair
    here = inside(extents)
    for upper, holds in ((False, np.less_equal), (True, np.greater_equal)):
        if (end := ranges.bound(index, extents, upper)) is not None:
            assert sym.symbols(end).isdisjoint(extents)
            assert holds(values(end), expected)[here].all()
    assert not ranges.is_nonnegative(index, extents) or (expected[here] >= 0).all()


@given(st.lists(expressions, min_size=1, max_size=3), loops)
def test_a_simplified_guard_holds_at_the_same_points(pairs, extents):
    here = inside(extents)
    guard = ranges.simplify_guard([index for index, _ in pairs], extents)
    found = np.all([here, *(values(condition) >= 0 for condition in guard)], axis=0)
    np.testing.assert_array_equal(found, np.all([here, *(v >= 0 for _, v in pairs)], axis=0))


@pytest.mark.parametrize(
    ("index", "extents", "simple"),
    [
        ((I * 4 + J) // 4, {"j": 4}, I),
        ((I * 4 + J) % 4, {"j": 4}, J),
        ((I * N + J) // N, {"j": N}, I),
        (I // 4 * 4 + I % 4, {}, I),
        (sym.minimum(I, N), {"i": N}, I),
        ((I * 4 + J) // 4, {"j": 5}, I + J // 4),
    ],
)
def test_what_fusion_relies_on_is_simplified(index, extents, simple):
    assert ranges.simplify(index, extents) == simple


def test_what_tiling_relies_on_is_proven():
    assert ranges.is_nonnegative(N - 1 - (I * 8 + J), {"i": N // 8, "j": 8})
    assert not ranges.is_nonnegative(N - 1 - (I * 8 + J), {"i": sym.ceil_div(N, 8), "j": 8})
    assert ranges.bound(I * 3 - J, {"i": 4, "j": N}, upper=False) == 1 - N
    assert sym.coefficient(I * N + J // 2, "i") == N


def test_an_expression_survives_pickling_and_a_saved_model_s_records():
    index = sym.minimum(N // 8, I) * 3 + J
    for copy in (pickle.loads(pickle.dumps(index)), records.loads(records.dumps(index))):
        assert copy == index
        assert sym.substitute(copy, {"n": 80, "i": 11, "j": 1}) == 31
        assert [type(atom) for atom in sym.atoms(copy)] == [type(a) for a in sym.atoms(index)]


def test_forgotten_answers_keep_no_term_alive():
    term = T.read(T.Source(object(), dtypes.I64, (4,)), [I])
    index, watcher = T.lookup(term), weakref.ref(term)
    answer = ranges.simplify(sym.substitute(sym.minimum(J * 2, N) // 3, {"j": index}), {"i": 4})
    assert answer.has_data
    del term, index, answer
    sym.forget_data()
    gc.collect()
    assert watcher() is None


def test_a_numpy_integer_s_answer_is_not_given_for_a_python_one():
    sym.strides((3, np.int64(7919)))
    assert type(sym.strides((3, 7919))[0]) is int
