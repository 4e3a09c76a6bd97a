"""A folder of files by key, private to the user and bounded in size.

An entry appears by a rename, so readers see all of it or none, and its reader checks it. The
cache only saves time: where it cannot be read or written, it is as if it were empty.
"""

from __future__ import annotations

import hashlib
import os
import re
import stat
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fusewright.core import files
from fusewright.core.errors import Error, OptionError

MODEL_SUFFIX = ".fwm"
MEGABYTE = 10**6
_DEFAULT_MEGABYTES = 4000
# Every store lists the folder, which takes about 10 ms at this many entries.
_MOST_ENTRIES = 2000
# Seconds. A partial file that has not grown for so long was left by a process that was killed.
_ABANDONED = 600
_OURS = re.compile(r"\.?[0-9a-f]{64}\..+")


class Entry(NamedTuple):
    used: float
    size: int
    path: Path


def folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.environ.get("FUSEWRIGHT_CACHE") or os.path.join(base, "fusewright")
    return Path(os.path.expanduser(root), "entries")


def limit() -> int:
    """The most bytes to keep. Zero turns the cache off."""
    text = os.environ.get("FUSEWRIGHT_CACHE_SIZE") or str(_DEFAULT_MEGABYTES)
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text):
        raise OptionError(
            f"FUSEWRIGHT_CACHE_SIZE must be a number of megabytes, or 0 for no cache, not {text!r}"
        )
    return int(float(text) * MEGABYTE)


def key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def obstacle() -> str | None:
    """Say why the cache is not used, or else give None and make sure that its folder exists."""
    if not limit():
        return "FUSEWRIGHT_CACHE_SIZE is 0"
    try:
        folder().parent.mkdir(0o700, parents=True, exist_ok=True)
        folder().mkdir(0o700, exist_ok=True)
        status = folder().lstat()
    except OSError as error:
        return f"its folder cannot be made ({error.strerror})"
    # Entries are code, so nobody else may have a way to write one.
    if status.st_uid != os.geteuid() or status.st_mode & 0o022 or not stat.S_ISDIR(status.st_mode):
        return "its folder is a link, or other users can write to it"
    return None


def find(name: str) -> Path | None:
    """Give an entry's file if it is there, and mark it as just used."""
    path = folder() / name
    if obstacle() or not os.path.isfile(path):
        return None
    with suppress(OSError):
        os.utime(path)
    return path


def store(name: str, content: files.Content, size: int) -> None:
    """Add an entry of about `size` bytes, and drop the oldest that no longer fit."""
    if size <= limit() and not obstacle():
        _write(name, content)
        _trim()


def _write(name: str, content: files.Content) -> None:
    with suppress(Error):
        files.write(folder() / name, content, mode=0o600)


def recall(name: str) -> bytes | None:
    """Give what `remember` stored under a name, unless it is gone or damaged."""
    with suppress(OSError):
        if path := find(name):
            data = path.read_bytes()
            digest, content = data[:32], data[32:]
            return content if hashlib.sha256(content).digest() == digest else None
    return None


def remember(contents: Mapping[str, bytes]) -> None:
    """Store small entries, by name, each with a checksum."""
    if not obstacle():
        for name, content in contents.items():
            if len(content) <= limit():
                _write(name, hashlib.sha256(content).digest() + content)
        _trim()


def entries() -> list[Entry]:
    """List the entries, with the most recently used first."""
    found = []
    with suppress(OSError):
        for name in filter(_OURS.fullmatch, os.listdir(where := folder())):
            with suppress(OSError):
                status = (where / name).lstat()
                found.append(Entry(status.st_mtime, status.st_size, where / name))
    return sorted(found, reverse=True)


def _trim() -> None:
    room, places = limit(), _MOST_ENTRIES
    for entry in entries():
        if entry.path.name.endswith(files.PARTIAL_SUFFIX):
            keep = time.time() - entry.used < _ABANDONED
        elif keep := entry.size <= room and places > 0:
            room, places = room - entry.size, places - 1
        if not keep:
            with suppress(OSError):
                entry.path.unlink()


def clear() -> None:
    for entry in entries():
        try:
            entry.path.unlink(missing_ok=True)
        except OSError as error:
            raise Error(f"cannot remove {entry.path}: {error.strerror}") from error
