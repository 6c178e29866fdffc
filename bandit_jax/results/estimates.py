"""Means and paired differences with their intervals, at the horizon or at a recorded round."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bandit_jax.results.selection import at_round, horizons, is_kept, mean_and_stderr, select
from bandit_jax.results.statistics import interval, standard_error

if TYPE_CHECKING:
    from xarray import DataArray, Dataset


class Estimate(NamedTuple):
    mean: DataArray
    stderr: DataArray
    low: DataArray
    high: DataArray


def over_runs(samples: DataArray) -> tuple[DataArray, DataArray]:
    """The mean and its standard error."""
    with np.errstate(invalid="ignore"):  # a measure may be infinite
        mean = samples.mean("run", skipna=False, dtype=np.float64)
        return mean, mean.copy(data=standard_error(samples.transpose(..., "run").values))


def with_interval(data: Dataset, mean: DataArray, stderr: DataArray, level: float) -> Estimate:
    return Estimate(mean, stderr, *interval(mean, stderr, data.sizes["run"], level))


def _is_final_regret(data: Dataset, round: int | None, measure: str | None) -> bool:
    """Every run's final regret is kept, whether or not the horizon is a recorded round."""
    is_horizon = round is None or (np.ndim(round) == 0 and np.all(horizons(data) == round))
    return measure is None and bool(is_horizon)


def kept_runs(data: Dataset, measure: str | None, purpose: str) -> DataArray:
    """Each run by round. `purpose` names what needs them."""
    mean_and_stderr(data, measure)
    name = measure or "regret"
    if not is_kept(data, name):
        raise ValueError(
            f"{purpose} needs each run's {name} by round, and this result holds only "
            "statistics over the runs: simulate with keep_runs=True"
        )
    return data[name]


def runs_at(data: Dataset, round: int | None, measure: str | None, purpose: str) -> DataArray:
    if _is_final_regret(data, round, measure):
        return data.final_regret
    return at_round(data, kept_runs(data, measure, purpose), round)


def estimate_at(data: Dataset, level: float, round: int | None, measure: str | None) -> Estimate:
    if _is_final_regret(data, round, measure):
        mean, stderr = over_runs(data.final_regret)
    else:
        mean, stderr = (at_round(data, each, round) for each in mean_and_stderr(data, measure))
    return with_interval(data, mean, stderr, level)


def bound_at(data: Dataset, round: int | None) -> DataArray:
    is_final = _is_final_regret(data, round, None)
    return data.final_bound if is_final else at_round(data, data.bound, round)


def summary_columns(data: Dataset, level: float, round: int | None, measure: str | None) -> Dataset:
    from xarray import Dataset

    estimate = estimate_at(data, level, round, measure)
    columns = dict(zip((measure or "regret", "stderr", "low", "high"), estimate, strict=True))
    if measure is None:
        bound = bound_at(data, round)
        columns |= {"bound": bound, "ratio_to_bound": estimate.mean / bound.where(bound > 0)}
    return Dataset(columns)


def paired_difference(
    data: Dataset, sides: tuple[Any, Any], level: float, round: int | None, measure: str | None
) -> Estimate:
    def runs_of(side: Any) -> DataArray:
        point = side if isinstance(side, Mapping) else {"policy": side}
        for name, value in point.items():
            if np.ndim(value):
                raise ValueError(f"{name} is {value!r}, but a comparison needs one value of it")
        runs = runs_at(select(data, point), round, measure, "a paired comparison")
        runs = runs.isel(policy=0) if runs.sizes["policy"] == 1 else runs
        return runs.drop_vars(list(point)).astype(np.float64)

    first, second = map(runs_of, sides)
    return with_interval(data, *over_runs(first - second), level)
