import os
import sys
import zipfile

import numpy as np
import onnx
import pytest

import fusewright
from benchmarks import published
from support.graphs import assert_agree, run_onnxruntime
from support.hub import fetched
from support.shipping import ROOT, run, run_python


def test_help_and_version_import_nothing_slow():
    code = """if True:
        import contextlib, io, pkgutil, sys
        from fusewright.cli import commands, main
        names = [m.name.replace("_", "-") for m in pkgutil.iter_modules(commands.__path__)]
        for arguments in [["--help"], ["--version"], *([name, "--help"] for name in names)]:
            with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
                main.main(arguments)
            assert "fusewright" in text.getvalue(), arguments
        print({"numpy", "onnx", "xdsl"} & set(sys.modules))"""
    assert run_python(code) == "set()\n"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What is committed, away from the checkout, since a build leaves files behind."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    run("git", "clone", "--quiet", ROOT, folder := tmp_path_factory.mktemp("clone"))
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, clone)
    (path,) = folder.iterdir()
    return path


@pytest.mark.slow
def test_the_wheel_is_one_typed_package_with_every_source_file(clone, wheel):
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    walk = os.walk(clone / "fusewright", followlinks=True)
    assert names == {os.path.relpath(f"{at}/{n}", clone) for at, _, files in walk for n in files}
    assert "fusewright/py.typed" in names


@pytest.mark.slow
def test_both_installs_run_resnet18_outside_the_checkout(clone, wheel, tmp_path, monkeypatch):
    case = fetched(published.resnet18)
    onnx.save(case.model, tmp_path / "resnet18.onnx")
    np.save(tmp_path / "x.npy", case.feeds["x"])
    expected = run_onnxruntime(case.model, case.feeds)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python", "--quiet"]
    for source, arguments in [
        (wheel, ["compile", "resnet18.onnx", "-o", "resnet18.fwm"]),
        # Building from the saved IR uses the compiler too, and in half the time.
        (f"git+{clone.as_uri()}", ["compile", "resnet18.fwm", "--emit", "c", "-o", "folder"]),
    ]:
        run(*pip, "install", "--no-compile", source)
        assert run("env/bin/fusewright", "--version").split()[1] == fusewright.__version__
        run("env/bin/fusewright", *arguments)
        run("env/bin/fusewright", "run", "resnet18.fwm", "--input", "x=x.npy", "-o", "y.npz")
        assert_agree(dict(np.load("y.npz")), expected)
        os.remove("y.npz")
        run(*pip, "uninstall", "--yes", "fusewright")
    run("make", "CFLAGS=-Wall -Wextra -Werror", cwd="folder")
    case.feeds["x"].tofile("x.bin")
    run("./main", "../x.bin", "../y.bin", cwd="folder")
    assert_agree(dict.fromkeys(expected, np.fromfile("y.bin", np.float32)[None]), expected)
