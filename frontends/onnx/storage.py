"""Leaving a model's large tensors in its file until the import asks for each.

Protobuf would hold a copy of them all, and hand out a second one. So the messages on the way to
them are taken apart here, and protobuf gets a model with a short mark in the place of each.
The tensors are read and not mapped, so that nothing depends on the file once it is imported.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import onnx

from fusewright.core import limits
from fusewright.core.dtypes import U8, Array
from fusewright.core.weights import aligned_empty

# Bytes. A smaller message is left to protobuf.
_LARGE = 1 << 12
# Protobuf's wire types, and the bytes of those that have a fixed size.
_VARINT, _SIZED, _FIXED = 0, 2, {1: 8, 5: 4}
# Bytes of a field's key and its length together, at most.
_LONGEST_HEADER = 20
# A tensor with more fields has one for each element.
_MOST_TENSOR_FIELDS = 128
# Each level of subgraphs is a graph, a node and an attribute.
_DEEPEST = 3 * limits.NESTING.most

_Model, _Graph, _Node = onnx.ModelProto, onnx.GraphProto, onnx.NodeProto
_Attribute, _Tensor = onnx.AttributeProto, onnx.TensorProto
# For each kind of message, the fields that lead to tensors, and their kinds.
_WAYS: dict[type, dict[int, type]] = {
    _Model: {_Model.GRAPH_FIELD_NUMBER: _Graph},
    _Graph: {_Graph.NODE_FIELD_NUMBER: _Node, _Graph.INITIALIZER_FIELD_NUMBER: _Tensor},
    _Node: {_Node.ATTRIBUTE_FIELD_NUMBER: _Attribute},
    _Attribute: {_Attribute.T_FIELD_NUMBER: _Tensor, _Attribute.G_FIELD_NUMBER: _Graph},
}
# Other nodes stay whole, since a plug-in's converter may look into them by itself.
_HOLDERS = (b"Constant", b"If", b"Loop", b"Scan")


class _Field(NamedTuple):
    """Places in the file: where its key starts, where its value starts, and where that ends."""

    number: int
    is_sized: bool
    key: int
    start: int
    end: int


class Storage:
    """Where the elements of a model's tensors are: in its open `file`, or beside its `path`."""

    def __init__(self, path: Path | None = None, file: BufferedIOBase | None = None) -> None:
        self.path, self._file = path, file
        self._places: dict[bytes, _Field] = {}

    def skeleton(self) -> bytes:
        """The model without its large tensors. What is damaged stays, for protobuf to refuse."""
        assert self._file is not None
        whole = _Field(0, True, 0, 0, self._file.seek(0, os.SEEK_END))
        return self._message(whole, _Model, 0)

    def bytes_of(self, tensor: onnx.TensorProto) -> Array | None:
        """The raw data of a tensor, if `skeleton` has left that out."""
        if not self._places or (field := self._places.get(tensor.raw_data)) is None:
            return None
        assert self._file is not None
        data = aligned_empty((field.end - field.start,), U8)
        self._file.seek(field.start)
        if self._file.readinto(data) != len(data):  # type: ignore[arg-type]
            raise ValueError("the file was cut short while it was being read")
        return data

    def _read(self, start: int, end: int) -> bytes:
        assert self._file is not None
        self._file.seek(start)
        return self._file.read(end - start)

    def _fields(self, message: _Field) -> Iterator[_Field]:
        place = message.start
        while place < message.end:
            header = self._read(place, place + _LONGEST_HEADER)
            key, start = _varint(header, 0)
            number, wire_type = divmod(key, 8)
            if wire_type == _SIZED:
                size, start = _varint(header, start)
                end = start + size
            else:
                end = (
                    _varint(header, start)[1] if wire_type == _VARINT else start + _FIXED[wire_type]
                )
            if not number or place + end > message.end:
                raise LookupError("the field is not valid")
            yield _Field(number, wire_type == _SIZED, place, place + start, place + end)
            place += end

    def _message(self, message: _Field, kind: type, depth: int) -> bytes:
        try:
            changes = (
                self._of_tensor(message) if kind is _Tensor else self._of(message, kind, depth)
            )
        except LookupError:
            changes = []
        parts, place = list[bytes](), message.start
        for old, number, value in changes:
            header = _encoded(number * 8 + _SIZED) + _encoded(len(value))
            parts += self._read(place, old.key), header, value
            place = old.end
        return b"".join([*parts, self._read(place, message.end)])

    def _of(self, message: _Field, kind: type, depth: int) -> list[tuple[_Field, int, bytes]]:
        """The fields to replace, each with the number and the value of the one in its place."""
        if depth > _DEEPEST or (kind is _Node and not self._is_holder(message)):
            return []
        ways = _WAYS[kind]
        return [
            (field, field.number, self._message(field, ways[field.number], depth + 1))
            for field in self._fields(message)
            if field.end - field.start >= _LARGE and field.number in ways
        ]

    def _is_holder(self, node: _Field) -> bool:
        found = (f for f in self._fields(node) if f.number == _Node.OP_TYPE_FIELD_NUMBER)
        return any(self._read(field.start, field.end) in _HOLDERS for field in found)

    def _of_tensor(self, tensor: _Field) -> list[tuple[_Field, int, bytes]]:
        """A packed list of floats has the same bytes as raw data."""
        fields = list(islice(self._fields(tensor), _MOST_TENSOR_FIELDS))
        raw, floats = _Tensor.RAW_DATA_FIELD_NUMBER, _Tensor.FLOAT_DATA_FIELD_NUMBER
        held = [field for field in fields if field.number in (raw, floats)]
        if fields[-1].end != tensor.end or len(held) != 1 or not held[0].is_sized:
            return []
        types = (f for f in fields if f.number == _Tensor.DATA_TYPE_FIELD_NUMBER)
        is_float = [self._read(f.start, f.end) for f in types] == [_encoded(_Tensor.FLOAT)]
        if held[0].number == floats and not is_float:
            return []
        # No tensor's own data can pass for a random mark.
        self._places[mark := os.urandom(16)] = held[0]
        return [(held[0], raw, mark)]


def _varint(data: bytes, place: int) -> tuple[int, int]:
    """The number at a place, and the place after it."""
    number = shift = 0
    while data[place] >= 0x80:
        number |= (data[place] & 0x7F) << shift
        place, shift = place + 1, shift + 7
    return number | data[place] << shift, place + 1


def _encoded(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _encoded(number >> 7)
    )
