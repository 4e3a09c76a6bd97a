import os

import pytest
from hypothesis import HealthCheck, settings

# ONNX Runtime reports its use over the network unless this is set before it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """No test reads or fills the user's cache, and one that wants a cache turns it on."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUSEWRIGHT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("FUSEWRIGHT_CACHE_SIZE", "0")
        yield


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Turns on an empty cache, and lists the sources that get built in spite of it."""
    from fusewright import compiler

    monkeypatch.setenv("FUSEWRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FUSEWRIGHT_CACHE_SIZE", raising=False)
    sources, build = [], compiler._build
    monkeypatch.setattr(compiler, "_build", lambda *args: sources.append(args[0]) or build(*args))
    return sources
