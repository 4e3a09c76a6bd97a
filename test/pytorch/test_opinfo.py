"""Every Core ATen op that inference uses passes PyTorch's own samples, in f32 and int64."""

import pytest

pytest.importorskip("expecttest")
from support import opinfo


@pytest.mark.slow
@pytest.mark.parametrize("name", opinfo.names_for_inference())
def test_the_samples_pass(name):
    count, failures = opinfo.failures(name)
    assert count and not failures
