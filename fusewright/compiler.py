"""`fusewright.compile` and `fusewright.load`: from what the user names to a model that runs.

The driver, with xdsl and onnx behind it, is imported only when there is something to build.
"""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fusewright import fingerprints
from fusewright.backends.c import toolchain
from fusewright.core import cache, files
from fusewright.core import target as targets
from fusewright.core.debug import Debug
from fusewright.core.errors import Error, ModelError, OptionError, ToolchainError, warn
from fusewright.core.extensions import Insertion
from fusewright.extending import loading
from fusewright.frontends import hub
from fusewright.options import Options, thread_count
from fusewright.runtime import image as images
from fusewright.runtime.image import Image
from fusewright.runtime.model import Engine, Model, Recipe
from fusewright.runtime.native import ForeignEngine, NativeCode, NativeEngine

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from fusewright.core.progress import Progress
    from fusewright.extending.loading import PluginSource
    from fusewright.frontends.reading import ModelSource, Shapes

# Bytes. A larger cache entry is mapped: copying it would take longer than all the rest of a hit.
_MAPPED = 8 << 20


def compile(
    model: ModelSource,
    *,
    shapes: Shapes | None = None,
    threads: int | None = None,
    backend: str = "c",
    disable: Iterable[str] | None = None,
    precision: str = "f32",
    target: str = "native",
    tune: bool = False,
    plugins: PluginSource | Sequence[PluginSource] = (),
    pipeline: str | None = None,
    insert_before: Mapping[str, str] | None = None,
    insert_after: Mapping[str, str] | None = None,
    schedule: str = "",
) -> Model:
    """Compile a model, or find it in the cache.

    Args:
        model: A path, "hf:owner/repo/file.onnx", or an `onnx.ModelProto`, which is left unchanged.
        shapes: Shapes for inputs, by name. Sizes that it leaves open stay symbolic.
        threads: The threads of a run. By default, the cores that this process may use.
        backend: "c", or "interpreter", which needs no C compiler.
        disable: Passes to leave out, by name or report name. "fuse" is all fusion.
        precision: "f32" changes nothing but rounding.
        target: "native", "x86-64-v3", "x86-64-v4", "aarch64" or "generic". A model for a target
            that this CPU cannot run can be saved, but not run.
        tune: Whether to measure candidate schedules for each kernel, and keep the fastest.
        plugins: Python files, or `fusewright.plugin.Plugin` objects, for this compile alone.
        pipeline: Passes to run in the place of the default ones, as `fusewright-opt -p` takes.
        insert_before: Passes to run before the first run of another, by that one's name.
        insert_after: Passes to run after the last run of another, by that one's name.
        schedule: Loop passes that replace a kernel's default schedule.
    """
    is_one = disable is not None and (isinstance(disable, str) or not isinstance(disable, Iterable))
    names = [str(disable)] if is_one else list(disable or ())
    options = Options({} if shapes is None else shapes, threads, backend, names, precision, target)
    insertions = (*_insertions("before", insert_before), *_insertions("after", insert_after))
    options = replace(options, pipeline=pipeline, insertions=insertions, schedule=schedule)
    return compile_with(model, replace(options, tune=tune, plugins=loading.located(plugins or ())))


def _insertions(side: Literal["before", "after"], given: object) -> list[Insertion]:
    if given is not None and not isinstance(given, Mapping):
        raise OptionError(f'insert_{side} must be like {{"fuse": "my-pass"}}, not {given!r}')
    return [Insertion(side, anchor, passes) for anchor, passes in (given or {}).items()]


def load(
    path: str | os.PathLike[str], *, threads: int | None = None, verify: bool = False
) -> Model:
    """Load what `Model.save` wrote. The file is code: load only files that you trust.

    Args:
        path: The file, whose weights are mapped into memory.
        threads: The threads of a run. By default, the cores that this process may use.
        verify: Whether to read all the weights now, and compare them with their checksum.
    """
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"expected the path of a saved model, found {type(path).__name__}")
    return _restore(images.from_file(Path(path), mapped=True, verify=verify), threads, None, path)


def compile_with(source: ModelSource, options: Options, fed: Collection[str] = ()) -> Model:
    with loading.activated(options.plugins):
        return _compile(hub.locate(source), options, fed)


def _compile(source: ModelSource, options: Options, fed: Collection[str]) -> Model:
    if saved := _saved(source, options):
        if options.backend == "c" and options.target not in ("native", saved.target.name):
            return _model(_rebuilt(saved, options.target), options.threads, None)
        name = source if isinstance(source, Path) else "the model"
        return _restore(replace(saved, backend=options.backend), options.threads, None, name)

    def with_optional(signature_has_any: object) -> Callable[[frozenset[str]], Model] | None:
        if fed or not signature_has_any:
            return None
        # The caller may change a ModelProto or the working folder before that compile.
        kept = source.absolute() if isinstance(source, Path) else copy.copy(source)
        return partial(compile_with, kept, options)

    if options.backend == "interpreter":
        from fusewright import driver

        signature, engine, report, image = driver.interpret(source, options, fed)
        again = with_optional(signature.optional)
        return Model(signature, engine, report, again, Recipe(image, options.threads, _restore))

    def build() -> Image:
        from fusewright import driver

        return driver.build(source, _tuned(source, options, fed), fed)

    toolchain.compiler(targets.resolve(options.target))
    key = partial(fingerprints.compile_key, source, options, fed)
    built = build() if options.debug else _cached(key, build, options.plugins)
    return _model(built, options.threads, with_optional(built.signature.optional))


def lower(
    source: ModelSource | ModuleOp,
    options: Options,
    level: str,
    progress: Progress,
    fed: Collection[str] = (),
) -> ModuleOp:
    """The model's IR at the end of a level. IR text counts as being at the end of its own."""
    from fusewright import driver

    found: Any = hub.locate(source)
    if not (saved := _saved(found, options)):
        with loading.activated(options.plugins):
            return driver.lower(found, _tuned(found, options, fed), level, progress, fed)
    if level != "loop":
        raise OptionError(f"a saved model is at the loop level, which is past {level}")
    return driver.module_of(saved, None if options.target == "native" else options.target)


def pipeline_of(source: ModelSource, options: Options, level: str) -> str:
    """The passes that `lower` would run, as text."""
    from fusewright.frontends import reading
    from fusewright.pass_manager import planning

    if _saved(found := hub.locate(source), options):
        raise OptionError("a saved model is compiled already, so no pass runs on it")
    with loading.activated(options.plugins):
        module = reading.read(found, options.shapes)
        return planning.text_for(module, _tuned(found, options, ()), level)


def _tuned(source: ModelSource, options: Options, fed: Collection[str]) -> Options:
    """With `tune`, the same options with the schedules that measure fastest."""
    if not options.tune:
        return options
    from fusewright import driver
    from fusewright.measure import tuning

    def build(schedules: tuple[str, ...]) -> Model:
        image = driver.build(source, replace(options, schedules=schedules, debug=Debug()), fed)
        return _model(image, options.threads, None)

    return replace(options, schedules=tuning.best_schedules(build, targets.resolve(options.target)))


def _saved(source: Any, options: Options) -> Image | None:
    start = files.start_of(source) if isinstance(source, Path) else source
    if not isinstance(start, bytes) or not start.startswith(images.MAGIC):
        return None
    free = Options(threads=options.threads, backend=options.backend, target=options.target)
    given = replace(options, shapes=dict(options.shapes), disable=tuple(options.disable))
    if replace(given, plugins=()) != free:
        raise OptionError(
            "a saved model is compiled already, so no option but threads, backend and target can "
            "change it. Leave the others out, or compile the model that it was made from."
        )
    if isinstance(source, Path):
        return images.from_file(source, mapped=True, verify=False)
    return images.from_bytes(source)


def _cached(
    key: Callable[[], str | None], build: Callable[[], Image], plugins: Sequence[Path] = ()
) -> Image:
    if not cache.limit() or not (before := key()):
        return build()
    name = before + cache.MODEL_SUFFIX
    if path := cache.find(name):
        with suppress(ModelError, OSError):
            return images.from_file(path, mapped=path.stat().st_size > _MAPPED, verify=True)
    image = build()
    _model(image, 1, None)  # Code that does not load must not be kept.
    # A file that changed meanwhile may have been read in either state.
    if key() == before and fingerprints.is_current(plugins):
        cache.store(name, image.write, len(image.weights))
    return image


def _rebuilt(image: Image, target: str) -> Image:
    def build() -> Image:
        from fusewright import driver

        return driver.rebuild(image, target)

    content = image.ir, image.checksum, image.metadata
    return _cached(partial(fingerprints.build_key, content, Options(target=target)), build)


def _model(image: Image, threads: int | None, with_optional: Any) -> Model:
    engine: Engine
    count = thread_count(threads)
    if image.backend == "interpreter":
        from fusewright import driver

        engine = driver.interpreter_of(image)
    elif targets.missing_features(image.target):
        engine = ForeignEngine(image.target)
    else:
        code = NativeCode(image.library, image.weights, image.messages)
        engine = NativeEngine(code, image.signature, count)
    recipe = Recipe(lambda: image, threads, _restore)
    return Model(image.signature, engine, image.report, with_optional, recipe)


def _restore(
    image: Image, threads: int | None, with_optional: Any, name: object = "the model"
) -> Model:
    """A model that runs on this machine, whichever one the image was built for."""
    thread_count(threads)
    if image.backend == "interpreter":
        return _model(image, threads, with_optional)
    if missing := targets.missing_features(image.target):
        cause = f"was built for {image.target.name}, and this CPU lacks {', '.join(missing)}"
    elif not image.library:
        cause = "holds no native code"
    else:
        try:
            return _model(image, threads, with_optional)
        except ToolchainError as error:
            cause = f"has code that this system cannot load ({error.__cause__})"
    try:
        model = _model(_rebuilt(image, "native"), threads, with_optional)
    except Error as error:
        raise type(error)(f"{name} {cause}, and it cannot be built again: {error}") from error
    warn(f"{name} {cause}, so it was built again. Compiling its source here may give faster code.")
    return model
