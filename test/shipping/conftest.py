"""What the tests of installing start from."""

import shutil
import sys
from functools import partial

import pytest

from support.shipping import ROOT, run


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """What is committed, away from the checkout, since a build leaves files behind."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    run("git", "clone", "--quiet", ROOT, folder := tmp_path_factory.mktemp("clone"))
    return folder


@pytest.fixture(scope="session")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, clone)
    (path,) = folder.iterdir()
    return path


@pytest.fixture
def pip(tmp_path, monkeypatch):
    """Runs pip for an empty `env` in the current folder, which does not see the checkout."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    yield partial(run, sys.executable, "-m", "pip", "--python", "env/bin/python", "--quiet")
    shutil.rmtree(tmp_path / "env")  # With torch, it may hold gigabytes.
