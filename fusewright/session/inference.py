"""ONNX Runtime's session, so that a script written for it runs once its import is changed."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from fusewright import compiler
from fusewright.core.dtypes import Array
from fusewright.core.errors import Error, InputError, OptionError, warn
from fusewright.core.metadata import ModelMetadata
from fusewright.core.target import usable_cores
from fusewright.core.workers import Workers
from fusewright.runtime import stopping
from fusewright.runtime.inputs import TensorInfo, describe
from fusewright.session import exceptions
from fusewright.session.environment import CPU
from fusewright.session.settings import RunOptions, SessionOptions
from fusewright.session.values import IOBinding, OrtValue, onnx_name, unwrapped

# The options of `compile` that `replace_onnxruntime` was given.
DEFAULT_OPTIONS: dict[str, Any] = {}


class NodeArg(NamedTuple):
    name: str
    type: str
    shape: list[int | str | None]


@cache
def _background() -> Workers:
    return Workers(usable_cores())


def _show_failure(done: Future[None]) -> None:
    """Nothing waits for a callback, so its errors would go unseen."""
    if error := done.exception():
        sys.excepthook(type(error), error, error.__traceback__)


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
        """The model may be a saved one. Options of ONNX Runtime's own class serve too.

        As in ONNX Runtime, other keywords are ignored, except for the options of `compile`.
        """
        # Libraries read these private members of ONNX Runtime's class.
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fspath(path_or_bytes) if is_path else None
        self._model_bytes = None if is_path else path_or_bytes
        self._sess_options = SessionOptions() if sess_options is None else sess_options
        self._providers: list[str] = [CPU]
        self._provider_options: dict[str, dict[str, str]] = {CPU: {}}
        InferenceSession.set_providers(self, providers, provider_options)
        try:
            self._model = compiler.compile(path_or_bytes, **self._options(path_or_bytes, ignored))
        except Error as error:
            raise exceptions.translated(error) from error
        self._output_names = [port.name for port in self._model.outputs]

    def _options(self, source: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        """The keyword arguments of `compile`."""
        settings = self._sess_options
        if not hasattr(settings, "intra_op_num_threads"):
            raise OptionError(f"sess_options must be SessionOptions, not {settings!r}")
        if settings.optimized_model_filepath:
            warn("optimized_model_filepath is not written; see `fusewright compile --emit onnx`")
        if settings.enable_profiling:
            warn("enable_profiling writes no file; see `fusewright bench --profile`")
        options = {"threads": settings.intra_op_num_threads or None, **DEFAULT_OPTIONS}
        options |= {n: x for n, x in given.items() if n in compiler.KEYWORDS}
        if isinstance(settings, SessionOptions) and (settings._by_name or settings._by_denotation):
            from fusewright.frontends import reading

            fixed = reading.shapes_with(source, settings._by_name, settings._by_denotation)
            options["shapes"] = {**fixed, **(options.get("shapes") or {})}
        return options

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The outputs that are named, in that order, or else all of them."""
        return self._run(output_names, input_feed, run_options)

    def _run(
        self,
        names: Sequence[str] | None,
        feeds: Mapping[str, Any],
        run_options: RunOptions | None,
        out: Mapping[str, Array] | None = None,
    ) -> list[Any]:
        try:
            if isinstance(names, str):
                raise InputError(f"output_names must be a list; write [{names!r}]")
            for name in names or ():
                if name not in (known := self._output_names):
                    raise InputError(f"the model has no output {name!r}; its outputs are {known}")
            if isinstance(feeds, dict | Mapping) and OrtValue in map(type, feeds.values()):
                feeds = {name: unwrapped(value) for name, value in feeds.items()}
            if run_options is None:
                outputs = self._model.run(feeds, out)
            else:
                with stopping.when(lambda: run_options.terminate):
                    outputs = self._model.run(feeds, out)
        except Error as error:
            raise exceptions.translated(error) from None
        return [outputs[name] for name in names or self._output_names]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [*map(OrtValue, self._run(output_names, input_dict_ort_values, run_options))]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """On another thread, `callback` gets the outputs, `user_data`, and an error or ""."""

        def work(feeds: Mapping[str, Any]) -> None:
            try:
                outputs, failure = self._run(output_names, feeds, run_options), ""
            except Error as error:
                outputs, failure = [], str(error)
            callback(outputs, user_data, failure)

        _background().submit(work, dict(input_feed)).add_done_callback(_show_failure)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """The run reads the bound inputs where they lie, and fills the bound outputs."""
        if not (names := list(iobinding._targets)):
            raise exceptions.InputError("no output is bound; call bind_output first")
        out = {name: array for name, array in iobinding._targets.items() if array is not None}
        iobinding._results = dict(zip(names, self._run(names, iobinding._inputs, run_options, out)))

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
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """As in ONNX Runtime, a provider that is not there gets a warning, and the CPU runs."""
        for provider in [providers] if isinstance(providers, str) else providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name != CPU:
                warnings.warn(f"{name!r} is not available, so {CPU} is used", stacklevel=3)

    def disable_fallback(self) -> None:
        """There is no other provider to fall back on."""

    def enable_fallback(self) -> None:
        """There is no other provider to fall back on."""

    def end_profiling(self) -> str:
        """The name of the profile's file, which is empty since none is written."""
        return ""

    def _metadata(self) -> ModelMetadata:
        return self._model._recipe.image().metadata

    def _argument(self, info: TensorInfo) -> NodeArg:
        """A size that is not a fixed number has the name that the file gives it, if it has one."""
        shape = list(info.shape)
        declared = self._metadata().declared_shapes.get(info.name, ())
        for axis, name in enumerate(declared if len(declared) == len(shape) else ()):
            if isinstance(name, str) and not isinstance(shape[axis], int):
                shape[axis] = name
        signature = self._model._signature
        form, kind = signature.form_of(info.name), f"tensor({onnx_name(info.dtype)})"
        if form.container in ("map", "maps"):
            keys = next(x for x in signature.inputs + signature.outputs if x.name == form.keys)
            kind = f"map({onnx_name(describe(keys, signature).dtype)},{kind})"
        kind = f"seq({kind})" if form.container in ("sequence", "maps") else kind
        kind = f"optional({kind})" if form.is_optional else kind
        return NodeArg(info.name, kind, [] if form.container else shape)
