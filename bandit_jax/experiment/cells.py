"""From a list of cells to a `Result`: what `simulate` and `sweep` share."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import jax
import numpy as np

from bandit_jax._engine.execution import Execution, make_task
from bandit_jax._engine.hardware import require_memory
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.planning import Task
from bandit_jax._support.checks import MAX_RUNS, whole_number
from bandit_jax._xla.processes import on_all
from bandit_jax.experiment.labels import describe
from bandit_jax.experiment.progress import progress_bar
from bandit_jax.experiment.store import Store, cell_key
from bandit_jax.random.bits import seed_words
from bandit_jax.results.assembly import Assembly, Entry, Layout
from bandit_jax.results.result import Result
from bandit_jax.results.statistics import STATISTICS_PER_ROUND, summarise


class Cell(NamedTuple):
    """`place` indexes the grid, and `where` says the same in words."""

    place: tuple[int, ...]
    where: str
    env: Any
    policies: dict[str, Any]
    horizon: int
    rounds: np.ndarray


@contextlib.contextmanager
def in_cell(where: str) -> Iterator[None]:
    """Add a cell's coordinates to any error."""
    try:
        yield
    except Exception as error:
        if not where:
            raise
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"in the cell {where}: {error}") from error


def require_room(curves: int, runs: int, rounds: int, arms: int, keep_runs: bool) -> None:
    kept = 8 * (runs + rounds * STATISTICS_PER_ROUND + 2 * arms) + 4 * runs * rounds * keep_runs
    require_memory(
        curves * kept + 16 * runs * rounds,
        f"the results ({curves:,} curves of {runs:,} runs at {rounds:,} rounds)",
        "use fewer runs or cells, a shorter record_at, or keep_runs=False",
    )


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("bandit-jax", "jax", "jaxlib", "numpy")}


def _prepare(cells: Sequence[Cell]) -> tuple[list[Task], list[Entry]]:
    tasks, entries, structures = [], [], dict[Any, Any]()
    for cell in cells:
        with in_cell(cell.where):
            if not cell.policies:
                raise ValueError("policies is empty, but must hold at least one policy")
            recorded = np.union1d(cell.rounds, [cell.horizon])
            games = {
                label: make_game(cell.env, p, cell.horizon) for label, p in cell.policies.items()
            }
            shared = cell.horizon, cell.rounds, describe(cell.env), cell.env.bound()
        for label, game in games.items():
            task = make_task(f"the policy {label} {cell.where}".strip(), game, recorded)
            tasks.append(
                task._replace(structure=structures.setdefault(task.structure, task.structure))
            )
            settings = describe(cell.policies[label])
            entries.append(Entry(label, cell.place, settings, game.has_curve, *shared))
    return tasks, entries


def run_cells(
    cells: Sequence[Cell],
    grid: dict[str, list[Any]],
    *,
    runs: int,
    seed: int,
    keep_runs: bool,
    progress: bool | None,
    store: Store | None = None,
) -> Result:
    runs, (high, low) = whole_number("runs", runs, 1, MAX_RUNS), seed_words(seed)
    seed, keep_runs = int(high) << 32 | int(low), bool(keep_runs)
    tasks, entries = _prepare(cells)
    with Execution(runs, seed) as execution:
        names = {getattr(cell.env, "names", None) for cell in cells}
        attrs = {"runs": runs, "seed": str(seed), "device": execution.hardware.describe()}
        attrs |= {"versions": describe(_versions()), "x64": int(jax.enable_x64.value)}
        layout = Layout(grid, entries, names.pop() if len(names) == 1 else None, attrs)
        arms = (
            max(task.width for task in tasks if not task.driver.queues)
            if not all(t.driver.queues for t in tasks)
            else 0
        )
        require_room(layout.curves, runs, len(layout.rounds), arms, keep_runs)
        assembly = Assembly(layout)

        if len(cells) > 1 or store:
            # Tracing finds a policy that cannot play its cell before anything runs.
            where = {cell.place: cell.where for cell in cells}
            for task, entry in zip(tasks, entries, strict=True):
                with in_cell(where[entry.place]):
                    execution.fingerprint(task.structure)

        missing = list(range(len(tasks)))
        if store:
            keys = [
                cell_key(execution.fingerprint(task.structure), task, runs, seed, keep_runs)
                for task in tasks
            ]
            store.write_manifest({**layout.to_json(), "keys": keys})
            found = [assembly.add(index, store.read(key)) for index, key in enumerate(keys)]
            missing = np.flatnonzero(~on_all(found)).tolist()

        todo = [tasks[index] for index in missing]
        with progress_bar("simulating", runs * sum(task.work for task in todo), progress) as add:
            for position, outcome in execution.outcomes(todo, add):
                arrays = summarise(outcome.regret, outcome.totals, keep_runs)
                if store:
                    store.write(keys[missing[position]], arrays)
                assembly.add(missing[position], arrays)
    return Result(assembly.dataset())
