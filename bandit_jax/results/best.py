"""Each policy at its best grid values, reported on runs that took no part in the choice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_jax.results.estimates import over_runs
from bandit_jax.results.schema import OF_A_CELL, measure_variables
from bandit_jax.results.selection import grid_names, horizons, is_kept, measure_names

if TYPE_CHECKING:
    from xarray import DataArray, Dataset


def _where(array: DataArray, known: DataArray) -> DataArray:
    if known.all():  # whole numbers stay whole
        return array
    return array.where(known) if array.dtype.kind in "iuf" else array.where(known, "")


def _check(data: Dataset, names: Sequence[str]) -> None:
    tunable = [name for name in grid_names(data) if name != "horizon"]
    for name in names:
        if name not in tunable:
            raise ValueError(
                f"best takes a grid name other than the horizon, but got {name!r}, "
                f"and the result has {tunable or 'none'}"
            )
    if data.sizes["run"] < 2:
        raise ValueError("best needs two runs or more: half to choose with, and half to report")


def _common_to_policies(array: DataArray, played: DataArray) -> DataArray:
    """A cell's description, blank where its policies chose different environments."""
    first = array.isel(policy=played.argmax("policy")).reset_coords(drop=True)
    return _where(first, ((array == first) | ~played).all("policy"))


def _statistics_again(data: Dataset) -> dict[str, DataArray]:
    """Those that the runs left in `data` determine."""
    has_curves = is_kept(data, "regret")
    regret = data.regret if has_curves else data.final_regret
    quantiles = regret.quantile(data["quantile"].values, "run", skipna=False)
    names = ("regret_mean", "regret_stderr", "regret_quantile")
    statistics = dict(zip(names, (*over_runs(regret), quantiles), strict=True))
    if not has_curves:
        at_the_horizon = data["round"] == horizons(data)
        return {name: values.where(at_the_horizon) for name, values in statistics.items()}
    for name in measure_names(data):
        if is_kept(data, name):
            statistics |= zip(measure_variables(name), over_runs(data[name]), strict=False)
    return statistics


def choose_best(data: Dataset, given: Sequence[str]) -> Dataset:
    _check(data, given)
    names, half = list(dict.fromkeys(given)), data.sizes["run"] // 2
    choosing = data.final_regret.isel(run=slice(half)).reset_coords(drop=True)
    score = choosing.mean("run", skipna=False)
    choice: Any = score.fillna(np.inf).argmin(names)
    played = score.notnull().any(names)
    picked = data.isel(run=slice(half, None)).isel(choice)

    best = picked.drop_vars([*names, *picked.data_vars]).assign_attrs(runs=picked.sizes["run"])
    again = _statistics_again(picked)
    for name, values in picked.data_vars.items():
        if name in OF_A_CELL:
            values = _common_to_policies(values, played)
        elif "run" in values.dims or name == "policy_settings":
            values = _where(values, played)
        else:  # a mean over all the runs would flatter the chosen value
            values = again.get(str(name), values * np.nan).where(played)
        order = [dimension for dimension in data[name].dims if dimension not in names]
        best[name] = values.transpose(*order).variable
    for name in names:
        is_same = (choosing == choosing.isel(choice)).all("run")
        along = {other: index for other, index in choice.items() if other != name}
        is_ignored = is_same.isel(along).all(name) & (data.sizes[name] > 1)
        best.coords[name] = _where(picked[name], played & ~is_ignored).variable
    return best
