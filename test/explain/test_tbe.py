import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import fusewright
from fusewright.frontends.ascend.elementwise import ELEMENTWISE
from support.ascend import ABSENT, as_saved, desc, tbe, tbe_op
from support.graphs import assert_agree

RNG = np.random.default_rng(0)


def compiled(text, backend="interpreter", **options):
    return fusewright.compile(text.encode(), backend=backend, **options)


def random(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def conv(x, w, stride=(1, 1), pads=((0, 0), (0, 0))):
    windows = sliding_window_view(np.pad(x, ((0, 0), (0, 0), *pads)), w.shape[2:], (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows[:, :, :: stride[0], :: stride[1]], w)


def test_a_convolution_takes_and_gives_original_formats():
    x, y, b = desc("x", (2, 20, 7, 6)), desc("y", (2, 20, 7, 6)), desc("b", [5])
    total = desc("sum", (2, 20, 7, 6), format="NC1HWC0") | {"shape": [2, 2, 7, 6, 16]}
    w = desc("w", (5, 20, 3, 2), format="FRACTAL_Z") | {"shape": [12, 1, 16, 16]}
    out = desc("out", (2, 5, 3, 7), format="NC1HWC0")
    ops = [
        tbe_op("Conv2D", [total, w, b, ABSENT], out, stride=[1, 1, 2, 1], pad_list=[1, 0, 2, 0]),
        tbe_op("Add", [x, y], total),
    ]
    feeds = {found["name"]: random(*found["ori_shape"]) for found in (x, y, w, b)}
    wanted = conv(feeds["x"] + feeds["y"], feeds["w"], (2, 1), ((1, 0), (2, 0)))
    for backend in ("c", "interpreter"):
        model = compiled(tbe([x, y, w, ABSENT, b], ops), backend)
        assert [port.name for port in model.inputs] == ["x", "y", "w", "b"]
        assert_agree(model.run(feeds), {"out": wanted + feeds["b"][:, None, None]})


def test_a_convolution_follows_the_original_order_of_axes():
    x, w = desc("x", (1, 6, 5, 3), order="NHWC"), desc("w", (2, 2, 3, 4), order="HWCN")
    op = tbe_op("Conv2D", [x, w], desc("y", (1, 3, 4, 4), order="NHWC"), strides=[1, 2, 1, 1])
    feeds = {"x": random(1, 6, 5, 3), "w": random(2, 2, 3, 4)}
    wanted = conv(feeds["x"].transpose(0, 3, 1, 2), feeds["w"].transpose(3, 2, 0, 1), (2, 1))
    assert_agree(compiled(tbe([x, w], [op])).run(feeds), {"y": wanted.transpose(0, 2, 3, 1)})


def test_products_reductions_and_norms():
    x, w, g = desc("x", (4, 6), format="NC1HWC0"), desc("w", (6, 6)), desc("g", [6])
    norm = [desc("norm", (4, 6)), desc("mean", (4, 1)), desc("variance", (4, 1))]
    ops = [
        tbe_op("MatMul", [x, w, g], desc("product", (4, 6)), transpose_x2=True),
        tbe_op("ReduceSumD", [x], desc("sum", [4]), axes=[1]),
        tbe_op("ReduceMax", [x], desc("max", (1, 6)), axis=0, keep_dims=True),
        tbe_op("ReduceMean", [x], desc("all", [1]), axis=[]),
        tbe_op("LayerNorm", [x, g, g], *norm, begin_norm_axis=1, epsilon=0.5),
        tbe_op("SoftmaxV2", [x], desc("soft", (4, 6)), axes=[0]),
        tbe_op("BiasAdd", [x, g], desc("biased", (4, 6))),
        tbe_op("LeakyRelu", [x], desc("leaky", (4, 6)), negative_slope=0.25),
        tbe_op("Cast", [x], desc("half", (4, 6), "float16")),
    ]
    a, b, c = random(4, 6), random(6, 6), random(6)
    mean, variance = a.mean(1, keepdims=True), a.var(1, keepdims=True)
    wanted = {"product": a @ b.T + c, "sum": a.sum(1), "max": a.max(0, keepdims=True)}
    wanted |= {"all": a.mean().reshape(1), "norm": (a - mean) / np.sqrt(variance + 0.5) * c + c}
    wanted |= {"mean": mean, "variance": variance, "soft": np.exp(a) / np.exp(a).sum(0)}
    wanted |= {"biased": a + c, "leaky": np.where(a < 0, a / 4, a), "half": a.astype(np.float16)}
    assert_agree(compiled(tbe([x, w, g], ops)).run({"x": a, "w": b, "g": c}), wanted)


def test_composed_elementwise_ops():
    a, b = random(9) * 5, np.abs(random(9)) + 0.5
    cases = {
        "Gelu": ("a", a / 2 * (1 + np.tanh(0.7978846 * (a + 0.044715 * a**3)))),
        "Relu6": ("a", a.clip(0, 6)),
        "Sign": ("a", np.sign(a)),
        "Rsqrt": ("b", b**-0.5),
        "Reciprocal": ("b", 1 / b),
        "Ln": ("b", np.log(b)),
        "RealDiv": ("ab", a / b),
        "FloorMod": ("ab", a % b),
        "SquaredDifference": ("ab", (a - b) ** 2),
        "AddN": ("aba", a + b + a),
        "Ge": ("ab", a >= b),
        "Ne": ("aa", a != a),
    }
    assert cases.keys() <= ELEMENTWISE.keys()
    ops = [
        tbe_op(kind, [desc(name, [9]) for name in names], desc(kind, [9], wanted.dtype.name))
        for kind, (names, wanted) in cases.items()
    ]
    found = compiled(tbe([desc("a", [9]), desc("b", [9])], ops)).run({"a": a, "b": b})
    assert_agree(found, {kind: wanted for kind, (_, wanted) in cases.items()})


def test_the_sign_of_unsigned_integers():
    x, y = (desc(name, [3], "uint8") for name in "xy")
    found = compiled(tbe([x], [tbe_op("Sign", [x], y)])).run({"x": np.uint8([0, 1, 200])})
    assert found["y"].tolist() == [0, 1, 1]


X = desc("x", [-1, 3])
RELU = tbe([X], [tbe_op("Relu", [X], desc("y", [-1, 3]))], indent=2)


@pytest.mark.parametrize("data", as_saved(RELU).values(), ids=as_saved(RELU))
def test_a_file_reads_the_same_however_it_was_saved(data, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(data)
    x = random(5, 3)
    assert_agree(fusewright.compile(path, backend="interpreter").run({"x": x}), {"y": x.clip(0)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RELU.replace('"Relu"', '"DynamicRNN"'), r"unsupported ops.*DynamicRNN \(1\)"),
        (RELU[:-30], "not valid JSON"),
        (RELU.replace("ori_shape", "other"), "ori_shape"),
        (RELU.replace("float32", "complex64"), "complex64"),
        (tbe([], [tbe_op("Relu", [X], desc("y", [3]))]), "'op_y' reads 'x', which nothing gives"),
        (tbe([], [tbe_op("Relu", [X], X)]), "depends on itself"),
        (tbe([X], [tbe_op("Relu", [X], desc("y", [-1, 4]))]), "'op_y'.*declares the shape"),
        (tbe([X], [tbe_op("Add", [X], desc("y", [-1, 3]))]), "'op_y'.*expected 2 operands"),
        (tbe([X], [tbe_op("Exp", [X], desc("y", [-1, 3]), base=2.0)]), "base must be -1"),
        ("Group 1:\n  Order: 0, OP Type: Relu, Name: a\n", "a group listing, which holds no model"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_files_are_refused_with_the_cause(text, message):
    with pytest.raises(fusewright.Error, match=message):
        compiled(text)


def test_the_blocked_formats_convert_both_ways():
    text = """func.func @main(%x: !graph.tensor<f32[17, 6, 2, 3]>)
        -> (!graph.tensor<f32[17, 2, 2, 3, 4]>, !graph.tensor<f32[12, 2, 16, 4]>) {
      %a = graph.to_format %x NC1HWC0 c0 4 : f32[17, 2, 2, 3, 4]
      %b = graph.to_format %x FRACTAL_Z c0 4 : f32[12, 2, 16, 4]
      func.return %a, %b : !graph.tensor<f32[17, 2, 2, 3, 4]>, !graph.tensor<f32[12, 2, 16, 4]>
    }"""
    x = random(17, 6, 2, 3)
    padded = np.pad(x, ((0, 15), (0, 2), (0, 0), (0, 0)))
    wanted = {
        "a": padded[:17].reshape(17, 2, 4, 2, 3).transpose(0, 1, 3, 4, 2),
        "b": padded.reshape(2, 16, 2, 4, 2, 3).transpose(2, 4, 5, 0, 1, 3).reshape(12, 2, 16, 4),
    }
    assert_agree(compiled(text, "c").run({"x": x}), wanted, 0)
    back = """func.func @main(%a: !graph.tensor<f32[17, 2, 2, 3, 4]>,
        %b: !graph.tensor<f32[12, 2, 16, 4]>)
        -> (!graph.tensor<f32[17, 6, 2, 3]>, !graph.tensor<f32[17, 6, 2, 3]>) {
      %x = graph.from_format %a NC1HWC0 c0 4 shape [17, 6, 2, 3] : f32[17, 6, 2, 3]
      %y = graph.from_format %b FRACTAL_Z c0 4 shape [17, 6, 2, 3] : f32[17, 6, 2, 3]
      func.return %x, %y : !graph.tensor<f32[17, 6, 2, 3]>, !graph.tensor<f32[17, 6, 2, 3]>
    }"""
    assert_agree(compiled(back, "c").run(wanted), {"x": x, "y": x}, 0)
