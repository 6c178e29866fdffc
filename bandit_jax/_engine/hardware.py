"""What there is to run on, and how wide a block of runs suits it."""

import os
from typing import NamedTuple

import jax
import psutil

_CPU_ELEMENTS = 8192  # arms × runs in a block: a round's arrays then stay in cache
_GPU_ELEMENTS = 2**21  # enough threads to fill the largest cards
_CPU_LANES = (64, 1024)
_CPU_QUEUE = 32768  # runs in a block of a game that leaps
_CPU_BLOCK_BYTES = 2**28
_DEFAULT_GPU_BYTES = 2**33


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def require_memory(size: float, what: str, advice: str) -> None:
    limit = psutil.virtual_memory().total / 2
    if size > limit:
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and the limit is half of this machine's "
            f"memory, {limit / 1e9:,.1f} GB: {advice}"
        )


class Hardware(NamedTuple):
    """`workers` threads each run one block at a time, over all of this process's `devices`."""

    devices: tuple[jax.Device, ...]
    processes: int
    workers: int
    is_cpu: bool
    block_bytes: int

    @classmethod
    def present(cls) -> "Hardware":
        devices = tuple(jax.local_devices())
        if devices[0].platform == "cpu":
            workers = max(usable_cores() // len(devices), 1)
            return cls(devices, jax.process_count(), workers, True, _CPU_BLOCK_BYTES)
        memory = (devices[0].memory_stats() or {}).get("bytes_limit", _DEFAULT_GPU_BYTES)
        # A second worker keeps the card busy while the first one's results are copied back.
        return cls(devices, jax.process_count(), 2, False, memory // 8)

    @property
    def shards(self) -> int:
        return len(self.devices) * self.processes

    def ideal_lanes(self, width: int, leaps: bool, bytes_per_run: int) -> int:
        """How many runs one device should hold at a time."""
        if not self.is_cpu:
            lanes = _GPU_ELEMENTS // min(width, _GPU_ELEMENTS // 1024)
        elif leaps:
            lanes = _CPU_QUEUE
        else:
            lanes = min(max(_CPU_ELEMENTS // width, _CPU_LANES[0]), _CPU_LANES[1])
        return max(min(lanes, self.block_bytes // bytes_per_run), 1)

    def describe(self) -> str:
        return f"{self.shards} x {self.devices[0].device_kind}"
