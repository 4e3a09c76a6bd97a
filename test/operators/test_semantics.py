"""What the standard's node tests leave out: old opsets, symbolic sizes and constant operands."""

import numpy as np
import pytest
from onnx import TensorProto

import fusewright
from support.graphs import (
    Net,
    assert_agree,
    draws_of_both_backends,
    run_onnxruntime,
)

INTERPRETER = ["interpreter"]
TRANSFORM = "coordinate_transformation_mode"


def floats(*values):
    return np.array(values, np.float32)


def check_sizes(net, outputs, shapes, backend="interpreter"):
    """One compile agrees with ONNX Runtime at each shape of the first input."""
    model = net.model(*outputs)
    compiled = fusewright.compile(model, backend=backend)
    for shape in shapes:
        feeds = net.feeds | {"x0": net.random(*shape)}
        assert_agree(compiled.run(feeds), run_onnxruntime(model, feeds))
    return compiled


def image(opset=19):
    net = Net(opset)
    return net, net.input((1, 2, 5, 6), ["n", 2, "h", "w"])


def test_opset_7_takes_attributes_for_operands():
    net = Net(7)
    x = net.input((2, 4, 3, 3))
    statistics = [net.constant(np.abs(net.random(4, 3, 3))) for _ in range(4)]
    net.check(
        net.Pad(x, pads=[0, 0, 1, -1, 0, 1, 2, 0], value=1.5),
        net.Clip(x, min=-0.5),
        net.Slice(x, starts=[1, -2], ends=[9, 3], axes=[1, 3]),
        net.Upsample(x, scales=[1.0, 1.0, 2.0, 1.5]),
        net.Upsample(x, scales=[1.0, 1.0, 2.0, 3.0], mode="linear"),
        net.BatchNormalization(x, *statistics, spatial=0),
        net.ReduceL2(x, axes=[1], keepdims=0),
        net.Dropout(x, ratio=0.3),
        *net.Split(x, axis=1, split=[1, 3], outputs=2),
        backends=INTERPRETER,
    )


def test_rows_span_the_trailing_axes_before_opset_13():
    net = Net(10)
    x = net.input((2, 3, 5, 4))
    rows = [
        op(x, axis=axis) for op in (net.Softmax, net.LogSoftmax, net.Hardmax) for axis in (0, 2)
    ]
    shrunk = [
        net.Resize(x, floats(1, 1, 0.6, 0.75)),
        net.Resize(x, net.input(floats(1, 1, 0.6, 2))),
    ]
    net.check(*rows, net.Softmax(x), *shrunk, backends=INTERPRETER)


def test_group_normalization_scales_groups_before_opset_21():
    net = Net(18)
    y = net.GroupNormalization(net.input((2, 4, 3)), floats(1, 0), floats(0, 7), num_groups=2)
    (result,) = fusewright.compile(net.model(y), backend="interpreter").run(net.feeds).values()
    np.testing.assert_allclose(result[:, :2].std(axis=(1, 2)), 1, rtol=1e-3)
    assert (result[:, 2:] == 7).all()


def test_pools_at_every_size():
    net, x = image()
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1]}
    outputs = [
        *net.MaxPool(x, **window, ceil_mode=1, storage_order=1, outputs=2),
        net.AveragePool(x, **window, ceil_mode=1),
        net.AveragePool(x, **window, ceil_mode=1, count_include_pad=1),
        net.AveragePool(x, kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_LOWER"),
        net.LpPool(x, **window, p=3),
        net.LRN(x, size=3, alpha=0.5),
    ]
    check_sizes(net, outputs, [(1, 2, 5, 6), (2, 2, 4, 7), (1, 2, 2, 2)], "c")


def test_resize_at_every_size():
    net, x = image()
    doubled = net.Mul(net.Shape(x), [1, 1, 2, 2])
    outputs = [
        net.Resize(x, "", floats(1, 1, *scales), nearest_mode=rounding, **{TRANSFORM: transform})
        for scales, rounding, transform in [
            ((2, 3), "floor", "asymmetric"),
            ((2, 3), "ceil", "asymmetric"),
            ((0.5, 1.5), "round_prefer_floor", "half_pixel"),
            ((0.75, 4), "floor", "half_pixel"),
            ((0.7, 2.5), "round_prefer_ceil", "align_corners"),
        ]
    ]
    outputs.append(net.Resize(x, "", "", doubled, mode="linear", **{TRANSFORM: "align_corners"}))
    outputs.append(net.Resize(x, "", floats(1, 1, 1.5, 2), mode="cubic"))
    check_sizes(net, outputs, [(1, 2, 5, 6), (2, 2, 10, 3)], "c")


def test_nearest_resize_fuses_into_its_neighbours():
    net, x = image()
    y = net.Relu(net.Resize(net.Neg(x), "", floats(1, 1, 2, 2)))
    assert check_sizes(net, [y], [(1, 2, 3, 4)]).report.kernel_count == 1


def test_moves_at_every_size():
    net, x = image()
    outputs = [net.Pad(x, [0, 0, 2, -1, 0, 0, 1, 2], mode=m) for m in ("edge", "reflect", "wrap")]
    outputs += [
        net.Tile(x, [2, 1, 1, 3]),
        net.Trilu(x, 1, upper=0),
        net.Slice(x, [-1, 1], [-(2**63), 2**63 - 1], [2, 3], [-2, 3]),
        net.CenterCropPad(x, [4, 5], axes=[2, 3]),
        net.ConvTranspose(x, (2, 3, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
        net.GatherND(x, [[0, -1], [0, 0]]),
        net.ArgMax(x, axis=2, select_last_index=1),
    ]
    check_sizes(net, outputs, [(1, 2, 5, 6), (2, 2, 3, 4)], "c")


def test_empty_tensors():
    net = Net(19)
    x = net.input((2, 3, 4), ["n", "m", 4])
    count = net.Gather(net.Shape(x), 1)
    outputs = [
        net.Range(count, -1, -2),
        net.Range(0.0, net.Cast(count, to=TensorProto.FLOAT), 1.0),
        net.Tile(x, [1, 2, 2]),
        net.Pad(x, [0, 1, 0, 0, 1, 0], 2.0),
        net.Slice(x, [-(2**40)], [-(2**40)], [1], [-1]),
        net.ReduceSum(x, [1]),
        net.ReduceMax(x, [1], keepdims=0),
        net.ArgMin(x, axis=2),
        net.Reshape(net.Reshape(x, [0, -1, 2]), [0, 0, 1, 2]),
        net.Size(x),
        net.Expand(np.int64(7), net.Mul(net.Shape(x), [1, 1, 0])),
    ]
    check_sizes(net, outputs, [(2, 3, 4), (2, 0, 4), (1, 1, 4)], "c")


def test_a_zero_in_reshape_copies_unless_it_is_allowed():
    net = Net(14)
    x = net.input((0, 2, 3))
    literal = net.Reshape(x, net.input(np.array([5, 0])), allowzero=1)
    net.check(literal, net.Reshape(literal, net.input(np.array([0, 0, 7]))), backends=INTERPRETER)


def test_einsum():
    net = Net()
    a, b, c = net.input((2, 3, 4), ["n", 3, "k"]), net.input((4, 5)), net.input((1, 5, 5))
    outputs = [
        net.Einsum(a, b, c, equation="bik,kj,bjj->ib"),
        net.Einsum(a, b, equation="...k, kz"),
        net.Einsum(a, a, equation="bik,bjk->"),
        net.Einsum(b, equation="ba"),
    ]
    check_sizes(net, outputs, [(2, 3, 4), (1, 3, 4)])


def test_regions_of_interest():
    net = Net(16)
    x, boxes = net.input((2, 2, 6, 7)), floats([0, 0, 6, 5], [1.5, 2, 2, 9], [-3, 1, 4, 2.4])
    images = np.array([1, 0, 1])
    rois = net.input(np.column_stack([images, boxes]).astype(np.float32))
    net.check(
        net.RoiAlign(x, net.input(boxes), images, output_height=2, output_width=3),
        net.MaxRoiPool(x, rois, pooled_shape=[2, 3], spatial_scale=0.9),
        backends=INTERPRETER,
    )


def test_integer_division_rounds_by_its_own_rules():
    net = Net()
    top, bottom = np.array([9, -9, 9, -9, -8], np.int32), np.array([4, 4, -4, -4, 2], np.int32)
    pairs = [(net.input(top), net.input(bottom)), (top, bottom), (net.input(top), np.int32(8))]
    net.check(*(y for p in pairs for y in (net.Div(*p), net.Mod(*p), net.Mod(*p, fmod=1))))


def test_random_draws_have_their_distributions():
    net, count = Net(22), 20000
    ones = net.input(np.ones(count, np.float32))
    model = net.model(
        net.RandomUniformLike(ones, low=2.0, high=4.0, seed=1.0),
        net.RandomNormal(shape=[count], mean=1.0, scale=3.0),
        net.RandomNormal(shape=[count], mean=1.0, scale=3.0),
        net.Bernoulli(net.Mul(ones, 0.2)),
        net.Multinomial(net.input(np.log(floats([1, 3, 6]))), sample_size=count),
        *net.Dropout(ones, 0.75, True, outputs=2),
    )
    draws = draws_of_both_backends(model, net.feeds)
    uniform, normal, other, coins, classes, dropped, mask = draws.values()
    assert 2 <= uniform.min() < 2.01 and 3.99 < uniform.max() <= 4
    np.testing.assert_allclose([uniform.mean(), normal.mean(), normal.std()], [3, 1, 3], atol=0.08)
    assert abs(np.corrcoef(normal, other)[0, 1]) < 0.03
    shares = [coins.mean(), mask.mean(), *np.bincount(classes[0]) / count]
    np.testing.assert_allclose(shares, [0.2, 0.25, 0.1, 0.3, 0.6], atol=0.015)
    np.testing.assert_array_equal(dropped, mask * 4)


@pytest.mark.parametrize(
    ("op_type", "good", "bad", "cause"),
    [
        ("Reshape", [-1, 2], [-1, -1], "at most one -1"),
        ("Reshape", [0, -1], [4, -1], "cannot reshape"),
        ("Squeeze", [-2], [0], "axes of size 1"),
        ("Unsqueeze", [4, 0], [1, -4], "distinct axes"),
        ("ReduceSum", [2, 0], [0, 3], "distinct axes"),
        ("Expand", [1, 4, 1], [1, -4, 1], "zero or more"),
        ("Tile", [2, 0, 1], [1, -1, 1], "zero or more"),
        ("Pad", [0, 1, -1, 0, 0, 0], [0, 0, -2, 0, 0, -2], "cut more than all"),
        ("GatherND", [[-2, 0, 2]], [[0, 0, 3]], "outside"),
        ("Gather", [-2, 1], [-3, 0], "outside"),
    ],
)
def test_a_bad_fed_value_names_the_node(op_type, good, bad, cause):
    net = Net(18)
    y = getattr(net, op_type)(net.input((2, 1, 3)), net.input(np.array(good)), name="culprit")
    compiled = net.check(y, backends=INTERPRETER)
    with pytest.raises(fusewright.Error, match=f"culprit.*{cause}"):
        compiled.run(net.feeds | {"x1": np.array(bad)})


def test_only_a_true_log_softmax_is_recognised_in_a_log():
    net = Net(13)
    x, other = net.input((3, 3)), net.input((3, 3))

    def log_sum(source, reduce, axis):
        powers = net.Exp(net.Sub(x, reduce(source, axes=[axis])))
        return net.Log(net.ReduceSum(powers, [1]))

    cases = [(x, net.ReduceMax, 1), (x, net.ReduceMax, 0), (x, net.ReduceMin, 1)]
    net.check(
        *(log_sum(*case) for case in [*cases, (other, net.ReduceMax, 1)]), backends=INTERPRETER
    )


def test_a_long_softmax_of_halves_does_not_overflow():
    net = Net()
    net.check(net.Softmax(net.input(np.zeros(1 << 17, np.float16))), backends=INTERPRETER)


@pytest.mark.slow
def test_an_empty_batch_gives_empty_results():
    net, x = image(20)
    outputs = [
        net.Resize(x, "", floats(1, 1, 0.6, 2), mode="linear", antialias=1),
        net.MaxPool(x, kernel_shape=[2, 2], outputs=2)[1],
        net.AveragePool(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
        net.InstanceNormalization(x, (2,), (2,)),
        net.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect"),
        net.GridSample(x, net.Transpose(x, perm=[0, 2, 3, 1])),
        net.ArgMax(x, axis=1),
        net.Hardmax(x),
        net.Einsum(x, x, equation="nchw,nchv->nwv"),
        net.DFT(net.Transpose(x, perm=[0, 2, 3, 1])),
        net.OneHot(net.ArgMin(x, axis=3), 9, floats(0, 1)),
    ]
    compiled = check_sizes(net, outputs, [(1, 2, 5, 6)])
    full, empty = (compiled.run({"x0": net.random(n, 2, 5, 6)}).values() for n in (1, 0))
    assert [y.shape for y in empty] == [(0, *y.shape[1:]) for y in full]


def test_arithmetic_on_sizes_wraps_and_fails_like_any_other():
    net = Net()
    shape = net.Shape(net.input((3,), ["n"]))
    unsigned = net.Cast(net.Sub(shape, 5), to=TensorProto.UINT32)
    outputs = net.Cast(unsigned, to=TensorProto.INT64), net.Div(5, shape, name="culprit")
    compiled = net.check(*outputs, backends=INTERPRETER)
    with pytest.raises(fusewright.Error, match=r"culprit.*division by zero"):
        compiled.run({"x0": net.random(0)})


def test_a_window_must_fit_in_its_input():
    net, x = image()
    compiled = check_sizes(net, [net.Conv(x, (1, 2, 3, 3), name="culprit")], [(1, 2, 3, 3)])
    with pytest.raises(fusewright.Error, match=r"culprit.*larger than axis 3"):
        compiled.run({"x0": net.random(1, 2, 3, 2)})


@pytest.mark.parametrize(
    ("old", "new", "mode", "transform"),
    [
        (14, 19, "round_prefer_floor", "half_pixel"),
        (20, 6, "round_prefer_ceil", "half_pixel"),
        (7, 4, "round_prefer_ceil", "asymmetric"),
    ],
)
def test_a_nearest_coordinate_that_rounding_moved_off_a_half_is_a_tie(old, new, mode, transform):
    net = Net()
    how = {"nearest_mode": mode, "coordinate_transformation_mode": transform}
    net.check(net.Resize(net.input((1, 1, old)), "", "", [1, 1, new], **how), tolerance=0)
