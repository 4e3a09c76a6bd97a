"""Building a model's shared library, while its C is still being written.

Each function is named by a digest of its code, so one that an earlier compile has built need not
reach the C compiler again. An object file from the cache may bring functions of another model
with it. Hence all definitions are weak, the file with the right `fw_main` is linked first, and the
linker drops what that does not reach.
"""

from __future__ import annotations

import hashlib
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fusewright.backends.c import toolchain
from fusewright.backends.c.jobs import Command, Jobs
from fusewright.backends.c.objects import ObjectCache
from fusewright.backends.c.source import NUMBERED, Function, Source
from fusewright.core.errors import ToolchainError
from fusewright.core.target import Target, usable_cores

# Characters of C. The compiler takes about half a second over so many, and 30 ms to start.
_UNIT_SIZE = 30_000
# The compile waits for the last units, so those are smaller and use more cores.
_LAST_UNIT_SIZE = _UNIT_SIZE // 3
_RUNTIME = "fw_runtime"
_FLAGS = ["-fPIC", "-ffunction-sections", "-pipe"]
_DROP_UNUSED = "-Wl,-dead_strip" if sys.platform == "darwin" else "-Wl,--gc-sections"
# The runtime's object files that this process has compiled, for when there is no cache.
_runtimes: dict[str, bytes] = {}


@contextmanager
def _in_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolchainError(f"cannot build the model in a temporary folder: {error}") from error


class Build:
    """Leaving its `with` block ends the compilers that still run, and removes their files."""

    def __init__(self, target: Target) -> None:
        self._cc = toolchain.command(target)
        headers = [path.read_bytes() for path in sorted(toolchain.SUPPORT.glob("*.[ch]"))]
        self._cache = ObjectCache((self._cc, _FLAGS, toolchain.identity(target), headers))
        # The name that each of the source's functions has in object code, and its prototype.
        self._names: dict[str, str] = {}
        self._prototypes: dict[str, str] = {}
        # The functions that wait for enough others, and the file of each of the rest, by digest.
        self._waiting: dict[str, Function] = {}
        self._files: dict[str, Path] = {}
        self._compiled: list[tuple[str, ...]] = []
        self._count, self._last = 0, ""

    def __enter__(self) -> Build:
        with _in_folder(), ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fusewright-"))
            self._folder, self._jobs = Path(folder), stack.enter_context(Jobs(folder))
            if known := _runtimes.get(name := self._cache.name_for([_RUNTIME])):
                self._take(_RUNTIME, name, known)
            elif found := self._cache.find(_RUNTIME):
                self._take(_RUNTIME, *found)
            else:
                self._compile((_RUNTIME,), toolchain.SUPPORT / f"{_RUNTIME}.c")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @_in_folder()
    def update(self, source: Source) -> None:
        """Start on the functions that the source has gained. Each comes after those it calls."""
        for function in source.functions[self._count :]:
            digest, function = self._renamed(function)
            if found := self._cache.find(digest):
                self._take(digest, *found)
            else:
                self._waiting[digest] = function
            if self._size_waiting() >= _UNIT_SIZE:
                self._start(source, list(self._waiting))
            self._count, self._last = self._count + 1, digest

    @_in_folder()
    def flush(self, source: Source) -> None:
        """Start on all that is left of a source that is complete."""
        self.update(source)
        count = min(usable_cores(), 1 + self._size_waiting() // _LAST_UNIT_SIZE)
        digests = sorted(self._waiting, key=lambda digest: -len(self._waiting[digest].definition))
        for unit in filter(None, (digests[start::count] for start in range(count))):
            self._start(source, unit)

    @_in_folder()
    def link(self, on_progress: Callable[[int, int], None] | None = None) -> bytes:
        """The library. `on_progress` gets the units that are done, and how many there are."""
        self._jobs.wait(on_progress)
        library = self._folder / "model.so"
        objects = dict.fromkeys([self._files[self._last], *sorted(self._files.values())])
        options: Command = ["-o", library, _DROP_UNUSED, "-lm", "-pthread"]
        self._jobs.start([*self._cc, "-shared", *objects, *options])
        self._jobs.wait()
        built = library.read_bytes()
        # Only the link shows that the objects are sound.
        _runtimes[self._files[_RUNTIME].name] = self._files[_RUNTIME].read_bytes()
        self._cache.add({unit: self._files[unit[0]].read_bytes() for unit in self._compiled})
        return built

    def _renamed(self, function: Function) -> tuple[str, Function]:
        """Its digest, and the function with that in its name. `fw_main` keeps its name."""

        def with_names(text: str) -> str:
            return NUMBERED.sub(lambda found: self._names.get(found[0], found[0]), text)

        stem = self._names[function.name] = re.sub(r"\d+$", "", function.name)
        digest = hashlib.sha256(with_names(function.definition).encode()).hexdigest()[:24]
        self._names[function.name] = f"{stem}x{digest}"
        renamed = Function(
            with_names(function.prototype), with_names(function.definition), function.is_driver
        )
        self._prototypes[renamed.name] = renamed.prototype
        return digest, renamed

    def _size_waiting(self) -> int:
        return sum(len(function.definition) for function in self._waiting.values())

    def _take(self, digest: str, name: str, code: bytes) -> None:
        self._files[digest] = file = self._folder / name
        if not file.exists():
            file.write_bytes(code)

    def _start(self, source: Source, digests: list[str]) -> None:
        functions = [self._waiting.pop(digest) for digest in digests]
        definitions = "\n".join(function.definition for function in functions)
        named = dict.fromkeys(re.findall(r"fw_[a-z]+_x[0-9a-f]{24}", definitions))
        lines = [f"FW_HIDDEN {self._prototypes[x]};" for x in named if x in self._prototypes]
        lines += [f"FW_WEAK {'FW_DRIVER ' * f.is_driver}{f.prototype};" for f in functions]
        file = self._folder / f"model_{len(self._compiled)}.c"
        file.write_text("\n".join(['#include "library.h"', source.head(), *lines, definitions]))
        self._compile(tuple(digests), file)

    def _compile(self, digests: tuple[str, ...], file: Path) -> None:
        result = self._folder / self._cache.name_for(digests)
        self._files |= dict.fromkeys(digests, result)
        self._compiled.append(digests)
        self._jobs.start([*self._cc, *_FLAGS, f"-I{toolchain.SUPPORT}", "-c", file, "-o", result])


def build(source: Source, target: Target) -> bytes:
    """The library of a source that is complete."""
    with Build(target) as building:
        building.flush(source)
        return building.link()
