"""The linear models, support vector machines and preprocessing ops of ai.onnx.ml."""

import numpy as np
import pytest

import fusewright
from support.graphs import INTERPRETED, ML, Net
from support.onnx_text import floats, parse
from support.values import check

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]


def numbers(count, scale=1.0):
    return (floats(count) * scale).tolist()


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_linear_models(transform):
    net = Net()
    x, outputs = net.input((7, 4), ["n", 4]), []
    for count, labels in ((1, 2), (3, 3)):
        given = {"coefficients": numbers(4 * count, 0.05), "intercepts": [0.4] * count}
        given |= {"post_transform": transform} | ML
        outputs.append(net.LinearRegressor(x, targets=count, **given))
        if (count, transform) != (1, "PROBIT"):  # ONNX Runtime leaves half of that unwritten.
            outputs += net.LinearClassifier(
                x, outputs=2, classlabels_ints=[5, 3, 9][:labels], **given
            )
    check(
        net.model(*outputs),
        net.feeds,
        tolerance=1e-3 if transform == "PROBIT" else 1e-4,
        **INTERPRETED,
    )


@pytest.mark.parametrize(
    ("kernel", "sizes", "has_probabilities", "transform"),
    [
        ("RBF", [2, 3, 1, 2], True, "NONE"),
        ("POLY", [3, 2], True, "NONE"),
        ("SIGMOID", [2, 2, 2], False, "SOFTMAX"),
        ("LINEAR", [3, 2], False, "NONE"),
        ("LINEAR", [3, 2], False, "LOGISTIC"),
    ],
)
@pytest.mark.slow
def test_support_vector_machines(kernel, sizes, has_probabilities, transform):
    net, count, pairs = Net(), sum(sizes), len(sizes) * (len(sizes) - 1) // 2
    x = net.input((9, 4), ["n", 4])
    shared = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], **ML}
    shared["support_vectors"] = numbers(4 * count)
    given = {"prob_a": numbers(pairs), "prob_b": numbers(pairs, 0.2)} if has_probabilities else {}
    given |= {"coefficients": numbers((len(sizes) - 1) * count), "rho": numbers(pairs, 0.1)}
    given |= {"classlabels_strings": [*"abcd"][: len(sizes)], "post_transform": transform}
    outputs = net.SVMClassifier(x, outputs=2, vectors_per_class=sizes, **given, **shared)
    for one_class in (0, 1):
        own = {"n_supports": count, "coefficients": numbers(count), "rho": [0.2]}
        outputs.append(net.SVMRegressor(x, one_class=one_class, **own, **shared))
    check(net.model(*outputs), net.feeds, **({} if kernel == "RBF" else INTERPRETED))


def test_preprocessing():
    net = Net()
    x = net.input(np.array([[1, np.nan, -3], [0, 0, 0], [np.nan, -5, -1]], "f"), ["n", 3])
    whole = net.input(np.array([[7, -1], [2, 7], [900, 2]]), ["n", 2])
    words = net.input(np.array([["b"], ["?"], ["a"]], object), ["n", 1])
    filled = net.Imputer(
        x, imputed_value_floats=[-2.0, 4.0, 6.0], replaced_value_float=np.nan, **ML
    )
    outputs = [net.Normalizer(filled, norm=norm, **ML) for norm in ("MAX", "L1", "L2")]
    outputs += [
        net.Normalizer(x, norm="MAX", **ML),
        net.Imputer(whole, imputed_value_int64s=[3], replaced_value_int64=7, **ML),
        net.Scaler(whole, offset=[1.0, 2.5], scale=[0.5, 3.0], **ML),
        net.OneHotEncoder(whole, cats_int64s=[900, 2, -1], **ML),
        net.OneHotEncoder(words, cats_strings=["a", "b"], **ML),
        net.FeatureVectorizer(filled, filled, inputdimensions=[2, 4], **ML),
    ]
    check(net.model(*outputs), net.feeds)


def test_an_unknown_category_can_be_an_error():
    net = Net()
    y = net.OneHotEncoder(net.input(np.array([1, 5])), cats_int64s=[1, 2], zeros=0, **ML)
    with pytest.raises(fusewright.Error, match=r"OneHotEncoder.*unknown"):
        fusewright.compile(net.model(y), backend="interpreter").run(net.feeds)


@pytest.mark.parametrize("labels", ["int64s = [7, 3]", 'strings = ["b", "a"]'])
def test_zip_map_gives_a_dict_for_each_row(labels, tmp_path):
    key = labels.partition("s =")[0]
    model = parse(f"""g (float[n, 2] x) => (seq(map({key}, float)) y) {{
        y = ai.onnx.ml.ZipMap<classlabels_{labels}>(x) }}""")
    check(model, {"x": floats(3, 2)}, {"x": floats(0, 2)}).save(tmp_path / "saved.fwm")
    session = fusewright.InferenceSession(tmp_path / "saved.fwm")
    assert session.get_outputs()[0].type == f"seq(map({key},tensor(float)))"
    assert [*session.run(None, {"x": [[0.5, 2.0]]})[0][0].values()] == [0.5, 2.0]


@pytest.mark.parametrize(
    ("kinds", "node", "given"),
    [
        (
            "string, float",
            'DictVectorizer<string_vocabulary = ["b", "a", "c"]>',
            {"a": 2.0, "z": 1.0},
        ),
        ("int64, float", "DictVectorizer<int64_vocabulary = [900, 4, 900]>", {900: 2.0, 5: 1.0}),
        ("int64, float", "CastMap", {3: 2.5, 1: -1.0}),
        ("int64, float", 'CastMap<map_form = "SPARSE", max_map = 4>', {3: 2.5, 1: -1.0, 9: 1.0}),
    ],
)
def test_maps_as_inputs(kinds, node, given):
    model = parse(f"g (map({kinds}) x) => (float[] y) {{ y = ai.onnx.ml.{node}(x) }}")
    compiled = check(model, {"x": given}, **INTERPRETED)
    with pytest.raises(fusewright.Error, match="'x' must be a dict, not list"):
        compiled.run({"x": [1.0]})


@pytest.mark.slow
def test_a_map_of_strings_is_parsed():
    model = parse("g (map(int64, string) x) => (float[] y) { y = ai.onnx.ml.CastMap(x) }")
    found = fusewright.compile(model, backend="interpreter").run({"x": {4: "2.5", 1: "-1e2"}})
    assert found["y"].tolist() == [[-100, 2.5]]
