"""Seeded inputs, for running a model when nobody has real ones at hand."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import Array
from fusewright.core.errors import RunError
from fusewright.core.signature import FORM_ELEMENTS, Form
from fusewright.core.text import one_line
from fusewright.runtime.inputs import TensorInfo
from fusewright.runtime.model import Model

# Bounds on integers that may be indices, in the order in which they are tried.
_INDEX_BOUNDS = (1000, 100, 10, 2, 1)
# Bounds on open sizes, for a model that refuses the usual ones.
_SIZE_BOUNDS = (32, 8)
_SEQUENCE, _IMAGE_SIDE, _VOLUME_SIDE, _COLOURS, _AUDIO_SAMPLES = 128, 224, 32, 3, 16000
# An integer input with at most one axis and this many elements is a setting, such as a shape.
_SETTING_SIZE = 8
_WORDS = ("the", "a", "of", "and", "to", "in", "is", "it")


def _usual_size(info: TensorInfo, axis: int) -> int:
    label, rank = str(info.shape[axis] or "").lower(), len(info.shape)
    if "batch" in label:
        return 1
    if re.fullmatch(r"past\w*", label):
        return 0  # With nothing cached, the total length is that of the new tokens.
    if "seq" in label or rank == 1:
        return _SEQUENCE
    if axis == 0:
        return 1
    if axis == rank - 1 and re.search("sample|audio|wav", f"{info.name.lower()} {label}"):
        return _AUDIO_SAMPLES
    if rank < 4:
        return _SEQUENCE
    if axis == 1 and info.shape[-1] not in (1, _COLOURS):
        return _COLOURS
    return _IMAGE_SIDE if rank == 4 else _VOLUME_SIDE


def _shapes(
    model: Model, given: Mapping[str, Array], most: int = _AUDIO_SAMPLES
) -> dict[str, tuple[int, ...]]:
    """Choose each input's shape. A named size has one value, which a given input may decide."""
    infos, signature = model.inputs, model._signature
    # A state's open size, such as that of a head, must be the size that its output has.
    named = {
        signature.labels.get(name, name): size
        for name, size in signature.first_sizes.items()
        if isinstance(size, int) and size > 1
    }
    named |= {
        size: found
        for info in infos
        if info.name in given
        for size, found in zip(info.shape, getattr(given[info.name], "shape", ()))
        if isinstance(size, str)
    }

    def size_of(info: TensorInfo, axis: int) -> int:
        size, usual = info.shape[axis], min(_usual_size(info, axis), most)
        if isinstance(size, str):
            return named.setdefault(size, usual)
        return usual if size is None else size

    # More axes say more about what a size is for.
    return {
        info.name: getattr(given[info.name], "shape", ())
        if info.name in given
        else tuple(size_of(info, axis) for axis in range(len(info.shape)))
        for info in sorted(infos, key=lambda info: -len(info.shape))
    }


def _values(
    info: TensorInfo, shape: tuple[int, ...], length: int, bound: int, rng: np.random.Generator
) -> Array:
    name, dtype = info.name.lower(), info.dtype
    if dtype.kind == "O":
        return np.asarray(rng.choice(_WORDS, shape), dtype)
    if "mask" in name:
        return np.ones(shape, dtype)
    if dtypes.is_float(dtype) or dtype.name in FORM_ELEMENTS:
        return np.asarray(rng.standard_normal(shape, np.float32), dtype)
    if re.search("type_id|segment|use_cache", name):
        return np.zeros(shape, dtype)
    if dtype == dtypes.BOOL:
        return np.asarray(rng.integers(2, size=shape), dtype)
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]), shape).astype(dtype, order="C")
    if re.search(r"length|(\b|_)lens?(\b|_)", name):
        return np.full(shape, min(length, np.iinfo(dtype).max), dtype)
    if len(shape) < 2 and np.prod(shape) <= _SETTING_SIZE:
        return np.ones(shape, dtype)
    return np.asarray(rng.integers(min(bound, np.iinfo(dtype).max + 1), size=shape), dtype)


def _in_form(array: Array, form: Form) -> Any:
    """A sequence gets the array twice, and a map no items, since its keys are unknown."""
    return [array, array] if form.container == "sequence" else {} if form.container else array


def as_arrays(values: Mapping[str, Any]) -> dict[str, Array]:
    """Flatten a run's inputs or outputs into named arrays, for files and for comparisons."""
    arrays: dict[str, Array] = {}
    for name, value in values.items():
        is_list = isinstance(value, list)
        if isinstance(value, dict) or (is_list and value and isinstance(value[0], dict)):
            keys = sorted(value[0] if is_list else value)
            rows = np.array([[x[key] for key in keys] for x in (value if is_list else [value])])
            arrays |= {name: rows if is_list else rows[0], f"{name}.keys": np.array(keys)}
        elif is_list:
            arrays |= {f"{name}.{number}": np.asarray(x) for number, x in enumerate(value)}
            arrays[f"{name}.length"] = np.array(len(value))
        elif value is None:
            arrays[f"{name}.present"] = np.array(False)
        else:
            arrays[name] = np.asarray(value)
    return arrays


def complete(
    model: Model,
    given: Mapping[str, Array],
    seed: int = 0,
    shapes: Mapping[str, tuple[int, ...]] | None = None,
) -> dict[str, Array]:
    """Add seeded values for the inputs that are not `given`. `shapes` may dictate their shapes.

    Nothing in a model's signature says how large its token ids or its open sizes may be, so smaller
    and smaller ones are tried until a run accepts them.
    """
    first = shapes or _shapes(model, given)
    try:
        return _of_shapes(model, given, seed, first)
    except RunError:
        smaller = (_shapes(model, given, most) for most in _SIZE_BOUNDS if not shapes)
        for others in (others for others in smaller if others != first):
            with suppress(RunError):
                return _of_shapes(model, given, seed, others)
        raise


def _of_shapes(
    model: Model, given: Mapping[str, Array], seed: int, shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, Array]:
    missing = [info for info in model.inputs if info.name not in given]
    if not missing:
        return dict(given)
    length = next((shapes[x.name][1] for x in model.inputs if len(shapes[x.name]) > 1), 1)
    has_integers = any(dtypes.is_integer(info.dtype) for info in missing)
    for bound in _INDEX_BOUNDS if has_integers else _INDEX_BOUNDS[:1]:
        rng = np.random.default_rng(seed)
        arrays = {x.name: _values(x, shapes[x.name], length, bound, rng) for x in missing}
        made = {name: _in_form(x, model._signature.form_of(name)) for name, x in arrays.items()}
        try:
            model.run({**given, **made})
        except RunError as error:
            failure = error
        else:
            return {**given, **made}
    is_open = any(not isinstance(size, int) for info in missing for size in info.shape)
    cure = "give real ones with --input" + ", or other sizes with --shape" * is_open
    raise RunError(
        f"{failure}. The run had seeded inputs ({spell_all(made)}); {cure}."
    ) from failure


def save(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    """Write a .npz file. `numpy.savez` would take an array called "file" for its own argument."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in as_arrays(arrays).items():
            # The format has no bfloat16, and holds objects only as pickles.
            plain = array.astype({"V": np.float32, "O": str}.get(array.dtype.kind, array.dtype))
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, plain, allow_pickle=False)


def spell(array: Any) -> str:
    if isinstance(array, list | dict):
        return f"{type(array).__name__} of {len(array)}"
    return f"{array.dtype}{list(array.shape)}"


def spell_all(arrays: Mapping[str, Any]) -> str:
    """List some inputs on one line, each with its type and its shape."""
    return one_line(", ".join(f"{name} {spell(array)}" for name, array in arrays.items()))
