"""The inputs of an ONNX graph, with a number or a symbol for each size."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from numbers import Integral

import onnx

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64, DType
from fusewright.core.errors import ModelError, OptionError, UnsupportedError
from fusewright.core.signature import Port
from fusewright.core.symbolic import Index
from fusewright.frontends.onnx.loading import element_type
from fusewright.frontends.sizes import require_bounded

Size = int | str | None

# What exporters write for a size that has no name. These do not make two sizes equal.
_ANONYMOUS = re.compile(r"|\?|\*|-\d+|None|none|unk|unknown|dynamic")
# Loop variables, the symbols that passes make, and the keywords of index expressions.
_RESERVED = re.compile(r"[a-z]{1,2}\d+|.*_|lane|row|column|operand|div|mod|min|max|broadcast")


class InputReader:
    """Gives each named size one symbol. `labels` has the names that had to change."""

    def __init__(self, shapes: Mapping[str, Sequence[Size]]) -> None:
        self.shapes = shapes
        self.labels: dict[str, str] = {}
        # The inputs that have no shape, and so were read as scalars.
        self.shapeless: list[str] = []
        self._symbols: dict[str, Index] = {}

    def ports(self, inputs: Sequence[onnx.ValueInfoProto]) -> list[Port]:
        names = [value.name for value in inputs]
        if unknown := [name for name in self.shapes if name not in names]:
            raise OptionError(f"shapes names {unknown[0]!r}, but the model's inputs are {names}")
        if len(set(names)) < len(names):
            raise ModelError(f"the model's inputs must have distinct names, found {names}")
        sizes = {value.name: self._sizes(value) for value in inputs}
        # A named size that `shapes` fixes in one input is fixed in the others too.
        for value in inputs:
            for old, new in zip(declared_shape(value) or (), sizes[value.name]):
                if isinstance(old, str) and isinstance(new, int):
                    self._symbols.setdefault(old, new)
        ports = [
            Port(
                value.name,
                port_type(value.type.tensor_type.elem_type),
                tuple(map(self._index, sizes[value.name])),
            )
            for value in inputs
        ]
        for name, dtype, shape in ports:
            require_bounded(shape, dtype.itemsize, f"the input {name!r}")
        return ports

    def _sizes(self, value: onnx.ValueInfoProto) -> list[Size]:
        name, declared = value.name, declared_shape(value)
        if not value.type.HasField("tensor_type"):
            kind = str(value.type.WhichOneof("value")).removesuffix("_type")
            raise UnsupportedError(
                f"the input {name!r} has the type {kind}; only tensors are supported"
            )
        if name not in self.shapes:
            if declared is None:
                self.shapeless.append(name)
            return declared or []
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


def overridden(
    graph: onnx.GraphProto, by_name: Mapping[str, int], by_denotation: Mapping[str, int]
) -> dict[str, list[Size]]:
    """The shapes of the inputs that have such open sizes. Denotations are in lower case."""
    constants, shapes = {tensor.name for tensor in graph.initializer}, {}
    for value in (x for x in graph.input if x.name not in constants):
        declared, dims = declared_shape(value) or [], value.type.tensor_type.shape.dim
        sizes = [
            size
            if isinstance(size, int)
            else by_name.get(dim.dim_param, by_denotation.get(dim.denotation.lower(), size))
            for dim, size in zip(dims, declared)
        ]
        if sizes != declared:
            shapes[value.name] = sizes
    return shapes


def port_type(code: int) -> DType:
    return I64 if code == onnx.TensorProto.STRING else element_type(code)


def _is_size(size: object) -> bool:
    return size is None or isinstance(size, str) or (isinstance(size, Integral) and int(size) >= 0)


def declared_shape(value: onnx.ValueInfoProto) -> list[Size] | None:
    def size(dim: onnx.TensorShapeProto.Dimension) -> Size:
        if dim.HasField("dim_value"):
            return dim.dim_value if dim.dim_value >= 0 else None
        return None if _ANONYMOUS.fullmatch(dim.dim_param) else dim.dim_param

    tensor = value.type.tensor_type
    return [*map(size, tensor.shape.dim)] if tensor.HasField("shape") else None
