"""Writing files so that they are either whole or untouched, and glancing at files."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from fusewright.core.errors import Error

# A file's bytes, or a function that writes them.
Content: TypeAlias = bytes | Callable[[BinaryIO], object]

PARTIAL_SUFFIX = ".partial"
# Characters of a file's name that its partial file's name repeats. Names have at most 255 bytes.
_NAME_KEPT = 72
# Bytes. The mark of each format that we tell by its start lies within these.
_START = 64


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from error


class _Draft:
    """A file's next content, which waits beside it. A device or a pipe is written in place."""

    def __init__(self, path: Path) -> None:
        self.path, self.real = path, Path(os.path.realpath(path))
        self.in_place = os.path.exists(path) and not os.path.isfile(path)
        stem = self.real.name.encode("ascii", "ignore")[:_NAME_KEPT].decode()
        self.partial = self.real.parent / f".{stem}.{os.urandom(4).hex()}{PARTIAL_SUFFIX}"

    def __enter__(self) -> "_Draft":
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):
            self.partial.unlink()

    def fill(self, content: Content, mode: int = 0o666) -> None:
        with _blaming(self.path), self._open(mode) as file:
            content(file) if callable(content) else file.write(content)

    def _open(self, mode: int) -> BinaryIO:
        if self.in_place:
            return self.path.open("wb")
        with suppress(FileNotFoundError):
            mode &= self.path.stat().st_mode  # A private file stays private.
        return open(self.partial, "xb", opener=lambda name, flags: os.open(name, flags, mode))

    def publish(self) -> None:
        with _blaming(self.path):
            if not self.in_place:
                os.replace(self.partial, self.real)


def write(path: Path, content: Content, mode: int = 0o666) -> None:
    """Write a new file, which takes the place of `path` only once it is whole."""
    with _Draft(path) as draft:
        draft.fill(content, mode)
        draft.publish()


def replace_together(contents: Mapping[Path, Content]) -> None:
    """Write files that belong together. None replaces an older one until all are written."""
    with ExitStack() as stack:
        drafts = [stack.enter_context(_Draft(path)) for path in contents]
        for draft, content in zip(drafts, contents.values()):
            draft.fill(content)
        try:
            for draft in drafts:
                draft.publish()
        except KeyboardInterrupt:
            for draft in drafts:
                if draft.partial.exists():
                    draft.publish()
            raise


def start_of(path: Path) -> bytes:
    """Read enough of a file to tell its format. A pipe, or an unreadable file, gives nothing."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_START)
    return b""


def stamp(path: str | Path) -> tuple[str, int, int]:
    """Give a value that changes when the file is replaced."""
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns
