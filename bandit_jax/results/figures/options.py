"""What the caller of `Result.plot` chose, checked and completed."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from xarray import Dataset

from bandit_jax.results.selection import grid_names, measure_names, select, value_dimensions
from bandit_jax.results.wording import check_keys

KINDS = ("curve", "final", "heatmap", "ratio", "spread", "pulls")


@dataclasses.dataclass
class Options:
    """docs/results.md describes each of these."""

    kind: str = "curve"
    x: str | None = None
    y: str | None = None
    hue: str | None = None
    measure: str | None = None
    round: int | None = None
    band: str | None = "mean"
    level: float = 0.95
    bound: bool = True
    legend: bool = True
    logx: bool | None = None
    logy: bool | None = None
    sharey: bool | None = None
    figsize: tuple[float, float] | None = None
    labels: Mapping[Any, str] = dataclasses.field(default_factory=dict)
    styles: Mapping[Any, Any] = dataclasses.field(default_factory=dict)


def _choose_axes(grid: list[str], options: Options) -> None:
    """Check `x` and `y`, and fill in those that the kind needs."""
    kind = options.kind
    on_grid = ["x", "y"] if kind == "heatmap" or (kind == "ratio" and options.y) else []
    if kind == "curve" or (kind == "ratio" and not on_grid and (options.x == "round" or not grid)):
        options.x, allowed = options.x or "round", {"x": ["round"]}
    else:
        on_grid = on_grid or ["x"] * (kind in ("final", "ratio"))
        allowed = dict.fromkeys(on_grid, grid)
    if len(on_grid) > len(grid):
        needed = ("a grid name", "two grid names")[len(on_grid) - 1]
        raise ValueError(f"a {kind} plot needs {needed}, but the result has {grid or 'none'}")
    for axis in ("x", "y"):
        name = getattr(options, axis)
        if name is None and axis in on_grid:
            setattr(options, axis, next(n for n in grid if n not in (options.x, options.y)))
        elif name is not None and name not in allowed.get(axis, []):
            choices = " or ".join(map(repr, allowed.get(axis, [None])))
            raise ValueError(f"{axis} is {name!r}, but in a {kind} plot must be {choices}")
    if options.y and options.x == options.y:
        raise ValueError(f"x and y are both {options.x!r}, but must differ")


def _check_combination(options: Options) -> None:
    if options.band and options.band not in ("mean", "quantiles"):
        raise ValueError(f"band is {options.band!r}, but must be 'mean', 'quantiles' or None")
    if options.measure and options.kind in ("ratio", "pulls"):
        raise ValueError(f"a {options.kind} plot cannot show a measure")
    if options.round is not None and (options.x == "round" or options.kind == "pulls"):
        raise ValueError("round applies to a plot against a grid name, a heatmap or a spread")
    if options.hue and options.y:
        raise ValueError("a heatmap has no lines, so it takes no hue")


def read_options(data: Dataset, kind: str | None, given: dict[str, Any]) -> tuple[Dataset, Options]:
    """The part of the result that `given` selects, and the options among it."""
    known = [field.name for field in dataclasses.fields(Options) if field.name != "kind"]
    options = Options(**{name: value for name, value in given.items() if name in known})
    options.labels = check_keys("labels", options.labels, data)
    options.styles = check_keys("styles", options.styles, data)
    if kind in measure_names(data) and options.measure is None:
        kind, options.measure = None, kind
    if kind is not None and kind not in KINDS:
        raise ValueError(f"kind is {kind!r}, but must be one of {[*KINDS, *measure_names(data)]}")

    entries = value_dimensions(data, options.measure)
    fixed = {name: value for name, value in given.items() if name not in known}
    dimensions = ["policy", *grid_names(data), *entries]
    if unknown := [name for name in fixed if name not in dimensions]:
        raise TypeError(f"{unknown[0]!r} is not one of {[*known, *dimensions]}")
    data = select(data, fixed, entries)

    dimensions = [name for name in dimensions if name in data.dims]
    if options.hue is not None and options.hue not in dimensions:
        raise ValueError(f"hue is {options.hue!r}, but must be one of {dimensions}")
    if options.hue is not None and options.hue == options.x:
        raise ValueError(f"x and hue are both {options.x!r}, but must differ")
    grid = [name for name in grid_names(data) if name != options.hue]
    is_final = grid and options.x != "round"
    options.kind = kind or ("heatmap" if options.y else "final" if is_final else "curve")
    _choose_axes(sorted(grid, key=lambda name: data.sizes[name] == 1), options)
    _check_combination(options)
    if not options.y:
        options.hue = options.hue or [*value_dimensions(data, options.measure), "policy"][0]
    return data, options
