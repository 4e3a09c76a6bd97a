"""The peak resident size of another process, without the programs that it starts."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

# The figure goes when the process ends, and `wait4` would count the parent and the C compilers in.
_WAIT = "\nprint(flush=True); import sys; sys.stdin.read()"


def peak(process_id: int) -> int:
    """In bytes, so far."""
    lines = Path(f"/proc/{process_id}/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("VmHWM:"))


def peak_of_code(
    code: str, *arguments: str, folder: Path, environment: Mapping[str, str] | None = None
) -> int:
    """In bytes, of a new Python process that runs `code`, which must print nothing."""
    command, pipe = [sys.executable, "-c", code + _WAIT, *arguments], subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, env=environment, stdin=pipe, stdout=pipe) as child:
        assert child.stdout
        found = peak(child.pid) if child.stdout.readline() == b"\n" else None
    if found is None:
        raise subprocess.CalledProcessError(child.returncode, command)
    return found
