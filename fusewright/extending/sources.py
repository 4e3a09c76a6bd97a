"""The files that plug-ins are made of, found without running them, as a cache hit must."""

from __future__ import annotations

import ast
import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from fusewright.core.extensions import OWN_PACKAGES

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "fusewright.plugins"


def installed() -> list[EntryPoint]:
    return _installed(*sys.path)


@cache
def _installed(*search_path: str) -> list[EntryPoint]:
    # importlib.metadata takes 30 ms, a large part of a cache hit, and most users have no plug-in.
    lists = (x for folder in search_path for x in Path(folder).glob("*-info/entry_points.txt"))
    if not any(os.access(file, os.R_OK) and GROUP.encode() in file.read_bytes() for file in lists):
        return []
    from importlib.metadata import entry_points

    return sorted(entry_points(group=GROUP), key=lambda entry: (entry.name, entry.value))


class Sources:
    """Plug-in files, the installed plug-ins, and all that their `import` statements reach.

    A library in site-packages counts by the dates of its modules, and is not followed further.
    """

    def __init__(self, files: Sequence[Path]) -> None:
        self.folders = list(dict.fromkeys(str(file.parent) for file in files))
        # The top-level modules that are beside one of `files`. Each compile imports them anew.
        self.siblings: set[str] = set()
        # The files of the other modules, which a process imports once.
        self.imported_once: list[Path] = []
        self.marks: dict[Path, object] = {}
        self._names: set[str] = set()
        for entry in installed():
            self._import(entry.module, is_plugin=True)
        for file in files:
            self._read(file)

    def key(self) -> object:
        return [entry.value for entry in installed()], self.marks

    def _import(self, module: str, is_plugin: bool = False) -> None:
        name = module.partition(".")[0]
        if name in OWN_PACKAGES or name in self._names:
            return
        self._names.add(name)
        if not is_plugin and (files := _files_of(PathFinder.find_spec(name, self.folders))):
            self.siblings.add(name)
            is_plugin = True
        else:
            try:
                files = _files_of(find_spec(name))
            except ValueError:  # It is `__main__`.
                return
            self.imported_once += files
        for file in files:
            is_library = not is_plugin and {"site-packages", "dist-packages"} & {*file.parts}
            if is_library or file.suffix != ".py":
                self._date(file)
            else:
                self._read(file)

    def _date(self, file: Path) -> None:
        with suppress(OSError):
            status = file.stat()
            self.marks.setdefault(file, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    def _read(self, file: Path) -> None:
        nodes: Iterator[ast.AST] = iter(())
        with suppress(OSError, SyntaxError, ValueError):  # Importing it will say what is wrong.
            self.marks[file] = hashlib.sha256(text := file.read_bytes()).hexdigest()
            nodes = ast.walk(ast.parse(text))
        for node in nodes:
            match node:
                case ast.Import(names):
                    for alias in names:
                        self._import(alias.name)
                case ast.ImportFrom(str(module), level=0):
                    self._import(module)
                case ast.Constant(str(name)) if os.path.isfile(file.parent / name):
                    self._date(file.parent / name)  # Data, such as a table of costs.


def _files_of(spec: ModuleSpec | None) -> list[Path]:
    """List a module's files. All of a package count, since it may import any by a computed name."""
    if spec is None:
        return []
    folders = map(Path, spec.submodule_search_locations or ())
    modules = (file for folder in folders for file in sorted(folder.rglob("*.py")))
    return list(filter(Path.is_file, dict.fromkeys([Path(spec.origin or ""), *modules])))
