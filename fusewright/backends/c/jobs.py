"""Running the C compiler on all cores, so that none of its processes outlives the build."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, as_completed
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import TypeAlias

from fusewright.core.errors import ToolchainError
from fusewright.core.target import usable_cores
from fusewright.core.workers import Workers

Command: TypeAlias = Sequence[str | Path]


def _kill_group(process: Popen[str]) -> None:
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)


class Jobs:
    """Each command leads a process group, which is how its own children can be ended too.

    Commands start on other threads, where no KeyboardInterrupt can come before they are noted.
    """

    def __init__(self, folder: str) -> None:
        """`folder` takes the compiler's temporary files."""
        self._environment = os.environ | {"TMPDIR": folder}
        self._pool = Workers(usable_cores())
        self._lock = threading.Lock()
        self._started: list[Popen[str]] = []
        self._futures: list[Future[None]] = []
        self._ended = False

    def __enter__(self) -> Jobs:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._ended = True
            for process in self._started:
                if process.returncode is None:
                    _kill_group(process)
        self._pool.shutdown(cancel_futures=True)

    def start(self, command: Command) -> None:
        """It runs once a core is free."""
        self._futures.append(self._pool.submit(self._run, command))

    def wait(self, on_progress: Callable[[int, int], None] | None = None) -> None:
        """Until all have ended. `on_progress` gets the commands done, and how many there are."""
        futures, self._futures = self._futures, []
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            if on_progress:
                on_progress(done, len(futures))

    def _run(self, command: Command) -> None:
        with self._lock:
            if self._ended:
                return
            self._started.append(process := self._spawn(command))
        _, messages = process.communicate()
        if process.returncode:
            _kill_group(process)
            lines = messages.strip().splitlines() or [f"exit status {process.returncode}"]
            cause = next((line for line in lines if "error" in line), lines[0])
            raise ToolchainError(
                f"the C compiler {command[0]!r} failed: {cause}. Name a working gcc (11 or later) "
                'or clang (12 or later) in CC, or use backend="interpreter".'
            )

    def _spawn(self, command: Command) -> Popen[str]:
        try:
            return Popen(
                command,
                stdin=DEVNULL,
                stdout=DEVNULL,
                stderr=PIPE,
                text=True,
                errors="replace",
                env=self._environment,
                start_new_session=True,
            )
        except OSError as error:
            raise ToolchainError(f"cannot run the C compiler {command[0]!r}: {error}") from error
