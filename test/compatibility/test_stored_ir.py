"""IR text that a release wrote still runs. Never write these files again: add a folder."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fusewright
from fusewright.core import target, weights
from fusewright.dialects.program import FORMAT_VERSION
from fusewright.options import LEVELS
from support.graphs import assert_agree

DATA = Path(__file__).with_name("data")
STORED = [
    (version, level, backend)
    for version in range(1, FORMAT_VERSION + 1)
    for level in LEVELS
    for backend in ("interpreter", "c")
    if (version, level) != (1, "tile") and (backend, level) not in (("c", "graph"), ("c", "fusion"))
]


@pytest.mark.parametrize(("version", "level", "backend"), STORED)
def test_stored_text_gives_the_results_of_onnxruntime(version, level, backend):
    if backend == "c" and "avx2" not in target.resolve("native").features:
        pytest.skip("the stored loops are for x86-64-v3")
    model = fusewright.compile(DATA / f"version_{version}" / f"{level}.mlir", backend=backend)
    # Every version holds the same model.
    folder = DATA / "version_1"
    assert [(port.name, port.shape[0]) for port in model.inputs] == [
        (name, "batch") for name in ("image", "ids", "levels")
    ]
    with np.load(folder / "inputs.npz") as inputs, np.load(folder / "outputs.npz") as outputs:
        assert_agree(model.run(dict(inputs)), dict(outputs))


@pytest.mark.parametrize("pipeline", [None, "compile"])
def test_a_stored_graph_with_expectations_runs(pipeline):
    path = DATA / "version_1" / "expectations.mlir"
    model = fusewright.compile(path, backend="interpreter", pipeline=pipeline)
    (sums,) = model.run({"x": np.arange(6, dtype=np.float32).reshape(2, 3)}).values()
    assert sums.tolist() == [[0], [1], [5], [9]]
    assert model.report.passes["ConstToAttrPass"].matched == 0


def test_weights_with_a_checksum_give_their_results_or_an_error(tmp_path):
    """They are those of `graph.weights`, which is of the first version."""
    text, path = (
        shutil.copy(DATA / "version_2" / "graph.mlir", tmp_path),
        tmp_path / "graph.weights",
    )
    path.write_bytes(data := (DATA / "version_2" / "checked.weights").read_bytes())
    folder = DATA / "version_1"
    with np.load(folder / "inputs.npz") as inputs, np.load(folder / "outputs.npz") as outputs:
        model = fusewright.compile(text, backend="interpreter")
        assert_agree(model.run(dict(inputs)), dict(outputs))
    start = 16 + int.from_bytes(data[8:16], "little")
    flipped = (data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(start + 64))
    for damaged in (data[:-1], data[:-32], data + b"\0", *flipped):
        path.write_bytes(damaged)
        with pytest.raises(fusewright.Error, match=r"cannot read the weights file .*graph"):
            weights.read(path)
    with pytest.raises(fusewright.Error, match="does not match its checksum"):
        fusewright.compile(text, backend="interpreter")
