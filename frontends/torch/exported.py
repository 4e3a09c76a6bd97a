"""What `torch.export` made, as a program."""

from __future__ import annotations

import logging
import os
import re
import warnings
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from unittest.mock import patch

import torch
from torch.export import ExportedProgram as ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree

from fusewright.core import limits
from fusewright.core.errors import ModelError, UnsupportedError
from fusewright.frontends.torch import capture, decompositions
from fusewright.frontends.torch.memory import array_of
from fusewright.frontends.torch.program import Bound, Input, Kind, Output, Program

_GRADIENTS = (OutputKind.GRADIENT_TO_PARAMETER, OutputKind.GRADIENT_TO_USER_INPUT)
_STORED = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)
# PyTorch traces as if no size were 0 or 1, and lets a run have them all the same.
_ASSUMED_LEAST = 2
# An archive may inflate to this many times its size before the rest counts toward the limit.
_FREE_INFLATION = 10
# A class in the structure of the arguments or the results, which is JSON inside a JSON string.
_CLASS = re.compile(rb'\\"type\\": \\"([\w.<>]+)')
# The name of the output that has the new value of a mutated input or buffer ends in this.
UPDATED = ".updated"


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _require_whole(file: BinaryIO, name: object) -> None:
    """Refuse an archive that is damaged or inflates too far. PyTorch checks neither."""
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        inflated = sum(member.file_size for member in archive.infolist())
        limits.INFLATED_BYTES.require(inflated - _FREE_INFLATION * size, name)
        if member := archive.testzip():
            raise zipfile.BadZipFile(f"{member} does not match its checksum")


def _stand_ins(file: BinaryIO) -> dict[str, type]:
    """A tuple for each class that holds results, such as those of transformers, if it is unknown.

    We see only the tensors, so no library but PyTorch has to be imported, or even installed.
    """
    with zipfile.ZipFile(file) as archive:
        texts = [archive.read(name) for name in archive.namelist() if name.endswith(".json")]
    file.seek(0)
    names = (name.decode() for text in texts for name in _CLASS.findall(text))
    return {name: tuple for name in names if name not in _pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE}


class _Causes(logging.Filter):
    """`torch.export.load` logs the cause of a failure with its traceback, and raises another."""

    def __init__(self) -> None:
        self.found: list[BaseException] = []

    def filter(self, record: logging.LogRecord) -> bool:
        self.found += filter(None, (record.exc_info or ())[1:2])
        return False


def load(source: Path | bytes) -> ExportedProgram:
    log, causes = logging.getLogger("torch.export"), _Causes()
    log.addFilter(causes)
    name = source if isinstance(source, Path) else "the model"
    try:
        with BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            _require_whole(file, name)
            with (
                patch.dict(_pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE, _stand_ins(file)),
                warnings.catch_warnings(action="ignore"),
            ):
                return torch.export.load(file)
    except UnsupportedError:
        raise
    except zipfile.BadZipFile as error:
        raise ModelError(f"{name} is truncated or damaged: {error}. Copy it again.") from error
    except Exception as error:  # PyTorch's errors share no base class.
        cause = causes.found[0] if causes.found else error
        raise ModelError(
            f"PyTorch {torch.__version__} cannot load {name} as what torch.export.save writes, and "
            f"it is no ONNX model either: {_first_line(cause.__cause__ or cause)}"
        ) from error
    finally:
        log.removeFilter(causes)


def output_labels(exported: ExportedProgram) -> list[str]:
    """The name of each result of the program's module. It is empty for a result that is None."""
    labels: list[str] = []
    specs = exported.graph_signature.output_specs
    taken = {spec.arg.name for spec in exported.graph_signature.input_specs}
    for place, spec in enumerate(x for x in specs if x.kind == OutputKind.USER_OUTPUT):
        name = spec.arg.name
        label = name if name and name not in taken else f"output_{place}"
        labels.append("" if getattr(spec.arg, "value", 0) is None else label)
        taken.add(label)
    return labels


def _decomposed(exported: ExportedProgram) -> Any:
    if any(spec.kind in _GRADIENTS for spec in exported.graph_signature.output_specs):
        raise UnsupportedError("the program computes gradients, and fusewright does inference")
    try:
        with warnings.catch_warnings(action="ignore"):
            return exported.run_decompositions(dict(decompositions.for_export()))
    except Exception as error:  # PyTorch's errors share no base class.
        raise ModelError(f"PyTorch cannot decompose the program: {_first_line(error)}") from error


def _bounds(exported: ExportedProgram, values: list[Any]) -> Iterator[Bound]:
    """Export lets a size of an input be a multiple of a symbol plus a number, and no more."""
    sizes = (n for x in values for n in (x.shape if isinstance(x, torch.Tensor) else [x]))
    for size in dict.fromkeys(n.node.expr for n in sizes if isinstance(n, torch.SymInt)):
        if len(size.free_symbols) == 1 and (root := min(size.free_symbols)) is not None:
            scale, offset = size.coeff(root), size.subs(root, 0)
            ends = exported.range_constraints.get(size)
            low, high = (ends.lower, ends.upper) if ends else (None, None)
            least = int(low) if low is not None and low > _ASSUMED_LEAST else 0
            most = int(high) if high is not None and high.is_Integer else None
            if size == scale * root + offset:
                yield Bound(str(size), str(root), int(scale), int(offset), least, most)


def program_of(exported: ExportedProgram) -> Program:
    """Its ports are dense and in row-major order, whatever strides its examples had."""
    labels = iter(output_labels(exported))
    core, captured = _decomposed(exported), capture.Capture()
    signature, graph = core.graph_signature, captured.whole(core.graph_module)
    outputs, results, mutated = list[Output](), list[Any](), set[str]()
    pairs = zip(signature.output_specs, graph.outputs)
    for spec, result in sorted(pairs, key=lambda pair: pair[0].kind != OutputKind.USER_OUTPUT):
        if spec.kind == OutputKind.USER_OUTPUT:
            label = next(labels)
        else:
            label = spec.target and f"{spec.target}{UPDATED}"
            mutated.add(spec.target)
        if label:
            outputs.append(Output(label))
            results.append(result)

    inputs, kinds, fed = dict[str, Input](), dict(graph.inputs), list[Any]()
    stored = core.state_dict | core.constants
    for spec, node in zip(signature.input_specs, core.graph.find_nodes(op="placeholder")):
        is_fixed = hasattr(spec.arg, "value")
        try:
            kind = capture.kind_of(capture.value_of(node))
        except UnsupportedError as error:
            raise UnsupportedError(f"the input {spec.target or node.name!r}: {error}") from error
        if isinstance(kind, Kind):
            kinds[node.name] = kind._replace(order=tuple(range(len(kind.shape))))
        if spec.kind in _STORED:
            captured.constants[node.name] = array_of(stored[spec.target])
        if spec.target in mutated or (spec.kind == InputKind.USER_INPUT and not is_fixed):
            inputs[node.name] = Input(spec.target or node.name)
            fed.append(capture.value_of(node))
    graph = graph._replace(inputs=kinds, outputs=tuple(results))
    return Program(graph, inputs, tuple(outputs), captured.constants, (*_bounds(core, fed),))
