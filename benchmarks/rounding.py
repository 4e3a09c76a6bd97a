"""How far quantised models are from ONNX Runtime, and it from itself.

    python -m benchmarks.rounding

The reference is ONNX Runtime without optimisations or saturation.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
import onnx
from onnx import numpy_helper

import fusewright
from benchmarks import bidaf, published
from fusewright.core.dtypes import Array
from fusewright.measure import peers, tables
from fusewright.measure.agreement import error_of

Tensors: TypeAlias = Mapping[str, Array]

# Words of the context and of the query.
BIDAF_LENGTHS = [(2, 3), (5, 1), (8, 4), (17, 5), (40, 9), (120, 20), (300, 12), (300, 30)]
_MINILM_SHAPES = [(1, 16), (1, 64), (1, 128), (2, 128), (1, 256)]


def _onnxruntime(model: onnx.ModelProto, optimised: bool = True) -> Callable[[Tensors], Tensors]:
    ort = peers.load("onnxruntime")
    settings = ort.SessionOptions()
    settings.intra_op_num_threads = 1
    if not optimised:
        settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model.SerializeToString(), settings)
    names = [output.name for output in session.get_outputs()]
    return lambda feeds: dict(zip(names, session.run(names, feeds)))


def exact_onnxruntime(model: onnx.ModelProto) -> Callable[[Tensors], Tensors]:
    """The reference for a dynamically quantised model.

    Without VNNI, ONNX Runtime's products of u8 and i8 saturate, and those of u8 and u8 do not.
    So it gets the same model with 128 added to all signed weights and their zero points.
    """
    twin = onnx.ModelProto.FromString(model.SerializeToString())
    twin.graph.ClearField("value_info")
    for tensor in twin.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8:
            shifted = numpy_helper.to_array(tensor).astype(int) + 128
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(shifted, np.uint8), tensor.name))
    return _onnxruntime(twin, optimised=False)


def score_error(found: Tensors, expected: Tensors) -> float:
    """BiDAF's largest difference over the spread of its scores, which is less than their size."""
    names = ("start_scores", "end_scores")
    return max(float(abs(found[n] - expected[n]).max() / np.ptp(expected[n])) for n in names)


def _largest_error(found: Tensors, expected: Tensors) -> float:
    return max(error_of(found[name], expected[name]) for name in expected)


def _table(
    title: str,
    models: tuple[onnx.ModelProto, onnx.ModelProto],
    inputs: Mapping[tuple[int, int], Tensors],
    error: Callable[[Tensors, Tensors], float],
) -> None:
    """`models` are the quantised one and the same in floats."""
    reference = exact_onnxruntime(models[0])
    engines = [fusewright.compile(models[0]).run, *map(_onnxruntime, models)]
    rows = []
    for sizes, feeds in inputs.items():
        expected = reference(feeds)
        errors = (f"{error(run(feeds), expected):.1e}" for run in engines)
        rows.append([f"{sizes[0]}, {sizes[1]}", *errors])
    header = [title, "fusewright", "ONNX Runtime's defaults", "The float model"]
    print(tables.table(header, rows), end="\n\n")


def main() -> None:
    int8, floats = published.minilm_int8().loaded(), published.minilm().loaded()
    sentences = {shape: published.sentences(*shape) for shape in _MINILM_SHAPES}
    _table("Batch, tokens", (int8, floats), sentences, _largest_error)
    texts = {lengths: bidaf.feeds(*lengths) for lengths in BIDAF_LENGTHS}
    _table("Context, query", (bidaf.build(), bidaf.build_floats()), texts, score_error)


if __name__ == "__main__":
    main()
