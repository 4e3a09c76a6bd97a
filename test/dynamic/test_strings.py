"""Strings at the boundary, and the lookups that read them."""

import numpy as np
import pytest

import fusewright
from fusewright.cli.main import main
from support.graphs import Net
from support.onnx_text import check, interpret, parse

ML = "ai.onnx.ml"
MOVES = """g (string[n] x, string[n] y) => (bool[] same, string[] picked, string[] both) {
    word = Constant<value = string {"café"}>()
    same = Equal(x, y)
    picked = Where(same, word, y)
    both = Concat<axis = 0>(x, picked)
}"""


def words(*items):
    return np.array(items, object)


def test_unknown_strings_keep_their_identity():
    runs = [
        {"x": words("a", "", "café", "日本"), "y": words("a", "b", "cafe", "日本")},
        {"x": words("b"), "y": words("z")},
        {"x": words(), "y": words()},
    ]
    model = check(parse(MOVES, 19), *runs)
    assert [port.dtype for port in model.outputs] == [bool, object, object]


def test_unicode_arrays_bytes_and_lists_are_strings_and_numbers_are_not():
    model = interpret(MOVES, 19)
    for x in (np.array(["é", "b"]), ["é", "b"], words("é".encode(), b"b")):
        assert model.run({"x": x, "y": ["é", "c"]})["both"].tolist() == ["é", "b", "café", "c"]
    for bad, cause in [(np.arange(2), "not int"), (["a", None], "NoneType"), ([b"\xff"], "UTF-8")]:
        with pytest.raises(fusewright.Error, match=f"the input 'x' .*{cause}"):
            model.run({"x": bad, "y": ["a", "b"]})


def test_the_vocabulary_survives_in_ir_text_and_in_a_saved_model(tmp_path):
    model = parse(MOVES, 19)
    odd = 'a "quoted"\n\\ é\t'
    model.graph.node[0].attribute[0].t.string_data[0] = odd.encode()
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    main(["compile", str(tmp_path / "m.onnx"), "--emit", "graph", "-o", str(tmp_path / "m.mlir")])
    fusewright.compile(tmp_path / "m.mlir").save(tmp_path / "m.fwm")
    found = fusewright.load(tmp_path / "m.fwm").run({"x": ["p", "q"], "y": ["p", "r"]})
    assert found["picked"].tolist() == [odd, "r"]


def test_a_large_vocabulary_both_ways():
    rng, net = np.random.default_rng(0), Net()
    listed = [f"w{number}" for number in range(100_000)]
    sparse = (rng.permutation(len(listed)) * 1_000_003 - 10**9).tolist()
    x = net.input(words(*rng.choice(listed, 297), "w0", "w99999", "other").reshape(-1, 2), ["n", 2])
    outputs = []
    for numbers in (list(range(len(listed))), sparse):
        table = {"domain": ML, "cats_strings": listed, "cats_int64s": numbers}
        outputs.append(net.CategoryMapper(x, default_int64=-7, **table))
        outputs.append(net.CategoryMapper(outputs[-1], default_string="?", **table))
    net.check(*outputs, backends=["c"])


def test_label_encoder_between_all_types():
    net = Net()
    keys = {"strings": ["b", "", "a"], "int64s": [7, -(2**62), 3], "floats": [2.5, -1.0, 0.0]}
    inputs = {
        "strings": net.input(words("a", "b", "c", "")),
        "int64s": net.input(np.array([3, 7, 4, -(2**62), 2**63 - 1, -(2**63)])),
        "floats": net.input(np.array([0.0, 2.5, 3, -1, -np.inf, np.nan], "f")),
    }
    outputs = [
        net.LabelEncoder(x, domain=ML, **{f"keys_{old}": keys[old], f"values_{new}": keys[new]})
        for old, x in inputs.items()
        for new in keys
    ]
    twice = {"keys_int64s": [3, 4, 3], "values_int64s": [1, 2, 5]}
    net.check(*outputs, net.LabelEncoder(inputs["int64s"], domain=ML, **twice))


def test_nan_is_a_key():
    net = Net()
    x = net.input(np.array([np.nan, 1, 2], "f"))
    y = net.LabelEncoder(x, domain=ML, keys_floats=[np.nan, 1.0], values_int64s=[8, 9])
    found = fusewright.compile(net.model(y), backend="interpreter").run(net.feeds)
    assert found[y].tolist() == [8, 9, -1]
