import copy
import pickle
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli.main import main
from fusewright.core import target as targets
from fusewright.core.target import TARGETS, missing_features
from fusewright.runtime import image as images
from support.graphs import Net, assert_agree, run_onnxruntime
from support.shipping import assert_same_bits, classifier, mixture, only, run_python, scaler

MODEL, FEEDS = classifier()


@pytest.fixture(scope="module")
def compiled():
    return fusewright.compile(MODEL, threads=2)


@pytest.fixture
def saved(compiled, tmp_path):
    compiled.save(tmp_path / "model.fwm")
    return tmp_path / "model.fwm"


def rewrite(path, **changes):
    image = replace(images.from_bytes(path.read_bytes()), **changes)
    with path.open("wb") as file:
        image.write(file)


def test_a_loaded_model_is_the_one_that_was_saved(compiled, saved, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    loaded = fusewright.load(saved, threads=2, verify=True)
    assert_same_bits(loaded.run(FEEDS), compiled.run(FEEDS))
    assert_agree(loaded.run(FEEDS), run_onnxruntime(MODEL, FEEDS))
    assert (loaded.inputs, loaded.outputs) == (compiled.inputs, compiled.outputs)
    assert loaded.report == compiled.report
    assert "stem" in [node.name for group in loaded.report.groups for node in group.nodes]


def test_loading_imports_no_compiler_and_maps_the_weights(saved):
    code = """if True:
        import os, sys, numpy, fusewright
        model = fusewright.load(sys.argv[1])
        sums = model.run({"image": numpy.ones((3, 3, 10, 10), "f")})[model.outputs[0].name].sum()
        maps = "/proc/self/maps"
        assert not os.path.exists(maps) or sys.argv[1] in open(maps).read()
        print(round(sums), {"xdsl", "onnx", "ml_dtypes"} & set(sys.modules))"""
    assert run_python(code, saved) == "3 set()\n"


def test_a_model_may_be_saved_over_the_file_that_it_maps(compiled, saved):
    before, loaded = saved.read_bytes(), fusewright.load(saved, threads=2)
    loaded.save(saved)
    assert saved.read_bytes() == before
    assert_same_bits(loaded.run(FEEDS), compiled.run(FEEDS))


def test_a_failed_save_leaves_the_old_file(compiled, saved, monkeypatch):
    def fill_the_disk(image, file):
        file.write(b"part")
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(images.Image, "write", fill_the_disk)
    with pytest.raises(fusewright.Error, match=r"model\.fwm: No space left"):
        compiled.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


def test_truncation_and_damage_outside_the_weights_are_refused(saved):
    data = saved.read_bytes()
    weights_start = len(data) - len(images.from_bytes(data).weights)
    places = [*range(56), *range(56, weights_start, 499), weights_start - 1]
    flipped = [data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :] for at in places]
    for bad in [*flipped, *(data[:at] for at in places), data[:-1], data + b"\0"]:
        saved.write_bytes(bad)
        with pytest.raises(fusewright.Error, match=r"model\.fwm.*(damaged|truncated|version)"):
            fusewright.load(saved)


def test_none_of_sixty_flipped_bits_in_the_weights_goes_unnoticed(saved):
    data, rng = np.fromfile(saved, np.uint8), np.random.default_rng(0)
    weights = len(images.from_bytes(data.tobytes()).weights)
    for at, bit in zip(rng.integers(-weights, 0, 60), rng.integers(0, 8, 60, np.uint8)):
        damaged = data.copy()
        damaged[at] ^= 1 << bit
        damaged.tofile(saved)
        with pytest.raises(fusewright.Error, match="its weights do not match"):
            fusewright.load(saved)


def flip_a_bit(words):
    words[-1] ^= 1


def swap_two_words(words):
    words[[-1500, -1501]] = words[[-1501, -1500]]


@pytest.mark.parametrize("damage", [flip_a_bit, swap_two_words])
def test_damaged_weights_are_refused_on_every_way_in(saved, damage):
    words = np.fromfile(saved, np.uint64)
    damage(words)
    words.tofile(saved)
    for read in (fusewright.load, fusewright.compile, fusewright.InferenceSession):
        with pytest.raises(fusewright.Error, match=r"model\.fwm is damaged: its weights"):
            read(saved)


@pytest.mark.parametrize("version", range(1, images.FORMAT_VERSION + 1))
def test_a_file_of_any_version_is_checked_and_can_be_saved_again(version, tmp_path):
    stored, path = Path(__file__).with_name("data") / f"version_{version}.fwm", tmp_path / "m.fwm"
    fusewright.load(stored).save(path)
    assert fusewright.load(path).inputs == [("x", np.float32, ("batch", 8))]
    data = bytearray(stored.read_bytes())
    data[data.index(images.from_bytes(stored.read_bytes()).weights.tobytes())] ^= 1
    path.write_bytes(data)
    with pytest.raises(fusewright.Error, match="weights do not match"):
        fusewright.load(path)


def test_other_files_are_named_for_what_they_are(saved, tmp_path):
    onnx.save(MODEL, tmp_path / "model.onnx")
    data = saved.read_bytes()
    saved.write_bytes(data[:8] + b"\x09" + data[9:])
    for name, cause in [
        ("model.onnx", "is not a saved model"),
        ("model.fwm", "format version 9.*Upgrade"),
        ("absent.fwm", "No such file"),
        (".", "Is a directory"),
    ]:
        with pytest.raises(fusewright.Error, match=cause):
            fusewright.load(tmp_path / name)


def test_a_cpu_without_the_features_builds_it_again_or_says_why_not(saved, monkeypatch, caplog):
    target = images.from_bytes(saved.read_bytes()).target
    rewrite(saved, target=replace(target, features=("warp_drive",)))
    with monkeypatch.context() as patch:
        patch.setenv("CC", "no-such-compiler")
        with pytest.raises(fusewright.Error, match=r"lacks warp_drive.*no-such-compiler"):
            fusewright.load(saved)
    assert_agree(fusewright.load(saved).run(FEEDS), run_onnxruntime(MODEL, FEEDS))
    assert "built again" in caplog.text


@pytest.mark.skipif(bool(missing_features(TARGETS["x86-64-v4"])), reason="needs AVX-512")
def test_narrow_vectors_are_built_again_with_all_of_a_wider_targets_registers(tmp_path):
    net = Net()
    x = net.Cast(net.input((64,)), to=onnx.TensorProto.DOUBLE)
    steps = [net.Floor(net.Mul(x, np.array([n + 1.5]))) for n in range(16)]
    total = reduce(net.Add, steps)
    model = net.model(reduce(net.Max, [net.Mul(step, total) for step in steps]))
    fusewright.compile(model, target="x86-64-v3").save(path := tmp_path / "narrow.fwm")
    found = fusewright.compile(path, target="x86-64-v4").run(net.feeds)
    assert_agree(found, run_onnxruntime(model, net.feeds))


@pytest.mark.parametrize("version", range(1, images.FORMAT_VERSION + 1))
@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_files_of_every_format_version_still_run(version, backend):
    """Each holds y = Relu(x @ w), for the generic target. Never make one anew."""
    path = Path(__file__).with_name("data") / f"version_{version}.fwm"
    model = fusewright.compile(path, backend=backend)
    x, w = np.arange(-12, 12, dtype="f").reshape(3, 8), np.arange(-20, 20, dtype="f").reshape(8, 5)
    assert model.inputs == [("x", np.float32, ("batch", 8))]
    assert [node.op_type for node in model.report.groups[-1].nodes] == ["MatMul", "Relu"]
    np.testing.assert_array_equal(only(model.run({"x": x})), np.maximum(x @ w, 0))


def test_the_variants_of_a_stored_file_still_run():
    """Its weight is an optional input, which was fed before it was saved."""
    model = fusewright.load(Path(__file__).with_name("data") / "version_3.fwm")
    feeds = {"x": np.ones((1, 8), "f"), "w": np.ones((8, 5), "f")}
    assert only(model.run(feeds)).tolist() == [[8] * 5]


def test_a_library_for_another_system_is_built_again(saved):
    rewrite(saved, library=b"\xcf\xfa\xed\xfe" + bytes(100))
    assert_agree(fusewright.load(saved).run(FEEDS), run_onnxruntime(MODEL, FEEDS))


@pytest.mark.slow
@pytest.mark.skipif(targets.host_machine() != "x86_64", reason="needs an x86-64 compiler")
def test_a_model_for_a_better_cpu_is_saved_but_never_run(tmp_path, monkeypatch):
    monkeypatch.setattr(targets, "cpu_features", frozenset)
    source, feeds = mixture()
    model = fusewright.compile(source, target="x86-64-v4")
    with pytest.raises(fusewright.Error, match=r"cannot run code for x86-64-v4.*avx512f"):
        model.run(feeds)
    model.save(tmp_path / "wide.fwm")
    assert_agree(fusewright.load(tmp_path / "wide.fwm").run(feeds), run_onnxruntime(source, feeds))


def test_either_backend_runs_what_the_other_saved(saved, tmp_path, monkeypatch):
    expected, path = run_onnxruntime(MODEL, FEEDS), tmp_path / "interpreted.fwm"
    with monkeypatch.context() as patch:
        patch.setenv("CC", "no-such-compiler")
        interpreted = fusewright.compile(MODEL, backend="interpreter")
        interpreted.save(path)
        assert_agree(interpreted.run(FEEDS), expected)
        assert_agree(fusewright.load(path).run(FEEDS), expected)
        assert_agree(fusewright.compile(saved, backend="interpreter").run(FEEDS), expected)
    assert_agree(fusewright.compile(path).run(FEEDS), expected)


def test_sizes_that_are_expressions_and_messages_survive(tmp_path):
    net = Net()
    x = net.input((7,), ["n + 1"])
    pairs = net.Slice(net.Concat(x, x, axis=0), [1], [1000], [0], [3])
    model = net.model(pairs, net.Gather(x, net.input(np.array([2]), name="at"), name="pick"))
    fusewright.compile(model).save(tmp_path / "m.fwm")
    loaded = fusewright.load(tmp_path / "m.fwm")
    assert loaded.inputs[0].shape == ("n + 1",)
    assert_agree(loaded.run(net.feeds), run_onnxruntime(model, net.feeds))
    with pytest.raises(fusewright.Error, match="pick"):
        loaded.run(net.feeds | {"at": np.array([7])})


def test_ports_of_bfloat16_and_of_strings_survive(tmp_path):
    net = Net()
    words = net.input(np.array(["b", "é", "a"], object))
    labels = net.Where(net.input(np.array([True, False, True])), words, np.array(["z"], object))
    model = net.model(labels, net.Cast(net.input(np.float32([1.5])), to=onnx.TensorProto.BFLOAT16))
    fusewright.compile(model).save(tmp_path / "m.fwm")
    texts, halves = fusewright.load(tmp_path / "m.fwm").run(net.feeds).values()
    assert texts.tolist() == ["b", "z", "a"]
    assert (halves.dtype.name, halves.tolist()) == ("bfloat16", [1.5])


def test_optional_inputs_keep_their_defaults_and_a_pickle_can_feed_them(tmp_path):
    model, feeds = scaler(2.0, optional=True)
    compiled, fed = fusewright.compile(model), feeds | {"c0": np.full(64, 5, np.float32)}
    compiled.save(tmp_path / "m.fwm")
    loaded = fusewright.load(tmp_path / "m.fwm")
    assert only(loaded.run(feeds))[0] == 2
    with pytest.raises(fusewright.Error, match="'c0' was compiled in"):
        loaded.run(fed)
    assert only(pickle.loads(pickle.dumps(compiled)).run(fed))[0] == 5


def test_a_pickle_needs_no_file_and_no_compiler(compiled, saved, monkeypatch):
    data = pickle.dumps(fusewright.load(saved, threads=2))
    saved.unlink()
    monkeypatch.setenv("CC", "no-such-compiler")
    assert_same_bits(pickle.loads(data).run(FEEDS), compiled.run(FEEDS))
    assert_same_bits(copy.deepcopy(compiled).run(FEEDS), compiled.run(FEEDS))


def test_the_command_saves_models_and_takes_them(tmp_path, capsys):
    onnx.save(MODEL, source := tmp_path / "model.onnx")
    path = str(tmp_path / "model.fwm")
    assert main(["compile", str(source), "-o", path]) == 0
    np.save(tmp_path / "x.npy", FEEDS["image"])
    output = tmp_path / "out.npz"
    assert main(["run", path, "--input", f"image={tmp_path}/x.npy", "-o", str(output)]) == 0
    assert_agree(dict(np.load(output)), run_onnxruntime(MODEL, FEEDS))
    assert main(["compile", path, "--emit", "loop"]) == 0
    assert "loop.kernel" in capsys.readouterr().out
    assert main(["compile", str(source), "--emit", "onnx", "-o", f"{tmp_path}/new.onnx"]) == 0
    assert_agree(run_onnxruntime(tmp_path / "new.onnx", FEEDS), run_onnxruntime(MODEL, FEEDS))
    for arguments, cause in [
        ([path, "--emit", "graph"], "past graph"),
        ([path, "--disable", "fuse", "-o", path], "compiled already"),
        ([str(source)], "-o FILE.fwm"),
        ([str(source), "--emit", "onnx"], "-o FILE.onnx"),
    ]:
        assert main(["compile", *arguments]) == 1
        assert cause in capsys.readouterr().err
