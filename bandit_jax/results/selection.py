"""What a result's dataset holds, and parts of it."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_jax.results.schema import measure_variables

if TYPE_CHECKING:
    from xarray import DataArray, Dataset


def grid_names(data: Dataset) -> list[str]:
    return [str(name) for name in data.final_bound.dims]


def fixed_names(data: Dataset) -> list[str]:
    """The grid names that `sel` has fixed at one value."""
    return [str(name) for name, values in data.coords.items() if not values.ndim]


def tuned_names(data: Dataset) -> list[str]:
    """The grid names of which `best` has chosen a value for each policy and cell."""
    return [str(name) for name in data.coords if name != "policy" and "policy" in data[name].dims]


def measure_names(data: Dataset) -> list[str]:
    by_round = [str(name) for name in data if "round" in data[name].dims]
    stems = [name.removesuffix("_mean") for name in by_round if name.endswith("_mean")]
    return [stem for stem in stems if stem != "regret" and f"{stem}_stderr" in by_round]


def value_dimensions(data: Dataset, measure: str | None) -> list[str]:
    """Of a measure that gives an array."""
    dimensions = list(map(str, mean_and_stderr(data, measure)[0].dims))
    return dimensions[dimensions.index("round") + 1 :]


def mean_and_stderr(data: Dataset, measure: str | None) -> tuple[DataArray, DataArray]:
    """Of `measure`, or of regret if it is None, by round."""
    if measure is not None and measure not in (names := measure_names(data)):
        raise ValueError(f"measure is {measure!r}, but the result has {names or 'no measures'}")
    mean, stderr, _ = measure_variables(measure or "regret")
    return data[mean], data[stderr]


def is_kept(data: Dataset, name: str) -> bool:
    """Whether every run of regret or of a measure is there."""
    return name in data.data_vars and "run" in data[name].dims


def horizons(data: Dataset) -> Any:
    return data["horizon"] if "horizon" in data.coords else data.attrs["horizon"]


def bound_labels(data: Dataset) -> DataArray:
    name, status = (data[part].astype(object) for part in ("bound_name", "bound_status"))
    return (name + ", " + status).where(name != "", "")


def select(data: Dataset, wanted: Mapping[str, Any], also: Sequence[str] = ()) -> Dataset:
    """By policy, grid name or a dimension in `also`. The policy's dimension always stays."""
    allowed, indexers = ["policy", *grid_names(data), *also], {}
    for name, values in wanted.items():
        if name not in allowed:
            raise ValueError(f"{name!r} is not one of {allowed}")
        if isinstance(values, tuple | range | np.ndarray):
            values = np.asarray(values).tolist()
        listed, present = values if isinstance(values, list) else [values], data[name].values
        for value in listed:
            if value not in present.tolist():
                raise ValueError(f"{name} is {value!r}, but must be one of {present.tolist()}")
        if not listed or len(set(listed)) < len(listed):
            raise ValueError(f"{name} is {listed}, but must list one value or more, once each")
        indexers[name] = listed if name == "policy" else values
    return data.sel(indexers)


def at_round(data: Dataset, array: DataArray, round: int | None) -> DataArray:
    """`array` at a recorded round, or if that is None at the last that each cell recorded."""
    rounds = data["round"].values
    if round is None:
        last = data["round"].where(data.regret_mean.notnull(), 0).argmax("round")
        return array.isel(round=last).drop_vars("round")
    if isinstance(round, bool) or not isinstance(round, int | float | np.number):
        raise TypeError(f"round is {reprlib.repr(round)}, but must be one recorded round")
    if round not in rounds:
        nearest = np.sort(rounds[np.argsort(abs(rounds - round))[:2]]).tolist()
        raise ValueError(
            f"round {round} was not recorded: the nearest are {nearest}, and record_at adds others"
        )
    return array.sel(round=round, drop=True)
