"""Evaluating reads through strided views gives what gathering their elements gives."""

import numpy as np
import pytest

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.terms import term as T
from fusewright.terms import views
from fusewright.terms.evaluate import evaluate

P, K, C = AXES = T.Axis("p", 7), T.Axis("k", 90), T.Axis("c", 16)
COLUMN = P.at * 16 + C.at
# The shape of a tensor, the indices at which it is read, and whether a view can serve.
READS = {
    "panels": ((112, 90), (COLUMN, K.at), True),
    "a last panel that is padded": ((100, 90), (COLUMN, K.at), True),
    "a flattened filter": ((112, 10, 3, 3), (COLUMN, K.at // 9, K.at // 3 % 3, K.at % 3), True),
    "backwards": ((90, 112), (89 - K.at, 111 - COLUMN), True),
    "windows over both ends": ((7, 100), (P.at, K.at + C.at - 3), True),
    "wholly outside": ((7, 100), (P.at - 9, K.at + C.at), True),
    "a stride that is a size": ((10080,), (COLUMN * sym.symbol("n") + K.at,), True),
    "a division that leaves a rest": ((112, 23), (COLUMN, K.at // 4), False),
    "a product of axes": ((90, 91), (K.at, P.at * C.at), False),
}


@pytest.mark.parametrize("dtype", ["f32", "u8", "bf16"])
@pytest.mark.parametrize("name", READS)
def test_reading(name, dtype, monkeypatch):
    shape, indices, is_viewed = READS[name]
    array = np.random.default_rng(0).integers(1, 250, shape).astype(dtypes.BY_NAME[dtype])
    guard = [end for pair in zip(indices, shape) for end in ranges.within(*pair)]
    read = T.read(T.Source("x", array.dtype, shape), indices, guard)
    strided, found = views.strided, []
    monkeypatch.setattr(
        views, "strided", lambda *a, **k: found.append(strided(*a, **k)) or found[-1]
    )
    result = evaluate(read, AXES, lambda _: array, {"n": 90})
    assert [view is not None for view in found] == [is_viewed]

    grid = {"n": 90, **dict(zip("pkc", np.indices((7, 90, 16))))}
    at = [sym.evaluate(index, grid) for index in indices]
    inside = np.all([(i >= 0) & (i < size) for i, size in zip(at, shape)], axis=0)
    expected = np.zeros(inside.shape, array.dtype)
    expected[inside] = array[tuple(i[inside] for i in at)]
    np.testing.assert_array_equal(result, expected, strict=True)


def test_a_product_of_views_in_several_chunks():
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 700, 700), np.int32)
    row, column, k = T.Axis("i", 700), T.Axis("j", 700), T.Axis("k", 20)
    left = T.read(T.Source(0, a.dtype, a.shape), (row.at, k.at * 2))
    right = T.read(T.Source(1, b.dtype, b.shape), (column.at, k.at + 1))
    result = evaluate(T.reduce("add", [k], left * right), (row, column), lambda x: (a, b)[x.key])
    np.testing.assert_array_equal(result, a[:, :40:2] @ b[:, 1:21].T)


def test_a_transpose_and_sums_of_squares_in_several_chunks():
    x = np.random.default_rng(0).integers(-9, 9, (900, 400)).astype(np.float64)
    row, column = T.Axis("i", 900), T.Axis("j", 400)
    read = T.read(T.Source(0, x.dtype, x.shape), (row.at, column.at))
    np.testing.assert_array_equal(evaluate(read, (column, row), lambda _: x), x.T)
    for axis, (summed, kept) in enumerate([(row, column), (column, row)]):
        result = evaluate(T.reduce("add", [summed], read * read), [kept], lambda _: x)
        np.testing.assert_array_equal(result, (x * x).sum(axis))
