"""The standard domain's quantised ops, against ONNX Runtime or exact integer arithmetic."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import fusewright
from support.graphs import MICROSOFT, Net, assert_agree, run_onnxruntime
from support.quantised import check_within_a_step, integers, scales, weights, zeros

BYTES = (np.uint8, np.int8)


def test_quantise_and_back_per_tensor_per_axis_and_in_blocks():
    net = Net(opset=21)
    x, outputs = net.input((3, 10, 7)), []
    layouts = [
        ((), {}),
        ((1,), {}),
        ((10,), {}),
        ((7,), {"axis": -1}),
        ((3, 5, 7), {"axis": 1, "block_size": 2}),
        ((3, 10, 3), {"axis": 2, "block_size": 3}),
    ]
    for (shape, attributes), dtype in zip(layouts * 2, [np.uint8] * 6 + [np.int8, np.int16] * 3):
        scale, zero = scales(net, shape, 0.01), zeros(net, shape, dtype)
        q = net.QuantizeLinear(x, scale, zero, **attributes)
        outputs += [q, net.DequantizeLinear(q, scale, zero, **attributes)]
    q = net.QuantizeLinear(x, 0.01, zeros(net), **MICROSOFT)
    outputs += [net.QuantizeLinear(x, 0.01), q, net.DequantizeLinear(q, 0.5, **MICROSOFT)]
    net.check(*outputs, tolerance=0)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_four_bit_weights_in_blocks(dtype):
    net, limits = Net(opset=21), ml_dtypes.iinfo(dtype)
    values, zero = (
        net.constant(net.rng.integers(limits.min, limits.max + 1, (rows, 33)).astype(dtype))
        for rows in (47, 3)
    )
    w = net.DequantizeLinear(values, scales(net, (3, 33)), zero, axis=0, block_size=16)
    net.check(net.MatMul(net.input((2, 47)), w), backends=["interpreter"])


def test_ties_round_to_even_before_the_zero_point_and_infinities_saturate():
    net = Net()
    x = net.input(np.float32([0.5, 1.5, 2.5, -0.5, -1.5, 1e30, -1e30, np.inf, -np.inf]))
    model = net.model(y := net.QuantizeLinear(x, 1.0, net.constant(3, np.int8)))
    for backend in ("c", "interpreter"):
        found = fusewright.compile(model, backend=backend).run(net.feeds)[y]
        assert found.tolist() == [3, 5, 5, 3, 1, 127, -128, 127, -128]


def test_dynamic_ranges_always_hold_zero():
    net = Net()
    x = net.random(5, 37)
    cases = (x, np.abs(x) + 1, -np.abs(x) - 1, x * 0, x[0, 0])
    outputs = [y for x in cases for y in net.DynamicQuantizeLinear(net.input(x), outputs=3)]
    net.check(*outputs, tolerance=0)


def test_a_dynamic_product_takes_any_number_of_rows():
    net = Net()
    q, scale, zero = net.DynamicQuantizeLinear(x := net.input((1, 9), ["rows", 9]), outputs=3)
    model = net.model(net.MatMulInteger(q, weights(net, (9, 5)), zero), scale)
    compiled = fusewright.compile(model)
    for rows in (1, 13):
        feeds = {x: net.random(rows, 9)}
        assert_agree(compiled.run(feeds), run_onnxruntime(model, feeds), tolerance=0)
    sums, scale = compiled.run({x: net.random(0, 9)}).values()
    assert (sums.shape, scale) == ((0, 5), 1)


def test_integer_products_with_zero_points():
    net, outputs = Net(), []
    shapes = [((5, 70), (70, 33)), ((2, 3, 9), (2, 9, 4)), ((9,), (9, 4)), ((4, 9), (9,))]
    for (left, right), dtype in itertools.product(shapes, BYTES):
        a, b = net.input(integers(net, left)), weights(net, right, dtype)
        columns = right[-1:] if len(right) == 2 else ()
        outputs.append(net.MatMulInteger(a, b, zeros(net), zeros(net, columns, dtype)))
    net.check(*outputs)


def test_a_zero_point_for_each_row():
    net = Net()
    a, b, zero = integers(net, (4, 4)), integers(net, (4, 5)), integers(net, (4,))
    y = net.MatMulInteger(net.input(a), net.constant(b), net.input(zero))
    found = fusewright.compile(net.model(y), backend="interpreter").run(net.feeds)[y]
    np.testing.assert_array_equal(found, (a.astype(int) - zero[:, None]) @ b.astype(int))


@pytest.mark.parametrize("target", ["native", "x86-64-v3", "generic"])
def test_neighbouring_products_do_not_saturate(target):
    """Two products of 255 and 127 overflow the 16 bits that some instructions add them in."""
    if target == "x86-64-v3" and not np._core._multiarray_umath.__cpu_features__.get("AVX2"):
        pytest.skip("this CPU lacks AVX2")
    net, expected = Net(), {}
    for left, right in itertools.product(BYTES, BYTES):
        a, b = integers(net, (7, 131), left), integers(net, (131, 35), right)
        ends, others = np.iinfo(left), np.iinfo(right)
        a[0], a[1], b[:, 0], b[:, 1] = ends.max, ends.min, others.max, others.min
        x = net.input(a)
        expected[net.MatMulInteger(x, net.constant(b))] = a.astype(int) @ b.astype(int)
        zero_points = net.input(left(ends.min)), net.constant(others.max, right)
        widest = (a.astype(int) - ends.min) @ (b.astype(int) - others.max)
        expected[net.MatMulInteger(x, net.input(b), *zero_points)] = widest
    found = fusewright.compile(net.model(*expected), target=target).run(net.feeds)
    for name, wanted in expected.items():
        np.testing.assert_array_equal(found[name], wanted, name)


WINDOWS = [
    ((20, 6, 3, 3), {"pads": [1, 2, 1, 0]}),
    ((6, 1, 3, 3), {"group": 6, "strides": [2, 1], "auto_pad": "SAME_UPPER"}),
    ((4, 3, 2, 3), {"group": 2, "dilations": [2, 1]}),
    ((17, 6, 1, 1), {}),
]


def test_integer_convolutions_pad_with_the_zero_point():
    net = Net()
    x, zero = net.input(integers(net, (2, 6, 9, 8))), net.input(np.uint8(77))
    outputs = [
        net.ConvInteger(x, weights(net, shape, np.uint8), zero, zeros(net), **attributes)
        for shape, attributes in WINDOWS
    ]
    net.check(*outputs)


def test_qlinear_products():
    net, outputs = Net(opset=21), []
    x = net.input(integers(net, (2, 6, 9, 8))), scales(net), zeros(net)
    result = scales(net, around=0.2), zeros(net)
    for shape, attributes in WINDOWS:
        w = weights(net, shape), scales(net, shape[:1]), net.constant([0] * shape[0], np.int8)
        bias = net.constant(net.rng.integers(-9000, 9000, shape[0]), np.int32)
        outputs.append(net.QLinearConv(*x, *w, *result, bias, **attributes))
    for each in ((), (11,)):
        w = weights(net, (8, 11)), scales(net, each), zeros(net, each, np.int8)
        outputs.append(net.QLinearMatMul(*x, *w, *result))
    check_within_a_step(net, *outputs)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda net, x: net.QuantizeLinear(x, scales(net, (3,))), "one scale and zero point, or 4"),
        (lambda net, x: net.QuantizeLinear(x, scales(net, (2, 3)), block_size=2), r"\[2, 2\]"),
        (lambda net, x: net.QuantizeLinear(x, scales(net, (2, 2)), block_size=-2), "block_size"),
    ],
)
def test_scales_that_do_not_fit_name_the_node(build, message):
    net = Net(opset=21)
    with pytest.raises(fusewright.Error, match=f"quantizelinear0.*{message}"):
        fusewright.compile(net.model(build(net, net.input((2, 4)))), backend="interpreter")
