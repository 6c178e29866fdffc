"""From a list of cells to a `Result`: what `simulate` and `sweep` share."""

import contextlib
import importlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np

from bandit_jax._engine.execution import Execution
from bandit_jax._engine.identity import traced
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.measuring import Measures
from bandit_jax._engine.tasks import Task, make_task
from bandit_jax._support.checks import MAX_RUNS, whole_number
from bandit_jax._support.limits import require_memory
from bandit_jax.experiment.labels import describe
from bandit_jax.experiment.measured import checked_measures, measure_dimensions
from bandit_jax.experiment.progress import progress_bar
from bandit_jax.experiment.resuming import Resumption
from bandit_jax.experiment.store import Store
from bandit_jax.protocols.steps import Measure
from bandit_jax.random.bits import seed_words
from bandit_jax.results.assembly import Assembly, Entry, Layout
from bandit_jax.results.result import Result
from bandit_jax.results.statistics import STATISTICS_PER_ROUND, summarise

_playable: set[str] = set()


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


def require_room(
    curves: int, runs: int, rounds: int, keep_runs: bool, arms: int = 0, measured: int = 0
) -> None:
    """`measured` counts the numbers that a run's measures give in a round."""
    recorded = 4 * runs * rounds * (1 + measured)
    kept = 8 * (runs + rounds * (STATISTICS_PER_ROUND + 2 * measured) + 2 * arms)
    require_memory(
        curves * (kept + recorded * keep_runs) + 4 * recorded,
        f"the results ({curves:,} curves of {runs:,} runs at {rounds:,} rounds)",
        "use fewer runs or cells, smaller measures, a shorter record_at, or keep_runs=False",
    )


@cache
def _versions() -> dict[str, str]:
    modules = {
        name: importlib.import_module(name) for name in ("bandit_jax", "jax", "jaxlib", "numpy")
    }
    return {name.replace("_", "-"): module.__version__ for name, module in modules.items()}


def _prepare(cells: Sequence[Cell], measures: Measures) -> tuple[list[Task], list[Entry]]:
    tasks, entries, structures = [], [], dict[Any, Any]()
    for cell in cells:
        with in_cell(cell.where):
            if not cell.policies:
                raise ValueError("policies is empty, but must hold at least one policy")
            recorded = np.union1d(cell.rounds, [cell.horizon])
            games = {
                label: make_game(cell.env, p, cell.horizon, measures)
                for label, p in cell.policies.items()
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


def _check_playable(
    cells: Sequence[Cell], tasks: list[Task], entries: list[Entry], execution: Execution
) -> None:
    """Tracing finds a policy that cannot play its cell before any cell of a sweep runs."""
    where = {cell.place: cell.where for cell in cells}
    firsts = {task.structure: entry for task, entry in zip(tasks[::-1], entries[::-1], strict=True)}
    for structure, entry in reversed(firsts.items()):
        with in_cell(where[entry.place]):
            identity = execution.identify(structure)  # this has traced any user's code
            if len(cells) > 1 and identity.built_in and identity.name not in _playable:
                traced(structure)
                _playable.add(identity.name)


def run_cells(
    cells: Sequence[Cell],
    grid: dict[str, list[Any]],
    *,
    runs: int,
    seed: int,
    keep_runs: bool,
    progress: bool | None,
    store: str | os.PathLike[str] | None,
    measure: Mapping[str, Measure] | None,
) -> Result:
    runs, (high, low) = whole_number("runs", runs, 1, MAX_RUNS), seed_words(seed)
    seed, keep_runs = int(high) << 32 | int(low), bool(keep_runs)
    folder = None if store is None else Store(store)
    tasks, entries = _prepare(cells, checked_measures(measure, grid))
    with Execution(runs, seed) as execution:
        _check_playable(cells, tasks, entries, execution)

        names = {getattr(cell.env, "names", None) for cell in cells}
        attrs = {"runs": runs, "seed": str(seed), "device": execution.hardware.describe()}
        attrs |= {"versions": describe(_versions()), "x64": int(jax.enable_x64.value)}
        dimensions, measured = measure_dimensions(tasks, execution.identify)
        layout = Layout(grid, entries, names.pop() if len(names) == 1 else None, attrs, dimensions)
        arms = max(0 if task.driver.queues else task.width for task in tasks)
        require_room(layout.curves, runs, len(layout.rounds), keep_runs, arms, measured)

        assembly, bar = Assembly(layout), partial(progress_bar, "simulating", show=progress)
        with contextlib.ExitStack() as stack:
            if folder:
                manifest = layout.to_json() | {"keep_runs": keep_runs}
                outcomes = Resumption(folder, tasks, execution).outcomes(manifest, bar)
            else:
                add = stack.enter_context(bar(runs * sum(task.work for task in tasks)))
                outcomes = execution.outcomes(tasks, add)
            for index, outcome in stack.enter_context(contextlib.closing(outcomes)):  # type: ignore[type-var]
                regret, totals, measures = outcome
                by_rows = execution.hardware.by_rows
                assembly.add(index, summarise(regret, totals, keep_runs, measures, by_rows))
    return Result(assembly.dataset())
