"""The memory of a run's outputs: that which `out` gives, and that which is reused."""

import numpy as np
import pytest

import fusewright
from support.graphs import Net

LARGE = 1 << 16


@pytest.fixture(scope="module", params=["c", "interpreter"])
def model(request):
    net = Net()
    x = net.input((2,), ["n"], name="x")
    backwards = net.Slice(x, [-1], [-(2**40)], [0], [-1])
    source = net.model(backwards, net.Neg(x), net.NonZero(net.Slice(x, [0], [9])))
    return fusewright.compile(source, backend=request.param)


def names(model):
    return [port.name for port in model.outputs]


def numbers(count, start=1):
    return np.arange(start, start + count, dtype=np.float32)


def test_a_dropped_output_is_reused_and_one_with_a_view_is_not(model):
    name = names(model)[1]
    first = model.run({"x": numbers(LARGE)})[name]
    address, view = first.ctypes.data, memoryview(first[5:9])
    del first
    later = [model.run({"x": numbers(LARGE, n)})[name] for n in range(2, 6)]
    assert view.tolist() == [-6, -7, -8, -9]
    assert [x[0] for x in later] == [-2, -3, -4, -5]
    del view
    again = model.run({"x": numbers(LARGE + 3)})[name]
    assert again.ctypes.data == address
    np.testing.assert_array_equal(again, -numbers(LARGE + 3))


def test_out_takes_any_output_in_any_layout(model):
    arrays = np.empty(4, np.float32), np.empty(8, np.float32)[::2], np.empty((1, 4), np.int64)
    found = model.run({"x": numbers(4)}, out=dict(zip(names(model), arrays)))
    assert all(a is b for a, b in zip(found.values(), arrays, strict=True))
    assert [x.tolist() for x in arrays] == [[4, 3, 2, 1], [-1, -2, -3, -4], [[0, 1, 2, 3]]]


def test_out_may_be_an_input(model):
    x = numbers(LARGE)
    found = model.run({"x": x}, out={names(model)[0]: x})
    np.testing.assert_array_equal(x, numbers(LARGE)[::-1])
    np.testing.assert_array_equal(found[names(model)[1]], -numbers(LARGE))


def test_mistakes_in_out_are_named(model):
    first, second, third = names(model)
    good = np.zeros(4, np.float32)
    for out, message in (
        ([good], "must be a dict"),
        ({"z": good}, "names 'z'"),
        ({first: [0.0] * 4}, "must be a NumPy array"),
        ({first: np.broadcast_to(good, 4)}, "can be written"),
        ({first: np.zeros(4)}, "holds float64"),
        ({first: good[:3]}, r"shape \[3\], and the output \[4\]"),
        ({third: np.zeros((1, 3), np.int64)}, r"shape \[1, 3\], and the output \[1, 4\]"),
        ({first: good, second: good[::-1]}, "shares its memory"),
    ):
        with pytest.raises(fusewright.Error, match=message):
            model.run({"x": numbers(4)}, out=out)
    assert not good.any()


def test_a_broadcast_array_is_no_place_for_an_output():
    net = Net()
    model = fusewright.compile(net.model(y := net.Relu(net.input((3, 4)))), backend="interpreter")
    rows = np.lib.stride_tricks.as_strided(np.zeros(4, np.float32), (3, 4), (0, 4))
    with pytest.raises(fusewright.Error, match="is broadcast"):
        model.run(net.feeds, out={y: rows})
