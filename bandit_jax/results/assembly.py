"""Places the arrays of each cell and policy in one labelled dataset."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bandit_jax.protocols.bounds import Bound
from bandit_jax.results.netcdf import FORMAT_VERSION
from bandit_jax.results.schema import (
    RESERVED_NAMES,
    TOTALS,
    MeasureDimensions,
    check_measure_names,
    dimensions_by_variable,
    displaced,
)
from bandit_jax.results.statistics import QUANTILES

if TYPE_CHECKING:
    import xarray

__all__ = ["RESERVED_NAMES", "Assembly", "Entry", "Layout", "check_measure_names"]


class Entry(NamedTuple):
    """One policy in one cell. Its arrays cover `rounds`, and then the horizon if that is later."""

    policy: str
    place: tuple[int, ...]
    policy_settings: str
    has_curve: bool
    horizon: int
    rounds: np.ndarray
    environment: str
    bound: Bound | None


class Layout:
    """Everything about a result but its numbers. `measures` names each value's dimensions."""

    def __init__(
        self,
        grid: dict[str, list[Any]],
        entries: list[Entry],
        arm_names: Any,
        attrs: dict[str, Any],
        measures: MeasureDimensions | None = None,
    ) -> None:
        self.measures = {name: tuple(value) for name, value in (measures or {}).items()}
        self.variables = dimensions_by_variable(self.measures, grid)
        self.grid, self.entries, self.arm_names, self.attrs = grid, entries, arm_names, attrs
        self.policies = {p: i for i, p in enumerate(dict.fromkeys(e.policy for e in entries))}
        self.shape = tuple(map(len, grid.values()))
        self.curves = len(self.policies) * math.prod(self.shape)

    @cached_property
    def rounds_by_horizon(self) -> dict[int, np.ndarray]:
        return {entry.horizon: entry.rounds for entry in self.entries}

    @cached_property
    def rounds(self) -> np.ndarray:
        return np.unique(np.concatenate(list(self.rounds_by_horizon.values())))

    def to_json(self) -> dict[str, Any]:
        def plain(entry: Entry) -> dict[str, Any]:
            fields = {name: value for name, value in entry._asdict().items() if name != "rounds"}
            if entry.bound:
                fields["bound"] = [np.asarray(field).tolist() for field in entry.bound]
            return fields

        return {
            "grid": self.grid,
            "rounds": {str(h): rounds.tolist() for h, rounds in self.rounds_by_horizon.items()},
            "entries": list(map(plain, self.entries)),
            "arm_names": self.arm_names,
            "attrs": self.attrs,
            "measures": self.measures,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Layout":
        rounds = {int(horizon): np.array(listed) for horizon, listed in saved["rounds"].items()}
        entries = [
            Entry(**fields, rounds=rounds[fields["horizon"]])._replace(
                place=tuple(fields["place"]), bound=fields["bound"] and Bound(*fields["bound"])
            )
            for fields in saved["entries"]
        ]
        return cls(
            saved["grid"], entries, saved["arm_names"], saved["attrs"], saved.get("measures")
        )


def _padded(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`array`, with NaN added along each axis that is shorter than in `shape`."""
    extra = np.maximum(np.subtract(shape, array.shape), 0)
    return np.pad(array, [(0, n) for n in extra], constant_values=np.nan) if extra.any() else array


class Assembly:
    """Whatever is never added stays NaN."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._arrays: dict[str, np.ndarray] = {}
        self._dimensions: dict[str, tuple[str, ...]] = {}
        self._columns = {
            horizon: np.searchsorted(layout.rounds, rounds)
            for horizon, rounds in layout.rounds_by_horizon.items()
        }

    def _dimensions_of(self, name: str, rank: int) -> tuple[str, ...]:
        """A total that the schema does not know gets dimensions named after it."""
        known = self.layout.variables.get(name)
        if known and len(known) == rank:  # otherwise a total shares a measure's name
            return known
        totals = TOTALS | {displaced(total): value for total, value in TOTALS.items()}
        return totals.get(name, tuple(f"{name}_axis{axis}" for axis in range(rank)))

    def _room_for(self, name: str, shape: list[int], dtype: np.dtype) -> np.ndarray:
        """The variable `name`, made or enlarged if need be, with a type that holds NaN."""
        whole = (len(self.layout.policies), *self.layout.shape, *shape)
        dtype = np.promote_types(dtype, np.float32)
        array = self._arrays[name] if name in self._arrays else np.full(whole, np.nan, dtype)
        wider = array.astype(np.promote_types(array.dtype, dtype), copy=False)
        self._arrays[name] = _padded(wider, whole)
        return self._arrays[name]

    def add(self, index: int, arrays: dict[str, np.ndarray] | None) -> bool:
        """Record entry `index`, and say whether there was anything to record."""
        entry = self.layout.entries[index]
        at: tuple[Any, ...] = (self.layout.policies[entry.policy], *entry.place)
        meaningful = np.flatnonzero(entry.has_curve | (entry.rounds == entry.horizon))
        for name, values in (arrays or {}).items():
            dimensions = self._dimensions[name] = self._dimensions_of(name, values.ndim)
            shape, region = list(values.shape), list[Any](map(slice, values.shape))
            if "round" in dimensions:
                axis = dimensions.index("round")
                shape[axis] = len(self.layout.rounds)
                region[axis] = self._columns[entry.horizon][meaningful]
                values = values.take(meaningful, axis)
            self._room_for(name, shape, values.dtype)[*at, ...][*region, ...] = values
        return arrays is not None

    def _descriptions(self) -> dict[str, Any]:
        layout, grid = self.layout, tuple(self.layout.grid)
        environment, name, status = (np.full(layout.shape, "", object) for _ in range(3))
        settings = np.full((len(layout.policies), *layout.shape), "", object)
        final, curve = (
            np.full(layout.shape, np.nan),
            np.full((*layout.shape, len(layout.rounds)), np.nan),
        )
        for entry in layout.entries:
            settings[layout.policies[entry.policy], *entry.place] = entry.policy_settings
            environment[entry.place] = entry.environment
            if bound := entry.bound:
                name[entry.place], status[entry.place] = bound.name, bound.status
                final[entry.place] = bound.at(entry.horizon)
                holds = (bound.exponent is None) | (entry.rounds == entry.horizon)
                values = np.where(holds, bound.at(entry.rounds), np.nan)
                curve[entry.place][self._columns[entry.horizon]] = values
        return {
            "policy_settings": (("policy", *grid), settings),
            "environment": (grid, environment),
            "bound": ((*grid, "round"), curve),
            "final_bound": (grid, final),
            "bound_name": (grid, name),
            "bound_status": (grid, status),
        }

    def dataset(self) -> xarray.Dataset:
        import xarray

        layout = self.layout
        sizes: dict[str, int] = {}
        named = {name: ("policy", *layout.grid, *own) for name, own in self._dimensions.items()}
        for name, dimensions in named.items():
            for dimension, size in zip(dimensions, self._arrays[name].shape, strict=True):
                sizes[dimension] = max(size, sizes.get(dimension, 0))
        variables = {
            name: (dimensions, _padded(self._arrays[name], tuple(sizes[d] for d in dimensions)))
            for name, dimensions in named.items()
        }
        coords = {"policy": list(layout.policies), **layout.grid, "round": layout.rounds}
        coords |= {"run": np.arange(layout.attrs["runs"]), "quantile": list(QUANTILES)}
        if layout.arm_names and "arm" in sizes:
            coords["arm"] = list(layout.arm_names)
        coords |= {name: np.arange(size) for name, size in sizes.items() if name not in coords}
        attrs = {"format_version": FORMAT_VERSION, **layout.attrs}
        if "horizon" not in layout.grid:
            attrs["horizon"] = layout.entries[0].horizon
        return xarray.Dataset(variables | self._descriptions(), coords, attrs)
