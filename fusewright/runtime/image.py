"""A compiled model as data, and the file that holds it. docs/using/shipping.md has the format."""

from __future__ import annotations

import hashlib
import mmap
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fusewright.core import weights as blocks
from fusewright.core.cases import Case
from fusewright.core.checksums import checksum, plain_checksum
from fusewright.core.dtypes import U8, Array, DType
from fusewright.core.errors import ModelError
from fusewright.core.metadata import ModelMetadata
from fusewright.core.report import Report
from fusewright.core.signature import Signature
from fusewright.core.target import Target
from fusewright.runtime import records

MAGIC = b"\x89FWM\r\n\x1a\n"
# Version 2 only adds `Match.choice` and shared origins, so a version 1 header is read as it is.
# Version 3 only adds variants, and version 4 only changes the checksum of the weights.
FORMAT_VERSION = 4
_FIRST_WITH_KEYS = 4
# Bytes. The weights start at a multiple of this.
PAGE = 4096
# The magic, the version, and the sizes of the header, the library, the IR and the weights.
_PREAMBLE = struct.Struct("<8s5Q")
_DIGEST_SIZE = hashlib.sha256().digest_size
_SECTIONS = ("library", "ir", "weights", "variants")


@dataclass(frozen=True, eq=False)
class Image:
    """A compiled model as plain data, which is what `Model.save` writes and the cache keeps."""

    backend: str
    target: Target
    signature: Signature
    report: Report
    metadata: ModelMetadata
    # The text of each status that the library can return, from 1 on.
    messages: tuple[str, ...]
    # The type, shape and offset in `weights` of each weight that the IR names.
    places: dict[str, tuple[DType, tuple[int, ...], int]]
    checksum: str
    # A shared library, or nothing.
    library: bytes
    # The text of the loop level, deflated.
    ir: bytes
    weights: Array
    # Its compiles for other cases. In a file, each follows the one before at the next page.
    variants: tuple[tuple[Case, Image], ...] = ()

    @staticmethod
    def without_code(signature: Signature, target: Target, metadata: ModelMetadata) -> Image:
        """Make the image of a model that has no code of its own, and runs only by its variants."""
        nothing = np.empty(0, U8)
        report, digest = Report(), checksum(nothing)
        return Image("c", target, signature, report, metadata, (), {}, digest, b"", b"", nothing)

    def each(self, change: Callable[[Image], Image]) -> Image:
        """Apply a change to this image and to each of its variants."""
        variants = tuple((case, change(image)) for case, image in self.variants)
        return replace(change(self), variants=variants)

    def named_weights(self) -> dict[str, Array]:
        return {
            name: np.ndarray(shape, dtype, self.weights, offset)
            for name, (dtype, shape, offset) in self.places.items()
        }

    @cached_property
    def _front(self) -> bytes:
        """All of the file that comes before the weights."""
        names = (field.name for field in fields(self) if field.name not in _SECTIONS)
        cases = {"cases": [tuple(case) for case, _ in self.variants]} if self.variants else {}
        header = records.dumps({name: getattr(self, name) for name in names} | cases)
        rest = len(self.library) + len(self.ir) + _PREAMBLE.size + _DIGEST_SIZE
        header += b" " * (-(len(header) + rest) % PAGE)
        parts = (header, self.library, self.ir)
        front = _PREAMBLE.pack(MAGIC, FORMAT_VERSION, *map(len, parts), len(self.weights))
        front += b"".join(parts)
        return front + hashlib.sha256(front).digest()

    def write(self, file: BinaryIO) -> None:
        file.write(self._front)
        file.write(self.weights.data)
        for before, (_, variant) in zip((self, *(x for _, x in self.variants)), self.variants):
            file.write(bytes(-len(before.weights) % PAGE))
            variant.write(file)

    def __reduce__(self) -> tuple[Any, ...]:
        stream = BytesIO()
        self.write(stream)
        return from_bytes, (stream.getvalue(),)


def from_bytes(data: bytes) -> Image:
    return _read_all(BytesIO(data), len(data), "the model", mapped=False)


def from_file(path: Path, *, mapped: bool) -> Image:
    """Read an image, and check its weights. With `mapped`, they are mapped and not copied."""
    try:
        with path.open("rb") as file:
            return _read_all(file, os.fstat(file.fileno()).st_size, str(path), mapped)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ModelError(f"cannot read {path}: {cause}. Give the path of a saved model.") from error


def _refusal(name: str, cause: str) -> ModelError:
    return ModelError(f"{name} {cause}. Copy it again, or compile and save the model again.")


def _read_all(file: Any, size: int, name: str, mapped: bool) -> Image:
    image, cases, end = _read(file, size, name, mapped)
    variants = []
    for case in cases:
        file.seek(end + -end % PAGE)
        variant, _, end = _read(file, size, name, mapped)
        variants.append((case, variant))
    if size != end:
        raise _refusal(name, f"is truncated or damaged: it has {size} bytes, not {end}")
    return replace(image, variants=tuple(variants))


def _read(file: Any, size: int, name: str, mapped: bool) -> tuple[Image, list[Case], int]:
    """Read the image at the file's position. Also give the cases of its variants, and its end."""
    refusal, first = partial(_refusal, name), file.tell()
    front = file.read(_PREAMBLE.size)
    if not MAGIC.startswith(front[: len(MAGIC)]):
        raise ModelError(
            f"{name} is not a saved model, or its start is damaged. Make one with `fusewright "
            "compile MODEL -o FILE.fwm`; fusewright.compile reads ONNX files."
        )
    if len(front) < _PREAMBLE.size:
        raise refusal(f"is truncated: it has only {size} bytes")
    _, version, *sizes, weight_bytes = _PREAMBLE.unpack(front)
    if not 1 <= version <= FORMAT_VERSION:
        raise ModelError(
            f"{name} has format version {version}, and this fusewright reads up to "
            f"{FORMAT_VERSION}. Upgrade fusewright, or compile and save the model again."
        )
    start = first + _PREAMBLE.size + sum(sizes) + _DIGEST_SIZE
    if size < start + weight_bytes:
        raise refusal(f"is truncated or damaged: it has {size} bytes, not {start + weight_bytes}")
    header, library, ir = map(file.read, sizes)
    if hashlib.sha256(front + header + library + ir).digest() != file.read(_DIGEST_SIZE):
        raise refusal("is damaged: its header or its code does not match their checksum")

    if mapped:
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with suppress(AttributeError, OSError):  # Only some systems give a file huge pages.
            memory.madvise(mmap.MADV_HUGEPAGE)
        weights = np.frombuffer(memory, U8, weight_bytes, start)
    else:
        weights = blocks.aligned_empty((weight_bytes,), U8)
        file.readinto(weights)
    try:
        members = records.loads(header)
        cases = [Case(*case) for case in members.pop("cases", ())]
        image = Image(**members, library=library, ir=ir, weights=weights)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise refusal(f"has a header that this fusewright cannot read ({error})") from error
    is_older = version < _FIRST_WITH_KEYS
    if (plain_checksum if is_older else checksum)(weights) != image.checksum:
        raise refusal("is damaged: its weights do not match their checksum")
    if is_older:  # It may be saved again.
        image = replace(image, checksum=checksum(weights))
    return image, cases, start + weight_bytes
