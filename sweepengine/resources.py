"""The CPUs and memory that this process may use, within its affinity mask and its cgroups."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

lazy from distributed.system import memory_limit

_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def get_cpu_count() -> int:
    """Return the number of usable CPUs, with a fractional quota rounded up."""
    counts = [os.process_cpu_count() or 1]
    for directory in _list_cgroups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # "max" or -1 means no quota
                text = " ".join((directory / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    counts.append(math.ceil(quota / period))
    return min(counts)


def get_memory_limit() -> int:
    """Return the usable memory in bytes. Dask sees a container's cgroup, but not a batch job's."""
    limits = [memory_limit()]
    for directory in _list_cgroups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # "max" means no limit
                limits.append(int((directory / name).read_text()))
    return min(limits)


def _list_cgroups(controller: str) -> Iterator[Path]:
    """Yield the directories of this process's cgroups (v1 or v2) and of their ancestors."""
    with suppress(OSError):
        for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                path = PurePosixPath(name.lstrip("/"))
                yield from (_CGROUP_ROOT / controllers / group for group in (path, *path.parents))
