"""Finding the system's C compiler, and its flags for a target."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

from fusewright.core import files
from fusewright.core.errors import ToolchainError
from fusewright.core.target import Target, host_machine

SUPPORT = Path(__file__).parent
# No -ffast-math: NaN and infinities survive, and sums keep the order that the IR gives them.
FLAGS = ["-std=gnu11", "-O2", "-fwrapv", "-ffp-contract=fast", "-fno-math-errno"]
FLAGS += ["-fno-trapping-math", "-fno-strict-aliasing", "-Wno-psabi"]
_CURE = (
    "Install gcc or clang, or fusewright's `zig` extra; name a compiler in the CC environment "
    'variable; or use backend="interpreter".'
)


def constant(header: str, name: str) -> int:
    """The number that an enum of one of our headers gives to a name."""
    (value,) = re.findall(rf"\b{name} = (\d+)\s*[,}}]", (SUPPORT / header).read_text("utf-8"))
    return int(value)


def compiler(target: Target | None = None) -> list[str]:
    """CC, or else the first that is installed of the usual compilers and the ziglang package."""
    if named := os.environ.get("CC", "").strip():
        try:
            command = shlex.split(named)
        except ValueError:
            command = [named]
        if not shutil.which(command[0]):
            raise ToolchainError(f"the C compiler {named!r} was not found. {_CURE}")
        return command
    machine = target.machine if target else host_machine()
    is_cross = machine != host_machine()
    usual = [f"{machine}-linux-gnu-gcc"] if is_cross else ["cc", "gcc", "clang"]
    if found := next(filter(shutil.which, usual), None):
        return [found]
    if (package := find_spec("ziglang")) and package.origin:
        cross = ["-target", f"{machine}-linux-gnu"] if is_cross else []
        return [str(Path(package.origin).with_name("zig")), "cc", *cross]
    raise ToolchainError(f"the C compiler {usual[0]!r} was not found. {_CURE}")


def identity(target: Target) -> object:
    """What changes when the compiler does."""
    command = compiler(target)
    return command, [files.stamp(path) for word in command if (path := shutil.which(word))]


def _target_flags(cc: list[str], target: Target) -> list[str]:
    """Zig spells CPUs its own way and, without one, uses all that the CPU at hand has."""
    if not any(Path(word).name in ("zig", "ziglang", "python-zig") for word in cc):
        return target.flags
    cpu = (target.level or "baseline").replace("-", "_")
    return [f"-mcpu={cpu}", *(flag for flag in target.flags if not flag.startswith("-march"))]


def command(target: Target) -> list[str]:
    """The compiler, with the flags that a model's results depend on."""
    cc = compiler(target)
    return [*cc, *FLAGS, *_target_flags(cc, target)]
