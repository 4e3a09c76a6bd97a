"""`fusewright.compile`: from what the user names to a model that runs.

A compile is one path, which `_build` has from top to bottom: options, read, passes, backend, model.
The steps import what they need themselves, since xdsl and onnx take longer to import than a model
takes to load from the cache.
"""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fusewright.backends.c import toolchain
from fusewright.caching import keys
from fusewright.caching.models import cached
from fusewright.core import files
from fusewright.core import target as targets
from fusewright.core import text as texts
from fusewright.core.cases import FIRST_CASE, Case, OpenInputsError
from fusewright.core.collector import collecting_seldom
from fusewright.core.debug import Debug
from fusewright.core.errors import Error, ModelError, OptionError
from fusewright.core.extensions import Insertion
from fusewright.core.signature import Signature
from fusewright.extending import loading
from fusewright.frontends import hub
from fusewright.frontends.torch.sources import captured
from fusewright.options import Options, Usage, thread_count
from fusewright.restoring import model_of, restore, retargeted
from fusewright.runtime import image as image_files
from fusewright.runtime.image import Image
from fusewright.runtime.model import Model, Recipe, VariantBuilder
from fusewright.runtime.variants import Variants, may_be_needed

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.dialects.func import FuncOp

    from fusewright.core.progress import Progress
    from fusewright.extending.loading import PluginSource
    from fusewright.frontends.inputs import Shapes
    from fusewright.frontends.reading import ModelSource
    from fusewright.pass_manager.runner import Runner

# About how much of a compile's time has gone when the passes end, and the C compiler has not.
_PASSES_SHARE = 0.8
# Pickles of earlier versions name it here.
_restore = restore


def compile(
    model: ModelSource,
    *,
    shapes: Shapes | None = None,
    threads: int | None = None,
    backend: str = "c",
    disable: Iterable[str] | None = None,
    precision: str = "f32",
    target: str = "native",
    tune: bool | float = False,
    plugins: PluginSource | Sequence[PluginSource] = (),
    pipeline: str | None = None,
    insert_before: Mapping[str, str] | None = None,
    insert_after: Mapping[str, str] | None = None,
    schedule: str | os.PathLike[str] = "",
    state: Mapping[str, str] | str | None = None,
) -> Model:
    """Compile a model, or find it in the cache.

    Args:
        model: A path, "hf:owner/repo/file.onnx", an `onnx.ModelProto` or what `torch.export.export`
            gives. It is left unchanged.
        shapes: Shapes for inputs, by name. Sizes that it leaves open stay symbolic.
        threads: The threads of a run. By default, the cores that this process may use.
        backend: "c", or "interpreter", which needs no C compiler.
        disable: Passes to leave out, by name or report name. "fuse" is all fusion.
        precision: "f32" changes nothing but rounding. "fp16", "bf16", "int8" and "int4" lose some.
        target: "native", "x86-64-v3", "x86-64-v4", "aarch64" or "generic". A model for a target
            that this CPU cannot run can be saved, but not run.
        tune: Whether to measure candidate schedules for each kernel, and keep the fastest. It
            takes a minute, or the seconds that are given.
        plugins: Python files, or `fusewright.plugin.Plugin` objects, for this compile alone.
        pipeline: Passes to run in the place of the default ones, as `fusewright-opt -p` takes.
        insert_before: Passes to run before the first run of another, by that one's name.
        insert_after: Passes to run after the last run of another, by that one's name.
        schedule: Passes that override the choices for some kernels, or the `Path` of their file.
        state: For `Model.stream`, inputs and the outputs that refill them. "auto" pairs
            past_key_values.* with present.*.
    """
    arguments = {name: value for name, value in locals().items() if name != "model"}
    return compile_with(model, options_of(**arguments))


# The keyword arguments of `compile`, each with its default.
KEYWORDS = compile.__kwdefaults__ or {}


def options_of(**arguments: Any) -> Options:
    """Check some keyword arguments of `compile`, and gather them with the others' defaults."""
    if unknown := [name for name in arguments if name not in KEYWORDS]:
        raise OptionError(f"there is no option {unknown[0]!r}; they are {', '.join(KEYWORDS)}")
    given = KEYWORDS | arguments
    shapes, disable, state = map(given.pop, ("shapes", "disable", "state"))
    is_one = disable is not None and (isinstance(disable, str) or not isinstance(disable, Iterable))
    before, after = given.pop("insert_before"), given.pop("insert_after")
    if isinstance(given["schedule"], os.PathLike):
        given["schedule"] = texts.read(Path(given["schedule"]))
    return Options(
        shapes={} if shapes is None else shapes,
        disable=[str(disable)] if is_one else list(disable or ()),
        insertions=(*_insertions("before", before), *_insertions("after", after)),
        plugins=loading.located(given.pop("plugins") or ()),
        usage=Usage({} if state is None else state),
        **given,
    )


def _insertions(side: Literal["before", "after"], given: object) -> list[Insertion]:
    if given is not None and not isinstance(given, Mapping):
        raise OptionError(f'insert_{side} must be like {{"fuse": "my-pass"}}, not {given!r}')
    return [Insertion(side, anchor, passes) for anchor, passes in (given or {}).items()]


def compile_with(source: ModelSource, options: Options, case: Case = FIRST_CASE) -> Model:
    """`compile`, for options that are checked already, and for any case of the model."""
    if is_module(source) and (options.shapes or options.usage != Usage()):
        raise OptionError("the model is IR, whose shapes are set; leave out shapes and state")
    with loading.activated(options.plugins):
        return _compile(located(source), options, case)


def located(source: ModelSource | ModuleOp) -> Any:
    """Turn a name into the `Path` of a local file, and an exported program into a `Program`."""
    return captured(hub.locate(source))


def is_module(source: object) -> bool:
    """Whether a model is given as a module of IR. `isinstance` would have to import xdsl."""
    return hasattr(source, "regions")


def _own(source: Any) -> Any:
    """Passes change a module, so they get a copy of the caller's."""
    if not is_module(source):
        return source
    from fusewright.dialects import copies

    return copies.copy_of(source)


def _compile(source: ModelSource, options: Options, case: Case) -> Model:
    if saved := _saved(source, options):
        if options.backend == "c" and options.target not in ("native", saved.target.name):
            return model_of(retargeted(saved, options.target), options.threads)
        name = source if isinstance(source, Path) else "the model"
        saved = saved.each(partial(replace, backend=options.backend))
        return restore(saved, options.threads, None, name)
    try:
        return _compile_source(source, options, case)
    except OpenInputsError as error:
        if options.usage != Usage():
            raise
        from fusewright.frontends import reading

        target, metadata = targets.resolve(options.target), reading.metadata_of(source)
        image = Image.without_code(error.signature, target, metadata)
        return model_of(image, options.threads, _later(source, options, case, error.signature))


def _compile_source(source: ModelSource, options: Options, case: Case) -> Model:
    if options.backend == "interpreter":
        return _interpreted(_own(source), options, case)

    def build() -> Image:
        return _build(_own(source), tuned(source, options, case), case)

    toolchain.compiler(targets.resolve(options.target))
    key = partial(keys.compile_key, source, options, case)
    image = build() if options.debug else cached(key, build, options.plugins)
    is_open = may_be_needed(image.signature, image.messages)
    return model_of(image, options.threads, _later(source, options, case, image.signature, is_open))


def _build(source: ModelSource, options: Options, case: Case) -> Image:
    with collecting_seldom():
        from fusewright.backends import images
        from fusewright.core.progress import Progress
        from fusewright.frontends import reading
        from fusewright.pass_manager.reporting import report_of
        from fusewright.pass_manager.runner import Runner

    with (
        Runner(options.debug) as runner,
        Progress() as progress,
        images.NativeImage(targets.resolve(options.target)) as native,
    ):
        with collecting_seldom():
            metadata = reading.metadata_of(source)
            module = _read(source, options, case, runner, progress)
            _run_passes(module, options, "loop", runner, progress, native.add)
            with runner.timing("Gathering the image"):
                image = native.without_code(module, report_of(module), metadata)
            del module  # Python frees it while the C compiler works.
        with runner.timing("Waiting for the C compiler"):
            image = native.linked(image, partial(_show_files, progress))
        runner.check_code(image, thread_count(options.threads))
    return image


def _interpreted(source: ModelSource, options: Options, case: Case) -> Model:
    """Compile for the interpreter. The image is made only if the model is saved."""
    from fusewright.backends import images
    from fusewright.backends.interpreter import Interpreter
    from fusewright.core.progress import Progress
    from fusewright.frontends import reading
    from fusewright.pass_manager.reporting import report_of

    with Progress() as progress:
        metadata = reading.metadata_of(source)
        module = lower(source, options, "loop", progress, case)
    gathered = images.gather_weights(module)  # The module could not run meanwhile.
    engine, report = Interpreter(module), report_of(module)
    image = cache(partial(images.for_interpreter, module, report, metadata, gathered))
    variants = Variants(_later(source, options, case, engine.signature), {})
    recipe = Recipe(image, options.threads, restore)
    return Model(engine.signature, engine, report, variants, recipe)


def lower(
    source: ModelSource | ModuleOp,
    options: Options,
    level: str,
    progress: Progress,
    case: Case = FIRST_CASE,
) -> ModuleOp:
    """Read a model, and run its passes up to the end of a level.

    IR counts as being at the end of the level that it is written in. A module is changed in place.
    """
    from fusewright.frontends.saved import module_of
    from fusewright.pass_manager.runner import Runner

    found = located(source)
    if saved := _saved(found, options):
        if level != "loop":
            raise OptionError(f"a saved model is at the loop level, which is past {level}")
        if not saved.ir:
            raise ModelError("the saved model has code only in its variants; give the ONNX model")
        return module_of(saved, None if options.target == "native" else options.target)
    with loading.activated(options.plugins):
        options = tuned(found, options, case)
        with Runner(options.debug) as runner:
            module = _read(found, options, case, runner, progress)
            _run_passes(module, options, level, runner, progress)
    return module


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise Error("out of memory while compiling the model. Use a machine with more.") from error


@_within_memory()
def _read(
    source: ModelSource | ModuleOp,
    options: Options,
    case: Case,
    runner: Runner,
    progress: Progress,
) -> ModuleOp:
    from fusewright import pipeline
    from fusewright.frontends import reading

    pipeline.disabled_passes(options.disable)  # A wrong name need not wait for a large model.
    progress.show("reading", 0)
    with runner.timing("Reading"):
        return reading.read(source, options.shapes, case, options.usage)


@_within_memory()
def _run_passes(
    module: ModuleOp,
    options: Options,
    level: str,
    runner: Runner,
    progress: Progress,
    finished: Callable[[FuncOp], None] | None = None,
) -> None:
    from fusewright.dialects import fusion, program
    from fusewright.pass_manager import planning

    def show(what: str, share: float) -> None:
        progress.show(what, _PASSES_SHARE * share)

    steps = planning.parse(planning.text_for(module, options, level))
    with fusion.remembering_stages():
        runner.run(module, steps, program.new_context(), show, finished)


def _show_files(progress: Progress, done: int, count: int) -> None:
    progress.show("compiling C", _PASSES_SHARE + (1 - _PASSES_SHARE) * done / count)


def _later(
    source: ModelSource, options: Options, case: Case, signature: Signature, is_open: bool = True
) -> VariantBuilder | None:
    """Say how to compile the model for another case, if it can ever need that.

    The function that this gives keeps the source alive. `is_open` says whether a run's shapes or
    ranks can differ from those of the first compile.
    """
    is_open = is_open and (isinstance(source, Path | bytes) or hasattr(source, "opset_import"))
    if case != FIRST_CASE or not (is_open or signature.optional):
        return None
    # The caller may change a ModelProto, a file or the working folder before that compile.
    if isinstance(source, Path):
        return partial(_variant_of_file, source.absolute(), files.stamp(source), options)
    return partial(compile_with, copy.copy(source), options)


def _variant_of_file(path: Path, stamp: object, options: Options, case: Case) -> Model:
    if not path.exists() or files.stamp(path) != stamp:
        raise ModelError(f"{path} has changed or gone since it was compiled. Compile it again.")
    return compile_with(path, options, case)


def pipeline_of(source: ModelSource, options: Options, level: str) -> str:
    """Give the passes that `lower` would run, as text."""
    from fusewright.frontends import reading
    from fusewright.pass_manager import planning

    if _saved(found := hub.locate(source), options):
        raise OptionError("a saved model is compiled already, so no pass runs on it")
    with loading.activated(options.plugins):
        module = reading.read(found, options.shapes, usage=options.usage)
        return planning.text_for(module, tuned(found, options, FIRST_CASE), level)


class _UntunableError(OptionError):
    """The seeded inputs do not run in the variant that is being tuned."""


def _refuse_variant(case: Case) -> Model:
    raise _UntunableError(
        "cannot tune the model: its sizes or its data decide a rank, and the seeded inputs need "
        "another variant than the first. Fix the sizes with `shapes`, or leave out `tune`."
    )


def tuned(source: ModelSource, options: Options, case: Case = FIRST_CASE) -> Options:
    """With `tune`, measure schedules, and give options that have the fastest in its place.

    A later variant that the seeded inputs do not run in keeps its default schedule.
    """
    if not options.tune:
        return options
    from fusewright.core.progress import Progress
    from fusewright.measure import tuning

    seconds, plain = options.tune, replace(options, tune=False, debug=Debug())

    alone = replace(plain, schedule="", pipeline=None, insertions=(), groups=())

    def build(schedule: str, part: ModuleOp | None) -> Model:
        settings = plain if part is None else alone
        settings = replace(settings, schedule=f"{settings.schedule}\n{schedule}")
        image = _build(_own(source if part is None else part), settings, case)
        return model_of(image, options.threads, _refuse_variant)

    def tiled(part: ModuleOp) -> ModuleOp:
        return lower(_own(part), alone, "tile", Progress())

    with loading.activated(options.plugins), Progress() as progress:
        source = located(source)
        module = lower(_own(source), plain, "fusion", progress, case)
        compiler = tuning.Compiler(build, tiled)
        try:
            with Progress.hidden():
                found = tuning.best_schedule(module, compiler, seconds, progress)
        except _UntunableError:
            if case == FIRST_CASE:
                raise
            return replace(options, tune=False)
    return replace(options, tune=False, schedule=f"{options.schedule}\n{found}".lstrip())


def _saved(source: Any, options: Options) -> Image | None:
    """Read the image of a saved model. Any other source gives None."""
    start = files.start_of(source) if isinstance(source, Path) else source
    if not isinstance(start, bytes) or not start.startswith(image_files.MAGIC):
        return None
    free = Options(threads=options.threads, backend=options.backend, target=options.target)
    given = replace(options, shapes=dict(options.shapes), disable=tuple(options.disable))
    if replace(given, plugins=()) != free:
        raise OptionError(
            "a saved model is compiled already, so no option but threads, backend and target can "
            "change it. Leave the others out, or compile the model that it was made from."
        )
    if isinstance(source, Path):
        return image_files.from_file(source, mapped=True)
    return image_files.from_bytes(source)
