"""The cores and memory that this process may use: in a container or a job, not the host's."""

import contextlib
import math
import os
from functools import cache
from pathlib import Path

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@cache
def _settings(controller: str, *names: str) -> list[list[str]]:
    """The words in the files `names`, for this process's control group and each one above it."""
    found = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):  # version 2 lists none
            continue
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError):
                files = (_CGROUPS / controllers / folder / name for name in names)
                found.append([word for file in files for word in file.read_text().split()])
    return found


def _slurm(name: str) -> int:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdigit() else 0


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = (
        *_settings("cpu", "cpu.max"),
        *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    )
    limits = [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()]
    return min(filter(None, [allowed or 1, _slurm("CPUS_PER_TASK"), *limits]))


def usable_memory() -> int:
    caps = (*_settings("memory", "memory.max"), *_settings("memory", "memory.limit_in_bytes"))
    megabytes = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    limits = [int(cap) for (cap,) in caps if cap.isdigit()]
    return min(filter(None, [psutil.virtual_memory().total, megabytes * 2**20, *limits]))


def require_memory(size: float, what: str, advice: str) -> None:
    limit = usable_memory() / 2
    if size > limit:
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and the limit is half of the memory that "
            f"this process may use, {limit / 1e9:,.1f} GB: {advice}"
        )
