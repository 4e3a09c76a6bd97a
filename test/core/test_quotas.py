"""A container's share of the CPUs, and the number of threads that follows from it."""

import pytest

from fusewright.core import quotas, target
from fusewright.options import thread_count


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/a/b", {"cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, [1]),
        (
            "4:cpu,cpuacct:/docker/1\n3:cpuset:/\n0::/",
            {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"},
            [3],
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_a_containers_cpu_quota_is_read(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(quotas.in_cores(tmp_path)) == expected


def test_the_default_thread_count_keeps_to_the_quota(monkeypatch):
    monkeypatch.setattr(target.os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(quotas, "in_cores", lambda: [8, 3])
    assert thread_count(None) == 3
