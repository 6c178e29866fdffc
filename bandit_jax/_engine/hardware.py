"""What there is to run on, and how wide a block of runs suits it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from bandit_jax._support.limits import usable_cores, usable_memory

_CPU_ELEMENTS = 8192  # arms × runs in a block: a round's arrays then stay in cache
_GPU_ELEMENTS = 2**21  # enough threads to fill the largest cards
_CPU_LANES = (64, 1024)
_CPU_QUEUE = 32768  # runs in a block of a driver that queues
_CPU_BLOCK_BYTES = 2**28
_DEFAULT_GPU_BYTES = 2**33
_FEWEST_SENT = 2**24  # numbers; the host is done with fewer before a program could be compiled
_BYTES_A_NUMBER = 32  # while it is sorted, and widened to float64


class Hardware(NamedTuple):
    """`workers` threads each run one block at a time, over all of this process's `devices`."""

    devices: tuple[jax.Device, ...]
    processes: int
    workers: int
    is_cpu: bool
    block_bytes: int
    cores: int = 1

    @classmethod
    def present(cls) -> "Hardware":
        devices, cores = tuple(jax.local_devices()), usable_cores()
        if devices[0].platform == "cpu":
            workers = max(cores // len(devices), 1)
            size = min(_CPU_BLOCK_BYTES, usable_memory() // (4 * workers * len(devices)))
            return cls(devices, jax.process_count(), workers, True, size, cores)
        memory = (devices[0].memory_stats() or {}).get("bytes_limit", _DEFAULT_GPU_BYTES)
        return cls.of_gpus(devices, memory)

    @classmethod
    def of_gpus(cls, devices: tuple[jax.Device, ...], memory: int) -> "Hardware":
        """`memory` is what JAX may use on each."""
        # A second worker keeps the card busy while the first one's results are copied back.
        return cls(devices, jax.process_count(), 2, False, memory // 8, usable_cores())

    @property
    def shards(self) -> int:
        return len(self.devices) * self.processes

    def ideal_lanes(self, width: int, queues: bool, bytes_per_run: int) -> int:
        """How many runs one device should hold at a time."""
        if queues:  # the driver decides how many of them to play at a time
            lanes = _CPU_QUEUE if self.is_cpu else _GPU_ELEMENTS
        elif not self.is_cpu:
            lanes = _GPU_ELEMENTS // min(width, _GPU_ELEMENTS // 1024)
        else:
            lanes = min(max(_CPU_ELEMENTS // width, _CPU_LANES[0]), _CPU_LANES[1])
        return max(min(lanes, self.block_bytes // bytes_per_run), 1)

    def by_rows(self, function: Callable[[Any], Any], rows: np.ndarray) -> Any:
        """`function(rows)`, which treats each row alone: on a GPU, in float64, if that pays."""
        most = self.block_bytes // (_BYTES_A_NUMBER * rows[0].size)
        if self.is_cpu or rows.size < _FEWEST_SENT or not most:
            return function(rows)
        with jax.enable_x64(), jax.default_device(self.devices[0]):
            shares = np.array_split(rows, -(-len(rows) // most))
            found = [jax.device_get(jax.jit(function)(share)) for share in shares]
        return jax.tree.map(lambda *x: np.concatenate(x), *found)

    def describe(self) -> str:
        return f"{self.shards} x {self.devices[0].device_kind}"
