"""Building C into a shared library with the system's compiler."""

from __future__ import annotations

import os
import shlex
import shutil
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from fusewright.core import cache, files
from fusewright.core.errors import ToolchainError
from fusewright.core.target import Target, host_machine

if TYPE_CHECKING:
    from fusewright.backends.c.printer import Function, Source

SUPPORT = Path(__file__).parent
# No -ffast-math: NaN and infinities survive, and sums keep the order that the IR gives them.
FLAGS = ["-std=gnu11", "-O2", "-fwrapv", "-ffp-contract=fast", "-fno-math-errno"]
FLAGS += ["-fno-trapping-math", "-fno-strict-aliasing", "-Wno-psabi"]
# Characters of C. The compiler takes about a second over a unit of this size.
_UNIT_SIZE = 60_000
_CURE = (
    "Install gcc or clang, or fusewright's `zig` extra; name a compiler in the CC environment "
    'variable; or use backend="interpreter".'
)
# The runtime's object files that this process has compiled, by their names in the cache.
_runtimes: dict[str, bytes] = {}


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
    cpu = target.name.replace("-", "_") if target.name.startswith("x86-64") else "baseline"
    return [f"-mcpu={cpu}", *(flag for flag in target.flags if not flag.startswith("-march"))]


def _units(source: Source) -> list[list[Function]]:
    """The functions, dealt out evenly over enough units for the cores and the progress bar."""
    functions = sorted(source.functions, key=lambda function: -len(function.definition))
    count = 1 + sum(len(function.definition) for function in functions) // _UNIT_SIZE
    return [unit for start in range(count) if (unit := functions[start::count])]


def build(source: Source, target: Target, on_progress: Callable[[int, int], None]) -> bytes:
    """The shared library. `on_progress` gets the units done, and how many there are."""
    from fusewright.backends.c.jobs import Jobs

    cc = compiler(target)
    cc += [*FLAGS, *_target_flags(cc, target)]
    command = [*cc, "-fPIC", "-fno-semantic-interposition", f"-I{SUPPORT}"]
    # The runtime is the same for every model, and takes longer to compile than a small model does.
    texts = [path.read_bytes() for path in sorted(SUPPORT.glob("fw_*.[ch]"))]
    name = f"{cache.key(command, identity(target), texts)}.o"
    known = _runtimes.get(name) or cache.recall(name)
    try:
        with tempfile.TemporaryDirectory(prefix="fusewright-") as folder, Jobs(folder) as jobs:
            runtime, library = Path(folder, "fw_runtime.o"), Path(folder, "model.so")
            units = {} if known else {SUPPORT / "fw_runtime.c": runtime}
            objects = [runtime]
            if known:
                runtime.write_bytes(known)
            for number, unit in enumerate(_units(source)):
                (file := Path(folder, f"model_{number}.c")).write_text(source.text(unit))
                objects.append(units.setdefault(file, file.with_suffix(".o")))
            jobs.run([[*command, "-c", c, "-o", o] for c, o in units.items()], on_progress)
            jobs.run([[*cc, "-shared", *objects, "-o", library, "-lm", "-pthread"]])
            built = library.read_bytes()
            if not known:  # Only the link shows that the object is sound.
                cache.remember(name, _runtimes.setdefault(name, runtime.read_bytes()))
            return built
    except OSError as error:
        raise ToolchainError(f"cannot build the model in a temporary folder: {error}") from error
