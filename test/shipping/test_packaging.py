import os
import zipfile

import numpy as np
import onnx
import pytest

import fusewright
from benchmarks import published
from support.graphs import assert_agree, run_onnxruntime
from support.hub import fetched
from support.shipping import run, run_python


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


@pytest.mark.slow
def test_the_wheel_is_one_typed_package_with_every_source_file(clone, wheel):
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    walk = os.walk(clone / "fusewright", followlinks=True)
    assert names == {os.path.relpath(f"{at}/{n}", clone) for at, _, files in walk for n in files}
    assert "fusewright/py.typed" in names


@pytest.mark.slow
def test_both_installs_run_resnet18_outside_the_checkout(clone, wheel, pip):
    case = fetched(published.resnet18)
    onnx.save(case.model, "resnet18.onnx")
    np.save("x.npy", case.feeds["x"])
    expected = run_onnxruntime(case.model, case.feeds)
    for source, arguments in [
        (wheel, ["compile", "resnet18.onnx", "-o", "resnet18.fwm"]),
        # Building from the saved IR uses the compiler too, and in half the time.
        (f"git+{clone.as_uri()}", ["compile", "resnet18.fwm", "--emit", "c", "-o", "folder"]),
    ]:
        pip("install", "--no-compile", source)
        assert run("env/bin/fusewright", "--version").split()[1] == fusewright.__version__
        run("env/bin/fusewright", *arguments)
        run("env/bin/fusewright", "run", "resnet18.fwm", "--input", "x=x.npy", "-o", "y.npz")
        assert_agree(dict(np.load("y.npz")), expected)
        os.remove("y.npz")
        pip("uninstall", "--yes", "fusewright")
    run("make", "CFLAGS=-Wall -Wextra -Werror", cwd="folder")
    case.feeds["x"].tofile("x.bin")
    run("./main", "../x.bin", "../y.bin", cwd="folder")
    assert_agree(dict.fromkeys(expected, np.fromfile("y.bin", np.float32)[None]), expected)
