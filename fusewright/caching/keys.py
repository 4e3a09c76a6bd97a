"""The cache's key for a compile: a digest of everything that its result depends on."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache as once
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import fusewright
from fusewright.backends.c import toolchain
from fusewright.caching.digests import digest_of
from fusewright.core import cache, files
from fusewright.core import target as targets
from fusewright.core.cases import Case
from fusewright.extending.sources import Sources
from fusewright.options import Options

_SOURCE = re.compile(r"\w+\.(py|c|h)")
_LIBRARIES = ("ml_dtypes", "numpy", "onnx", "xdsl")


def compile_key(source: Any, options: Options, case: Case) -> str | None:
    """Give the key of a compile, or None if the files that it reads are not all known.

    That is so for formats other than ONNX and PyTorch's, and for a plug-in that is given as an
    object.
    """
    if not all(isinstance(plugin, Path) for plugin in options.plugins):
        return None
    try:
        content = digest_of(source)
    except (OSError, ValueError):
        return None  # The reader has a better message.
    plugins = Sources(options.plugins)
    return None if content is None else build_key(content, options, case, plugins.key())


def build_key(content: object, options: Options, *more: object) -> str:
    target = targets.resolve(options.target)
    settings = replace(options, shapes=dict(options.shapes), threads=None)
    return cache.key(content, settings, more, target, toolchain.identity(target), _own_code())


def is_current(plugins: Sequence[Path] = ()) -> bool:
    """Whether the code that this process runs is the code that keys are made from."""
    paths = [*_own_files(), *map(str, Sources(plugins).imported_once)]
    stamps = (os.stat(path).st_ctime for path in paths)
    return max(stamps) < fusewright._IMPORTED


def _own_files() -> Iterator[str]:
    for parent, folders, names in os.walk(Path(fusewright.__file__).parent, followlinks=True):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        yield from (f"{parent}/{name}" for name in sorted(names) if _SOURCE.fullmatch(name))


@once
def _own_code() -> object:
    digest = hashlib.sha256()
    for path in _own_files():
        with open(path, "rb", buffering=0) as file:
            digest.update(file.read())
    origins = (spec.origin for spec in map(find_spec, _LIBRARIES) if spec and spec.origin)
    return fusewright.__version__, digest.hexdigest(), [*map(files.stamp, origins)]
