"""Many runs of some policies on one environment."""

from typing import Any

import numpy as np

from bandit_jax._engine.recording import requested_rounds
from bandit_jax._support.checks import MAX_HORIZON, whole_number
from bandit_jax.experiment.cells import Cell, run_cells
from bandit_jax.experiment.labels import labelled
from bandit_jax.results.result import Result


def simulate(
    env: Any,
    policies: Any,
    *,
    horizon: int,
    runs: int,
    seed: int = 0,
    record_at: Any = None,
    keep_runs: bool = False,
    progress: bool | None = None,
) -> Result:
    """Run each policy `runs` times for `horizon` rounds, on every core or device.

    `policies` is one policy, a list, or a dict from label to policy. `record_at` lists the rounds
    to report; the default is up to about 100, log-spaced. `keep_runs` keeps every run's curve.
    `progress` forces the bar on or off. Run i depends on `seed` and i alone.

    >>> import bandit_jax as bj
    >>> env = bj.MultiPlay([0.7, 0.5, 0.3], plays=2)
    >>> simulate(env, [bj.MPTS(), bj.Oracle()], horizon=100, runs=32).data.final_regret.shape
    (2, 32)
    """
    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    rounds = np.unique(requested_rounds(record_at, horizon))
    cell = Cell((), "", env, labelled([policies])[0], horizon, rounds)
    return run_cells([cell], {}, runs=runs, seed=seed, keep_runs=keep_runs, progress=progress)
