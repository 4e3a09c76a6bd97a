"""ONNX Runtime's session, so that a script written for it runs once its import is changed."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

from fusewright import compiler
from fusewright.core.dtypes import Array
from fusewright.core.errors import InputError, OptionError, RunError
from fusewright.core.metadata import ModelMetadata
from fusewright.runtime.inputs import TensorInfo, describe

_CPU = "CPUExecutionProvider"
# ONNX's names for the element types that NumPy calls otherwise.
_TYPE_NAMES = {"float32": "float", "float64": "double", "object": "string"}


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """`intra_op_num_threads` sets the threads of a run, and 0 means all the cores.

    The other settings steer parts of ONNX Runtime that have no counterpart, and change nothing.
    """

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise OptionError(f"the session options have no entry {key!r}; add it first")
        return self._entries[key]


@dataclass
class RunOptions:
    """A run refuses to start while `terminate` is set. The rest changes nothing."""

    terminate: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value


class NodeArg(NamedTuple):
    name: str
    type: str
    shape: list[int | str | None]


def get_available_providers() -> list[str]:
    return [_CPU]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Sets the level of the logger "fusewright": from 0, verbose, to 4, fatal errors only."""
    import logging

    logging.getLogger("fusewright").setLevel(10 * (severity + 1))


class InferenceSession:
    """A compiled model behind the methods of `onnxruntime.InferenceSession`."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[Any, Any]]] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **ignored: Any,
    ) -> None:
        """The model may be a saved one. Options of ONNX Runtime's own class serve too."""
        self._options = SessionOptions() if sess_options is None else sess_options
        if not hasattr(self._options, "intra_op_num_threads"):
            raise OptionError(f"sess_options must be SessionOptions, not {sess_options!r}")
        self.set_providers(providers, provider_options)
        threads = self._options.intra_op_num_threads or None
        self._model = compiler.compile(path_or_bytes, threads=threads)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The outputs that are named, in that order, or else all of them."""
        if run_options is not None and run_options.terminate:
            raise RunError("the run did not start, because its options have terminate set")
        if isinstance(output_names, str):
            raise InputError(f"output_names must be a list; write [{output_names!r}]")
        outputs = self._model.run(input_feed)
        try:
            return [outputs[n] for n in output_names or (x.name for x in self._model.outputs)]
        except KeyError as error:
            raise InputError(
                f"the model has no output {error}; its outputs are {list(outputs)}"
            ) from None

    def get_inputs(self) -> list[NodeArg]:
        return [*map(self._argument, self._model.inputs)]

    def get_outputs(self) -> list[NodeArg]:
        return [*map(self._argument, self._model.outputs)]

    def get_overridable_initializers(self) -> list[NodeArg]:
        signature = self._model._signature
        return [self._argument(describe(port, signature)) for port in signature.optional]

    def get_modelmeta(self) -> ModelMetadata:
        metadata = self._metadata()
        return replace(metadata, custom_metadata_map=dict(metadata.custom_metadata_map))

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_CPU: {}}

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """As in ONNX Runtime, a provider that is not there gets a warning, and the CPU runs."""
        for provider in [providers] if isinstance(providers, str) else providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name != _CPU:
                warnings.warn(f"{name!r} is not available, so {_CPU} is used", stacklevel=3)

    def _metadata(self) -> ModelMetadata:
        assert self._model._recipe
        return self._model._recipe.image().metadata

    def _argument(self, info: TensorInfo) -> NodeArg:
        """A size that is not a fixed number has the name that the file gives it, if it has one."""
        shape = list(info.shape)
        declared = self._metadata().declared_shapes.get(info.name, ())
        for axis, name in enumerate(declared if len(declared) == len(shape) else ()):
            if isinstance(name, str) and not isinstance(shape[axis], int):
                shape[axis] = name
        signature = self._model._signature
        form, kind = signature.form_of(info.name), f"tensor({_type_name(info)})"
        for port in (x for x in signature.inputs + signature.outputs if x.name == form.keys):
            kind = (
                f"map({_type_name(describe(port, signature))},{kind})" if form.container else kind
            )
            break
        kind = f"seq({kind})" if form.container in ("sequence", "maps") else kind
        kind = f"optional({kind})" if form.is_optional else kind
        return NodeArg(info.name, kind, [] if form.container else shape)


def _type_name(info: TensorInfo) -> str:
    name = info.dtype.name
    return _TYPE_NAMES.get(name) or name.replace("_", "").replace("m1fn", "m1").replace(
        "m0fnu", "m0"
    )
