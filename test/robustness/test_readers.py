"""What the readers say of files that are odd, damaged or none of ours."""

import json
import re

import numpy as np
import onnx
import onnxruntime
import pytest

import fusewright
from fusewright.cli.main import main
from support.graphs import Net
from support.onnx_text import check, floats, parse
from support.shipping import only, scaler

X = {"x": np.ones(64, np.float32)}


def interpret(source, **options):
    return fusewright.compile(source, backend="interpreter", **options)


def with_data_at(location, path):
    """Write a model that names this data file, and give the bytes that it expects there."""
    model, _ = scaler(3.0)
    (weight,) = model.graph.initializer
    data = weight.raw_data
    onnx.external_data_helper.set_external_data(weight, str(location))
    weight.ClearField("raw_data")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return data


@pytest.mark.parametrize("location", ["../data", "{}/data", "link", "up/data", "sub/../../data"])
def test_external_data_outside_the_folder_is_refused(tmp_path, location):
    path = tmp_path / "model/m.onnx"
    (tmp_path / "data").write_bytes(with_data_at(location.format(tmp_path), path))
    (path.parent / "link").symlink_to("../data")
    (path.parent / "up").symlink_to("..")
    (path.parent / "sub").mkdir()
    with pytest.raises(fusewright.Error, match=r"'c0'.*leads outside the model's folder"):
        interpret(path)


def test_external_data_may_be_linked_as_in_the_hubs_cache(tmp_path):
    (tmp_path / "blobs/2").write_bytes(with_data_at("m.data", tmp_path / "blobs/1"))
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot/m.data").symlink_to("../blobs/2")
    assert only(interpret(tmp_path / "snapshot/m.onnx").run(X)).tolist() == [3] * 64


def with_entries(path, tensor, **entries):
    """Write a model that gives this tensor as floats, and names its data by these entries."""
    tensor.data_location = tensor.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    node = "DequantizeLinear(w, one)" if tensor.data_type == tensor.INT4 else "Mul(w, one)"
    model = parse(f"g (float one) => (float[] y) {{ y = {node} }}", 21)
    model.graph.initializer.append(tensor)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize(
    ("kind", "data"), [("FLOAT", np.array([1, 2, 3], "f4").tobytes()), ("INT4", b"\x21\x03")]
)
def test_external_data_needs_no_length_and_may_have_hard_links(tmp_path, kind, data):
    (tmp_path / "store").write_bytes(b"front" + data + b"and more")
    (tmp_path / "data").hardlink_to(tmp_path / "store")
    tensor = onnx.TensorProto(name="w", data_type=getattr(onnx.TensorProto, kind), dims=[3])
    path = with_entries(tmp_path / "m.onnx", tensor, location="data", offset=5)
    assert only(interpret(path).run({"one": 1.0})).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": 8}, "no 12 bytes at the offset 8"),
        ({"offset": -4}, "no 12 bytes at the offset -4"),
        ({"length": 16}, "takes 12 bytes, and its length is given as 16"),
        ({"offset": "far"}, "'far'"),
        ({"location": "."}, "there is no file"),
    ],
)
def test_external_data_must_be_where_the_model_says(tmp_path, entries, message):
    (tmp_path / "data").write_bytes(bytes(16))
    tensor = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[3])
    path = with_entries(tmp_path / "m.onnx", tensor, **{"location": "data"} | entries)
    with pytest.raises(fusewright.Error, match=f"'w'.*{message}"):
        interpret(path)


def test_an_ort_file_is_named_as_such(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "m.ort"), 4
    onnxruntime.InferenceSession(scaler()[0].SerializeToString(), options)
    with pytest.raises(fusewright.Error, match=r"m\.ort is in ONNX Runtime's own \.ort format"):
        interpret(tmp_path / "m.ort")


def test_a_domain_need_not_be_imported():
    model = parse("g (float[2] x) => (float[2] y) { y = com.microsoft.Gelu(x) }")
    check(model, {"x": floats(2)}, backends=["interpreter"])


@pytest.mark.parametrize("form", ["initializer", "default", "node"])
def test_an_unused_constant_may_have_any_type(form):
    model, tensor = scaler(3.0)[0], onnx.numpy_helper.from_array(np.ones(2, np.complex64), "idle")
    if form == "node":
        model.graph.node.append(onnx.helper.make_node("Constant", [], ["idle"], value=tensor))
    else:
        model.graph.initializer.append(tensor)
    if form == "default":
        model.graph.input.append(onnx.helper.make_tensor_value_info("idle", tensor.data_type, [2]))
    assert only(interpret(model).run(X))[0] == 3


def test_text_of_no_known_format_is_quoted():
    with pytest.raises(fusewright.Error, match=r"text in no format .* '<!DOCTYPE html>'"):
        interpret(b"\n<!DOCTYPE html>\n<title>Sign in</title>")


def test_names_that_are_not_utf8_stay_distinct():
    net = Net()
    model = net.model(net.Sub(*(net.input((2,), name=name) for name in ("AA", "BB"))))
    data = model.SerializeToString().replace(b"AA", b"\xb0\xa1").replace(b"BB", b"\xb0\xa2")
    proto = onnx.ModelProto.FromString(data)
    assert only(interpret(proto).run({r"\xb0\xa1": [5, 5], r"\xb0\xa2": [1, 2]})).tolist() == [4, 3]
    assert proto.SerializeToString() == data


def test_shapes_may_name_an_optional_input():
    model, _ = scaler(3.0, optional=True)
    compiled = interpret(model, shapes={"c0": (64,)})
    assert only(compiled.run(X))[0] == 3
    assert only(compiled.run(X | {"c0": X["x"] * 5}))[0] == 5
    with pytest.raises(fusewright.Error, match=r"'c0' has the shape \[64\], not \[2\]"):
        interpret(model, shapes={"c0": (2,)})


def test_running_out_of_memory_is_an_error(monkeypatch):
    monkeypatch.setattr(onnx.numpy_helper, "to_array", lambda *_: np.empty(1 << 60, np.uint8))
    with pytest.raises(fusewright.Error, match="out of memory while compiling"):
        interpret(scaler()[0])


def emitted(folder, *command):
    onnx.save(scaler(size=4)[0], folder / "m.onnx")
    assert main([*command, str(folder / "m.onnx"), "-o", str(folder / "out")]) == 0
    return (folder / "out").read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_ir_text_may_be_saved_as_on_windows(tmp_path, encoding):
    text = emitted(tmp_path, "compile", "--emit", "graph").replace("\n", "\r\n")
    assert only(interpret(text.encode(encoding)).run({"x": [1, 2, 3, 4]})).tolist() == [2, 4, 6, 8]


def test_ir_text_may_have_no_break_spaces_and_its_strings_keep_theirs(tmp_path):
    text = emitted(tmp_path, "compile", "--emit", "graph").replace('"x"', '"x 1"')
    model = interpret(text.replace(" ", "\xa0").encode())
    assert only(model.run({"x\xa01": [1, 2, 3, 4]})).tolist() == [2, 4, 6, 8]


@pytest.mark.parametrize(
    ("level", "old", "new", "message"),
    [
        ("graph", r'"x" f32\[4\]', '"x" f32[2]', "do not fit its function"),
        ("loop", r'"x" f32', '"x" i8', "do not fit its function"),
        ("graph", r'"t0_0" f32\[4\]', '"t0_0" f32[n]', r"\['n'\], which nothing defines"),
        ("fusion", r"vector \d+", "vector 0", "no machine has the target"),
        ("fusion", r"vector \d+", "vector 8", "no machine has the target"),
        ("graph", r"version = 2 : i64", 'version = "1"', "as its fusewright.version"),
        ("graph", r"version = 2", "version = " + "9" * 5000, "not valid IR"),
    ],
    ids=["shape", "type", "symbol", "target", "two lanes", "version", "number"],
)
def test_ir_text_must_fit_its_header(tmp_path, level, old, new, message):
    text = re.sub(old, new, emitted(tmp_path, "compile", "--emit", level))
    with pytest.raises(fusewright.Error, match=message):
        interpret(text.encode())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": 3}, "report.nodes[0].name cannot be 3"),
        ({"fate": None}, "report.nodes[0].fate is missing"),
        ({"fate": "Kernel"}, "fate is 'Kernel', and not one of"),
        ({"kernels": [7]}, "refers to kernel 7, and has only 1"),
    ],
)
def test_a_reports_wrong_field_is_named(tmp_path, capsys, fields, message):
    report = json.loads(emitted(tmp_path, "explain", "--format", "json"))
    report["nodes"][0] |= fields
    (tmp_path / "out").write_text(json.dumps(report))
    assert main(["explain", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err
