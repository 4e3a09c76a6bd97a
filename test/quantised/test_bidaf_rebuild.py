"""The BiDAF rebuild: strings, quantised products and LSTMs, a Scan and a data-sized result."""

from collections import Counter

import numpy as np
import pytest

import fusewright
from benchmarks import bidaf
from benchmarks.rounding import BIDAF_LENGTHS, exact_onnxruntime, score_error
from support.graphs import TOLERANCE

# The nodes of the model zoo's file.
ZOO = {
    **{"Mul": 42, "Add": 22, "Cast": 17, "Transpose": 14, "Reshape": 14, "Unsqueeze": 12},
    **{"MatMulInteger": 12, "Squeeze": 11, "DynamicQuantizeLinear": 10, "ConvInteger": 2},
    **dict.fromkeys(["Slice", "Shape", "ConstantOfShape"], 7),
    **{"Relu": 6, "Concat": 6, "Sub": 5, "DynamicQuantizeLSTM": 5, "Softmax": 3, "ReduceMax": 3},
    **dict.fromkeys(["Sigmoid", "ReduceSum", "Gather", "DequantizeLinear", "CategoryMapper"], 4),
    **dict.fromkeys(["Sum", "Scan", "LogSoftmax", "Log", "Hardmax", "Compress"], 1),
    **dict.fromkeys(["Clip", "Ceil", "ArgMax", "Abs"], 1),
}


@pytest.fixture(scope="module")
def source():
    return bidaf.build()


@pytest.fixture(scope="module")
def model(source):
    return fusewright.compile(source)


@pytest.fixture(scope="module")
def oracle(source):
    return exact_onnxruntime(source)


def test_it_has_the_ops_of_the_original(source):
    counts = Counter(node.op_type for node in source.graph.node)
    assert counts.keys() == ZOO.keys()
    assert sum(abs(counts[op_type] - count) for op_type, count in ZOO.items()) <= 5


def test_it_takes_at_most_a_third_as_many_kernels_as_nodes(source, model):
    assert model.report.kernel_count <= len(source.graph.node) / 3


def test_one_compile_gives_the_scores_at_every_length(model, oracle):
    """Where no value rounds to another step than in ONNX Runtime, they agree as floats do.

    docs/using/quantisation.md explains the looser bound for the rest.
    """
    errors = []
    for lengths in BIDAF_LENGTHS:
        feeds = bidaf.feeds(*lengths)
        found, expected = model.run(feeds), oracle(feeds)
        assert [x.shape for x in found.values()] == [x.shape for x in expected.values()]
        errors.append(score_error(found, expected))

        # Near ties may fall either way, so the answer is checked against our own scores.
        pairs = found["start_scores"].reshape(-1, 1) + found["end_scores"].reshape(1, -1)
        pairs[np.tril_indices(lengths[0], -1)] = -np.inf
        assert pairs[found["start_pos"].item(), found["end_pos"].item()] == pairs.max()
    assert sorted(errors)[2] <= TOLERANCE and max(errors) <= 0.03, errors


def test_a_context_of_one_word_is_the_answer(model):
    found = model.run(bidaf.feeds(1, 1))
    assert [x.item() for x in found.values()] == [0, 0, 0, 0]
