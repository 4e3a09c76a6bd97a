"""The cache's key for a compile: a digest of everything that its result depends on."""

from __future__ import annotations

import hashlib
import json
import mmap
import os
import re
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache as once
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import fusewright
from fusewright.backends.c import toolchain
from fusewright.core import cache, files
from fusewright.core import target as targets
from fusewright.extending.sources import Sources
from fusewright.options import Options

# An ONNX file opens with the tag of its IR version and a number that is no printable character.
_ONNX = re.compile(rb"\x08[\x01-\x1f]")
# How protobuf writes a tensor's external data entry "location", up to the length of its value.
_LOCATION = b"\n\x08location\x12"
_SOURCE = re.compile(r"\w+\.(py|c|h)")
_LIBRARIES = ("ml_dtypes", "numpy", "onnx", "xdsl")
# Bytes. A smaller file is hashed about as fast as its digest is looked up.
_LARGE = 1 << 20
# Seconds. Clocks of file systems tick coarsely, so a file this new may change within one tick.
_SETTLED = 2


def is_onnx(data: bytes) -> bool:
    return _ONNX.match(data) is not None


def compile_key(source: Any, options: Options, fed: Collection[str]) -> str | None:
    """None if the files that the compile reads are not all known.

    That is so for formats other than ONNX, and for a plug-in that is given as an object.
    """
    if not all(isinstance(plugin, Path) for plugin in options.plugins):
        return None
    try:
        content = _content(source)
    except (OSError, ValueError):
        return None  # The reader has a better message.
    plugins = Sources(options.plugins)
    return None if content is None else build_key(content, options, sorted(fed), plugins.key())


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
    for parent, folders, names in os.walk(Path(__file__).parent, followlinks=True):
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


def _content(source: Any) -> object:
    if isinstance(source, Path):
        return _model_file(source) if is_onnx(files.start_of(source)) else None
    if (onnx := sys.modules.get("onnx")) and isinstance(source, onnx.ModelProto):
        from google.protobuf.message import EncodeError

        try:
            source = source.SerializeToString()
        except EncodeError:  # It is over 2 GB.
            return None
    is_known = isinstance(source, bytes) and is_onnx(source)
    return hashlib.sha256(source).hexdigest() if is_known else None


def _model_file(path: Path) -> object:
    digest, locations = _summary(path)
    content = [digest]
    for location in locations:
        data = path.parent / location
        if os.path.isabs(location) or ".." in Path(location).parts or not data.is_file():
            return None
        # The reader refuses some links, so one must not pass for a plain file.
        link = data.resolve() != path.parent.resolve() / location and str(data.resolve())
        content.append((_summary(data)[0], link))
    return content if locations else digest


def _summary(path: Path) -> Any:
    """A file's digest and the data files that it names. Both are kept while it is unchanged."""
    status = path.stat()
    name = f"{cache.key(files.stamp(path), status.st_ino, status.st_ctime_ns)}.digest"
    is_kept = status.st_size >= _LARGE and time.time() - status.st_ctime > _SETTLED
    if is_kept and (known := cache.recall(name)):
        return json.loads(known)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        locations = set()
        if status.st_size:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                locations = set(_locations(data))
    summary = digest, sorted(locations)
    if is_kept:
        cache.remember(name, json.dumps(summary).encode())
    return summary


def _locations(data: mmap.mmap) -> Iterator[str]:
    """Searching the bytes finds those of subgraphs and attributes too, and needs no onnx."""
    while (found := data.find(_LOCATION)) >= 0:
        data.seek(found + len(_LOCATION))
        length = data.read_byte()
        if length >= 0x80:  # No path needs a third byte.
            length += (data.read_byte() - 1) << 7
        yield os.fsdecode(data.read(length))
