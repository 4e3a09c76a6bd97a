"""The folder of `--dump-ir`: numbered files of IR text, which share one file of weights."""

from __future__ import annotations

import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from fusewright.core import files, weights
from fusewright.core.dtypes import Array
from fusewright.core.errors import OptionError
from fusewright.debugging.snapshots import Contents
from fusewright.dialects import program
from fusewright.dialects.attributes import TextAttr

_WEIGHTS = "dump.weights"
# How each file starts, so that a later dump removes these and no others.
_MARK = "// IR dump: "


class Dump:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._last: tuple[str, Contents] | None = None
        # The name in the file for each content that a weight's name has had.
        self._names: dict[tuple[str, object], str] = {}
        self._weights = weights.Weights()

    def add(self, module: ModuleOp, number: str, name: str, caption: str) -> None:
        """Write the module, unless it is as it last was."""
        text, now = program.to_text(module), Contents.of(module)
        if (text, now) == self._last:
            return
        if self._last is None:
            self._clear()
        self._last = text, now
        names = {old: self._keep(old, now.stamps[old], x) for old, x in now.arrays.items()}
        text = self._text(module, names) if names else text
        stem = re.sub(r"[^\w.-]", "_", name)
        text = f"{_MARK}{' '.join(caption.split())}\n{text}"
        files.write(self._folder / f"{number}-{stem}.mlir", text.encode())

    def close(self) -> None:
        if arrays := self._weights.arrays:
            files.write(self._folder / _WEIGHTS, partial(weights.write, arrays=arrays))

    def _clear(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for path in self._folder.glob("[0-9]*.mlir"):
                if files.start_of(path).startswith(_MARK.encode()):
                    path.unlink()
        except OSError as error:
            raise OptionError(f"cannot dump IR into {self._folder}: {error.strerror}") from error

    def _keep(self, name: str, stamp: object, array: Array) -> str:
        """Store a weight, and give its name in the dump. A name that passes reuse gets a suffix."""
        if (name, stamp) not in self._names:
            kept = array.copy() if array.flags.writeable else array
            self._names[name, stamp] = self._weights.add(kept, name)
        return self._names[name, stamp]

    @staticmethod
    def _text(module: ModuleOp, names: dict[str, str]) -> str:
        """The module's text, as it would be with the dump's weights."""
        header = program.weights_of(module)
        with ExitStack() as undo:
            undo.callback(setattr, header, "file", header.file)
            header.file = _WEIGHTS
            for op in module.walk():
                if isinstance(old := op.properties.get("weight"), TextAttr):
                    undo.callback(op.properties.update, weight=old)
                    op.properties["weight"] = TextAttr(names.get(old.data, old.data))
            return program.to_text(module)
