"""`fusewright.compile`: its sources, its options, its report and its errors."""

import numpy as np
import onnx
import pytest
from onnx import helper

import fusewright
from support.graphs import Net, assert_agree, run_onnxruntime


def interpreted(source, **options):
    return fusewright.compile(source, backend="interpreter", **options)


@pytest.fixture
def dense():
    """A model with a symbolic size and a weight, its inputs, and its outputs."""
    net = Net()
    x = net.input((3, 20), dims=["batch", 20], name="x")
    y = net.Relu(net.MatMul(x, (20, 30), name="product"), name="relu")
    model = net.model(y, net.ReduceMax(y, axes=[1], keepdims=0, name="top"))
    return model, net.feeds, run_onnxruntime(model, net.feeds)


def test_it_takes_a_proto_bytes_and_paths_whatever_their_suffix(dense, tmp_path):
    model, feeds, expected = dense
    data = model.SerializeToString()
    (path := tmp_path / "a model, ünnamed.bin").write_bytes(data)
    for source in (model, data, path, str(path)):
        assert_agree(interpreted(source).run(feeds), expected)
    assert model.SerializeToString() == data


def test_ports_and_the_report_speak_in_the_models_names(dense):
    model = interpreted(dense[0])
    assert [(x.name, x.dtype, x.shape) for x in model.inputs] == [("x", np.float32, ("batch", 20))]
    assert [y.name for y in model.outputs] == [y.name for y in dense[0].graph.output]
    assert [y.shape for y in model.outputs] == [("batch", 30), ("batch",)]
    assert model.report.kernel_count == len(model.report.groups)
    first = [(node.op_type, node.name) for node in model.report.groups[0].nodes]
    assert first[:2] == [("MatMul", "product"), ("Relu", "relu")]


def test_fusion_can_be_switched_off(dense):
    source, feeds, expected = dense
    model = interpreted(source, disable=["fuse"])
    assert model.report.kernel_count == 3 > interpreted(source).report.kernel_count
    assert_agree(model.run(feeds), expected)


def test_shapes_fix_sizes(dense):
    source, feeds, expected = dense
    model = interpreted(source, shapes={"x": (3, 20)})
    assert model.outputs[0].shape == (3, 30)
    assert_agree(model.run(feeds), expected)
    with pytest.raises(fusewright.Error, match=r"'x' must have the shape \[3, 20\], not \[2, 20\]"):
        model.run({"x": feeds["x"][:2]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"y": (1, 20)}}, r"'y'.*inputs are \['x'\]"),
        ({"shapes": {"x": (1, 21)}}, r"'x' has the shape \['batch', 20\], not \[1, 21\]"),
        ({"shapes": {"x": (20,)}}, "'x' has the shape"),
        ({"shapes": {"x": (-2, 20)}}, "'x' must be a list of sizes"),
        ({"shapes": (1, 20)}, "shapes must map input names to shapes"),
        ({"threads": 0}, "threads must be a number from 1"),
        ({"threads": "2"}, "threads must be a number from 1"),
        ({"backend": "cuda"}, "'cuda'; choose from c, interpreter"),
        ({"target": "avx2"}, "'avx2'; choose from native"),
        ({"precision": "int3"}, "'int3'; choose from f32"),
        ({"disable": ["fuze"]}, "'fuze'.*fuse"),
    ],
)
def test_a_wrong_option_is_named(dense, options, message):
    with pytest.raises(fusewright.Error, match=message):
        fusewright.compile(dense[0], **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty. Export"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not an ONNX model.* Export"),
        (b"PK\x03\x04" + bytes(100), "ONNX"),
        (b"<!DOCTYPE html><title>404</title>", "ONNX"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
    ],
)
def test_a_file_that_is_no_model_is_named(tmp_path, content, message):
    (path := tmp_path / "broken.onnx").write_bytes(content)
    with pytest.raises(fusewright.Error, match=rf"broken\.onnx.*{message}"):
        fusewright.compile(path)


def test_a_file_cut_anywhere_is_refused(dense, tmp_path):
    data, path = dense[0].SerializeToString(), tmp_path / "cut.onnx"
    for length in [*range(1, len(data), 37), *range(len(data) - 12, len(data))]:
        path.write_bytes(data[:length])
        with pytest.raises(fusewright.Error, match=r"cut\.onnx.*truncated"):
            interpreted(path)


def test_a_source_that_is_no_file_is_named(tmp_path):
    for source, message in [
        (tmp_path / "absent.onnx", r"absent\.onnx: No such file"),
        (tmp_path, "directory"),
        ("hf:owner/repo", "hf:owner/repo/path/to/model.onnx"),
        (None, "expected a path"),
    ]:
        with pytest.raises(fusewright.Error, match=message):
            fusewright.compile(source)


def test_one_error_lists_every_unsupported_op():
    net = Net()
    y = net.Frobnicate(net.Twiddle(net.input((2,)), domain="com.example"), domain="com.example")
    with pytest.raises(fusewright.Error) as caught:
        fusewright.compile(net.model(y))
    assert "Frobnicate" in str(caught.value)
    assert "Twiddle" in str(caught.value)


@pytest.mark.parametrize(("command", "cause"), [("no-such-cc", "not found"), ("false", "failed")])
def test_without_a_working_c_compiler_the_interpreter_remains(dense, monkeypatch, command, cause):
    source, feeds, expected = dense
    monkeypatch.setenv("CC", command)
    with pytest.raises(fusewright.Error, match=f"{command}.*{cause}.*CC.*interpreter"):
        fusewright.compile(source)
    assert_agree(interpreted(source).run(feeds), expected)


def test_external_data_is_found_beside_the_model(dense, tmp_path):
    source, feeds, expected = dense
    path, data = tmp_path / "model.onnx", tmp_path / "weights.bin"
    onnx.save(source, path, save_as_external_data=True, location=data.name, size_threshold=0)
    assert_agree(interpreted(path).run(feeds), expected)
    with pytest.raises(fusewright.Error, match=r"external file\. Pass the model's path"):
        interpreted(onnx.load(path, load_external_data=False))
    data.write_bytes(data.read_bytes()[:100])
    with pytest.raises(fusewright.Error, match=r"'c0'.*Keep its data file"):
        interpreted(path)
    data.unlink()
    with pytest.raises(fusewright.Error, match=r"weights\.bin"):
        interpreted(path)


def test_an_initializer_that_is_an_input_is_optional_from_ir_version_4():
    net = Net()
    source = net.model(y := net.Mul(net.input(np.float32([1, 2])), [10.0, 20.0]))
    source.graph.input.append(helper.make_tensor_value_info("c0", onnx.TensorProto.FLOAT, [2]))
    fed = net.feeds | {"c0": np.float32([3, 4])}
    model = interpreted(source)
    assert [x.name for x in model.inputs] == ["x0"]
    assert model.run(fed)[y].tolist() == [3, 8]
    assert model.run(net.feeds)[y].tolist() == [10, 40]
    source.ir_version = 3
    with pytest.raises(fusewright.Error, match="no input 'c0'"):
        interpreted(source).run(fed)
