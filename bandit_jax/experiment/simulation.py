"""Many runs of some policies on one environment."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from bandit_jax._engine.recording import default_rounds, requested_rounds
from bandit_jax._support.checks import MAX_HORIZON, whole_number
from bandit_jax.experiment.cells import Cell, run_cells
from bandit_jax.experiment.labels import labelled
from bandit_jax.protocols.steps import Measure
from bandit_jax.results.result import Result


def simulate(
    env: Any,
    policies: Any,
    *,
    horizon: int,
    runs: int,
    seed: int = 0,
    record_at: Any = None,
    measure: Mapping[str, Measure] | None = None,
    keep_runs: bool = False,
    store: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Result:
    """Run each policy `runs` times for `horizon` rounds, on every core or device.

    Args:
        env: The environment.
        policies: One policy, a list of them, or a dict from label to policy.
        horizon: The number of rounds in a run.
        runs: The number of independent runs of each policy.
        seed: Run i depends on this and on i alone.
        record_at: The rounds to report. The default is up to about 100, spaced logarithmically,
            and more where the environment changes.
        measure: A dict from names to measures, which are read at the recorded rounds.
        keep_runs: Whether to keep every run's regret and measures, and not only statistics.
        store: A folder in which finished runs are kept. A later call computes only what is missing.
        progress: Whether to show a progress bar. By default terminals and notebooks get one.

    >>> import bandit_jax as bj
    >>> env = bj.MultiPlay([0.7, 0.5, 0.3], plays=2)
    >>> simulate(env, [bj.MPTS(), bj.Oracle()], horizon=100, runs=32).data.final_regret.shape
    (2, 32)
    """
    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    wanted = default_rounds(env, horizon) if record_at is None else record_at
    rounds = np.unique(requested_rounds(wanted, horizon))
    cell = Cell((), "", env, labelled([policies])[0], horizon, rounds)
    return run_cells(
        [cell],
        {},
        runs=runs,
        seed=seed,
        keep_runs=keep_runs,
        progress=progress,
        store=store,
        measure=measure,
    )
