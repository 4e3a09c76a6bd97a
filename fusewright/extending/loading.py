"""Running plug-ins' code, for the length of one compile."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeAlias

from fusewright.core import extensions
from fusewright.core.errors import OptionError
from fusewright.core.extensions import Extensions, PluginBase
from fusewright.extending import sources

PluginSource: TypeAlias = str | os.PathLike[str] | PluginBase

_ACTIVE: ContextVar[tuple[Path | PluginBase, ...] | None] = ContextVar("plugins", default=None)
# `sys.modules` is the whole process's, so compiles with plug-in files take turns.
_TURN = threading.RLock()


def located(plugins: object) -> tuple[Path | PluginBase, ...]:
    """Check one plug-in or several, and give each once, with files by their full paths."""

    def locate(plugin: Any) -> Any:
        if isinstance(plugin, PluginBase):
            return plugin
        if not isinstance(plugin, str | os.PathLike):
            raise OptionError(f"a plug-in is a Python file's path or a Plugin, not {plugin!r}")
        if not os.path.isfile(plugin) or not os.access(plugin, os.R_OK):
            cause = "it is no readable file" if os.path.exists(plugin) else "there is no such file"
            raise OptionError(f"cannot load the plug-in {plugin}: {cause}. Name a Python file.")
        if Path(plugin).suffix != ".py":
            raise OptionError(f"cannot load the plug-in {plugin}: its name must end in .py")
        return Path(plugin).resolve()

    several = plugins if isinstance(plugins, list | tuple) else [plugins]
    return tuple(dict.fromkeys(map(locate, several)))


@contextmanager
def activated(plugins: Sequence[PluginSource] = ()) -> Iterator[None]:
    """The installed plug-ins and these apply meanwhile. They are loaded when first needed."""
    if (wanted := located(plugins)) == _ACTIVE.get():
        yield
        return
    with ExitStack() as stack:
        stack.callback(_ACTIVE.reset, _ACTIVE.set(wanted))
        stack.enter_context(extensions.provided(cache(lambda: _load(wanted, stack))))
        yield


def _load(wanted: Sequence[Path | PluginBase], stack: ExitStack) -> Extensions:
    files = [plugin for plugin in wanted if isinstance(plugin, Path)]
    found: list[PluginBase] = []
    for entry in sources.installed():
        name = f"the installed plug-in {entry.name!r}"
        if not find_spec(entry.module.partition(".")[0]):
            raise OptionError(f"{name} lacks its module {entry.module}. Install it again.")
        module = import_module(entry.module)
        # Its author may load the same file by its path.
        if Path(module.__file__ or "").resolve() not in files:
            found += _plugins_in(vars(module), name, entry.attr)
    importer = stack.enter_context(_Importer(files).installed()) if files else None
    for plugin in wanted:
        if not isinstance(plugin, Path):
            found.append(plugin)
        elif importer:
            found += _plugins_in(vars(importer.run(plugin)), str(plugin))
    merged = Extensions()
    for plugin in dict.fromkeys(found):
        merged.update(plugin._extensions)
    return merged


def _plugins_in(names: dict[str, Any], where: str, only: str | None = None) -> list[PluginBase]:
    named = (x for name, x in names.items() if only in (name, None))
    if found := [x for x in named if isinstance(x, PluginBase)]:
        return found
    raise OptionError(
        f"{where} defines no Plugin. Write `{only or 'plugin'} = fusewright.plugin.Plugin()` "
        "in it, and add to that."
    )


class _FromSource(SourceFileLoader):
    """Ignores bytecode files. Those go by the second, and miss a quick edit of equal length."""

    def get_code(self, fullname: str) -> CodeType:
        # Python's own error for a zero byte names no file.
        if b"\0" in (text := self.get_data(self.path)):
            raise OptionError(f"{self.path} is not UTF-8 text. Save it as that.")
        return self.source_to_code(text, self.path)

    def exec_module(self, module: ModuleType) -> None:
        """Run the module. An error in what it adds to its `Plugin` gets the line's number."""
        try:
            super().exec_module(module)
        except OptionError as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.path]
            if not lines or str(error).startswith(self.path):
                raise
            raise OptionError(f"{self.path}:{lines[-1]}: {error}") from error


class _Importer:
    """Gives plug-in files, and the modules beside them, fresh entries in `sys.modules`."""

    def __init__(self, files: Sequence[Path]) -> None:
        found = sources.Sources(files)
        self.folders = found.folders
        # A file goes by its own name only if another imports it, so it hides no other module.
        self.names = {file: f"plug-in {number}" for number, file in enumerate(files)}
        for name in found.siblings:
            spec = PathFinder.find_spec(name, self.folders)
            if spec and spec.origin and Path(spec.origin) in self.names:
                self.names[Path(spec.origin)] = name
        self.tops = {*found.siblings, *self.names.values()}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_ours = name.partition(".")[0] in self.tops
        spec = PathFinder.find_spec(name, path or self.folders) if is_ours else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FromSource(name, spec.loader.path)
        return spec

    def run(self, file: Path) -> ModuleType:
        if (name := self.names[file]) not in sys.modules:
            loader = _FromSource(name, str(file))
            spec = spec_from_file_location(name, file, loader=loader)
            assert spec is not None
            sys.modules[name] = module_from_spec(spec)
            loader.exec_module(sys.modules[name])
        return sys.modules[name]

    def _remove(self) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self.tops]
        return {name: sys.modules.pop(name) for name in names}

    @contextmanager
    def installed(self) -> Iterator[_Importer]:
        with _TURN:
            hidden = self._remove()
            sys.meta_path.insert(0, self)
            try:
                yield self
            finally:
                sys.meta_path.remove(self)
                self._remove()
                sys.modules.update(hidden)
