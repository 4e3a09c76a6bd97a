"""A published model with dynamic quantisation. docs/using/quantisation.md has the tolerances."""

import onnx
import pytest

import fusewright
from benchmarks import published
from benchmarks.rounding import exact_onnxruntime
from fusewright.measure.agreement import error_of
from support.graphs import TOLERANCE
from support.hub import fetched

# Of the output's largest magnitude.
AMPLIFIED = 0.1


@pytest.fixture(scope="module")
def error_at():
    path = fetched(published.minilm_int8).model
    model, oracle = fusewright.compile(path), exact_onnxruntime(onnx.load(path))

    def error(batch, length):
        feeds = published.sentences(batch, length)
        (found,), (expected,) = model.run(feeds).values(), oracle(feeds).values()
        return error_of(found, expected)

    return error


def test_long_inputs_agree_as_far_as_requantising_allows(error_at):
    assert error_at(1, 128) <= AMPLIFIED
    assert error_at(3, 40) <= AMPLIFIED


def test_short_inputs_often_agree_as_floats_do(error_at):
    """In a short input, often no value lies on the edge between two steps. A wrong scale, zero
    point or rounding would spoil every input."""
    errors = sorted(error_at(1, length) for length in range(3, 19))
    assert errors[3] <= TOLERANCE and errors[-1] <= AMPLIFIED, errors
