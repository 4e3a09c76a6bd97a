"""ONNX's protobuf messages as Python values: models, tensors and element types."""

from __future__ import annotations

import copy
import math
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from fusewright.core import dtypes, limits
from fusewright.core.dtypes import Array, DType
from fusewright.core.errors import ModelError, UnsupportedError
from fusewright.core.weights import aligned_empty
from fusewright.frontends import sizes
from fusewright.frontends.onnx.storage import Storage

_PLAIN = {helper.np_dtype_to_tensor_dtype(dtype) for dtype in dtypes.NAME}
# The names of the types whose elements are packed several to a byte give their bits.
_PACKED = re.compile(r"(?:U?INT|FLOAT)([246])(?!\d).*")


def parse(data: bytes, name: str) -> onnx.ModelProto:
    if data[4:8] == b"ORTM":
        raise UnsupportedError(
            f"{name} is in ONNX Runtime's own .ort format, which fusewright does not read. Give "
            "the .onnx file that it was converted from."
        )
    cure = "Export or download the model again."
    try:
        model: onnx.ModelProto = onnx.ModelProto.FromString(data)
    except DecodeError as error:
        if "MaxDepth" in str(error):
            raise UnsupportedError(
                f"{name} nests deeper than protobuf can read; the limit is {limits.NESTING.most} "
                f"{limits.NESTING.unit}. {limits.NESTING.cure}."
            ) from error
        raise ModelError(f"{name} is truncated, damaged or not an ONNX model. {cure}") from error
    if not model.HasField("graph") or not model.opset_import:
        raise ModelError(
            f"{name} is truncated or not an ONNX model: it lacks a graph or an opset. {cure}"
        )
    return model


def text_of(field: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8. Escapes keep such names distinct."""
    return field.decode(errors="backslashreplace") if isinstance(field, bytes) else field


@cache
def _nested_or_textual(kind: Any) -> list[tuple[str, bool, bool]]:
    """A message type's strings and messages: each name, if it repeats, and if it is a message."""
    return [
        (field.name, not field.has_presence, field.type == field.TYPE_MESSAGE)
        for field in kind.fields
        if field.type in (field.TYPE_MESSAGE, field.TYPE_STRING)
    ]


def _set_fields(message: Any) -> Iterator[tuple[str, Sequence[Any], bool]]:
    """The fields of `_nested_or_textual` that a message has set, each with its values."""
    for name, repeats, is_message in _nested_or_textual(message.DESCRIPTOR):
        if repeats or message.HasField(name):
            yield name, getattr(message, name) if repeats else [getattr(message, name)], is_message


def _undecoded(model: onnx.ModelProto) -> Iterator[tuple[Any, str]]:
    """Each message and field that holds a string which is not UTF-8."""
    waiting: list[Any] = [model]
    while waiting:
        for name, values, is_message in _set_fields(message := waiting.pop()):
            if is_message:
                waiting += values
            elif bytes in map(type, values):
                yield message, name


def data_files(model: onnx.ModelProto) -> set[str]:
    """The locations of its external tensors, in attributes, subgraphs and functions too."""
    waiting: list[Any] = [model]
    entries: list[onnx.StringStringEntryProto] = []
    while waiting:
        for name, values, is_message in _set_fields(waiting.pop()):
            if is_message:
                (entries if name == "external_data" else waiting).extend(values)
    return {text_of(entry.value) for entry in entries if entry.key == "location"}


def decoded(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model itself or, if it has names in another encoding, a copy with those escaped."""
    if not any(_undecoded(model)):
        return model
    model = copy.deepcopy(model)
    for message, name in _undecoded(model):
        if isinstance(value := getattr(message, name), bytes):
            setattr(message, name, text_of(value))
        else:
            value[:] = map(text_of, [*value])
    return model


def element_type(code: int) -> DType:
    try:
        dtype = np.dtype(helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        raise ModelError(f"{code} is not an ONNX element type") from None
    if dtype not in dtypes.NAME:
        name = onnx.TensorProto.DataType.Name(code)
        raise UnsupportedError(f"the element type {name} is not supported")
    return dtype


def tensor_array(tensor: onnx.TensorProto, storage: Storage) -> Array:
    """The value of a tensor of strings, or of a type that the dialect has."""
    if tensor.data_type != onnx.TensorProto.STRING:
        element_type(tensor.data_type)
    return stored_array(tensor, storage)


def stored_array(tensor: onnx.TensorProto, storage: Storage) -> Array:
    name, external = tensor.name, external_data_helper.uses_external_data(tensor)
    _require_sizes(tensor.dims, name)
    try:
        data = _external_bytes(tensor, storage.path) if external else storage.bytes_of(tensor)
        if data is None:
            return numpy_helper.to_array(tensor)
        if _plain_size(tensor) == len(data):
            return data.view(element_type(tensor.data_type)).reshape(tensor.dims)
        whole = copy.deepcopy(tensor)
        whole.raw_data, whole.data_location = data.tobytes(), whole.DEFAULT
        return numpy_helper.to_array(whole)
    except (ValueError, TypeError, OSError, onnx.checker.ValidationError) as error:
        cure = "Keep its data file, whole, in the model's folder" if external else "Export it again"
        raise ModelError(f"cannot read the tensor {name!r}: {error}. {cure}.") from error


def _plain_size(tensor: onnx.TensorProto) -> int | None:
    """The bytes of a tensor whose raw data is its array as it is."""
    if tensor.data_type not in _PLAIN or tensor.HasField("segment"):
        return None
    return math.prod(tensor.dims) * element_type(tensor.data_type).itemsize


def _raw_size(tensor: onnx.TensorProto) -> int:
    packed = _PACKED.fullmatch(onnx.TensorProto.DataType.Name(tensor.data_type))
    bits = (
        int(packed[1]) if packed else helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize * 8
    )
    return -(-math.prod(tensor.dims) * bits // 8)


def _external_bytes(tensor: onnx.TensorProto, model: Path | None) -> Array:
    """Read a tensor from its data file.

    The onnx package's reader refuses a file with hard links, and reads to the end of the file
    where no length is given.
    """
    if model is None:
        raise ModelError(
            f"the tensor {tensor.name!r} is in an external file. Pass the model's path, or load "
            "the model with its external data."
        )
    entries = {entry.key: entry.value for entry in tensor.external_data}
    path, size = _located(Path(entries.get("location", "")), model), _raw_size(tensor)
    start, length = (int(entries.get(key, 0)) for key in ("offset", "length"))
    if length not in (0, size):
        raise ValueError(f"its shape takes {size} bytes, and its length is given as {length}")
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if not 0 <= start <= path.stat().st_size - size:
        raise ValueError(f"{path} has no {size} bytes at the offset {start}")
    data = aligned_empty((size,), dtypes.U8)
    with path.open("rb") as file:
        file.seek(start)
        if file.readinto(data) != size:  # type: ignore[arg-type]
            raise ValueError("the file was cut short while it was being read")
    return data


def _require_sizes(dims: Sequence[int], name: str) -> None:
    sizes.require_bounded(dims, 1, f"the tensor {name!r}")
    if min(dims, default=0) < 0:
        raise ModelError(f"the tensor {name!r} has the shape {list(dims)}. Export it again.")


def _located(location: Path, path: Path) -> Path:
    """The data file that the model at `path` names.

    Links may lead anywhere in the model's folder. If the model is a link itself, as in Hugging
    Face's cache, they may also lead to the folder of the file that it stands for, or, if that
    lies in a folder of blobs, to any other part of that.
    """
    real = Path(os.path.realpath(path.parent / location))
    blobs = [x for x in path.resolve().parents[:3] if x.name == "blobs" and path.is_symlink()]
    is_inside = any(
        map(real.is_relative_to, (path.parent.resolve(), path.resolve().parent, *blobs))
    )
    if location.is_absolute() or ".." in location.parts or not is_inside:
        raise ValueError(f"{str(location)!r} leads outside the model's folder")
    return real


def sparse_array(sparse: onnx.SparseTensorProto, storage: Storage) -> Array:
    """The dense form of a tensor whose indices are offsets, or rows of coordinates."""
    values, indices = tensor_array(sparse.values, storage), tensor_array(sparse.indices, storage)
    name = sparse.values.name
    _require_sizes(sparse.dims, name)
    limits.SPARSE_BYTES.require(math.prod(sparse.dims) * values.itemsize, f"the tensor {name!r}")
    if values.dtype not in dtypes.NAME:
        raise UnsupportedError(f"the sparse tensor {name!r} holds strings. Store it dense.")
    try:
        dense = np.zeros(sparse.dims, values.dtype)
        if indices.ndim == 2:
            indices = np.ravel_multi_index(tuple(indices.T), dense.shape)
        dense.reshape(-1)[indices] = values
    except (ValueError, IndexError, TypeError) as error:
        raise ModelError(f"cannot read the tensor {name!r}: {error}. Export it again.") from error
    return dense
