"""Finding a model, telling its format from its content, and reading it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import onnx
from xdsl.dialects.builtin import ModuleOp

from fusewright.core import files
from fusewright.core import text as texts
from fusewright.core.cases import FIRST_CASE, Case
from fusewright.core.dtypes import Array
from fusewright.core.errors import InputError, ModelError
from fusewright.core.metadata import ModelMetadata
from fusewright.core.text import contents as contents
from fusewright.core.text import one_line
from fusewright.dialects import program
from fusewright.frontends import hub, ir_text
from fusewright.frontends.ascend.ge import GeModel
from fusewright.frontends.ascend.tbe import TbeModel
from fusewright.frontends.inputs import Shapes
from fusewright.frontends.onnx import decoders, loading, metadata, outlining
from fusewright.frontends.onnx.importer import admitted, defaults_of, import_model
from fusewright.frontends.onnx.ports import overridden
from fusewright.frontends.onnx.storage import Storage
from fusewright.frontends.outline import Outline
from fusewright.frontends.torch.program import Program
from fusewright.frontends.torch.sources import program_in
from fusewright.frontends.usage import keep_state, own_lengths, use_as_decoder
from fusewright.options import Usage

if TYPE_CHECKING:
    from fusewright.frontends.linalg.model import LinalgModel
    from fusewright.frontends.torch.exported import ExportedProgram

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | onnx.ModelProto | ExportedProgram"

_Opened: TypeAlias = "onnx.ModelProto | TbeModel | GeModel | LinalgModel | Program | bytes"

_FORMATS = "Give binary ONNX, a .pt2 file, linalg, TBE JSON, a GE text graph or IR text."


def locate(source: ModelSource) -> Path | bytes | onnx.ModelProto:
    """The local file behind a path or an `hf:` name."""
    if isinstance(source, bytes | onnx.ModelProto):
        return source
    if not isinstance(source, str | os.PathLike):
        raise ModelError(
            "expected a path, bytes, an onnx.ModelProto or an exported program, "
            f"found {type(source).__name__}"
        )
    return hub.locate(source)


@contextmanager
def _opened(source: ModelSource) -> Iterator[tuple[_Opened, Storage]]:
    """A model in the form of its frontend, which is bytes for IR text, and its storage."""
    if traced := program_in(source := hub.locate(source)):
        yield traced, Storage(source if isinstance(source, Path) else None)
    elif isinstance(found := locate(source), onnx.ModelProto):
        yield admitted(found), Storage()
    elif _is_onnx(found):
        with _skeleton(found) as (model, storage):
            yield admitted(model), storage
    else:
        data, path = (found, None) if isinstance(found, bytes) else (contents(found), found)
        yield _by_content(data, path), Storage(path)


def _is_onnx(source: Path | bytes) -> bool:
    return texts.is_onnx(files.start_of(source) if isinstance(source, Path) else source)


@contextmanager
def _skeleton(source: Path | bytes) -> Iterator[tuple[onnx.ModelProto, Storage]]:
    """An ONNX model whose large tensors stay where they are."""
    path = source if isinstance(source, Path) else None
    with ExitStack() as stack:
        try:
            file = BytesIO(source) if isinstance(source, bytes) else source.open("rb")
            storage = Storage(path, stack.enter_context(file))
            model = loading.parse(storage.skeleton(), str(path or "the model"))
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}.") from error
        yield model, storage


def _by_content(data: bytes, path: Path | None) -> _Opened:
    name = str(path or "the model")
    if ir_text.looks_like_ir(data):
        if not ir_text.is_upstream(data):
            return data
        # Other formats do not need the dialects that this imports.
        from fusewright.frontends.linalg.model import LinalgModel

        return LinalgModel(data, name)
    if data.startswith(b"ML\xefR"):
        raise ModelError(f"{name} is MLIR bytecode. Give the text that mlir-opt prints of it.")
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
            return admitted(loading.parse(data, name))
        case "tbe":
            return TbeModel(texts.decode(data), name)
        case "ge":
            return GeModel(texts.decode(data), name)
        case kind:
            description = texts.FORMATS[kind].description
            raise ModelError(f"{name} is {description}, which holds no model. {_FORMATS}")


def read(
    source: ModelSource | ModuleOp,
    shapes: Shapes,
    case: Case = FIRST_CASE,
    usage: Usage | None = None,
) -> ModuleOp:
    """A model as IR. `shapes` fixes its inputs' sizes, and `case` what else it leaves open."""
    if isinstance(source, ModuleOp):
        return source
    usage = usage or Usage()
    if traced := program_in(hub.locate(source)):
        # A buffer that is a state must be a real input.
        source, case = traced, Case((*case.fed, *traced.defaults.keys() & usage.state))
    module = _module(source, shapes, case, usage.is_decoder)
    if usage.is_decoder:
        use_as_decoder(program.main_function(module))
    elif usage.state:
        keep_state(program.main_function(module), usage.state)
        if renamed := own_lengths(program.main_function(module)):
            module = _module(source, {**shapes, **renamed}, case, False)
            keep_state(program.main_function(module), usage.state)
    return module


def _module(source: ModelSource, shapes: Shapes, case: Case, is_decoder: bool) -> ModuleOp:
    with _opened(source) as (model, storage):
        if isinstance(model, onnx.ModelProto):
            if is_decoder:
                shapes = {**decoders.shapes_of(model.graph), **shapes}
            return import_model(model, storage, shapes, case, decoders.FIXED if is_decoder else {})
    path = storage.path
    if is_decoder:
        raise ModelError(f"{path} is no ONNX model, which a language model must be")
    if case.shapes or case.facts:
        raise ModelError("only an ONNX model can be compiled for other shapes or ranks")
    if isinstance(model, Program):
        from fusewright.frontends.torch.importer import import_program

        return import_program(model, shapes, case.fed)
    if case.fed:
        raise InputError(
            f"the optional input {min(case.fed)!r} is a constant in {path}; to feed it, compile "
            "the ONNX model itself"
        )
    if isinstance(model, bytes):
        return ir_text.parse(model, path or Path("the model"), shapes)
    return model.module(shapes)


def metadata_of(source: ModelSource) -> ModelMetadata:
    """What a model says about itself. Only ONNX has a place for that."""
    if isinstance(source, bytes) or (isinstance(source, Path) and _is_onnx(source)):
        # `read` reports what is wrong with it.
        with suppress(ModelError), _skeleton(source) as (model, _):
            return metadata.metadata_of(model)
    return metadata.metadata_of(source) if isinstance(source, onnx.ModelProto) else ModelMetadata()


def shapes_with(
    source: ModelSource, by_name: Mapping[str, int], by_denotation: Mapping[str, int]
) -> Shapes:
    """The shapes that fix the open sizes of an ONNX model by their names or their denotations."""
    if not isinstance(found := hub.locate(source), Path | bytes) or not _is_onnx(found):
        return {}
    with _skeleton(found) as (model, _):
        return overridden(loading.decoded(model).graph, by_name, by_denotation)


def optional_inputs(source: ModelSource) -> dict[str, Array]:
    """The default value of each optional input."""
    with _opened(source) as (model, storage):
        if isinstance(model, Program):
            return model.defaults
        tensors = defaults_of(model) if isinstance(model, onnx.ModelProto) else []
        return {tensor.name: loading.tensor_array(tensor, storage) for tensor in tensors}


def outline_of(source: ModelSource) -> Outline:
    """The model's nodes as its file has them. IR text has none but the origins of its ops."""
    with _opened(source) as (model, _):
        if isinstance(model, onnx.ModelProto):
            return outlining.outline_of(model)
    return Outline() if isinstance(model, bytes) else model.outline
