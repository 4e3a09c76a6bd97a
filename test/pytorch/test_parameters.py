"""Parameters are compiled in, and no way of changing one gives stale results."""

import numpy as np
import pytest
import torch
from torch import nn

from fusewright.core import cache
from support.pytorch import agree, check, strictly

X = torch.linspace(-1, 1, 16).reshape(2, 8)


def _step(model):
    model.weight.grad = torch.ones_like(model.weight)
    torch.optim.Adam([model.weight], lr=0.5, fused=True).step()


_CHANGES = {
    "load_state_dict": lambda model: model.load_state_dict(nn.Linear(8, 8).state_dict()),
    "assign": lambda model: model.load_state_dict(nn.Linear(8, 8).state_dict(), assign=True),
    "optimiser": _step,
    "through data": lambda model: model.weight.data.mul_(2),
    "new data": lambda model: setattr(model.weight, "data", torch.randn(8, 8)),
    "through a view": lambda model: model.state_dict()["weight"][2].zero_(),
    "through NumPy": lambda model: model.weight.detach().numpy().fill(3),
}


@pytest.mark.parametrize("change", _CHANGES)
def test_a_change_is_noticed(change, compiles):
    compiled = check(model := nn.Linear(8, 8), X, backend="interpreter")
    before = model(X)
    _CHANGES[change](model)
    assert not torch.allclose(model(X), before)
    agree(compiled(X), model(X))
    assert [len(x.inputs) for x in compiles] == [1, 1]


def test_an_inference_tensor_is_watched_too():
    with torch.inference_mode():
        compiled = check(model := nn.Linear(8, 8), X)
        model.bias += 1
        agree(compiled(X), model(X))


def test_the_same_values_need_no_compile(compiles):
    compiled = check(model := nn.Linear(8, 8), X, backend="interpreter")
    model.weight.mul_(1)
    agree(compiled(X), model(X))
    assert len(compiles) == 1


def test_a_parameter_that_keeps_changing_becomes_an_input(compiles):
    compiled = check(model := nn.Linear(8, 8), X, backend="interpreter")
    for _ in range(5):
        model.bias += 1
        agree(compiled(X), model(X))
    assert [len(x.inputs) for x in compiles] == [1, 1, 2]


@pytest.mark.parametrize("owner", ["NumPy", "PyTorch"])
def test_memory_that_numpy_holds_is_read_in_each_call(owner):
    model = nn.Linear(8, 8)
    if owner == "NumPy":
        model.weight.data = torch.from_numpy(array := np.ones((8, 8), np.float32))
    else:
        array = model.weight.detach().numpy()
    compiled = check(model, X, backend="interpreter")
    array += 1
    agree(compiled(X), X @ torch.tensor(array).T + model.bias)


def test_a_mapped_checkpoint_is_compiled_in_and_watched(tmp_path, compiles):
    torch.save(nn.Linear(8, 8).state_dict(), tmp_path / "weights.pt")
    model, stored = nn.Linear(8, 8), torch.load(tmp_path / "weights.pt", mmap=True)
    model.load_state_dict(stored, assign=True)
    compiled = check(model, X, backend="interpreter")
    stored["weight"].zero_()
    agree(compiled(X), model.bias.repeat(2, 1))
    assert [len(x.inputs) for x in compiles] == [1, 1]


def test_modules_that_share_a_graph_keep_their_own_parameters(compiles):
    models = [nn.Linear(8, 8) for _ in range(3)]
    compiled = strictly(lambda model: model(X), backend="interpreter")
    for model in models * 2:
        agree(compiled(model), model(X))
    assert len(compiles) == 3


def test_the_cache_knows_a_graph_by_its_weights(monkeypatch, builds):
    monkeypatch.setattr("fusewright.caching.keys.is_current", lambda plugins: True)
    for seed in 1, 2, 1:
        torch._dynamo.reset()
        torch.manual_seed(seed)
        check(nn.Linear(8, 8), X)
    assert len(builds) == sum(x.path.suffix == cache.MODEL_SUFFIX for x in cache.entries()) == 2
