"""Places the arrays of each cell and policy in one labelled dataset."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bandit_jax.protocols.bounds import Bound
from bandit_jax.results.statistics import QUANTILES

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 1
_DIMENSIONS = {
    "regret_mean": ("round",),
    "regret_stderr": ("round",),
    "regret_quantile": ("quantile", "round"),
    "final_regret": ("run",),
    "regret": ("run", "round"),
    "pulls": ("arm",),
    "effective_pulls": ("arm",),
    "arms_tried": (),
}
_OF_A_CELL = ("environment", "bound", "final_bound", "bound_name", "bound_status")
RESERVED_NAMES = {"policy", "run", "round", "arm", "quantile", "policy_settings"}
RESERVED_NAMES |= {*_DIMENSIONS, *_OF_A_CELL, "stderr", "low", "high", "ratio_to_bound"}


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
    """Everything about a result but its measurements."""

    def __init__(
        self,
        grid: dict[str, list[Any]],
        entries: list[Entry],
        arm_names: Any,
        attrs: dict[str, Any],
    ) -> None:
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
        return cls(saved["grid"], entries, saved["arm_names"], saved["attrs"])


class Assembly:
    """Whatever is never added stays NaN."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._arrays: dict[str, np.ndarray] = {}
        self._columns = {
            horizon: np.searchsorted(layout.rounds, rounds)
            for horizon, rounds in layout.rounds_by_horizon.items()
        }

    def _room_for(self, name: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        """The variable `name`, made or given more arms if need be."""
        shape = (len(self.layout.policies), *self.layout.shape, *shape)
        if name not in self._arrays:
            self._arrays[name] = np.full(shape, np.nan, dtype)
        elif (extra := shape[-1] - self._arrays[name].shape[-1]) > 0:
            padding = [(0, 0)] * (len(shape) - 1) + [(0, extra)]
            self._arrays[name] = np.pad(self._arrays[name], padding, constant_values=np.nan)
        return self._arrays[name]

    def add(self, index: int, arrays: dict[str, np.ndarray] | None) -> bool:
        """Record entry `index`, and say whether there was anything to record."""
        entry = self.layout.entries[index]
        at = (self.layout.policies[entry.policy], *entry.place)
        columns = self._columns[entry.horizon]
        for name, values in (arrays or {}).items():
            if "round" in _DIMENSIONS[name]:
                shape = (*values.shape[:-1], len(self.layout.rounds))
                meaningful = entry.has_curve | (entry.rounds == entry.horizon)
                values = np.where(meaningful, values[..., : len(columns)], np.nan)
                self._room_for(name, shape, values.dtype)[at][..., columns] = values
            else:
                region: tuple[Any, ...] = (*at, *map(slice, values.shape))
                self._room_for(name, values.shape, values.dtype)[region] = values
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

    def dataset(self) -> "xarray.Dataset":
        import xarray

        layout = self.layout
        variables = {
            name: (("policy", *layout.grid, *dimensions), self._arrays[name])
            for name, dimensions in _DIMENSIONS.items()
            if name in self._arrays
        }
        coords = {"policy": list(layout.policies), **layout.grid, "round": layout.rounds}
        coords |= {"run": np.arange(layout.attrs["runs"]), "quantile": list(QUANTILES)}
        if "pulls" in self._arrays:
            coords["arm"] = list(layout.arm_names or range(self._arrays["pulls"].shape[-1]))
        attrs = {"format_version": FORMAT_VERSION, **layout.attrs}
        if "horizon" not in layout.grid:
            attrs["horizon"] = layout.entries[0].horizon
        return xarray.Dataset(variables | self._descriptions(), coords, attrs)
