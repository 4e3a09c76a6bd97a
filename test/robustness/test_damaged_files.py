"""A few hundred damaged files. `make fuzz-readers` tries thousands."""

import pytest

from support.mutations import trial
from support.mutations.samples import samples

COUNTS = {
    **dict.fromkeys(("onnx", "graph", "fusion", "loop", "explanation", "arrays"), 40),
    **dict.fromkeys(("tbe", "ge", "fusion-result", "groups", "switches", "saved", "weights"), 15),
    **dict.fromkeys(("tile", "linalg", "schedule", "decoder"), 12),
}


@pytest.fixture(scope="module")
def valid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("valid")
    return samples(folder), folder


@pytest.mark.parametrize("kind", COUNTS)
def test_a_damaged_file_gives_a_result_or_an_error(valid, kind):
    found, folder = valid
    assert [trial.refusal(s, s.data, folder) for s in found[kind]] == [None] * len(found[kind])
    files = (trial.damaged(found[kind], seed) for seed in range(COUNTS[kind]))
    messages = [trial.refusal(sample, data, folder) for sample, data in files]
    assert any(messages)
