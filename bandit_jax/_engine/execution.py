"""Runs many tasks at once, compiling ahead, and hands each back as soon as it is finished."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np

from bandit_jax._engine import programs
from bandit_jax._engine.blocks import Harvest, block_inputs, run_block
from bandit_jax._engine.faults import EXPLANATIONS, Fault
from bandit_jax._engine.game import Game
from bandit_jax._engine.hardware import Hardware, usable_cores
from bandit_jax._engine.planning import Block, Task, plan
from bandit_jax._engine.structure import Structure, fingerprint, holds_user_code, split
from bandit_jax._xla.compiling import fits_one_kernel
from bandit_jax._xla.plain import is_plain
from bandit_jax._xla.processes import gather_runs
from bandit_jax._xla.targets import Target

_BLOCKS_AHEAD_PER_WORKER = 16


class Outcome(NamedTuple):
    """`regret` has a row for each recorded round. `totals` are summed over the runs."""

    regret: np.ndarray
    totals: dict[str, np.ndarray]
    measures: dict[str, np.ndarray]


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


def make_task(name: str, game: Game, rounds: np.ndarray) -> Task:
    return Task(name, *split(game), rounds, game.width, game.driver, game.cost)


class Execution:
    """One call's threads. Leaving the `with` block, for any reason, stops them."""

    def __init__(self, runs: int, seed: int) -> None:
        self.runs, self.seed, self.hardware = runs, seed, Hardware.present()
        self.fingerprint = cache(fingerprint)
        self._identity = cache(self._identify)
        self._workers = ThreadPoolExecutor(self.hardware.workers)
        self._compiler = ThreadPoolExecutor(usable_cores())
        self._stop = threading.Event()

    def __enter__(self) -> "Execution":
        return self

    def __exit__(self, *_: Any) -> None:
        self._stop.set()
        self._compiler.shutdown(wait=False, cancel_futures=True)
        self._workers.shutdown(wait=False, cancel_futures=True)

    def _identify(self, structure: Structure) -> Hashable:
        example = structure.build([np.zeros(()) for _ in structure.shapes])
        return self.fingerprint(structure) if holds_user_code(example) else structure

    def _submit(
        self, block: Block, tasks: Sequence[Task], on_progress: Callable[[float], None]
    ) -> "Future[list[Harvest]]":
        leaders = [tasks[part.segments[0].task] for part in block.parts]
        structures = tuple(task.structure for task in leaders)
        varies = tuple(part.mixes_tasks for part in block.parts)
        identities = tuple(map(self._identity, structures))
        driver, target = leaders[0].driver, Target.CPU if self.hardware.is_cpu else Target.GPU
        if is_plain():
            target = Target.PLAIN
        elif target.is_cpu and not driver.queues and identities == structures:
            narrow = fits_one_kernel(block.parts[0].lanes, leaders[0].width)
            target = Target.CPU_KERNEL if narrow else target
        recipe = programs.Recipe(structures, identities, varies, driver, target)
        inputs = block_inputs(block, tasks, self.seed, self.hardware)
        program = programs.request(recipe, inputs, self.hardware.devices, self._compiler)
        work = sum(tasks[s.task].work * len(s.runs) for part in block.parts for s in part.segments)
        x64 = jax.enable_x64.value

        def run() -> list[Harvest]:
            with jax.enable_x64(x64):  # a thread does not inherit the caller's context
                return run_block(
                    program.result(),
                    inputs,
                    block,
                    leaders[0],
                    lambda share: on_progress(share * work),
                    self._stop,
                )

        return self._workers.submit(run)

    def _harvests(
        self, tasks: Sequence[Task], runs: Any, on_progress: Callable[[float], None]
    ) -> Iterator[tuple[Block, list[Harvest]]]:
        """Each task's blocks in order, so that a slow task never keeps another from the store."""
        waiting = deque(plan(tasks, runs, self.hardware))
        running: list[_Running] = []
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
                members = {segment.task for part in block.parts for segment in part.segments}
                running.append(_Running(self._submit(block, tasks, on_progress), block, members))
            else:
                wait(pending, return_when=FIRST_COMPLETED)

    def outcomes(
        self, tasks: Sequence[Task], on_progress: Callable[[float], None]
    ) -> Iterator[tuple[int, Outcome]]:
        """Each task's index and outcome. A task that overflows is enlarged and run again."""
        partial: dict[int, Outcome] = {}
        overflowed: dict[int, Task] = {}
        for block, harvests in self._harvests(tasks, self.runs, on_progress):
            for part, harvest in zip(block.parts, harvests, strict=True):
                first = 0
                for index, runs in part.segments:
                    task, lanes = tasks[index], slice(first, first + len(runs))
                    first = lanes.stop
                    if larger := _larger_if_overflowed(task, harvest.fault[lanes], runs):
                        overflowed[index] = larger
                    if runs.start == 0:
                        partial[index] = Outcome(
                            np.empty((len(task.rounds), self.runs), "f4"),
                            {},
                            {
                                name: np.empty((*x.shape[:-1], self.runs), x.dtype)
                                for name, x in harvest.records.measures.items()
                            },
                        )
                    regret, totals, measures = partial[index]
                    regret[:, runs.start : runs.stop] = harvest.records.regret[:, lanes]
                    for name, values in harvest.records.measures.items():
                        measures[name][..., runs.start : runs.stop] = values[..., lanes]
                    for name, values in harvest.totals.items():
                        totals[name] = totals.get(name, 0) + values[..., lanes].sum(-1, dtype=float)
                    if runs.stop == self.runs:
                        outcome = partial.pop(index)
                        if index not in overflowed:
                            yield index, outcome
        if overflowed:
            indices = list(overflowed)
            for position, outcome in self.outcomes(list(overflowed.values()), lambda _: None):
                yield indices[position], outcome


def _larger_if_overflowed(task: Task, faults: np.ndarray, runs: range) -> Task | None:
    """Raises on any fault that more room cannot cure."""
    if not faults.any():
        return None
    run = int(np.argmin(np.where(faults == Fault.NONE, np.inf, faults)))
    if faults[run] == Fault.OVERFLOW and (larger := task.structure.build(task.numbers).enlarged()):
        return make_task(task.name, larger, task.rounds)
    raise ValueError(f"{task.name}, in run {runs[run]}, {EXPLANATIONS[int(faults[run])]}")
