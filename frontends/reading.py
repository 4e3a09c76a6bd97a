"""Finding a model, telling its format from its content, and reading it."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import onnx
from xdsl.dialects.builtin import ModuleOp

from fusewright.core import files
from fusewright.core import text as texts
from fusewright.core.dtypes import Array
from fusewright.core.errors import InputError, ModelError
from fusewright.core.metadata import ModelMetadata
from fusewright.core.origin import one_line
from fusewright.core.text import contents as contents
from fusewright.frontends import hub, ir_text, outline
from fusewright.frontends.ascend.ge import GeModel
from fusewright.frontends.ascend.tbe import TbeModel
from fusewright.frontends.onnx import loading, metadata
from fusewright.frontends.onnx.importer import admitted, defaults_of, import_model
from fusewright.frontends.outline import Outline

ModelSource: TypeAlias = str | os.PathLike[str] | bytes | onnx.ModelProto
Shapes: TypeAlias = Mapping[str, Sequence[int | str | None]]

_FORMATS = "Give binary ONNX, TBE JSON, a GE text graph or IR text."


def locate(source: ModelSource) -> Path | bytes | onnx.ModelProto:
    """The local file behind a path or an `hf:` name."""
    if isinstance(source, bytes | onnx.ModelProto):
        return source
    if not isinstance(source, str | os.PathLike):
        raise ModelError(
            f"expected a path, bytes or an onnx.ModelProto, found {type(source).__name__}"
        )
    return hub.locate(source)


def _opened(
    source: ModelSource,
) -> tuple[onnx.ModelProto | TbeModel | GeModel | bytes, Path | None]:
    """A model in the form of its frontend, which is bytes for IR text, and its file."""
    found = locate(source)
    if isinstance(found, onnx.ModelProto):
        return admitted(found), None
    data, path = (found, None) if isinstance(found, bytes) else (contents(found), found)
    name = str(path or "the model")
    if ir_text.looks_like_ir(data):
        return data, path
    match texts.format_of(data):
        case None if data.startswith(b"version https://git-lfs"):
            raise ModelError(f"{name} is a Git LFS pointer, not a model. Run `git lfs pull`.")
        case None if texts.is_text(data):
            start = one_line(texts.decode(data).strip().partition("\n")[0][:60])
            raise ModelError(
                f"{name} is text in no format that fusewright reads: it starts with {start!r}. "
                f"{_FORMATS}"
            )
        case None:
            return admitted(loading.parse(data, name)), path
        case "tbe":
            return TbeModel(texts.decode(data), name), path
        case "ge":
            return GeModel(texts.decode(data), name), path
        case kind:
            description = texts.FORMATS[kind].description
            raise ModelError(f"{name} is {description}, which holds no model. {_FORMATS}")


def read(source: ModelSource | ModuleOp, shapes: Shapes, fed: Collection[str] = ()) -> ModuleOp:
    """`shapes` fixes the inputs' sizes. The optional inputs in `fed` become real ones."""
    if isinstance(source, ModuleOp):
        return source
    model, path = _opened(source)
    if isinstance(model, onnx.ModelProto):
        return import_model(model, path, shapes, fed)
    if fed:
        raise InputError(
            f"the optional input {min(fed)!r} is a constant in {path}; to feed it, compile "
            "the ONNX model itself"
        )
    if isinstance(model, bytes):
        return ir_text.parse(model, path or Path("the model"), shapes)
    return model.module(shapes)


def metadata_of(source: ModelSource) -> ModelMetadata:
    """What a model says about itself. Only ONNX has a place for that."""
    if isinstance(source, Path) and texts.is_onnx(files.start_of(source)):
        source = contents(source)
    if isinstance(source, bytes):
        with suppress(ModelError):  # `read` reports it.
            source = loading.parse(source, "")
    return metadata.metadata_of(source) if isinstance(source, onnx.ModelProto) else ModelMetadata()


def optional_inputs(source: ModelSource) -> dict[str, Array]:
    """The default value of each optional input."""
    model, path = _opened(source)
    tensors = defaults_of(model) if isinstance(model, onnx.ModelProto) else []
    return {tensor.name: loading.tensor_array(tensor, path) for tensor in tensors}


def outline_of(source: ModelSource) -> Outline:
    """The model's nodes as its file has them. IR text has none but the origins of its ops."""
    model, _ = _opened(source)
    if isinstance(model, onnx.ModelProto):
        return outline.of_onnx(model)
    return Outline() if isinstance(model, bytes) else model.outline
