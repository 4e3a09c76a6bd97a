"""The CPU quotas of Linux's control groups, by which containers are limited."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def in_cores(root: Path = Path("/")) -> Iterator[int]:
    """Give the quotas of this process's group and of those around it, rounded up to whole cores.

    It reads both versions of control groups. A container mounts its own group as the top one, so
    some of the folders may not be there.
    """
    listing = root / "proc/self/cgroup"
    for line in listing.read_text(errors="replace").splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        top = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        own = PurePosixPath(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # A group without a quota says "max", or -1.
                quota, period = " ".join((top / folder / x).read_text() for x in names).split()
                if int(quota) > 0:
                    yield math.ceil(int(quota) / int(period))
