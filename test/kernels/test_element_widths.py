"""Vectors of each width of element compute what the interpreter does."""

import numpy as np
import pytest
from onnx import helper

import fusewright
from support.graphs import Net, assert_agree


def check(net, outputs, tolerance=0):
    model = net.model(*outputs)
    with np.errstate(all="ignore"):
        expected = fusewright.compile(model, backend="interpreter").run(net.feeds)
    assert_agree(fusewright.compile(model).run(net.feeds), expected, tolerance)


def integers(net, dtype, count=141):
    ends = np.iinfo(dtype)
    values = net.rng.integers(ends.min, ends.max, count, dtype, endpoint=True)
    values[::3] = net.rng.choice(np.array([ends.min, ends.max, ~dtype(0), 1, 7], dtype), count // 3)
    return net.input(values)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.uint64])
def test_integers(dtype):
    net = Net(21)
    a, b, mask = integers(net, dtype), integers(net, dtype), net.input(net.rng.random(141) < 0.5)
    divisor, less = net.BitwiseOr(b, dtype(1)), net.Less(a, b)
    outputs = [net.Where(net.And(net.Not(less), mask), net.Mul(a, b), net.Max(a, b)), less]
    outputs += [net.Div(a, divisor), net.Mod(a, divisor), net.ReduceMin(a)]
    if np.dtype(dtype).kind == "u":
        bits = net.Mod(b, dtype(70))
        outputs += [net.BitShift(a, bits, direction=way) for way in ("LEFT", "RIGHT")]
    # Apart, the loops of bytes alone fill whole registers.
    check(net, outputs[:2])
    check(net, outputs[2:])


def test_casts_to_and_from_eight_bytes():
    net, outputs = Net(21), []
    floats = np.resize([0.5, -1.5, 2.0**31, -(2.0**31) - 0.5, 3e9, -1e19, np.nan, np.inf, 99.9], 21)
    sources = [net.input(floats.astype(dtype)) for dtype in (np.float32, np.float64)]
    sources += [integers(net, dtype, 21) for dtype in (np.int8, np.int32, np.uint32, np.int64)]
    for target in (np.int16, np.int32, np.int64, np.float32, np.float64):
        to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
        outputs += [net.Cast(x, to=to) for x in sources]
    check(net, outputs)


def test_products_of_eight_bytes():
    net = Net()
    wide = (net.input(net.random(*shape).astype(np.float64)) for shape in ((13, 9), (9, 37)))
    whole = (net.input(net.rng.integers(-(2**40), 2**40, shape)) for shape in ((7, 5), (5, 19)))
    check(net, [net.MatMul(*wide), net.MatMul(*whole)], 1e-15)


@pytest.mark.parametrize("step", [2, 3, 4])
def test_lanes_that_lie_a_few_elements_apart(step):
    net = Net()
    pixels, planes = net.input((2, 43, step)), net.input((2, step, 43))
    net.check(*(net.Transpose(net.Neg(x), perm=[0, 2, 1]) for x in (pixels, planes)))
