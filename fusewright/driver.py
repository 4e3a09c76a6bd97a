"""Reading a model, running the pipeline, and handing the result to a backend."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx
from xdsl.dialects.builtin import ModuleOp

from fusewright import fingerprints, pipeline
from fusewright.backends.c import printer, toolchain
from fusewright.backends.interpreter import Interpreter
from fusewright.core import files, weights
from fusewright.core import target as targets
from fusewright.core.dtypes import U8, Array, DType
from fusewright.core.errors import Error, ModelError
from fusewright.core.metadata import ModelMetadata
from fusewright.core.progress import Progress
from fusewright.core.report import Report
from fusewright.core.signature import Signature
from fusewright.dialects import loop, program
from fusewright.frontends import ir_text, reading
from fusewright.frontends.onnx import loading
from fusewright.frontends.onnx.metadata import metadata_of
from fusewright.frontends.reading import ModelSource
from fusewright.options import Options, thread_count
from fusewright.pass_manager import planning
from fusewright.pass_manager.reporting import report_of
from fusewright.pass_manager.runner import Runner
from fusewright.runtime.image import Image, checksum

# About how much of a compile's time goes to the passes, and not to the C compiler.
_PASSES_SHARE = 0.5


def lower(
    source: ModelSource | ModuleOp,
    options: Options,
    level: str,
    progress: Progress,
    fed: Collection[str] = (),
) -> ModuleOp:
    """The model's IR at the end of a level. IR text counts as being at the end of its own."""
    with Runner(options.debug) as runner:
        return _lower(source, options, level, progress, fed, runner)


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise Error("out of memory while compiling the model. Use a machine with more.") from error


@_within_memory()
def _lower(
    source: ModelSource | ModuleOp,
    options: Options,
    level: str,
    progress: Progress,
    fed: Collection[str],
    runner: Runner,
) -> ModuleOp:
    pipeline.disabled_passes(options.disable)
    progress.show("reading", 0)
    with runner.timing("Reading"):
        module = reading.read(source, options.shapes, fed)
    steps = planning.parse(planning.text_for(module, options, level))

    def show(number: int) -> None:
        progress.show(steps[number].name, _PASSES_SHARE * number / len(steps))

    runner.run(module, steps, program.new_context(), show)
    return module


def build(source: ModelSource, options: Options, fed: Collection[str]) -> Image:
    with Runner(options.debug) as runner, Progress() as progress:
        metadata = _metadata(source)
        module = _lower(source, options, "loop", progress, fed, runner)
        with runner.timing("Writing and compiling C"):
            image = _native_image(module, metadata, progress)
        runner.check_code(image, thread_count(options.threads))
    return image


def interpret(
    source: ModelSource, options: Options, fed: Collection[str]
) -> tuple[Signature, Interpreter, Report, Callable[[], Image]]:
    """The image is made only if it is asked for."""
    with Progress() as progress:
        metadata = _metadata(source)
        module = lower(source, options, "loop", progress, fed)
    engine = Interpreter(module)
    return engine.signature, engine, report_of(module), cache(partial(_image, module, metadata))


def module_of(image: Image, target: str | None = None) -> ModuleOp:
    """With `target`, the same loops and vectors, for that target's instructions."""
    module = ir_text.parse(zlib.decompress(image.ir), Path("the saved model's IR"), {})
    program.weights_of(module).arrays = image.named_weights()
    if target:
        other = replace(targets.resolve(target), vector_bytes=image.target.vector_bytes)
        program.set_target(module, other)
    return module


def interpreter_of(image: Image) -> Interpreter:
    return Interpreter(module_of(image))


def rebuild(image: Image, target: str) -> Image:
    if checksum(image.weights) != image.checksum:
        raise ModelError("its weights do not match their checksum. Copy the file again.")
    with Progress() as progress:
        built = _native_image(module_of(image, target), image.metadata, progress)
    return replace(built, report=image.report)


def _metadata(source: ModelSource) -> ModelMetadata:
    if isinstance(source, Path) and fingerprints.is_onnx(files.start_of(source)):
        source = reading.contents(source)
    if isinstance(source, bytes):
        with suppress(ModelError):  # The reader reports it.
            source = loading.parse(source, "")
    return metadata_of(source) if isinstance(source, onnx.ModelProto) else ModelMetadata()


def _native_image(module: ModuleOp, metadata: ModelMetadata, progress: Progress) -> Image:
    def on_progress(done: int, count: int) -> None:
        progress.show("compiling C", _PASSES_SHARE + (1 - _PASSES_SHARE) * done / count)

    image = _image(module, metadata)
    source = printer.print_module(module)
    library = toolchain.build(source, image.target, on_progress)
    return replace(image, backend="c", library=library, messages=tuple(source.messages))


def _image(module: ModuleOp, metadata: ModelMetadata) -> Image:
    block, places = _gather_weights(module)
    return Image(
        backend="interpreter",
        target=program.target_of(module),
        signature=program.signature_of(program.main_function(module)),
        report=report_of(module),
        metadata=metadata,
        messages=(),
        places=places,
        checksum=checksum(block),
        library=b"",
        ir=zlib.compress(program.to_text(module).encode(), 1),
        weights=block,
    )


def _gather_weights(
    module: ModuleOp,
) -> tuple[Array, dict[str, tuple[DType, tuple[int, ...], int]]]:
    """Move the constants into one block, in the order of their ops, as the C expects them.

    The module's weights become views of the block one by one, so they are never held twice.
    """
    program.free_unused_weights(module)
    constants = [
        op for op in program.main_function(module).walk() if isinstance(op, loop.ConstantOp)
    ]
    offsets = weights.layout(op.array() for op in constants)
    block, named, places = weights.aligned_empty((offsets[-1],), U8), program.weights_of(module), {}
    for op, start, end in zip(constants, offsets, offsets[1:]):
        data = np.ascontiguousarray(op.array()).view(U8)
        block[start : start + len(data)], block[start + len(data) : end] = data, 0
        if op.weight is not None:
            old = named[op.weight.data]
            places[op.weight.data] = old.dtype, old.shape, start
            named.arrays[op.weight.data] = np.ndarray(old.shape, old.dtype, block, start)
    return block, places
