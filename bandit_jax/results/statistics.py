"""What is kept of a cell's runs, and the intervals drawn from it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bandit_jax.results.schema import displaced, measure_variables

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
STATISTICS_PER_ROUND = 2 + len(QUANTILES)


def standard_error(samples: np.ndarray) -> np.ndarray:
    """Of the mean over the last axis. One sample has none."""
    count = samples.shape[-1]
    if count == 1:
        return np.full(samples.shape[:-1], np.nan)
    deviations = samples - samples.mean(axis=-1, dtype=np.float64, keepdims=True)
    squares = deviations.__array_namespace__().einsum("...i,...i", deviations, deviations)
    return (squares / (count - 1) / count) ** 0.5


def interval(mean: Any, stderr: Any, runs: int, level: float = 0.95) -> tuple[Any, Any]:
    """Student's interval for a mean."""
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise ValueError(f"level is {level!r}, but must be between 0 and 1, such as 0.95")
    half_width = stdtrit(runs - 1, (1 + level) / 2) * stderr
    return mean - half_width, mean + half_width


def _summarise_measure(name: str, values: np.ndarray, keep_runs: bool) -> dict[str, np.ndarray]:
    mean, stderr, kept = measure_variables(name)
    with np.errstate(invalid="ignore"):  # a measure may be infinite, as an untried arm's index is
        arrays = {
            mean: values.mean(axis=-1, dtype=np.float64),
            # Round by round, so that the float64 deviations stay small.
            stderr: np.stack([standard_error(in_a_round) for in_a_round in values]),
        }
    return arrays | {kept: np.moveaxis(values, -1, 0)} if keep_runs else arrays


def _of_each_round(regret: Any) -> dict[str, Any]:
    """For an array of NumPy's or of JAX's."""
    # One vectorised sort is several times faster than np.quantile's partitions.
    ordered = regret.__array_namespace__().sort(regret, axis=1)
    position = np.multiply(QUANTILES, regret.shape[1] - 1)
    below, above = (ordered[:, side(position).astype(int)] for side in (np.floor, np.ceil))
    return {
        "regret_mean": regret.mean(axis=1, dtype=np.float64),
        "regret_stderr": standard_error(regret),
        "regret_quantile": below + (above - below) * (position % 1),
    }


def summarise(
    regret: np.ndarray,
    totals: dict[str, np.ndarray],
    keep_runs: bool,
    measures: dict[str, np.ndarray] | None = None,
    by_rows: Callable[[Any, np.ndarray], Any] = lambda function, rows: function(rows),
) -> dict[str, np.ndarray]:
    """One entry's variables. `regret` is (rounds, runs), and a measure (rounds, *value, runs).

    `by_rows` applies a function of the rows of `regret`, perhaps on another device.
    """
    measures = measures or {}
    runs = regret.shape[1]
    arrays = by_rows(_of_each_round, regret)
    arrays["regret_quantile"] = arrays["regret_quantile"].T
    arrays["final_regret"] = regret[-1].astype(np.float64)
    if keep_runs:
        arrays["regret"] = regret.T
    for name, total in totals.items():
        arrays[displaced(name) if keep_runs and name in measures else name] = np.asarray(
            total / runs
        )
    for name, values in measures.items():
        arrays |= _summarise_measure(name, values, keep_runs)
    return arrays
