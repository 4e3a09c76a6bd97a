"""`hf:` names, against a stand-in for the hub that lays files out as the real one does."""

import huggingface_hub
import numpy as np
import onnx
import pytest

import fusewright
from support.graphs import Net, assert_agree, run_onnxruntime


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The folder that stands for the repository me/net."""

    def download(repo, file):
        remote = tmp_path / repo / file
        if not remote.exists():
            raise LookupError("404 Client Error.\nMore text.")
        local = tmp_path / "snapshot" / file
        local.parent.mkdir(parents=True, exist_ok=True)
        local.unlink(missing_ok=True)
        local.symlink_to(remote)
        return str(local)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    (folder := tmp_path / "me/net/onnx").mkdir(parents=True)
    return folder.parent


@pytest.mark.parametrize("external", [False, True])
def test_a_model_comes_with_its_external_data(repository, external):
    net = Net()
    model = net.model(net.MatMul(net.input((2, 40)), (40, 40)))
    expected = run_onnxruntime(model, net.feeds)
    onnx.save(model, repository / "onnx/m.onnx", save_as_external_data=external, location="m.data")
    compiled = fusewright.compile("hf:me/net/onnx/m.onnx", backend="interpreter")
    assert_agree(compiled.run(net.feeds), expected)


def test_a_constant_node_comes_with_its_external_data(repository):
    net, weights = Net(), onnx.numpy_helper.from_array(np.eye(40, dtype=np.float32) * 3)
    model = net.model(net.MatMul(net.input((2, 40)), net.Constant(value=weights)))
    expected, path = run_onnxruntime(model, net.feeds), repository / "onnx/m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="m.data", convert_attribute=True)
    assert path.stat().st_size < 1000
    compiled = fusewright.compile("hf:me/net/onnx/m.onnx", backend="interpreter")
    assert_agree(compiled.run(net.feeds), expected)


def test_a_file_that_the_hub_lacks_is_named(repository):
    with pytest.raises(fusewright.Error, match=r"hf:me/net/absent\.onnx: 404 Client Error\. Check"):
        fusewright.compile("hf:me/net/absent.onnx")
