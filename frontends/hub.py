"""Models on the Hugging Face hub, named `hf:owner/repo/file.onnx`."""

import mmap
import os
from pathlib import Path, PurePosixPath
from typing import TypeVar

from fusewright.core.errors import ModelError

_PREFIX = "hf:"
Other = TypeVar("Other")


def names(text: str) -> bool:
    return text.startswith(_PREFIX)


def locate(source: str | os.PathLike[str] | Other) -> Path | Other:
    """The local file behind a path or an `hf:` name. A model in memory stays as it is."""
    if isinstance(source, str) and names(source):
        return download(source)
    return Path(source) if isinstance(source, str | os.PathLike) else source


def _fetch(name: str) -> Path:
    parts = name.removeprefix(_PREFIX).split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise ModelError(f"{name} names no file. Write it as hf:owner/repo/path/to/model.onnx.")
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise ModelError(
            f"{name} needs the huggingface_hub package. Install fusewright's `hub` extra."
        ) from error
    try:
        return Path(hf_hub_download("/".join(parts[:2]), parts[2]))
    except Exception as error:  # The hub's errors share no base class.
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"cannot download {name}: {cause} Check the name and the network."
        ) from error


def optional(name: str) -> Path | None:
    """The local file, or None if its repository has no such file."""
    try:
        return _fetch(name)
    except ModelError as error:
        if type(error.__cause__).__name__.endswith("EntryNotFoundError"):
            return None
        raise


def download(name: str) -> Path:
    """The local file, with any external data beside it."""
    path = _fetch(name)
    for location in _data_files(path):
        _fetch(f"{name.rpartition('/')[0]}/{location}")
    return path


def _data_files(path: Path) -> list[PurePosixPath]:
    """The files in its own folder that an ONNX model keeps its tensors in."""
    if path.suffix != ".onnx" or not path.stat().st_size:
        return []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(b"location") < 0:
            return []  # Most models, and without the time that importing onnx takes.
    from fusewright.frontends.onnx import loading

    found = map(PurePosixPath, loading.data_files(loading.parse(path.read_bytes(), str(path))))
    return sorted(place for place in found if not place.is_absolute() and ".." not in place.parts)
