"""Compiled models in the cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from fusewright.caching import keys
from fusewright.core import cache
from fusewright.core import target as targets
from fusewright.core.errors import ModelError
from fusewright.runtime import image as images
from fusewright.runtime.image import Image
from fusewright.runtime.native import NativeEngine

# Bytes. A larger entry is mapped: copying it would take longer than all the rest of a hit.
_MAPPED = 8 << 20


def cached(
    key: Callable[[], str | None], build: Callable[[], Image], plugins: Sequence[Path] = ()
) -> Image:
    """Find the image under `key`, or else build it and store it there."""
    if not cache.limit() or not (before := key()):
        return build()
    name = before + cache.MODEL_SUFFIX
    if path := cache.find(name):
        with suppress(ModelError, OSError):
            return images.from_file(path, mapped=path.stat().st_size > _MAPPED)
    image = build()
    if not targets.missing_features(image.target):
        NativeEngine.of(image, threads=1)  # Code that does not load must not be kept.
    # A file that changed meanwhile may have been read in either state.
    if key() == before and keys.is_current(plugins):
        cache.store(name, image.write, len(image.weights))
    return image
