"""The cores and memory that this process may use."""

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil
from dask.system import cpu_count

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """Return the number of cores, within the affinity mask and the quota of any enclosing cgroup."""
    cores = cpu_count()
    for text in _cgroup_values("cpu", "cpu.max"):
        quota, period = text.split()
        if quota != "max":
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def usable_memory() -> int:
    """Return the bytes that this process holds plus those that are free, within the limits of its cgroups."""
    limits = _cgroup_values("memory", "memory.max", "memory.high", "memory.limit_in_bytes")
    return min([resident_memory() + psutil.virtual_memory().available, *(int(n) for n in limits if n != "max")])


def resident_memory() -> int:
    return int(psutil.Process().memory_info().rss)


def _cgroup_values(controller: str, *names: str) -> Iterator[str]:
    """Yield the contents of the named files of this process's cgroup and of those above it.

    Dask reads the memory limit of the root only, which misses the limits that Slurm and systemd set.
    """
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):  # Version 2 of cgroups names none.
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            for name in names:
                with suppress(OSError):
                    yield (CGROUPS / controllers / folder / name).read_text().strip()


def keep_freed_memory() -> None:
    """Undo Dask's setting for its worker processes, under which glibc maps every array of 128 kB afresh.

    That setting halves the default method's speed. The values below are those that glibc would reach by itself.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        for option, size in (M_MMAP_THRESHOLD, 2**25), (M_TRIM_THRESHOLD, 2**26):
            ctypes.CDLL(None).mallopt(option, size)
