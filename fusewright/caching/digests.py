"""A digest of a model and its data files, made without importing onnx."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

from fusewright.core import cache, files
from fusewright.core.text import is_onnx
from fusewright.core.workers import Workers
from fusewright.frontends.torch.program import Program
from fusewright.frontends.torch.sources import is_archive

# How protobuf writes a tensor's external data entry "location", up to the length of its value.
_LOCATION = b"\n\x08location\x12"
# Bytes. A smaller file is hashed about as fast as its digest is looked up.
_LARGE = 1 << 20
# Bytes that one thread hashes and searches at a time.
_WINDOW = 1 << 21
_THREADS = 4
_LONGEST_ENTRY = len(_LOCATION) + 2 + (1 << 14)
# Seconds. Clocks of file systems tick coarsely, so a file this new may change within one tick.
_SETTLED = 2


def digest_of(source: Any) -> object:
    """Give a digest of a model, or None if we cannot tell all the files that it is made of.

    That is known only for ONNX and PyTorch's models.
    """
    if isinstance(source, Program):
        return source.digest
    if isinstance(source, Path) and is_archive(source):
        # PyTorch's decompositions take part in the compile.
        spec = find_spec("torch")
        return _summary(source)[0], spec and spec.origin and files.stamp(spec.origin)
    if isinstance(source, Path):
        return _model_file(source) if is_onnx(files.start_of(source)) else None
    if (onnx := sys.modules.get("onnx")) and isinstance(source, onnx.ModelProto):
        from google.protobuf.message import EncodeError

        try:
            source = source.SerializeToString()
        except EncodeError:  # It is over 2 GB.
            return None
    is_known = isinstance(source, bytes) and is_onnx(source)
    if not is_known:
        return None
    return _scan(lambda size, start: source[start : start + size], len(source))[0]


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
    """Give a file's digest and the data files that it names. The cache keeps both."""
    status = path.stat()
    name = f"{cache.key(files.stamp(path), status.st_ino, status.st_ctime_ns)}.digest"
    is_kept = status.st_size >= _LARGE and time.time() - status.st_ctime > _SETTLED
    if is_kept and (known := cache.recall(name)):
        return json.loads(known)
    with path.open("rb") as file:
        summary = _scan(partial(os.pread, file.fileno()), status.st_size)
    if is_kept:
        cache.remember({name: json.dumps(summary).encode()})
    return summary


def _scan(read: Callable[[int, int], bytes], size: int) -> tuple[str, list[str]]:
    """Hash some bytes, and find the names of data files in them.

    `read` takes a size and a start, and is called from several threads.
    """
    with Workers(_THREADS) as pool:
        windows = list(pool.map(partial(_window, read), range(0, size, _WINDOW)))
    locations = {location for _, found in windows for location in found}
    return cache.key([digest for digest, _ in windows]), sorted(locations)


def _window(read: Callable[[int, int], bytes], start: int) -> tuple[str, list[str]]:
    """Hash and search one window. Unlike a parse, a search of the bytes needs no onnx."""
    data = read(_WINDOW + _LONGEST_ENTRY, start)
    locations, found = [], -1
    while 0 <= (found := data.find(_LOCATION, found + 1)) < _WINDOW:
        rest = BytesIO(data[found + len(_LOCATION) : found + _LONGEST_ENTRY])
        length = int.from_bytes(rest.read(1))
        if length >= 0x80:  # No path needs a third byte.
            length += (int.from_bytes(rest.read(1)) - 1) << 7
        locations.append(os.fsdecode(rest.read(length)))
    return hashlib.sha256(data).hexdigest(), locations
