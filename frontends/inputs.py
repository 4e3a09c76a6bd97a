"""A model's inputs in any format: from the sizes that it declares to numbers and symbols."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import NamedTuple, TypeAlias

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.errors import ModelError, OptionError
from fusewright.core.signature import Port
from fusewright.core.symbolic import Index
from fusewright.frontends.sizes import require_bounded

# A fixed size, the name of an open one, or None for an open one that has no name.
Size: TypeAlias = int | str | None
# The `shapes` option: the sizes that the user gives, by the input's name.
Shapes: TypeAlias = Mapping[str, Sequence[Size]]

# Loop variables, the symbols that passes make, and the keywords of index expressions.
_RESERVED = re.compile(r"[a-z]{1,2}\d+|.*_|lane|row|column|operand|div|mod|min|max|broadcast")


class Input(NamedTuple):
    """An input as the model's file declares it."""

    name: str
    dtype: DType
    sizes: Sequence[Size]


class InputReader:
    """Gives each named size one symbol. `labels` maps those that were renamed to their names."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes
        self.labels: dict[str, str] = {}
        self._symbols: dict[str, Index] = {}

    def ports(self, inputs: Sequence[Input]) -> list[Port]:
        names = [x.name for x in inputs]
        if unknown := [name for name in self.shapes if name not in names]:
            raise OptionError(f"shapes names {unknown[0]!r}, but the model's inputs are {names}")
        if len(set(names)) < len(names):
            raise ModelError(f"the model's inputs must have distinct names, found {names}")
        sizes = {x.name: self._sizes(x.name, [*x.sizes]) for x in inputs}
        # A named size that `shapes` fixes in one input is fixed in the others too.
        for x in inputs:
            for old, new in zip(x.sizes, sizes[x.name]):
                if isinstance(old, str) and isinstance(new, int):
                    self._symbols.setdefault(old, new)
        ports = [Port(x.name, x.dtype, tuple(map(self._index, sizes[x.name]))) for x in inputs]
        for name, dtype, shape in ports:
            require_bounded(shape, dtype.itemsize, f"the input {name!r}")
        return ports

    def _sizes(self, name: str, declared: list[Size]) -> list[Size]:
        if name not in self.shapes:
            return declared
        given = self.shapes[name]
        if not isinstance(given, tuple | list) or not all(map(_is_size, given)):
            raise OptionError(f"the shape of {name!r} must be a list of sizes, found {given!r}")
        sizes: list[Size] = [int(s) if isinstance(s, Integral) else s for s in given]
        # Some exporters write [] for a rank that they do not know.
        if declared and (
            len(declared) != len(sizes)
            or any(isinstance(old, int) and old != new for old, new in zip(declared, sizes))
        ):
            raise OptionError(f"the input {name!r} has the shape {declared}, not {sizes}")
        return sizes

    def _index(self, size: Size) -> Index:
        if isinstance(size, int):
            return size
        if size is None:
            return self._renamed("dim", "")
        if size not in self._symbols:
            plain = size.isascii() and size.isidentifier() and not _RESERVED.fullmatch(size)
            stem = re.sub(r"[^A-Za-z]+", "_", size).strip("_") or "dim"
            self._symbols[size] = sym.symbol(size) if plain else self._renamed(stem, size)
        return self._symbols[size]

    def _renamed(self, stem: str, label: str) -> Index:
        name = f"{stem}{len(self.labels)}_"
        self.labels[name] = label
        return sym.symbol(name)


def _is_size(size: object) -> bool:
    return size is None or isinstance(size, str) or (isinstance(size, Integral) and int(size) >= 0)
