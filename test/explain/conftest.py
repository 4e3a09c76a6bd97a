import json

import onnx
import pytest

from fusewright.cli.main import main


@pytest.fixture
def save(tmp_path):
    """Writes text, bytes or an ONNX model to a file whose name says nothing of its format."""

    def write(content):
        if isinstance(content, onnx.ModelProto):
            content = content.SerializeToString()
        path = tmp_path / f"file{len([*tmp_path.iterdir()])}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def explain(capsys):
    """Gives the command's output or, if it is meant to fail, its error."""

    def run(*arguments, fails=False):
        status = main(["explain", *map(str, arguments)])
        out, err = capsys.readouterr()
        assert status == int(fails), err
        return err if fails else out

    return run


@pytest.fixture
def as_json(explain):
    return lambda *arguments: json.loads(explain(*arguments, "--format", "json"))
