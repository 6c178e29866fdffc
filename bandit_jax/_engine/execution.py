"""Runs many tasks at once, compiling ahead, and hands back their runs as soon as they finish."""

import copy
import logging
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from bandit_jax._engine import programs
from bandit_jax._engine.blocks import Checkpoint, Harvest, block_inputs, run_block
from bandit_jax._engine.faults import EXPLANATIONS, Fault
from bandit_jax._engine.hardware import Hardware
from bandit_jax._engine.identity import Identifier
from bandit_jax._engine.pieces import Outcome, Piece, extend, joined
from bandit_jax._engine.planning import Block, Segment, plan
from bandit_jax._engine.tasks import Task, make_task
from bandit_jax._xla.processes import gather_runs

_BLOCKS_AHEAD_PER_WORKER = 16
_HEARTBEAT_SECONDS = 1.0
_log = logging.getLogger("bandit_jax")

Progress = Callable[[float], None]
Checkpoints = Callable[[Block, programs.Recipe], Checkpoint | None]


class _Running(NamedTuple):
    future: "Future[list[Harvest]]"
    block: Block
    tasks: set[int]


def _first_ready(running: Sequence[_Running]) -> _Running | None:
    """A finished block that overtakes no earlier block of its own tasks."""
    unfinished: set[int] = set()
    for entry in running:
        if entry.future.done() and unfinished.isdisjoint(entry.tasks):
            return entry
        unfinished |= entry.tasks
    return None


def _pieces_of(block: Block, harvests: list[Harvest]) -> Iterator[tuple[int, Piece, np.ndarray]]:
    """Each segment's task, results and faults."""
    for part, harvest in zip(block.parts, harvests, strict=True):
        first = 0
        for index, runs in part.segments:
            lanes = slice(first, first := first + len(runs))
            records, fault, totals = jax.tree.map(itemgetter((..., lanes)), harvest)
            sums = {name: values.sum(-1, dtype=float) for name, values in totals.items()}
            yield index, Piece(runs, [records], sums), fault


def _larger_if_overflowed(task: Task, faults: np.ndarray, runs: range) -> Task | None:
    """Raises on any fault that more room cannot cure."""
    if not faults.any():
        return None
    curable = np.isin(faults, (Fault.NONE, Fault.OVERFLOW))
    if curable.all() and (larger := task.structure.build(task.numbers).enlarged()):
        return make_task(task.name, larger, task.rounds)
    run = int(np.argmax(faults if curable.all() else ~curable))
    raise ValueError(f"{task.name}, in run {runs[run]}, {EXPLANATIONS[int(faults[run])]}")


class Execution:
    """One call's threads. Leaving the `with` block, for any reason, stops them."""

    def __init__(self, runs: int, seed: int) -> None:
        self.runs, self.seed, self.hardware = runs, seed, Hardware.present()
        self.identify = Identifier().identify
        self._workers = ThreadPoolExecutor(self.hardware.workers)
        self._compiler = ThreadPoolExecutor(self.hardware.cores)
        self._stop = threading.Event()

    def __enter__(self) -> "Execution":
        return self

    def __exit__(self, *_: Any) -> None:
        self._stop.set()
        self._compiler.shutdown(wait=False, cancel_futures=True)
        self._workers.shutdown(wait=False, cancel_futures=True)

    def again(self, runs: int, seed: int) -> "Execution":
        """The same threads and identities, for other runs."""
        other = copy.copy(self)
        other.runs, other.seed = runs, seed
        return other

    def plan(self, tasks: Sequence[Task], wanted: Sequence[Segment]) -> list[Block]:
        return plan(tasks, wanted, self.hardware, self.identify, self.runs)

    def _submit(
        self, block: Block, tasks: Sequence[Task], on_progress: Progress, checkpoints: Checkpoints
    ) -> "Future[list[Harvest]]":
        for index, runs in block.segments:
            _log.debug("simulating runs %d to %d of %s", runs.start, runs[-1], tasks[index].name)
        recipe = programs.Recipe.of(block, tasks, self.hardware, self.identify)
        inputs = block_inputs(block, tasks, self.seed, self.hardware)
        program = programs.request(recipe, inputs, self.hardware.devices, self._compiler)
        work = sum(tasks[index].work * len(runs) for index, runs in block.segments)
        checkpoint, x64 = checkpoints(block, recipe), jax.enable_x64.value

        def run() -> list[Harvest]:
            with jax.enable_x64(x64):  # a thread does not inherit the caller's context
                return run_block(
                    program.result(),
                    inputs,
                    block,
                    tasks[block.segments[0].task],
                    lambda share: on_progress(share * work),
                    self._stop,
                    checkpoint,
                    recipe.target.is_cpu,
                )

        return self._workers.submit(run)

    def _harvests(
        self, blocks: Sequence[Block], submit: Callable[[Block], "Future[list[Harvest]]"]
    ) -> Iterator[tuple[Block, list[Harvest]] | None]:
        """Each task's blocks in order, so that a slow task never keeps another from the store."""
        waiting, running = deque(blocks), list[_Running]()
        window = _BLOCKS_AHEAD_PER_WORKER * self.hardware.workers if self.hardware.is_cpu else 4
        while waiting or running:
            # Processes exchange their runs block by block, so they must keep to the plan's order.
            eligible = running if self.hardware.processes == 1 else running[:1]
            pending = [entry.future for entry in eligible if not entry.future.done()]
            if ready := _first_ready(eligible):
                running.remove(ready)
                yield ready.block, gather_runs(ready.future.result())
            elif waiting and len(running) < window:
                block = waiting.popleft()
                running.append(_Running(submit(block), block, {s.task for s in block.segments}))
            elif not wait(pending, _HEARTBEAT_SECONDS, FIRST_COMPLETED).done:
                yield None

    def pieces(
        self,
        tasks: Sequence[Task],
        blocks: Sequence[Block],
        on_progress: Progress,
        checkpoints: Checkpoints = lambda *_: None,
    ) -> Iterator[list[tuple[int, Piece]]]:
        """Each block's pieces with their tasks' indices, or an empty list after a second with none.

        Runs that overflow are run again, in a game with more room.
        """
        larger, again = list(tasks), []
        for done in self._harvests(
            blocks, lambda b: self._submit(b, tasks, on_progress, checkpoints)
        ):
            sound = []
            for index, piece, faults in _pieces_of(*done) if done else ():
                if enlarged := _larger_if_overflowed(tasks[index], faults, piece.runs):
                    larger[index] = enlarged
                    again.append(Segment(index, piece.runs))
                else:
                    sound.append((index, piece))
            yield sound
        if again:
            yield from self.pieces(larger, self.plan(larger, again), lambda _: None, checkpoints)

    def outcomes(
        self, tasks: Sequence[Task], on_progress: Progress
    ) -> Iterator[tuple[int, Outcome]]:
        """Each task's index and outcome, as soon as it has all of its runs."""
        blocks = self.plan(tasks, [Segment(index, range(self.runs)) for index in range(len(tasks))])
        held: dict[int, list[Piece]] = defaultdict(list)
        for finished in self.pieces(tasks, blocks, on_progress):
            for index, piece in finished:
                extend(held[index], piece)
                if sum(len(piece.runs) for piece in held[index]) == self.runs:
                    yield index, joined(held.pop(index))[0].outcome()
