"""The machine that code is generated for, as data."""

from __future__ import annotations

import os
import platform
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path

from fusewright.core import quotas
from fusewright.core.errors import OptionError


@dataclass(frozen=True)
class Target:
    """`features` are spelt as in /proc/cpuinfo. Sizes are in bytes, caches per core.

    With `adders`, the CPU can add vectors in units of their own while others multiply.
    """

    name: str
    vector_bytes: int
    registers: int
    features: tuple[str, ...] = ()
    l1: int = 32 << 10
    l2: int = 512 << 10
    adders: bool = False

    @property
    def lanes(self) -> int:
        """The f32 values in one vector."""
        return self.vector_bytes // 4

    @property
    def machine(self) -> str:
        """The architecture, as `host_machine` spells it."""
        if self.name == "generic":
            return host_machine()
        return "x86_64" if self.level else self.name.partition("-")[0]

    @property
    def level(self) -> str | None:
        """The level of x86-64 that it is, as C compilers name it."""
        return self.name if self.name.startswith("x86-64") else None

    @property
    def flags(self) -> list[str]:
        """The C compiler's options for this target."""
        base = [f"-march={self.level}"] if self.level else []
        return base + [_EXTENSIONS[name] for name in self.features if name in _EXTENSIONS]


_AVX2 = ("avx2", "fma", "f16c", "bmi2")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")
_EXTENSIONS = {
    "avx512_vnni": "-mavx512vnni",
    "avx_vnni": "-mavxvnni",
    "avx512_bf16": "-mavx512bf16",
    "asimddp": "-march=armv8.2-a+dotprod",
}

# The best come first, and "native" is the first whose features this CPU has. A name is a level of
# x86-64, or else starts with the architecture.
TARGETS = {
    target.name: target
    for target in (
        Target("x86-64-v4", 64, 32, _AVX512, l2=1 << 20),
        Target("x86-64-v3", 32, 16, _AVX2),
        Target("aarch64", 16, 32, ("asimd",), l1=64 << 10),
        Target("generic", 4, 16),
    )
}


def host_machine() -> str:
    machine = platform.machine().lower()
    return {"arm64": "aarch64", "amd64": "x86_64"}.get(machine, machine)


@cache
def _listed_flags() -> list[str]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line for line in lines if line.startswith("flags")), "").split()


def has_adders() -> bool:
    """Zen 3 and 4 do. Only AMD has SSE4a, VAES came with Zen 3, and VP2INTERSECT with Zen 5.

    Zen 5 does twice the arithmetic for each load, so its loads would leave the adders waiting.
    """
    flags = set(_listed_flags())
    return flags >= {"sse4a", "vaes"} and "avx512_vp2intersect" not in flags


@cache
def cpu_features() -> frozenset[str]:
    """NumPy asks the CPU itself, on any system. Linux names the extensions that it leaves out."""
    asked: dict[str, bool] = import_module("numpy._core._multiarray_umath").__cpu_features__
    wanted = {*_EXTENSIONS, *(name for target in TARGETS.values() for name in target.features)}

    def has(name: str) -> bool:
        spelt = "FMA3" if name == "fma" else name.upper().replace("_", "")
        # Older NumPy does not ask about BMI2, which came with AVX2.
        return asked.get(spelt, asked["AVX2"] and (name in _listed_flags() or name == "bmi2"))

    return frozenset(filter(has, wanted))


def missing_features(target: Target) -> list[str]:
    """What this CPU lacks to run code for `target`."""
    return [feature for feature in target.features if feature not in cpu_features()]


def _cache_size(index: int, default: int) -> int:
    path = Path(f"/sys/devices/system/cpu/cpu0/cache/index{index}/size")
    return int(path.read_text().strip().removesuffix("K")) << 10 if path.exists() else default


def resolve(name: str) -> Target:
    """The target of that name; "native" is the best that this CPU runs."""
    if name == "native":
        best = next(target for target in TARGETS.values() if not missing_features(target))
        extra = tuple(feature for feature in _EXTENSIONS if feature in cpu_features())
        l1, l2 = _cache_size(0, best.l1), _cache_size(2, best.l2)
        return replace(best, features=best.features + extra, l1=l1, l2=l2, adders=has_adders())
    if name not in TARGETS:
        raise OptionError(f"unknown target {name!r}; choose from native, {', '.join(TARGETS)}")
    return TARGETS[name]


def usable_cores() -> int:
    """The cores that this process may run on, but no more than its CPU quota can keep busy."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([count or 1, *quotas.in_cores()])
