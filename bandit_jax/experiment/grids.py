"""A sweep's grid: its axes, and the calls that turn a point into an environment and policies."""

import inspect
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from bandit_jax.experiment.labels import short_text
from bandit_jax.results.assembly import RESERVED_NAMES


class Axis(NamedTuple):
    """`labels` are numbers or text, and become the result's coordinates."""

    labels: list[Any]
    values: list[Any]


def make_axis(name: Any, given: Any) -> Axis:
    if not isinstance(name, str) or not name.isidentifier():
        raise ValueError(f"the grid name {name!r} must be a Python identifier")
    if name in RESERVED_NAMES:
        raise ValueError(f"the grid name {name!r} is reserved for the result: choose another")
    if isinstance(given, str | set) or not isinstance(given, Iterable):
        raise TypeError(f"grid[{name!r}] is {given!r}, but must be a list of values")

    def unboxed(value: Any) -> Any:
        return value.item() if eqx.is_array(value) and value.ndim == 0 else value

    labels = list(map(unboxed, given))
    values = list(given.values()) if isinstance(given, Mapping) else labels
    if not all(isinstance(x, numbers.Real) and not isinstance(x, bool) for x in labels):
        labels = list(map(short_text, labels))
    if not labels:
        raise ValueError(f"grid[{name!r}] is empty")
    label, count = Counter(labels).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"grid[{name!r}] has the label {label!r} {count} times: "
            "remove the repeats, or name the values with a dict"
        )
    return Axis(np.array(labels).tolist(), values)


def declared_names(function: Callable[..., Any], grid: Iterable[str]) -> list[str]:
    """The grid names that `function` takes."""
    parameters = inspect.signature(function).parameters
    if any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return list(grid)
    for name, p in parameters.items():
        if name not in grid and p.default is p.empty and p.kind is not p.VAR_POSITIONAL:
            title = getattr(function, "__name__", "a function")
            raise TypeError(f"{title} needs {name!r}, which is not a grid name")
    return [name for name in grid if name in parameters]
