"""IR text that a release wrote still runs. Never write these files again: add a folder."""

from pathlib import Path

import numpy as np
import pytest

import fusewright
from fusewright.core import target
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
