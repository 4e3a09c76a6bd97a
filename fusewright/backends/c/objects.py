"""Object code in the cache, found by the C functions in it.

Starting the compiler takes as long as a small function does, so one object file holds several.
An index, itself an entry of the cache, says which file has each.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

from fusewright.core import cache

SUFFIX = ".o"


class ObjectCache:
    """`toolchain` is all that object code depends on, other than its own C."""

    def __init__(self, toolchain: object) -> None:
        self._toolchain = cache.key(toolchain)
        self._index_name = f"{self._toolchain}.index"
        self._index = self._read_index()
        self._read: dict[str, bytes | None] = {}

    def _read_index(self) -> dict[str, str]:
        files = json.loads(cache.recall(self._index_name) or "{}")
        return {function: name for name, functions in files.items() for function in functions}

    def name_for(self, functions: Iterable[str]) -> str:
        """The name of the file with just these functions, which are given by their digests."""
        return cache.key(self._toolchain, sorted(functions)) + SUFFIX

    def find(self, function: str) -> tuple[str, bytes] | None:
        """The name and the code of a file that has the function, perhaps among others."""
        if (name := self._index.get(function)) is None:
            return None
        if name not in self._read:
            self._read[name] = cache.recall(name)
        return (name, code) if (code := self._read[name]) else None

    def add(self, files: Mapping[tuple[str, ...], bytes]) -> None:
        """Keep each file under its functions. Of two compiles that end at once, one may lose."""
        if not files or cache.obstacle():
            return
        held = {entry.path.name for entry in cache.entries()}
        index = {function: name for function, name in self._read_index().items() if name in held}
        index |= {function: self.name_for(unit) for unit in files for function in unit}
        listed: dict[str, list[str]] = {}
        for function, name in index.items():
            listed.setdefault(name, []).append(function)
        entries = {self.name_for(unit): code for unit, code in files.items()}
        cache.remember(entries | {self._index_name: json.dumps(listed).encode()})
