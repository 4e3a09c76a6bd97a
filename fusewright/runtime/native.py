"""Loading a model's shared library with cffi, and calling it.

This uses cffi's compiled half alone. Its Python half takes longer to import than a model takes
to load, adds to the cost of every call, and holds on to every library that it has opened.
"""

from __future__ import annotations

import math
import os
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import _cffi_backend  # type: ignore[import-untyped]
import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import U8, Array
from fusewright.core.errors import OptionError, RunError, ToolchainError
from fusewright.core.signature import Signature
from fusewright.core.target import Target, missing_features
from fusewright.runtime import stopping, upkeep
from fusewright.runtime.image import Image

_ffi = _cffi_backend.FFI()
_POINTERS, _SIZES, _BYTES = map(_ffi.typeof, ("void *[]", "int64_t[]", "char[]"))
# As in fw_runtime.h.
_INTERRUPTED = -3
# By thread: what ended a run from inside, such as a signal's handler, until that run has returned.
_raised: dict[int, BaseException] = {}


@cache
def _poll() -> Any:
    """Python runs the handlers of pending signals on entering any function, such as this one."""

    def poll() -> int:
        stopping.check()
        return 0

    def note(kind: object, error: BaseException, trace: object) -> None:
        _raised[threading.get_ident()] = error

    return _ffi.callback("int(void)", poll, error=1, onerror=note)


class NativeCode(NamedTuple):
    """A shared library, the block of weights that it reads, and the text of its errors."""

    library: bytes
    weights: Array
    messages: tuple[str, ...]


class _Library:
    def __init__(self, data: bytes) -> None:
        try:
            with tempfile.NamedTemporaryFile(prefix="fusewright-", suffix=".so") as file:
                file.write(data)
                file.flush()
                self._handle = _cffi_backend.load_library(file.name, os.RTLD_NOW)
            self.main = self._function("fw_main", "int (*)(void *, char *, void **, int64_t *)")
            self.main_at = self._function("fw_main", "int (*)(void *, char *, size_t *, int64_t *)")
        except (OSError, AttributeError) as error:  # cffi's error for a symbol that is missing.
            raise ToolchainError(
                f"cannot load the compiled model: {error}. Set TMPDIR to a folder that allows "
                "programs, and CC to a compiler for this machine."
            ) from error
        self.pool_new = self._function("fw_pool_new", "void *(*)(int)")
        self.pool_free = self._function("fw_pool_free", "void (*)(void *)")
        self.run_new = self._function("fw_run_new", "int64_t *(*)(void *)")
        self.run_free = self._function("fw_run_free", "void (*)(void *)")
        self.run_profile = self._function("fw_run_profile", "void (*)(void *, double *)")
        # Older saved models keep their memory. In the others, a run starts with `is_large`.
        self.run_trim = None
        with suppress(AttributeError):
            self.run_trim = self._function("fw_run_trim", "void (*)(void *, double)")

    def _function(self, name: str, kind: str) -> Any:
        return self._handle.load_function(_ffi.typeof(kind), name)

    def new_run(self, pool: Any) -> Any:
        if not (run := self.run_new(pool)):
            raise RunError("out of memory")
        self.watch(run, threading.main_thread().ident)
        return run

    def watch(self, run: Any, thread: int | None) -> None:
        """Have a run poll now and then, while it is on this thread."""
        # Older saved models cannot be interrupted, nor can any where the system forbids callbacks.
        with suppress(AttributeError, MemoryError):
            watch = self._function("fw_run_watch", "void (*)(void *, int (*)(void), uintptr_t)")
            watch(run, _poll(), thread)

    def close(self, pool: Any, runs: list[Any]) -> None:
        for run in runs:
            self.run_free(run)
        self.pool_free(pool)
        self._handle.close_lib()


class NativeEngine:
    """Runs a model's shared library.

    Runs that overlap each have memory of their own, which later runs reuse.
    """

    def __init__(self, code: NativeCode, signature: Signature, threads: int) -> None:
        self.code, self.signature = code, signature
        self._library = _Library(code.library)
        self._pool = self._library.pool_new(threads)
        self._idle: list[Any] = []
        # Not at exit: a daemon thread may still be inside the library.
        weakref.finalize(self, self._library.close, self._pool, self._idle).atexit = False
        self._weights = _ffi.from_buffer(_BYTES, code.weights)
        self._sized_by_run = [*filter(signature.is_sized_by_run, signature.outputs)]
        self._unknown_ports = [_ffi.NULL] * len(self._sized_by_run)
        self._unknown_sizes = [0] * len(signature.found)
        self._has_bf16 = any(x.dtype.kind == "V" for ports in signature.stored for x in ports)

    @staticmethod
    def of(image: Image, threads: int) -> NativeEngine:
        """Load an image's library. If this system cannot, that is a `ToolchainError`."""
        code = NativeCode(image.library, image.weights, image.messages)
        return NativeEngine(code, image.signature, threads)

    def run(
        self, arrays: list[Array], sizes: Sequence[int], seconds: Array | None = None
    ) -> list[Array]:
        """Run once, as `Engine.run` says. With `seconds`, add each kernel's time to its entry."""
        if self._has_bf16:  # Python's buffer protocol has no code for the type.
            arrays = [array.reshape(-1).view(U8) for array in arrays]
        library = self._library
        ports: Any = [*map(_ffi.from_buffer, arrays)]
        known: Any = sizes
        # cffi passes a list as a temporary array, which will do unless the run writes to it.
        if self._unknown_sizes or self._unknown_ports:
            ports = _ffi.new(_POINTERS, ports + self._unknown_ports)
            known = _ffi.new(_SIZES, [*sizes, *self._unknown_sizes])
        try:
            run = self._idle.pop()
        except IndexError:
            run = library.new_run(self._pool)
        may_stop = stopping.CONDITION.get() is not None
        try:
            if may_stop:
                library.watch(run, threading.get_ident())
            if seconds is not None:
                library.run_profile(run, _ffi.from_buffer("double[]", seconds))
            if status := library.main(run, self._weights, ports, known):
                raise self._error(status)
            return self._copy_out(list(ports)[len(arrays) :], known) if self._sized_by_run else []
        finally:
            if seconds is not None:
                library.run_profile(run, _ffi.NULL)
            if may_stop:
                library.watch(run, threading.main_thread().ident)
            self._put_back(run)

    def run_at(self, addresses: list[int], sizes: tuple[int, ...]) -> None:
        """Run on the addresses of dense, aligned tensors. Data may size none of the outputs."""
        try:
            run = self._idle.pop()
        except IndexError:
            run = self._library.new_run(self._pool)
        try:
            if status := self._library.main_at(run, self._weights, addresses, sizes):
                raise self._error(status)
        finally:
            self._put_back(run)

    def _put_back(self, run: Any) -> None:
        """Make a run idle again, and first trim it, since `trim` never meets one that is busy."""
        if run[0] and (trim := self._library.run_trim):
            trim(run, upkeep.PATIENCE)
            self._idle.append(run)
            upkeep.watch(self)
        else:
            self._idle.append(run)

    def trim(self) -> bool:
        assert self._library.run_trim
        is_left = False
        for run in [run for run in self._idle.copy() if run[0]]:
            try:
                self._idle.remove(run)
            except ValueError:  # A caller has just taken it.
                continue
            self._library.run_trim(run, upkeep.PATIENCE)
            is_left |= bool(run[0])
            self._idle.append(run)
        return is_left

    def _error(self, status: int) -> BaseException:
        if status == _INTERRUPTED:
            return _raised.pop(threading.get_ident(), KeyboardInterrupt())
        return RunError(self.code.messages[status - 1] if status > 0 else "out of memory")

    def _copy_out(self, pointers: list[Any], known: Any) -> list[Array]:
        values = dict(zip(self.signature.given + self.signature.found, known))
        results = []
        for port, pointer in zip(self._sized_by_run, pointers):
            shape = [int(sym.evaluate(size, values)) for size in port.shape]
            memory = _ffi.buffer(pointer, math.prod(shape) * port.dtype.itemsize)
            results.append(np.frombuffer(memory, port.dtype).reshape(shape).copy())
        return results


class ForeignEngine:
    """Stands for code that this CPU cannot run, which is never loaded."""

    def __init__(self, target: Target) -> None:
        self.target = target

    def run(self, arrays: list[Array], sizes: Sequence[int]) -> list[Array]:
        raise OptionError(
            f"this CPU cannot run code for {self.target.name}: it lacks "
            f'{", ".join(missing_features(self.target))}. Use target="native" or '
            'backend="interpreter", or save the model for a machine that can.'
        )
