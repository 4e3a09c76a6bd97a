"""Models on which a careless rewrite gives a wrong value."""

import numpy as np
from onnx import TensorProto

import fusewright
from support.graphs import INTERPRETED, Net, run_onnxruntime
from support.lowering import ir_of

F32 = TensorProto.FLOAT


def check(net, *outputs):
    return net.check(*outputs, backends=["interpreter"]).report.passes


def check_exactly(net, *outputs):
    model = net.model(*outputs)
    found = fusewright.compile(model, backend="interpreter").run(net.feeds)
    for name, expected in run_onnxruntime(model, net.feeds).items():
        np.testing.assert_array_equal(found[name], expected, strict=True)
        zeros = expected == 0
        np.testing.assert_array_equal(np.signbit(found[name][zeros]), np.signbit(expected[zeros]))


def norm(net, x):
    return net.BatchNormalization(x, (4,), (4,), (4,), np.abs(net.random(4)) + 0.5)


def test_a_shared_filter_is_copied_and_a_shared_result_is_kept():
    net = Net()
    w, bias = net.constant((4, 2, 3, 3)), net.constant((4,))
    convs = [net.Conv(net.input((1, 2, 4, 4)), w, bias) for _ in range(3)]
    record = check(net, convs[0], *(norm(net, conv) for conv in convs))["conv_bn_fuse"]
    assert (record.matched, record.applied) == (3, 2)


def test_constants_fold_into_a_convolution_only_by_channel():
    net, outputs = Net(), []
    x = net.input((4, 2, 6, 6))
    for shape in [(4,), (4, 1), (4, 1, 1, 1), (1, 4, 4, 4), (4, 1, 1), (1,)]:
        outputs.append(norm(net, net.Add(net.Conv(x, (4, 2, 3, 3)), shape)))
        outputs.append(net.Add(net.Mul(net.Conv(x, (4, 2, 3, 3), (4,)), shape), shape))
    outputs.append(net.Mul(net.Conv(x, (4, 2, 3, 3)), (1, 1, 1, 1, 1)))
    record = check(net, *outputs)["conv_eltwiseadd_bn_fuse"]
    assert (record.matched, record.applied) == (6, 2)


def test_a_zero_pad_joins_a_convolution_but_not_a_max_pool():
    net = Net()
    padded = net.Pad(net.input(-1 - np.abs(net.random(1, 2, 4, 4))), [0, 0, 1, 2, 0, 0, 0, 1])
    conv = net.Conv(padded, (3, 2, 3, 3), pads=[1, 0, 0, 1], strides=[2, 1])
    check(net, conv, pool := net.MaxPool(padded, kernel_shape=[2, 2]))
    for y, stays in ((conv, False), (pool, True)):
        assert ("graph.pad" in {op.name for op in ir_of(net.model(y), "graph").walk()}) == stays


def test_casts_that_lose_something_stay():
    net = Net()
    x = net.input(np.array([-2.5, 0.1, 0, 1025.3, 4097], np.float32))
    middles = (TensorProto.INT32, TensorProto.BOOL, TensorProto.FLOAT16, TensorProto.DOUBLE)
    check_exactly(net, *(net.Cast(net.Cast(x, to=middle), to=F32) for middle in middles))


def test_bounds_in_any_order():
    net = Net()
    x, fed = net.input(np.linspace(-3, 3, 12, dtype=np.float32)), net.input(np.float32(-2))
    limits = [(-1.0, 2.0), (2.0, 1.0), (-3.0, -1.0), ("", 0.5), (fed, 1.0)]
    clips = [net.Clip(net.Relu(x), *pair) for pair in limits]
    check_exactly(net, *clips, net.Max(net.Min(x, 1.0), 2.0), net.Min(net.Min(x, 1.0), 2.0))


def test_algebra_keeps_nan_infinities_and_signed_zeros():
    net = Net()
    x = net.input(np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 2], np.float32))
    neutral = net.Add(x, 0.0), net.Sub(x, -0.0), net.Add(x, -0.0), net.Sub(0.0, x), net.Div(1.0, x)
    check_exactly(net, net.Mul(x, 0.0), net.Sub(x, x), net.Div(x, x), net.Div(x, 0.0), *neutral)


def test_a_quotient_that_is_rounded_is_not_a_product():
    net = Net()
    multiples = np.arange(1, 64, dtype=np.float32) * 41
    assert (np.floor(multiples * np.float32(1 / 41)) != multiples / 41).any()
    x = net.input(multiples)
    check_exactly(
        net, net.Floor(net.Div(x, 41.0)), net.Cast(net.Div(x, 41.0), to=TensorProto.INT32)
    )


def test_reshapes_of_an_empty_tensor():
    net = Net()
    x = net.input((0, 2, 3))
    literal = net.Reshape(net.Reshape(x, [3, 2, -1]), [0, 0, 4], allowzero=1)
    check(net, literal, net.Reshape(net.Reshape(x, [5, 0, 1], allowzero=1), [0, 0, 2]))


def test_a_default_that_is_fed_is_not_folded():
    net = Net()
    w = net.constant((4, 2, 1, 1))
    y = norm(net, net.Conv(net.input((1, 2, 3, 3)), net.input((4, 2, 1, 1), name=w)))
    check(net, y)


def test_narrowed_integers_at_the_ends_of_their_ranges():
    net, rng = Net(), np.random.default_rng(1)
    ends = [np.array([np.iinfo(t).min, np.iinfo(t).max, -1, 1, 3], t) for t in ("i1", "i2", "i4")]
    values = [net.Cast(net.input(x), to=TensorProto.INT64) for x in ends]
    values.append(net.Mod(net.input(np.array([-(2**62), 2**62, 5, -5, 0])), 1000))
    for _ in range(40):
        a, b = (values[place] for place in rng.integers(len(values), size=2))
        kind = rng.choice(["Add", "Sub", "Mul", "Max", "Min", "Div", "Mod", "Abs"])
        operands = [a] if kind == "Abs" else [a, 7 if kind in ("Div", "Mod") else b]
        values.append(getattr(net, str(kind))(*operands))
    record = check(net, *values)["RefreshInt64ToInt32FusionPass"]
    assert 0 < record.applied < record.matched


def test_powers_under_a_global_maximum_are_divided_as_they_stand():
    """One row's total is so small that its reciprocal is infinite."""
    net = Net()
    x = net.input(net.random(8, 32) / 4 - np.float32([[0]] * 7 + [[92]]))
    powers = net.Exp(net.Sub(x, net.ReduceMax(x)))
    check(net, net.Div(powers, net.ReduceSum(powers, [1])))


def test_powers_under_another_maximum_are_divided_before_their_product():
    """Their products with the values would overflow."""
    net = Net()
    x, other = net.input(net.random(8, 32) / 4 + 83), net.input(net.random(8, 32) / 100)
    powers = net.Exp(net.Sub(x, net.ReduceMax(other, axes=[1])))
    weights = net.Div(powers, net.ReduceSum(powers, [1]))
    check(net, net.MatMul(weights, net.input(net.random(32, 16) * 1000)))


def test_a_padded_zero_point_is_no_offset_for_bytes():
    net = Net()
    x, zero = net.input(net.rng.integers(0, 256, (16, 32), np.uint8)), net.input(np.uint8([[200]]))
    zeros = net.Pad(net.Expand(zero, [8, 1]), [0, 0, 8, 0])
    centred = net.Sub(*(net.Cast(y, to=TensorProto.INT32) for y in (x, zeros)))
    y = net.MatMul(centred, net.rng.integers(-20, 20, (32, 32), np.int32))
    net.check(y, target="x86-64-v3", **INTERPRETED)


def test_a_pool_of_a_cropped_image_of_any_size_is_separated():
    net = Net()
    x = net.Pad(net.input((1, 4, 12, 12), [1, 4, "h", "w"]), [0, 0, -1, -1] * 2)
    check(net, y := net.MaxPool(x, kernel_shape=[5, 5]))
    assert [op.name for op in ir_of(net.model(y), "graph").walk()].count("graph.pool") == 2


def test_empty_batches_need_not_be_as_many_after_a_reshape():
    net = Net()
    x = net.Reshape(net.input((2, 3, 0, 4)), [5, 0, 4], allowzero=1)
    check(net, net.MatMul(x, net.input((5, 4, 2))))
