"""Published models, as transformers loads them, compile whole and agree with eager PyTorch."""

import pytest
import torch

pytest.importorskip("transformers")
from benchmarks import pytorch
from fusewright.measure.agreement import error_of
from support.pytorch import strictly


@pytest.mark.slow
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", pytorch.MODELS)
def test_a_model_compiles_whole(name, dynamic, compiles):
    model, inputs = pytorch.loaded(name)
    found, expected = (call(**inputs).to_tuple() for call in (strictly(model, dynamic), model))
    pairs = [pair for pair in zip(found, expected, strict=True) if torch.is_tensor(pair[1])]
    assert max(error_of(ours.numpy(), theirs.numpy()) for ours, theirs in pairs) <= 1e-4
    assert len(compiles) == 1
