"""These tests need PyTorch, and `make test-torch` installs it. Without it, there are none."""

from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("torch") else ["*.py"]


@pytest.fixture(autouse=True)
def _inference():
    import torch

    torch.manual_seed(0)
    torch._dynamo.reset()
    with torch.no_grad():
        yield


@pytest.fixture
def compiles(monkeypatch):
    """The models that get compiled, in order."""
    from fusewright import compiler

    models, compile_with = [], compiler.compile_with

    def recorded(*args):
        models.append(compile_with(*args))
        return models[-1]

    monkeypatch.setattr(compiler, "compile_with", recorded)
    return models
