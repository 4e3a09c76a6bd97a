import os
import shlex
import shutil
import signal
import subprocess
import sys
import time

import onnx
import pytest

import fusewright
from fusewright import compiler
from fusewright.caching import digests
from fusewright.cli.main import main
from fusewright.core import cache
from support.shipping import ROOT, only, run, run_python, scaler

MODEL, FEEDS = scaler(2.0)
pytestmark = pytest.mark.usefixtures("builds")


def scale_of(source, **options):
    return only(fusewright.compile(source, **options).run(FEEDS))[0]


def models():
    return [entry.path for entry in cache.entries() if entry.path.suffix == ".fwm"]


def test_the_key_is_the_content_and_not_the_name(tmp_path, builds):
    onnx.save(MODEL, path := tmp_path / "a.onnx")
    copied = shutil.copy(path, tmp_path / "b.onnx")
    assert [*map(scale_of, (path, copied, MODEL, path.read_bytes()))] == [2] * 4
    assert scale_of(path, threads=1) == 2
    assert len(builds) == 1
    onnx.save(scaler(3.0)[0], path)
    assert scale_of(path) == 3


def test_a_kept_digest_ends_with_a_change_that_hides_its_time(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_LARGE", 0)
    monkeypatch.setattr(digests, "_SETTLED", -1)
    onnx.save(MODEL, path := tmp_path / "a.onnx")
    assert scale_of(path) == 2
    assert ".digest" in {entry.path.suffix for entry in cache.entries()}
    before = path.stat()
    onnx.save(scaler(3.0)[0], path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert scale_of(path) == 3


@pytest.mark.parametrize("location", ["weights.bin", "w" * 200])
def test_external_data_is_part_of_the_key(tmp_path, builds, location):
    path, data = tmp_path / "a.onnx", tmp_path / location
    for scale in (2.0, 3.0, 2.0):
        data.unlink(missing_ok=True)
        model = scaler(scale)[0]
        onnx.save(model, path, save_as_external_data=True, location=location, size_threshold=0)
        assert scale_of(path) == scale
    assert len(builds) == 2
    data.unlink()
    with pytest.raises(fusewright.Error, match="data file"):
        fusewright.compile(path)


def test_options_and_the_compiler_are_part_of_the_key(tmp_path, monkeypatch, builds):
    for options in [{}, {"disable": ["fuse"]}, {"shapes": {"x": [64]}}, {"target": "generic"}] * 2:
        assert scale_of(MODEL, **options) == 2
    assert len(builds) == 4
    monkeypatch.setenv("CC", shlex.quote(str(wrapper := tmp_path / "my cc")))
    for version in ("1", "1.1"):
        wrapper.write_text(f'#!/bin/sh\n# version {version}\nexec cc "$@"\n')
        wrapper.chmod(0o700)
        assert scale_of(MODEL) == scale_of(MODEL) == 2
    assert len(builds) == 6


def test_a_hit_imports_no_compiler_until_our_source_changes(tmp_path):
    onnx.save(MODEL, path := tmp_path / "a.onnx")
    fusewright.compile(path)
    shutil.copytree(ROOT / "fusewright", tmp_path / "fusewright")
    code = """if True:
        import sys, fusewright
        fusewright.compile("a.onnx")
        print(sorted({"xdsl", "onnx"} & set(sys.modules)))"""
    assert run(sys.executable, "-c", code, cwd=tmp_path) == "[]\n"
    with (tmp_path / "fusewright/transforms/tile/sizes.py").open("a") as file:
        file.write("# An edit.\n")
    assert run(sys.executable, "-c", code, cwd=tmp_path) == "['onnx', 'xdsl']\n"


def test_nothing_is_stored_if_the_model_changes_during_its_compile(tmp_path, monkeypatch):
    onnx.save(MODEL, path := tmp_path / "a.onnx")
    build = compiler._build
    monkeypatch.setattr(compiler, "_build", lambda *a: onnx.save(scaler(3.0)[0], path) or build(*a))
    assert scale_of(path) == 3
    assert not models()


def test_a_damaged_entry_is_built_again(builds):
    fusewright.compile(MODEL)
    (path,) = models()
    data = path.read_bytes()
    for bad in (data[:100], data[:5000] + b"!" + data[5001:], data[:-1] + b"!"):
        path.write_bytes(bad)
        assert scale_of(MODEL) == scale_of(MODEL) == 2
    assert len(builds) == 4


def test_it_is_private_and_not_used_where_others_can_write(builds, capsys):
    fusewright.compile(MODEL)
    assert [path.stat().st_mode & 0o777 for path in (cache.folder(), *models())] == [0o700, 0o600]
    cache.folder().chmod(0o777)
    assert scale_of(MODEL) == 2
    assert len(builds) == 2
    main(["cache"])
    assert "other users can write" in capsys.readouterr().out


def test_a_home_that_cannot_be_written_still_works(tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("FUSEWRIGHT_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert scale_of(MODEL) == 2


def test_the_least_recently_used_go_first(monkeypatch):
    monkeypatch.setenv("FUSEWRIGHT_CACHE_SIZE", "0.0035")
    a, b, c, d, large = (f"{cache.key(number)}.o" for number in range(5))
    for age, name in enumerate((c, b, a)):
        cache.remember({name: bytes(1000)})
        os.utime(cache.folder() / name, (1000 - age, 1000 - age))
    assert cache.recall(a)
    cache.remember({d: bytes(1000)})
    cache.remember({large: bytes(4000)})
    assert {entry.path.name for entry in cache.entries()} == {a, c, d}


def test_a_killed_writer_leaves_no_entry_and_its_litter_goes():
    code = """if True:
        import os, sys
        from fusewright.core import cache
        def write(file):
            file.write(b"half"), file.flush(), os.kill(os.getpid(), 9)
        cache.store(sys.argv[1], write, 8)"""
    name = f"{cache.key()}.fwm"
    killed = subprocess.run([sys.executable, "-c", code, name], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL
    assert cache.find(name) is None
    (litter,) = cache.entries()
    os.utime(litter.path, (0, time.time() - 3600))
    cache.remember({name: b"whole"})
    assert [entry.path.name for entry in cache.entries()] == [name]


def test_processes_may_fill_one_entry_at_once(tmp_path):
    onnx.save(MODEL, path := tmp_path / "a.onnx")
    code = """if True:
        import multiprocessing, sys, numpy, fusewright, fusewright.pipeline
        with multiprocessing.get_context("fork").Pool(3) as pool:
            for model in pool.map(fusewright.compile, [sys.argv[1]] * 6):
                print(*(y[0] for y in model.run({"x": numpy.ones(64, "f")}).values()))"""
    assert run_python(code, path).split() == ["2.0"] * 6
    assert len(models()) == 1


def test_the_command_shows_and_clears_only_our_files(capsys):
    fusewright.compile(MODEL)
    (cache.folder() / "notes.txt").touch()
    assert main(["cache"]) == 0
    assert "models  1\n" in capsys.readouterr().out
    assert main(["cache", "clear"]) == 0
    assert "removed 1 model " in capsys.readouterr().out
    assert os.listdir(cache.folder()) == ["notes.txt"]


def test_a_size_of_zero_turns_it_off(monkeypatch):
    monkeypatch.setenv("FUSEWRIGHT_CACHE_SIZE", "0")
    assert scale_of(MODEL) == 2
    assert not cache.folder().exists()
    monkeypatch.setenv("FUSEWRIGHT_CACHE_SIZE", "lots")
    with pytest.raises(fusewright.Error, match="FUSEWRIGHT_CACHE_SIZE must be a number"):
        fusewright.compile(MODEL)
