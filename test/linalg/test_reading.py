"""Files in the manner of each converter give what NumPy computes, and what MLIR's lowering does."""

import json
from pathlib import Path

import numpy as np
import pytest

import fusewright
from fusewright.cli.main import main
from support import linalg, upstream
from support.onnx_text import floats

FILES = Path(__file__).parent / "files"


def like_torch():
    x, ids = floats(3, 2, 4, 4), np.array([2, 0, 1])
    w, padded = np.arange(12).reshape(2, 2, 3) / 4 - 1, np.pad(x, [(0, 0)] * 3 + [(1, 1)])
    y = sum(np.einsum("nchw,fc->nfhw", padded[..., k : k + 4], w[..., k]) for k in range(3))
    y = np.maximum(y + np.array([0.5, -1])[:, None, None], 0)
    y = y.reshape(3, 2, 2, 2, 2, 2).max((3, 5)).reshape(3, 8) * np.array([1, 2, -3])[ids, None]
    return (x, ids), (y.astype("f"), y.argmax(1))


def like_stablehlo():
    x = floats(1, 5, 2)
    most = ((x[0, :3] * [1, 2] + x[0, 2:] * [3, -4]) ** 4).max(0)
    spread = np.ones(11)
    spread[1::2] = x[0, :, 1]
    outputs = (
        most,
        spread,
        x[0, 2:, 1],
        np.concatenate([most, np.abs(x[0]).sum(0) + np.array([10, 20])]),
    )
    return (x, np.array(7, "i")), [y.astype("f") for y in outputs]


def like_iree():
    x = np.array([[200, 3, 90], [0, 255, 7]], np.uint8)
    powers = np.exp(x / 100 @ np.array([[1, 2, 3], [0.5, 0, -1]]).T)
    return (x,), [(powers / powers.sum(1, keepdims=True)).astype("f")]


def corners():
    x, ids = floats(3, 4), np.array([[3, -5], [4, 1]], "i")
    x[:, 2], x[0, 0] = -1, 2
    horner, put = 9, x.T.copy()
    for value in x.flat:
        horner = horner / 2 + value
    put[1, 0] = 9
    with np.errstate(invalid="ignore"):
        numbers = np.fmax.reduce(np.log(x))
    return (x, ids), [
        *(np.array(y, "f") for y in (x.ravel(), [*x[1], 9, 9], [[x[0, 3], 9], [9, x[1, 1]]])),
        *(np.array(horner, "f"), put, np.array([0, 3, 4, 3, 4], "i"), 9 - x[0, ::-1]),
        *(np.array([-5, 4], "i"), np.exp(x[0]).reshape(2, 2), numbers),
        -np.array([1, 0, 1, 0, 0, 0, 0, 0, 0, 1], np.int8),
    ]


def text_of(case):
    return (FILES / f"{case.__name__}.mlir").read_text()


IN_MLIR_19 = [like_torch, like_stablehlo, corners]


@pytest.mark.parametrize("backend", ["interpreter", pytest.param("c", marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", [*IN_MLIR_19, like_iree])
def test_a_file_computes_what_numpy_does(case, backend):
    inputs, expected = case()
    linalg.assert_all_agree(linalg.run(text_of(case), *inputs, backend=backend), expected)


@pytest.mark.slow
@upstream.needs_mlir
@pytest.mark.parametrize("case", IN_MLIR_19)
@pytest.mark.parametrize(
    "flags",
    [
        "--mlir-print-op-generic --mlir-print-debuginfo",
        "--canonicalize --cse",
        "--inline --linalg-generalize-named-ops --linalg-fuse-elementwise-ops",
        "--linalg-fold-unit-extent-dims --mlir-print-elementsattrs-with-hex-if-larger=0",
    ],
)
def test_a_file_means_the_same_after_mlir_opt(case, flags):
    inputs, expected = case()
    text = linalg.opt(text_of(case), *flags.split())
    linalg.assert_all_agree(linalg.run(text, *inputs), expected)


def test_windows_and_products_become_the_graphs_own_ops():
    graph = linalg.graph_of(text_of(like_torch))
    assert "pads [0, 1, 0, 1]" in graph and "graph.pool" in graph
    assert "graph.matmul" in linalg.graph_of(text_of(like_iree))


def test_sizes_that_must_be_equal_get_one_name_and_can_be_fixed():
    path = FILES / "like_torch.mlir"
    first, second = fusewright.compile(path, backend="interpreter").inputs
    assert first.shape[0] == second.shape[0] is not None
    fixed = fusewright.compile(path, backend="interpreter", shapes={"arg0": (5, 2, 4, 4)})
    assert [tuple(port.shape) for port in fixed.outputs] == [(5, 8), (5,)]


def test_ports_have_the_names_and_signs_of_their_attributes():
    model = fusewright.compile(FILES / "like_iree.mlir", backend="interpreter")
    ports = [(port.name, port.dtype) for port in (*model.inputs, *model.outputs)]
    assert ports == [("pixels", np.uint8), ("scores", np.float32)]


def test_an_assertion_on_data_fails_the_run_with_its_line():
    with pytest.raises(fusewright.Error, match=r"line 43.*index must be smaller"):
        linalg.run(text_of(like_torch), floats(1, 2, 4, 4), np.array([3]))


def test_every_command_takes_a_file(tmp_path, capsys):
    path, quick = str(FILES / "like_iree.mlir"), ["--backend", "interpreter"]
    assert main(["run", path, *quick]) == 0
    assert "scores: " in capsys.readouterr().out
    assert main(["explain", path, "--format", "json"]) == 0
    assert "line 21" in json.dumps(json.loads(capsys.readouterr().out))
    for form in ("graph", "onnx", "linalg"):
        assert main(["compile", path, "--emit", form, "-o", str(tmp_path / form)]) == 0
        (x,), expected = like_iree()
        again = fusewright.compile(tmp_path / form, backend="interpreter")
        linalg.assert_all_agree([again.run({"pixels": x})["scores"]], expected)


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r"), ("utf-16", "\r\n")])
def test_text_in_other_encodings_and_line_ends(encoding, end):
    (x,), expected = like_iree()
    data = text_of(like_iree).replace("\n", end).encode(encoding)
    outputs = fusewright.compile(data, backend="interpreter").run({"pixels": x})
    linalg.assert_all_agree([*outputs.values()], expected)


def test_a_comment_does_not_make_our_own_text_linalg():
    text = linalg.graph_of(text_of(like_iree))
    (x,), expected = like_iree()
    assert "weight" not in text
    linalg.assert_all_agree(linalg.run(f"// from tensor<?x3xi8>\n{text}", x), expected)


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_the_logarithm_of_a_power_of_its_base_is_whole(backend):
    text = """func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>)
        -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
      %a = math.log2 %x : tensor<?xf32>
      %b = math.log10 %y : tensor<?xf32>
      %c = math.exp2 %a : tensor<?xf32>
      return %a, %b, %c : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
    }"""
    twos, tens = np.arange(-126.0, 128), np.arange(11.0)
    found = linalg.run(text, (2**twos).astype("f"), (10**tens).astype("f"), backend=backend)
    for got, expected in zip(found, (twos, tens, 2**twos), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_a_product_of_booleans_is_any_of_both():
    kind = "tensor<4x4xi1>"
    text = f"""func.func @main(%x: {kind}, %y: {kind}) -> {kind} {{
      %z = linalg.matmul ins(%x, %x : {kind}, {kind}) outs(%y : {kind}) -> {kind}
      return %z : {kind}
    }}"""
    x, y = np.eye(4, k=1, dtype=bool), np.eye(4, dtype=bool)
    linalg.assert_all_agree(linalg.run(text, x, y), [x @ x | y])
