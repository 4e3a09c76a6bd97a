"""Libraries that are written for ONNX Runtime give the same results after `replace_onnxruntime`."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest


def results_of(library, engine, folder):
    paths = [Path(__file__).parents[1], *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-m", "support.libraries", library, engine],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.slow
@pytest.mark.parametrize("library", ["magika", "fastembed", "optimum", "rapidocr", "insightface"])
def test_a_library_works_unchanged(library, tmp_path):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed; `make libraries` installs it and runs this")
    expected, found = (results_of(library, x, tmp_path) for x in ("onnxruntime", "fusewright"))
    assert expected["is_native"] and not found["is_native"]
    assert found.get("text") == expected.get("text")
    np.testing.assert_allclose(found["numbers"], expected["numbers"], atol=1e-3)
