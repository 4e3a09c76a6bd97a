"""ONNX's protobuf messages as Python values: models, tensors and element types."""

from __future__ import annotations

import copy
import math
import os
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

# Integers of less than a byte, and the types that hold them.
WIDENED: dict[int, DType] = {
    **dict.fromkeys((onnx.TensorProto.INT4, onnx.TensorProto.INT2), dtypes.I8),
    **dict.fromkeys((onnx.TensorProto.UINT4, onnx.TensorProto.UINT2), dtypes.U8),
}
_PLAIN = {helper.np_dtype_to_tensor_dtype(dtype) for dtype in dtypes.NAME}
# Bytes of external data that are read at a time.
_PIECE = 1 << 23


def parse(data: bytes, name: str) -> onnx.ModelProto:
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
    """The names of such fields, whether each repeats, and whether it is a message."""
    return [
        (field.name, not field.has_presence, field.type == field.TYPE_MESSAGE)
        for field in kind.fields
        if field.type in (field.TYPE_MESSAGE, field.TYPE_STRING)
    ]


def _undecoded(model: onnx.ModelProto) -> Iterator[tuple[Any, str]]:
    """Each message and field that holds a string which is not UTF-8."""
    waiting: list[Any] = [model]
    while waiting:
        message = waiting.pop()
        for name, repeats, is_message in _nested_or_textual(message.DESCRIPTOR):
            if repeats or message.HasField(name):
                values = getattr(message, name) if repeats else [getattr(message, name)]
                if is_message:
                    waiting += values
                elif bytes in map(type, values):
                    yield message, name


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
        if external:
            return _external_array(*_located(tensor, storage.path))
        if (data := storage.bytes_of(tensor)) is None:
            return numpy_helper.to_array(tensor)
        if _plain_size(tensor) == len(data):
            return data.view(element_type(tensor.data_type)).reshape(tensor.dims)
        whole = copy.deepcopy(tensor)
        whole.raw_data = data.tobytes()
        return numpy_helper.to_array(whole)
    except (ValueError, TypeError, OSError, onnx.checker.ValidationError) as error:
        cure = "Keep its data file, whole, in the model's folder" if external else "Export it again"
        raise ModelError(f"cannot read the tensor {name!r}: {error}. {cure}.") from error


def _plain_size(tensor: onnx.TensorProto) -> int | None:
    """The bytes of a tensor whose raw data is its array as it is."""
    if tensor.data_type not in _PLAIN or tensor.HasField("segment"):
        return None
    return math.prod(tensor.dims) * element_type(tensor.data_type).itemsize


def _external_array(tensor: onnx.TensorProto, folder: str) -> Array:
    """The onnx package opens the file and checks it. A large tensor is fetched in pieces."""
    info, size = external_data_helper.ExternalDataInfo(tensor), _plain_size(tensor)
    start = info.offset or 0
    if size is None or size <= _PIECE:
        return numpy_helper.to_array(tensor, folder)
    rest = os.path.getsize(os.path.join(folder, info.location)) - start
    if size > rest or size != (rest if info.length is None else info.length):
        return numpy_helper.to_array(tensor, folder)  # It says what is wrong.
    data = aligned_empty((size,), dtypes.U8)
    for place in range(0, size, _PIECE):
        part = data[place : place + _PIECE]
        piece = onnx.TensorProto(name=tensor.name, data_type=tensor.UINT8, dims=part.shape)
        piece.data_location = piece.EXTERNAL
        entries = {"location": info.location, "offset": start + place, "length": len(part)}
        for key, value in entries.items():
            piece.external_data.add(key=key, value=str(value))
        part[:] = numpy_helper.to_array(piece, folder)
    return data.view(element_type(tensor.data_type)).reshape(tensor.dims)


def _require_sizes(dims: Sequence[int], name: str) -> None:
    sizes.require_bounded(dims, 1, f"the tensor {name!r}")
    if min(dims, default=0) < 0:
        raise ModelError(f"the tensor {name!r} has the shape {list(dims)}. Export it again.")


def _located(tensor: onnx.TensorProto, path: Path | None) -> tuple[onnx.TensorProto, str]:
    """An external tensor that names its data file with no link on the way, and that file's folder.

    Links may lead anywhere in the model's folder. If the model is a link itself, as in Hugging
    Face's cache, they may also lead to the folder of the file that it stands for, or, if that
    lies in a folder of blobs, to any other part of that.
    """
    if path is None:
        raise ModelError(
            f"the tensor {tensor.name!r} is in an external file. Pass the model's path, or load "
            "the model with its external data."
        )
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = Path(entries.get("location", ""))
    real = Path(os.path.realpath(path.parent / location))
    blobs = [x for x in path.resolve().parents[:3] if x.name == "blobs" and path.is_symlink()]
    is_inside = any(
        map(real.is_relative_to, (path.parent.resolve(), path.resolve().parent, *blobs))
    )
    if location.is_absolute() or ".." in location.parts or not is_inside:
        raise ValueError(f"{str(location)!r} leads outside the model's folder")
    plain = onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
    plain.data_location = plain.EXTERNAL
    plain.external_data.add(key="location", value=real.name)
    for key in entries.keys() & {"offset", "length"}:
        plain.external_data.add(key=key, value=entries[key])
    return plain, str(real.parent)


def sparse_array(sparse: onnx.SparseTensorProto, storage: Storage) -> Array:
    """Its indices are offsets, or one row of coordinates for each value."""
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
