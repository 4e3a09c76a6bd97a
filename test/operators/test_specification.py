"""Corners of the operator specification that the standard's node tests do not reach."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import fusewright
from fusewright.cli.main import main
from fusewright.frontends.onnx.ops import randomness
from support import onnx_text
from support.graphs import (
    INTERPRETED,
    Net,
    assert_agree,
    draws_of_both_backends,
    onnxruntime_session,
    run_onnxruntime,
)

INF, LARGEST = np.inf, 2**63 - 1


def run(net, *outputs, **feeds):
    compiled = fusewright.compile(net.model(*outputs), backend="interpreter")
    return list(compiled.run(net.feeds | feeds).values())


def check_reference(net, *outputs):
    expected = ReferenceEvaluator(net.model(*outputs)).run(None, net.feeds)
    assert_agree(dict(zip(outputs, run(net, *outputs))), dict(zip(outputs, expected)))


@pytest.mark.parametrize("opset", [7, 13])
def test_clip_without_a_bound_clips_infinities(opset):
    net = Net(opset)
    values = np.array([INF, -INF, np.nan, 2])
    inputs = [net.input(values.astype(dtype)) for dtype in (np.float16, np.float32)]
    rectified = net.Clip(inputs[1], 0.0) if opset > 7 else net.Clip(inputs[1], min=0.0)
    net.check(*map(net.Clip, inputs), rectified, tolerance=0, **INTERPRETED)


def test_an_exponent_is_not_rounded_to_the_type_of_its_base():
    net, odd = Net(), np.array([2**24 + 1, 2**24])
    signs = net.input(np.float32([-1, -1]))
    powers = net.Pow(signs, net.input(odd)), net.Pow(signs, odd), net.Pow(signs, odd.astype(float))
    assert [y.tolist() for y in run(net, *powers)] == [[-1, 1]] * 3


def test_a_mean_of_integers_does_not_overflow():
    net = Net()
    signed, unsigned = np.int32([2**31 - 1, 2**31 - 3, -7]), np.uint32([2**32 - 1, 2**32 - 3])
    means = run(net, *(net.ReduceMean(net.input(x)) for x in (signed, unsigned)))
    assert [mean.item() for mean in means] == [(2**32 - 11) // 3, 2**32 - 2]


def test_range_spans_the_whole_of_its_type():
    net = Net()
    bounds = [net.input(np.int64(1)) for _ in range(3)]
    compiled = fusewright.compile(net.model(net.Range(*bounds)), backend="interpreter")
    wide = [(-(2**62), 2**62, 2**61), (0, 5, LARGEST), (LARGEST, -LARGEST, -LARGEST - 1)]
    for case in [*wide, (7, 0, -3), (3, 3, 1), (0, 5, -1), (-2, 4, 3)]:
        (y,) = compiled.run(dict(zip(bounds, map(np.array, case)))).values()
        assert y.tolist() == list(range(*case))


def test_a_slice_bound_past_i32_is_a_bound():
    net = Net()
    x = net.input(np.zeros((2**32, 0), np.float32), ["n", "m"])
    ends = [2**31 + 5, 2**31, 2**31 - 1, LARGEST, -(2**31) - 1]
    net.check(*(net.Shape(net.Slice(x, [0], [end])) for end in ends), **INTERPRETED)


def test_a_size_as_i32_wraps_or_fails_but_is_never_wrong():
    net, i32, i64 = Net(), {"to": TensorProto.INT32}, {"to": TensorProto.INT64}
    shape = net.Shape(net.input((3, 0), ["n", "m"]))
    narrow, scaled = net.Cast(shape, **i32), net.Cast(net.Mul(shape, 10**9), **i32)
    product = net.Mul(narrow, np.int32(10**9))
    past_i64 = net.Less(net.Mul(shape, 2**62), 0)
    quotient = net.Div(shape, net.Max(net.Sub(shape, 64), net.Sub(4, shape), 0))
    net.check(
        net.Cast(scaled, **i64), net.Less(product, np.int32(0)), past_i64, quotient, **INTERPRETED
    )

    net.nodes.clear()
    huge = {"x0": np.zeros((2**32 - 5, 0), np.float32)}
    narrow = net.Cast(net.Shape("x0"), **i32)
    assert run(net, narrow, **huge)[0].tolist() == [-5, 0]
    with pytest.raises(fusewright.Error, match=r"culprit.*size n, which has overflowed i32"):
        run(net, net.Cast(narrow, **i64, name="culprit"), **huge)


def test_a_copied_empty_axis_leaves_the_open_size_as_it_would_be():
    for dims in (None, ["n", 3, 2]):
        net = Net()
        x = net.input((0, 3, 2), dims)
        shapes = [0, -1], net.input(np.array([0, -1])), net.input(np.array([0, 0, 1, -1]))
        results = run(net, *(net.Reshape(x, shape) for shape in shapes))
        assert [y.shape for y in results] == [(0, 6), (0, 6), (0, 3, 1, 2)]


def test_a_stash_type_of_f64_keeps_squares_from_overflowing():
    net, ones = Net(23), np.float32([1, 1])
    x, stash = net.input(np.float32([[1e25, 3e25]])), {"stash_type": TensorProto.DOUBLE}
    group = net.GroupNormalization(x, ones, ones, num_groups=1, **stash)
    results = run(net, group, net.RMSNormalization(x, ones, **stash))
    np.testing.assert_allclose(results, [[[0, 2]], [[5**-0.5, 3 * 5**-0.5]]], atol=1e-6)


def test_mean_variance_normalization_from_before_the_standard_had_it():
    net = Net(8)
    x, choices = net.input((2, 3, 2, 2)), itertools.product((0, 1), repeat=2)
    op = net.MeanVarianceNormalization
    net.check(*(op(x, across_channels=a, normalize_variance=n) for a, n in choices), **INTERPRETED)


def test_quantize_linear_divides_in_its_precision():
    net = Net(23)
    x = net.input((np.arange(1, 400) * 0.637).astype(np.float32))
    check_reference(net, net.QuantizeLinear(x, 1.1, np.uint8(0), precision=TensorProto.FLOAT16))


def test_grid_sample_rounds_before_it_reflects():
    net = Net(20)
    grid = np.stack(np.meshgrid(*[np.arange(-3, 3, 0.5, np.float32)] * 2), -1)[None]
    mode = {"mode": "nearest", "padding_mode": "reflection"}
    net.check(net.GridSample(net.input((1, 1, 4, 4)), net.input(grid), **mode), **INTERPRETED)


def test_grid_sample_does_not_narrow_its_image_to_the_type_of_its_grid():
    net, image = Net(20), np.array([[[[1 + 1e-12, 2**40 + 1]]]])
    y = net.GridSample(net.input(image), np.float32([[[[-0.5, 0], [0.5, 0]]]]))
    np.testing.assert_array_equal(run(net, y)[0], image)


def test_col2im_of_booleans():
    net = Net(18)
    blocks = net.input(np.array([[[1, 0, 0], [1, 1, 0]]], bool))
    assert run(net, net.Col2Im(blocks, [1, 4], [1, 2]))[0].ravel().tolist() == [1, 1, 1, 0]


def test_same_padding_covers_a_dilated_window():
    net = Net(22)
    x, window = net.input((1, 1, 6)), {"kernel_shape": [3], "strides": [2], "dilations": [2]}
    modes = [("SAME_UPPER", [1, 2]), ("SAME_LOWER", [2, 1])]
    cases = [*itertools.product((net.MaxPool, net.AveragePool, net.LpPool), modes)]
    automatic = run(net, *(pool(x, auto_pad=mode, **window) for pool, (mode, _) in cases))
    explicit = [pool(x, pads=pads, **window) for pool, (_, pads) in cases]
    assert_agree(dict(zip(explicit, automatic)), run_onnxruntime(net.model(*explicit), net.feeds))


def test_the_first_size_that_data_decides_may_lie_in_a_branch():
    text = """g (float[n] x) => (int64[1, k] y) {
        size = Size(x)
        two = Constant<value_int = 2>()
        is_long = Greater(size, two)
        y = If(is_long) <
            then_branch = a () => (int64[1, k] places) { places = NonZero(x) },
            else_branch = b () => (int64[1, 1] none) { none = Constant<value = int64[1, 1] {9}>() }>
    }"""
    onnx_text.check(text, {"x": np.float32([1, 0, 2])}, {"x": np.float32([1])}, **INTERPRETED)


def test_a_size_as_i64_wraps_or_fails_but_is_never_wrong():
    text = """g (float[n, 0] x) => (bool[1] y, int64[1] end)
        <int64[1] zero = {0}, int64[1] largest = {9223372036854775807}> {
        n = Shape<end = 1>(x)  square = Mul(n, n)  cube = Mul(square, n)  y = Less(cube, zero)
        some = Greater(n, zero)  end = Where(some, largest, n)
    }"""
    feeds = [{"x": np.zeros((n, 0), np.float32)} for n in (0, 2**21 - 1, 2**21)]
    compiled = onnx_text.check(text, *feeds[:2], **INTERPRETED)
    with pytest.raises(fusewright.Error, match=r"Mul.*too large for 64 bits"):
        compiled.run(feeds[2])


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_a_shape_whose_product_wraps_around_does_not_fit(backend):
    text = "g (float[n] x, int64[3] s) => (int64[3] y) { r = Reshape(x, s)  y = Shape(r) }"
    four = {"x": onnx_text.floats(4), "s": np.array([2, -1, 1])}
    compiled = onnx_text.check(text, four, backends=[backend])
    for size, shape in [(4, [2**31 - 2**16 + 1, 2**31 + 2**16 + 1, 4]), (0, [2**22] * 3)]:
        with pytest.raises(fusewright.Error, match=r"Reshape.*too large"):
            compiled.run({"x": onnx_text.floats(size), "s": np.array(shape)})


APPENDING = """g (float[1] x) => (float[k] y) <int64 trips = {3}> {
    none = SequenceEmpty()  one = SequenceConstruct(x)
    p, q = Loop(trips, "", %s, one) <body = b (int64 i, bool c, seq(float[1]) s, seq(float[1]) r)
        => (bool c, seq(float[k]) u, seq(float[1]) %s) { v = %s  u = SequenceInsert(s, v) }>
    y = ConcatFromSequence<axis = 0>(q)
}"""


@pytest.mark.parametrize(
    ("parts", "expected"),
    [(("none", "u", "Neg(x)"), [-2, -2, -2]), (("one", "r", "Concat<axis = 0>(x, x)"), [2])],
)
def test_a_growing_sequence_is_whole(parts, expected):
    assert onnx_text.interpret(APPENDING % parts).run({"x": [2.0]})["y"].tolist() == expected


def test_a_function_named_identity_may_change_a_state():
    text = """g (float[1] x) => (float[1] y) <int64 trips = {3}> {
        y = Loop(trips, "", x) <body = b (int64 i, bool c, float[1] s) => (bool d, float[1] u) {
            d = Identity(c)  u = local.Identity(s) }>
    }
    <domain: "local", opset_import: ["": 18]> Identity (a) => (b) { b = Add(a, a) }"""
    assert onnx_text.interpret(text).run({"x": np.float32([1])})["y"].tolist() == [8]


SCAN = """g (float[2] s, float[%d, 2] x) => (float[2] y, float[k, 2] z) {
    y, z = Scan(s, x) <num_scan_inputs = 1, %s = [%d], body = b (float[2] a, float[2] e)
        => (float[2] u, float[2] v) { u = Add(a, e)  v = Neg(u) }>
}"""


@pytest.mark.parametrize("directions", ["scan_input_directions", "scan_output_directions"])
def test_a_scan_may_be_empty_and_has_only_two_directions(directions):
    feeds = {"s": np.float32([1, 2]), "x": onnx_text.floats(0, 2)}
    y, z = onnx_text.interpret(SCAN % (0, directions, 1)).run(feeds).values()
    assert (y.tolist(), z.shape) == ([1, 2], (0, 2))
    with pytest.raises(fusewright.Error, match=f"{directions} of 0 or 1"):
        onnx_text.interpret(SCAN % (3, directions, -1))


def test_each_iteration_and_each_call_draws_anew():
    model = onnx_text.parse("""g (float[2, 3] x, int64 n)
        => (float[] a, float[] b, float[] looped, float[] scanned, float[] mapped) {
        a = local.Noise(x)  b = local.Noise(x)
        looped = Loop(n, "") <body = outer (int64 i, bool c) => (bool c, float[] rows) {
            rows = Loop(n, "") <body = inner (int64 j, bool d) => (bool d, float[] r) {
                r = RandomNormal<shape = [2], seed = 1.0>() }> }>
        scanned = Scan(x) <num_scan_inputs = 1, body = each (float[3] e) => (float[] s) {
            s = local.Noise(e) }>
        twice = SequenceConstruct(x, x)
        items = SequenceMap(twice) <body = one (float[] t) => (float[] m) { m = local.Noise(t) }>
        mapped = ConcatFromSequence<axis = 0>(items)
    }
    <domain: "local", opset_import: ["": 18]> Noise (p) => (q) { q = RandomUniformLike(p) }""")
    feeds = {"x": onnx_text.floats(2, 3), "n": np.array(3)}
    draws = draws_of_both_backends(model, feeds)
    assert len({x for y in draws.values() for x in y.flat}) == 6 + 6 + 18 + 6 + 12


def test_only_ops_without_a_seed_draw_anew_in_each_run(tmp_path):
    model = onnx_text.parse("""g (float[n] x) => (float[n] seeded, float[4] fixed, float[n] like) {
        seeded = RandomUniformLike<seed = 0.0>(x)
        fixed = RandomNormal<shape = [4]>()
        like = RandomUniformLike(x)
    }""")
    onnx.save(model, path := tmp_path / "m.onnx")
    for name, flags in (("m.fwm", []), ("m.mlir", ["--emit", "graph"])):
        assert main(["compile", str(path), "-o", str(tmp_path / name), *flags]) == 0
    for name, backend in (("m.fwm", "c"), ("m.mlir", "interpreter")):
        compiled = fusewright.compile(tmp_path / name, backend=backend)
        first, second = (compiled.run({"x": onnx_text.floats(4)}) for _ in range(2))
        assert [(first[y] == second[y]).all() for y in first] == [True, False, False]
    assert main(["run", str(path), "--backend", "interpreter", "--verify-each"]) == 0
    assert main(["compile", str(path), "--emit", "onnx", "-o", str(tmp_path / "again.onnx")]) == 0
    session = onnxruntime_session(tmp_path / "again.onnx")
    first, second = (session.run(["like"], {"x": onnx_text.floats(4)})[0] for _ in range(2))
    assert (first != second).any()


@pytest.mark.parametrize("kind", ["float", "int32"])
def test_the_mean_of_nothing_is_zero(kind):
    text = f"""g ({kind}[n, 2] x, int64[1] fed) => ({kind}[] a, {kind}[] b) {{
        a = ReduceMean(x)
        b = ReduceMean(x, fed)
    }}"""
    rows = np.array([[2, 4], [4, 6]], kind.replace("float", "float32"))
    model = fusewright.compile(onnx_text.parse(text))
    for count, expected in ((0, [[[0]], [[0, 0]]]), (2, [[[4]], [[3, 5]]])):
        outputs = model.run({"x": rows[:count], "fed": [0]})
        assert [y.tolist() for y in outputs.values()] == expected


def test_a_function_has_its_own_opsets():
    model = onnx_text.parse("""g (int64 n) => (float[k] y) { y = local.Window(n) }
    <domain: "local", opset_import: ["": 18]> Window (a) => (b) { b = HannWindow(a) }""")
    del model.opset_import[0]
    y = fusewright.compile(model, backend="interpreter").run({"n": np.array(4)})["y"]
    np.testing.assert_allclose(y, [0, 0.5, 1, 0.5], atol=1e-6)


def test_multinomial_never_draws_an_impossible_class(monkeypatch):
    monkeypatch.setattr(randomness, "_uniform", lambda node, shape, t: node.b.full(shape, 0, t))
    net = Net()
    (y,) = run(net, net.Multinomial(net.input(np.float32([[0, -INF]]))))
    assert y.tolist() == [[0]]


IMAGE, FILTER = (1, 1, 4, 4), (1, 1, 3, 3)
NGRAMS = {"mode": "TF", "min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
NGRAMS |= {"ngram_counts": [0], "ngram_indexes": [0, 0], "pool_int64s": [1, 2]}


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes", "cause"),
    [
        ("Conv", [IMAGE, FILTER], {"kernel_shape": [2, 2]}, "kernel_shape"),
        ("ConvTranspose", [IMAGE, FILTER], {"kernel_shape": [3]}, "kernel_shape"),
        ("ConvTranspose", [IMAGE, FILTER], {"output_padding": [-1, 0]}, "output_padding"),
        ("AveragePool", [IMAGE], {"kernel_shape": [2, 2], "pads": [-1, 0, 0, 0]}, "zero or more"),
        ("Gemm", [(1, 3), (3, 4), (2, 4)], {}, "a C that broadcasts"),
        ("Split", [(6,)], {"num_outputs": 3, "outputs": 2}, "num_outputs is 3"),
        ("Slice", [(5,), [1, 1], [4, 4], [0, -1]], {}, "distinct axes"),
        ("Pad", [(5,), [1, 1, 0, 0], "", [0, 0]], {}, "distinct axes"),
        ("CenterCropPad", [(5,), [1, 2]], {"axes": [0, 0]}, "distinct axes"),
        ("Reshape", [(0,), [0, 0]], {}, "copies an axis"),
        ("Reshape", [(0, 3), [0, -1]], {"allowzero": 1}, "could be any size"),
        ("EyeLike", [(2, 3, 3)], {}, "a matrix"),
        ("Range", [0.0, INF, 1.0], {}, "no finite length"),
        ("Range", [0.0, np.nan, 1.0], {}, "no finite length"),
        ("QuantizeLinear", [(2,), 1.0, np.int8(3)], {"output_dtype": 2}, "output_dtype"),
        ("TfIdfVectorizer", [[1, 2]], NGRAMS | {"ngram_indexes": [0]}, "ngram_indexes"),
        ("TfIdfVectorizer", [[1, 2]], NGRAMS | {"min_gram_length": 2}, "min_gram_length"),
        ("TfIdfVectorizer", [[1, 2]], NGRAMS | {"max_skip_count": -1}, "max_skip_count"),
        ("TfIdfVectorizer", [[1, 2]], NGRAMS | {"pool_int64s": [1, 1]}, "twice"),
        ("Multinomial", [(1, 0)], {}, "at least one class"),
    ],
)
def test_a_node_that_has_no_meaning_is_refused(op_type, operands, attributes, cause):
    net = Net(21)
    y = getattr(net, op_type)(*operands, **attributes)
    with pytest.raises(fusewright.Error, match=f"{op_type}.*{cause}"):
        run(net, y if isinstance(y, str) else y[0])
