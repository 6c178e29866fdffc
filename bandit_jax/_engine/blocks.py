"""Runs one block to its horizon, in slices short enough for a progress bar and Ctrl-C."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import jax
import numpy as np

from bandit_jax._engine.hardware import Hardware
from bandit_jax._engine.planning import Block, Task
from bandit_jax._engine.programs import Inputs, Program
from bandit_jax._engine.recording import schedule
from bandit_jax.random.bits import seed_words

_SLICE_SECONDS = 0.2
_FIRST_SLICE_ELEMENTS = 2**21
_MOST_GROWTH = 16


class Harvest(NamedTuple):
    """What a part produced, with runs on the last axis of each array."""

    curve: np.ndarray
    fault: np.ndarray
    totals: dict[str, np.ndarray]


def block_inputs(block: Block, tasks: Sequence[Task], seed: int, hardware: Hardware) -> Inputs:
    """This process's share of the block. Spare lanes repeat the last run."""
    devices = len(hardware.devices)
    mine = slice(jax.process_index() * devices, (jax.process_index() + 1) * devices)

    def everywhere(x: Any) -> np.ndarray:
        return np.broadcast_to(x, (devices, *np.shape(x)))

    def dealt(x: np.ndarray, lanes: int) -> np.ndarray:
        return np.pad(x, (0, lanes * hardware.shards - len(x)), "edge").reshape(-1, lanes)[mine]

    runs, numbers = [], []
    for part in block.parts:
        spans = [np.arange(s.runs.start, s.runs.stop, dtype=np.int32) for s in part.segments]
        runs.append(dealt(np.concatenate(spans), part.lanes))
        columns = zip(*(tasks[segment.task].numbers for segment in part.segments), strict=True)
        if part.mixes_tasks:
            owner = dealt(np.repeat(np.arange(len(spans)), list(map(len, spans))), part.lanes)
            numbers.append([np.stack(column)[owner] for column in columns])
        else:
            numbers.append([everywhere(number) for (number,) in columns])
    rounds = tasks[block.parts[0].segments[0].task].rounds
    return Inputs(
        tuple(map(everywhere, seed_words(seed))), everywhere(schedule(rounds)), runs, numbers
    )


def run_block(
    program: Program,
    inputs: Inputs,
    block: Block,
    task: Task,
    on_progress: Callable[[float], None],
    stop: threading.Event,
) -> list[Harvest]:
    """`task` is any of the block's. `on_progress` gets each share of the block as it is done."""
    carries = program.start(inputs)
    left = np.iinfo(np.int32).max if task.leaps else int(task.rounds[-1]) // block.stride
    elements = sum(part.lanes for part in block.parts) * task.width * block.stride
    steps, done = max(_FIRST_SLICE_ELEMENTS / elements, 1), 0.0
    while left:
        if stop.is_set():
            raise CancelledError
        count, began = min(int(steps), left), time.perf_counter()
        carries, reports = program.advance(
            inputs, carries, np.full(len(inputs.schedule), count, np.int32)
        )
        shares = np.asarray(reports[0][0])
        steps = max(steps * min(_SLICE_SECONDS / (time.perf_counter() - began), _MOST_GROWTH), 1)
        on_progress(float(shares.mean()) - done)
        done = float(shares.mean())
        if not task.leaps:
            left -= count
        elif shares.min() > 1 - 0.5 / block.parts[0].lanes:
            break

    def joined(x: jax.Array) -> np.ndarray:
        return np.concatenate(np.asarray(x), axis=-1)

    return [
        Harvest(joined(carry.curve)[: len(task.rounds)], *jax.tree.map(joined, tallies))
        for carry, (_, tallies) in zip(carries, reports, strict=True)
    ]
