"""From an image to a model that runs here. This is all that `fusewright.load` needs.

An image that was built for another machine is built again from its loop-level IR. Only that and the
interpreter need xdsl, so they import what they use themselves.
"""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from fusewright.core import target as targets
from fusewright.core.errors import Error, ModelError, ToolchainError, warn
from fusewright.options import Options, thread_count
from fusewright.runtime.image import Image, from_file
from fusewright.runtime.model import Engine, Model, Recipe, VariantBuilder
from fusewright.runtime.native import ForeignEngine, NativeEngine
from fusewright.runtime.variants import Variants


def load(
    path: str | os.PathLike[str], *, threads: int | None = None, verify: bool = False
) -> Model:
    """Load what `Model.save` wrote. The file is code: load only files that you trust.

    Args:
        path: The file, whose weights are mapped into memory.
        threads: The threads of a run. By default, the cores that this process may use.
        verify: It has no effect: every load compares the weights with their checksum.
    """
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"expected the path of a saved model, found {type(path).__name__}")
    return restore(from_file(Path(path), mapped=True), threads, None, path)


def restore(
    image: Image, threads: int | None, build: VariantBuilder | None, name: object = "the model"
) -> Model:
    """Make a model that runs on this machine, whichever one the image was built for.

    Pickled models name this function.
    """
    thread_count(threads)
    if image.backend == "interpreter" or not image.ir:
        return model_of(image, threads, build)
    if missing := targets.missing_features(image.target):
        cause = f"was built for {image.target.name}, and this CPU lacks {', '.join(missing)}"
    elif not image.library:
        cause = "holds no native code"
    else:
        try:
            return model_of(image, threads, build)
        except ToolchainError as error:
            cause = f"has code that this system cannot load ({error.__cause__})"
    try:
        model = model_of(retargeted(image, "native"), threads, build)
    except Error as error:
        raise type(error)(f"{name} {cause}, and it cannot be built again: {error}") from error
    warn(f"{name} {cause}, so it was built again. Compiling its source here may give faster code.")
    return model


def model_of(image: Image, threads: int | None, build: VariantBuilder | None = None) -> Model:
    """Make a model of the image as it is. One for another CPU can be saved, but not run."""
    engine = _engine(image, thread_count(threads))
    known = {case: restore(variant, threads, None) for case, variant in image.variants}
    recipe = Recipe(lambda: image, threads, restore)
    return Model(image.signature, engine, image.report, Variants(build, known), recipe)


def _engine(image: Image, threads: int) -> Engine | None:
    if not image.ir:
        return None
    if image.backend == "interpreter":
        from fusewright.backends.interpreter import Interpreter
        from fusewright.frontends.saved import module_of

        return Interpreter(module_of(image))
    if targets.missing_features(image.target):
        return ForeignEngine(image.target)
    return NativeEngine.of(image, threads)


def retargeted(image: Image, target: str) -> Image:
    """Build the C of an image and of its variants for a target, or find that in the cache."""
    from fusewright.caching import keys
    from fusewright.caching.models import cached

    def rebuilt(image: Image) -> Image:
        content = image.ir, image.checksum, image.metadata
        key = partial(keys.build_key, content, Options(target=target))
        return cached(key, partial(_build, image, target)) if image.ir else image

    return image.each(rebuilt)


def _build(image: Image, target: str) -> Image:
    from fusewright.backends import images
    from fusewright.core.progress import Progress
    from fusewright.dialects import program
    from fusewright.frontends.saved import module_of

    module = module_of(image, target)
    with Progress() as progress, images.NativeImage(program.target_of(module)) as native:
        for function in program.functions(module):
            native.add(function)
        built = native.without_code(module, image.report, image.metadata)
        return native.linked(built, lambda done, count: progress.show("compiling C", done / count))
