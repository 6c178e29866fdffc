"""Several results as one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_jax.results.netcdf import FORMAT_VERSION
from bandit_jax.results.result import Result
from bandit_jax.results.selection import (
    fixed_names,
    grid_names,
    is_kept,
    measure_names,
    tuned_names,
)

if TYPE_CHECKING:
    from xarray import Dataset, Variable

# What must agree first, where two results hold the same cell, and how a difference is reported.
_CONFLICTS = {
    "environment": "different environments",
    "final_bound": "environments with different bounds",
    "policy_settings": "different policies under one label",
}
_FIRST_ONE_STANDS = ("bound_name", "bound_status")  # a later version may rename a bound


def _require_same(what: str, values: list[Any]) -> None:
    """`values` has an entry for each result, which is None where it does not apply."""
    (first, expected), *others = (each for each in enumerate(values) if each[1] is not None)
    for index, value in others:
        if value != expected:
            raise ValueError(
                f"cannot merge results with different {what}: "
                f"results[{first}] has {expected}, and results[{index}] has {value}"
            )


def _kept_by_all(parts: list[Dataset]) -> list[Dataset]:
    """Runs by round stay only if every result with that quantity kept them."""
    lost = {name for p in parts for name in ("regret", *measure_names(p)) if not is_kept(p, name)}
    return [part.drop_vars([name for name in lost if is_kept(part, name)]) for part in parts]


def _on_one_grid(parts: list[Dataset]) -> list[Dataset]:
    """A name that `sel` fixed is a dimension again if the results differ in it."""
    if any("horizon" in part.coords for part in parts):
        parts = [
            part if "horizon" in part.coords else part.assign_coords(horizon=part.horizon)
            for part in parts
        ]
    else:
        _require_same("horizons", [part.attrs["horizon"] for part in parts])
    grid = list(dict.fromkeys(name for part in parts for name in grid_names(part)))
    for name in dict.fromkeys(name for part in parts for name in fixed_names(part)):
        have = [part for part in parts if name in fixed_names(part)]
        if name not in grid and len({part[name].item() for part in have}) > 1:
            grid.append(name)
        if name in grid:
            parts = [p.expand_dims(name) if name in fixed_names(p) else p for p in parts]
        elif len(have) < len(parts):
            parts = [p.drop_vars(name) if name in fixed_names(p) else p for p in parts]
    _require_same("grid names", [sorted(grid_names(part)) for part in parts])
    return [part.transpose("policy", *grid, ...) if grid else part for part in parts]


def _union(name: str, parts: list[Dataset]) -> np.ndarray:
    import pandas as pd

    listed = [part[name].values for part in parts if name in part.dims]
    kinds = [
        ("numbers" if part[name].dtype.kind in "iuf" else "text") if name in part.dims else None
        for part in parts
    ]
    _require_same(f"kinds of {name}", kinds)
    union = np.array(pd.unique(np.concatenate(listed)).tolist())
    return np.sort(union) if name == "round" else union


def _joined(name: str, parts: list[Dataset], coords: dict[str, np.ndarray]) -> Variable:
    import pandas as pd
    from xarray import Variable

    arrays = [part[name] for part in parts if name in part]
    _require_same(
        f"dimensions of {name}",
        [sorted(map(str, p[name].dims)) if name in p else None for p in parts],
    )
    dims, is_text = list(map(str, arrays[0].dims)), arrays[0].dtype.kind not in "iuf"
    dtype = object if is_text else np.result_type(np.float32, *(a.dtype for a in arrays))
    joined = np.full([len(coords[dim]) for dim in dims], "" if is_text else np.nan, dtype)
    for array in arrays:
        places = [pd.Index(coords[dim]).get_indexer(array[dim].values) for dim in dims]
        old, new = joined[*np.ix_(*places), ...], array.transpose(*dims).values
        has_old, has_new = (each != "" if is_text else ~np.isnan(each) for each in (old, new))
        agree = old == new if is_text else np.isclose(old, new, rtol=1e-6, atol=0)
        if name not in _FIRST_ONE_STANDS and (clash := has_old & has_new & ~agree).any():
            index = np.argwhere(clash)[0]
            point = zip(dims, places, index, strict=True)
            where = ", ".join(f"{dim}={coords[dim][place[i]]}" for dim, place, i in point)
            raise ValueError(
                f"cannot merge results that hold {_CONFLICTS.get(name, f'different {name}')}"
                f"{where and ' at '}{where}: {old[*index]!s:.300} and {new[*index]!s:.300}"
            )
        joined[*np.ix_(*places), ...] = np.where(has_old, old, new)
    return Variable(dims, joined)


def _attributes(parts: list[Dataset]) -> dict[str, Any]:
    attrs = parts[0].attrs | {"format_version": FORMAT_VERSION}
    for name in {"device", "versions"} & set(attrs):
        each = (text for part in parts for text in part.attrs[name].split(" | "))
        attrs[name] = " | ".join(dict.fromkeys(each))
    if "horizon" in parts[0].coords:
        attrs.pop("horizon", None)
    return attrs


def merge(results: Iterable[Result]) -> Result:
    """Join results over their policies, their grid values, or both.

    The results must have the same seed, runs, horizon and grid names, and the same environment
    wherever they share a cell. A policy that two of them hold in one cell must have the same
    settings and numbers in both. Whatever none of them holds is NaN.

    Args:
        results: A list of results. Policies and grid values keep the order in which they appear.
    """
    from xarray import Dataset

    given = list(results) if isinstance(results, Iterable) else []
    if not given or not all(isinstance(result, Result) for result in given):
        raise TypeError("merge takes a list of one Result or more; bj.load reads one from a file")
    parts = [result.data for result in given]
    _require_same("seeds", [part.attrs["seed"] for part in parts])
    _require_same("runs", [f"runs {p.run.values[0]} to {p.run.values[-1]}" for p in parts])
    _require_same("settings of jax_enable_x64", [bool(part.attrs.get("x64")) for part in parts])

    parts = _on_one_grid(_kept_by_all(parts))
    tuned = list(dict.fromkeys(name for part in parts for name in tuned_names(part)))
    parts = [part.reset_coords(tuned_names(part)) for part in parts]
    if len({tuple(part.arm.values) for part in parts if "arm" in part.dims}) > 1:
        parts = [  # as in a sweep, arms are numbered unless every cell names them alike
            part.assign_coords(arm=range(part.sizes["arm"])) if "arm" in part.dims else part
            for part in parts
        ]
    dimensions = dict.fromkeys(str(name) for part in parts for name in part.dims)
    coords = {name: _union(name, parts) for name in dimensions}
    names = dict.fromkeys([*_CONFLICTS, "final_regret", *(str(n) for p in parts for n in p)])
    variables = {name: _joined(name, parts, coords) for name in names}
    fixed = {name: parts[0][name].variable for name in fixed_names(parts[0])}
    return Result(Dataset(variables, coords | fixed, _attributes(parts)).set_coords(tuned))
