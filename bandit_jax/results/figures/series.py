"""The numbers that a figure shows."""

from typing import Any, NamedTuple

import numpy as np
from xarray import DataArray, Dataset

from bandit_jax.results.estimates import bound_at, estimate_at, kept_runs, runs_at, with_interval
from bandit_jax.results.figures.options import Options
from bandit_jax.results.selection import (
    at_round,
    bound_labels,
    is_kept,
    mean_and_stderr,
    tuned_names,
)
from bandit_jax.results.statistics import QUANTILES


class Series(NamedTuple):
    """`values` are means, or in a spread each run's own. A band goes from `low` to `high`."""

    values: DataArray
    low: DataArray
    high: DataArray
    bound: DataArray
    bound_label: DataArray

    def at(self, point: dict[str, Any]) -> "Series":
        return Series(*(a.sel({n: v for n, v in point.items() if n in a.dims}) for a in self))


def _outer_quantiles(data: Dataset, options: Options) -> Any:
    purpose, by_round = "a band of quantiles", options.x == "round"
    if options.measure is None and (by_round or options.round in data["round"].values.tolist()):
        ends = data.regret_quantile.isel(quantile=[0, -1]).transpose("quantile", ...)
        return ends if by_round else at_round(data, ends, options.round)
    if by_round:
        runs = kept_runs(data, options.measure, purpose)
    else:
        runs = runs_at(data, options.round, options.measure, purpose)
    return runs.quantile([QUANTILES[0], QUANTILES[-1]], "run", skipna=False)


def _values_and_band(data: Dataset, options: Options) -> tuple[DataArray, ...]:
    if options.kind == "pulls":
        if "pulls" not in data:
            raise ValueError("a pulls plot needs a fixed set of arms: see data.arms_tried instead")
        return (data.pulls.dropna("arm", how="all"),) * 3
    if options.kind == "spread":
        return (runs_at(data, options.round, options.measure, "a spread plot"),) * 3
    if options.x == "round":
        if tuned_names(data) and not is_kept(data, "regret"):
            kept_runs(data, options.measure, "a curve after best()")
        estimate = with_interval(data, *mean_and_stderr(data, options.measure), options.level)
    else:
        estimate = estimate_at(data, options.level, options.round, options.measure)
    if options.band == "quantiles":
        return estimate.mean, *_outer_quantiles(data, options)
    return estimate.mean, estimate.low, estimate.high


def series_of(data: Dataset, options: Options) -> Series:
    shown = _values_and_band(data, options)
    if shown[0].isnull().all():
        cause = "best() leaves only what each run kept" if tuned_names(data) else "it is empty"
        raise ValueError(f"there is nothing to plot in the selected part of the result: {cause}")
    bound = data.bound if options.x == "round" else bound_at(data, options.round)
    if options.kind == "ratio":
        if not (bound > 0).any():
            raise ValueError("a ratio plot needs a positive bound, and this problem has none")
        *ratios, bound = (each / bound.where(bound > 0) for each in (*shown, bound))
        shown = tuple(ratios)
    has_bound = options.bound and not options.measure and options.kind != "pulls"
    values, low, high = (each.where(np.isfinite(each)) for each in shown)
    return Series(values, low, high, bound, bound_labels(data).where(has_bound, ""))
