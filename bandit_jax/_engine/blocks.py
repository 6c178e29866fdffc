"""Runs one block to its horizon, in slices short enough for a progress bar and Ctrl-C."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import jax
import numpy as np

from bandit_jax._engine.game import Record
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

    records: Record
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
    elements = sum(part.lanes for part in block.parts) * task.width
    steps, done, finished = max(_FIRST_SLICE_ELEMENTS / elements, 1), 0.0, False
    while not finished:
        if stop.is_set():
            raise CancelledError
        count, began = (
            np.full(len(inputs.schedule), min(steps, 2**30), np.int32),
            time.perf_counter(),
        )
        carries, reports = program.advance(inputs, carries, count)
        share = float(np.mean([report.done for report in reports]))
        finished = all(np.all(np.asarray(report.finished)) for report in reports)
        steps = max(steps * min(_SLICE_SECONDS / (time.perf_counter() - began), _MOST_GROWTH), 1)
        on_progress(share - done)
        done = share

    def joined(x: jax.Array) -> np.ndarray:
        return np.concatenate(np.asarray(x), axis=-1)

    return [
        Harvest(
            jax.tree.map(lambda x: joined(x)[: len(task.rounds)], carry.records),
            *jax.tree.map(joined, (report.fault, report.totals)),
        )
        for carry, report in zip(carries, reports, strict=True)
    ]
