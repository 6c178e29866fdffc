"""Cuts the runs of many tasks into blocks, each one call of a compiled program wide."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bandit_jax._engine.game import Driver
from bandit_jax._engine.hardware import Hardware
from bandit_jax._engine.structure import Structure

_VECTOR = 16  # float32 lanes in the widest CPU register
_WIDE_ENOUGH_ALONE = 128  # with this many arms, one run fills the registers
_WORKING_BYTES = 128  # an upper estimate, for each arm of each run
_MOST_PARTS = 8


class Task(NamedTuple):
    """One game to be run many times. `rounds` are recorded, and end with the horizon."""

    name: str
    structure: Structure
    numbers: list[Any]
    rounds: np.ndarray
    width: int
    driver: Driver
    work: float


class Segment(NamedTuple):
    task: int
    runs: range


class Part(NamedTuple):
    """Runs that share a program: `lanes` on each device, the last ones perhaps only padding."""

    segments: list[Segment]
    lanes: int
    mixes_tasks: bool


class Block(NamedTuple):
    parts: list[Part]


def _lanes(runs: int, ideal: int, width: int, hardware: Hardware, company: int) -> int:
    """The width that splits `runs` evenly, and keeps all workers busy given `company` like jobs."""
    share = -(-runs // hardware.shards)
    if share == 1 or (hardware.is_cpu and share < _VECTOR // 2 and width >= _WIDE_ENOUGH_ALONE):
        return 1
    blocks = -(-share // ideal)
    # Every process must reach the same plan, whatever its own number of cores.
    if hardware.is_cpu and hardware.processes == 1 and company < 4 * hardware.workers:
        blocks = -(-blocks // hardware.workers) * hardware.workers
    lanes = -(-share // blocks)
    return lanes if ideal < _VECTOR else -(-lanes // _VECTOR) * _VECTOR


def _parts(members: list[int], runs: int, lanes: int, shards: int) -> Iterator[Part]:
    """All the runs of `members`, laid end to end and cut to size."""
    size, count = lanes * shards, len(members) * runs
    for first in range(0, count, size):
        last = min(first + size, count)
        segments = [
            Segment(members[i], range(max(first - i * runs, 0), min(last - i * runs, runs)))
            for i in range(first // runs, (last - 1) // runs + 1)
        ]
        yield Part(segments, lanes, len(members) > 1)


def plan(tasks: Sequence[Task], runs: int, hardware: Hardware) -> list[Block]:
    """Narrow tasks that differ only in numbers share a batch. On a GPU, batches that are still
    narrow share a program, in which their kernels can overlap."""
    groups = defaultdict(list)
    for index, task in enumerate(tasks):
        groups[task.structure, task.rounds.tobytes()].append(index)

    blocks: list[Block] = []
    unfilled: dict[bytes, tuple[Block, float]] = {}
    for (_, rounds), members in groups.items():
        task = tasks[members[0]]
        size = 8 * len(task.rounds) + (
            _WORKING_BYTES * task.width if not task.driver.queues else 1024
        )
        if task.driver.queues and not hardware.is_cpu:
            size += _WORKING_BYTES * task.width
        ideal = hardware.ideal_lanes(task.width, task.driver.queues, size)
        batches = [[member] for member in members]
        if len(members) > 1 and runs < ideal * hardware.shards // (4 if hardware.is_cpu else 1):
            size += sum(number.nbytes for number in task.numbers)
            ideal, batches = hardware.ideal_lanes(task.width, task.driver.queues, size), [members]
        lanes = _lanes(len(batches[0]) * runs, ideal, task.width, hardware, len(batches))

        for part in (p for batch in batches for p in _parts(batch, runs, lanes, hardware.shards)):
            block, fill = unfilled.get(rounds, (None, 1.0))
            can_share = not (hardware.is_cpu or task.driver.queues)
            if not (
                can_share and block and fill + lanes / ideal <= 1 and len(block.parts) < _MOST_PARTS
            ):
                block, fill = Block([]), 0.0
                blocks.append(block)
            block.parts.append(part)
            if can_share:
                unfilled[rounds] = block, fill + lanes / ideal
    return blocks
