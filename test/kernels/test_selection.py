"""Picking and placing by data: TopK in each of its ways, NonZero, and scatters in place."""

import numpy as np
import pytest

import fusewright
from support.graphs import Net, assert_agree


def lists(dtype, size):
    """Random ones with ties, sorted ones, equal ones, and ones with the ends of the type."""
    rng = np.random.default_rng(size)
    rows = np.stack([rng.integers(0, 99, size), np.arange(size), -np.arange(size), np.ones(size)])
    if np.dtype(dtype).kind == "f":
        ends = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, -1e-45]
    else:
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0]
    return np.vstack([rows.astype(int).astype(dtype), rng.choice(np.array(ends, dtype), size)])


def first(rows, count, largest):
    """NaN is the largest value, and of equal ones the earlier comes first."""
    ranks = np.stack([np.unique(row, return_inverse=True)[1] for row in rows])
    return np.argsort(-ranks if largest else ranks, kind="stable")[:, :count]


@pytest.mark.parametrize(
    ("dtype", "largest", "backend"),
    [
        (np.float32, 1, "c"),
        (np.float32, 0, "interpreter"),
        (np.float64, 0, "c"),
        (np.uint32, 1, "c"),
        (np.int64, 1, "c"),
    ],
)
def test_any_count_of_any_list(dtype, largest, backend):
    net = Net()
    x, k = net.input(lists(dtype, 9), ["lists", "items"]), net.input(np.array([1]))
    _, places = net.TopK(x, k, largest=largest, outputs=2)
    model = fusewright.compile(net.model(places), backend=backend)
    sizes = [(1, 1), (9, 0), (70, 3), (261, 5), (140, 130)]
    for size, count in sizes + [(256, 16), (5003, 129), (5003, 5003)] * (backend == "c"):
        rows = lists(dtype, size)
        found = model.run({x: rows, k: np.array([count])})
        assert_agree(found, {places: first(rows, count, largest)})


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_the_true_places_of_a_mask(share):
    net = Net()
    net.check(net.NonZero(net.input(net.rng.random((3, 71)) < share)))


def test_a_scatter_overwrites_only_what_is_its_own():
    net = Net()
    x, rows, new = net.input((6, 5)), net.input(np.array([[4], [0]])), net.input((2, 5))
    shared = net.Tanh(x)
    chain = net.ScatterND(net.ScatterND(net.Neg(x), rows, new), rows, new, reduction="add")
    outputs = chain, net.ScatterND(x, rows, new), net.ScatterND(shared, rows, new), net.Abs(shared)
    outcome = net.check(*outputs).report.passes["scatter-in-place"]
    assert 2 <= outcome.applied < outcome.matched
