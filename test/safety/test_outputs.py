"""A full disk or Ctrl-C leaves each command's files as they were, or else all written."""

import io
import os
import resource
import stat
import sys
from contextlib import contextmanager

import onnx
import pytest

from fusewright.cli import opt
from fusewright.cli.main import main
from fusewright.core import files
from support.children import exit_code
from support.graphs import Net

COMMANDS = {
    "saved model": "compile MODEL --backend interpreter",
    "graph": "compile MODEL --emit graph",
    "loop": "compile MODEL --emit loop",
    "c": "compile MODEL --emit c --name net",
    "onnx": "compile MODEL --emit onnx",
    "mlir": "compile MODEL --emit mlir",
    "npz": "run MODEL --backend interpreter",
    "html": "explain MODEL --format html",
    "report": "explain MODEL --format json",
    "opt": "MODEL.mlir -p graph-pipeline",
}
# Such an exception would print a traceback.
pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    """Runs a command on the old model or the new one, with its output in a folder."""
    models = tmp_path_factory.mktemp("models")
    for name, size in (("old", 1000), ("new", 2000)):
        net = Net()
        onnx.save(net.model(net.Mul(net.input((size,)), net.random(size))), models / name)
        assert (
            main(["compile", f"{models / name}", "--emit", "graph", "-o", f"{models / name}.mlir"])
            == 0
        )

    def write(command, model, folder):
        folder.mkdir(exist_ok=True)
        words = [word.replace("MODEL", str(models / model)) for word in COMMANDS[command].split()]
        return (opt.main if command == "opt" else main)([*words, "-o", str(folder / "out")])

    return write


def contents(folder):
    found = sorted(folder.rglob("*"))
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in found}


def sizes(folder):
    return {name: len(data or "") for name, data in contents(folder).items()}


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def ctrl_c_at(size):
    """A stand-in for `open`, whose files bring one interrupt on growing past a size."""
    pending = [KeyboardInterrupt]

    class File(io.FileIO):
        def write(self, data):
            count = super().write(data)
            if self.tell() > size and pending:
                raise pending.pop()
            return count

    return File


@pytest.mark.parametrize("command", COMMANDS)
def test_a_write_that_stops_short_changes_nothing(command, write, tmp_path, capsys, monkeypatch):
    old, new, empty = (tmp_path / name for name in ("old", "new", "empty"))
    assert write(command, "old", old) == write(command, "new", new) == 0
    before, most = contents(old), max(sizes(new).values())
    capsys.readouterr()
    # The first write fails, or only the end of the largest file.
    for folder, size in ((old, 0), (old, most - 40), (empty, most - 40)):
        with files_limited_to(size):
            assert write(command, "new", folder) == 1
        *_, message = capsys.readouterr().err.splitlines()
        assert f"error: cannot write {folder / 'out'}" in message and "too large" in message
    monkeypatch.setattr(files, "open", ctrl_c_at(most // 2), raising=False)
    assert write(command, "new", old) == 130
    assert (contents(old), contents(empty)) == (before, {})


@pytest.mark.parametrize("command", ["graph", "c", "opt"])
def test_ctrl_c_between_renames_leaves_files_that_fit(command, write, tmp_path, monkeypatch):
    old, new = tmp_path / "old", tmp_path / "new"
    assert write(command, "old", old) == write(command, "new", new) == 0

    def replace_once(*paths):
        monkeypatch.undo()
        os.replace(*paths)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", replace_once)
    assert write(command, "new", old) == 130
    found, expected = contents(old), contents(new)
    assert found.keys() == expected.keys()
    # The C folder's checksums include those of its earlier files.
    assert all(found[name] == expected[name] for name in found if name.name != ".fusewright")


def test_a_folder_in_the_way_of_the_weights_keeps_the_text(write, tmp_path, capsys):
    (tmp_path / "out").write_text("mine")
    (tmp_path / "out.weights").mkdir()
    assert write("graph", "new", tmp_path) == 1
    assert "out.weights: Is a directory" in capsys.readouterr().err
    assert (tmp_path / "out").read_text() == "mine"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
def test_a_full_stdout_is_one_line(capfd):
    def print_to_it():
        with open("/dev/full", "w") as sys.stdout:
            sys.exit(main(["cache"]))

    assert exit_code(print_to_it) == 1
    assert (
        capfd.readouterr().err
        == "fusewright: error: cannot write the output: No space left on device\n"
    )


def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    files.write(link, b"new")
    assert link.is_symlink()
    assert (real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (b"new", 0o600)
