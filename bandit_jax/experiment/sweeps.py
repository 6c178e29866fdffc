"""The same experiment at every point of a grid."""

import itertools
import math
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bandit_jax._engine.recording import default_rounds, requested_rounds
from bandit_jax._support.checks import MAX_HORIZON, MAX_RUNS, whole_number
from bandit_jax.experiment.cells import Cell, in_cell, require_room, run_cells
from bandit_jax.experiment.grids import declared_names, make_axis
from bandit_jax.experiment.labels import labelled
from bandit_jax.protocols.steps import Measure
from bandit_jax.results.result import Result

MAX_CELLS = 10**6


def _rounds_by_horizon(horizons: list[Any], record_at: Any) -> dict[int, np.ndarray]:
    """A cell records those of `record_at` that it reaches, or else its last round."""
    horizons = [whole_number("horizon", horizon, 1, MAX_HORIZON) for horizon in horizons]
    if record_at is None:
        return {horizon: requested_rounds(None, horizon) for horizon in horizons}
    rounds = np.unique(requested_rounds(record_at, max(horizons)))
    return {h: rounds[rounds <= h] if rounds[0] <= h else np.array([h]) for h in horizons}


def sweep(
    make_env: Any,
    policies: Any,
    *,
    grid: Mapping[str, Any],
    horizon: int | None = None,
    runs: int,
    seed: int = 0,
    store: str | os.PathLike[str] | None = None,
    record_at: Any = None,
    measure: Mapping[str, Measure] | None = None,
    keep_runs: bool = False,
    progress: bool | None = None,
) -> Result:
    """`simulate` at every point of `grid`, with the grid's names as dimensions of the result.

    Args:
        make_env: An environment, or a function that gets the grid names that it declares and gives
            one. A cell for which it gives None is left empty.
        policies: As in `simulate`, or a function of grid names that gives that. A policy's class
            stands for a function of its fields, also inside a list or a dict.
        grid: A dict from each name to a list of values, or to a dict from label to value.
        horizon: The number of rounds, unless the grid has the name "horizon".
        runs: The number of independent runs of each policy.
        seed: Run i depends on this and on i alone.
        record_at: The rounds to report. The default is up to about 100, spaced logarithmically,
            and more where an environment changes.
        measure: A dict from names to measures, which are read at the recorded rounds.
        keep_runs: Whether to keep every run's regret and measures, and not only statistics.
        store: A folder in which finished runs are kept. A later call computes only what is missing.
        progress: Whether to show a progress bar. By default terminals and notebooks get one.

    >>> import bandit_jax as bj
    >>> def problem(discount):
    ...     return bj.MultiPlay([0.7, 0.5, 0.3], plays=2, discount=discount)
    >>> result = sweep(problem, bj.BCMPTS(), grid={"discount": [0.5, 0.9]}, horizon=100, runs=8)
    >>> result.data.final_regret.dims
    ('policy', 'discount', 'run')
    """
    if not isinstance(grid, Mapping):
        raise TypeError(f"grid is {grid!r}, but must be a dict from names to lists of values")
    axes = {name: make_axis(name, values) for name, values in grid.items()}
    if (horizon is None) == ("horizon" not in axes):
        raise ValueError('give the horizon once: as the argument, or as the grid name "horizon"')
    rounds = _rounds_by_horizon(axes["horizon"].values if horizon is None else [horizon], record_at)
    shape = [len(axis.values) for axis in axes.values()]
    runs, longest = whole_number("runs", runs, 1, MAX_RUNS), max(map(len, rounds.values()))
    listed = len(policies) if isinstance(policies, list | dict) else 1
    require_room(math.prod(shape) * listed, runs, longest, keep_runs)
    whole_number("the number of cells", math.prod(shape), 1, MAX_CELLS)

    known, used = [*axes, "horizon"], {"horizon"}

    def caller(given: Any) -> Callable[[dict[str, Any]], Any]:
        if type(given) in (list, tuple) and any(isinstance(each, type) for each in given):
            callers = list(map(caller, given))
            return lambda point: [call(point) for call in callers]
        if isinstance(given, Mapping) and any(isinstance(each, type) for each in given.values()):
            labelled_callers = {label: caller(each) for label, each in given.items()}
            return lambda point: {label: call(point) for label, call in labelled_callers.items()}
        is_built = any(hasattr(given, method) for method in ("init", "keep"))
        if not callable(given) or (is_built and not isinstance(given, type)):
            return lambda _: given
        names = declared_names(given, dict.fromkeys(known))
        used.update(names)
        return lambda point: given(**{name: point[name] for name in names})

    env_at, policies_at = caller(make_env), caller(policies)
    if unused := [name for name in axes if name not in used]:
        raise ValueError(f"the grid name {unused[0]!r} is taken by neither make_env nor policies")

    points = []
    for place in itertools.product(*map(range, shape)):
        located = list(zip(axes.items(), place, strict=True))
        point = {name: axis.values[i] for (name, axis), i in located}
        point["horizon"] = int(point["horizon"] if horizon is None else horizon)
        where = ", ".join(f"{name}={axis.labels[i]}" for (name, axis), i in located)
        with in_cell(where):
            if (env := env_at(point)) is not None:
                points.append((place, where, env, policies_at(point), point["horizon"]))
    if not points:
        raise ValueError("make_env returned None for every cell")
    if record_at is None:  # cells of one horizon share their rounds, so that curves can be compared
        for _, _, env, _, length in points:
            if (own := default_rounds(env, length)) is not rounds[length]:
                rounds[length] = np.union1d(rounds[length], own)

    cells = [
        Cell(place, where, env, named, length, rounds[length])
        for (place, where, env, _, length), named in zip(
            points, labelled([point[3] for point in points]), strict=True
        )
    ]
    return run_cells(
        cells,
        {name: axis.labels for name, axis in axes.items()},
        runs=runs,
        seed=seed,
        keep_runs=keep_runs,
        progress=progress,
        store=store,
        measure=measure,
    )
