from pathlib import Path
from typing import NamedTuple

import onnx
import pytest

from fusewright.cli import main, opt

PLUGIN = str(Path(__file__).with_name("wrong_passes.py"))


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def tool(tmp_path, monkeypatch, capsys):
    """Runs `fusewright`, or "opt", in a new folder and with the wrong passes loaded.

    A ModelProto among the words is saved as model.onnx.
    """
    monkeypatch.chdir(tmp_path)

    def word(given):
        if isinstance(given, onnx.ModelProto):
            onnx.save(given, "model.onnx")
            return "model.onnx"
        return str(given)

    def run(command, *words):
        words = [*map(word, words), "--load", PLUGIN]
        status = opt.main(words) if command == "opt" else main.main([command, *words])
        return Done(status, *capsys.readouterr())

    return run
