"""Reads a table of observed losses, and refuses what would be misread."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bandit_jax._support.checks import real_array

_LARGEST_LOSS = 1e14  # sums of squares must fit in float32
_ROW_LABELS = re.compile(r"\s*|Unnamed: \d+(\.\d+)?|index|level_\d+")  # as pandas names them


def _columns(table: Any) -> list[tuple[Any, Any]]:
    if isinstance(table, Mapping):
        return list(table.items())
    if hasattr(table, "columns"):
        if len(set(table.columns)) < len(table.columns):
            raise ValueError("table has two columns with one name, but each arm needs its own")
        return [(name, table[name]) for name in table.columns]
    array = _numbers("table", table)
    if array.ndim != 2:
        raise ValueError(f"table has shape {array.shape}, but must have one column an arm")
    return list(enumerate(array.T))


def _numbers(name: str, values: Any) -> np.ndarray:
    """In float64, with NaN where an entry is masked."""
    if getattr(getattr(values, "dtype", None), "kind", "f") in "cmM":
        raise ValueError(f"{name} holds {values.dtype}, but must hold real numbers")
    array = real_array(name, values)
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        values = np.ma.stack(values)
    return np.where(np.ma.getmask(values), np.nan, array)


def _observed(name: Any, values: Any) -> np.ndarray:
    if isinstance(name, str) and _ROW_LABELS.fullmatch(name):
        raise ValueError(
            f"table has a column named {name!r}, as pandas names row labels: read the file with "
            "index_col=0, drop the column, or rename it if it is an arm"
        )
    column = _numbers(f"arm {name!r}", values).ravel()
    column = column[~np.isnan(column)]
    if not len(column):
        raise ValueError(f"arm {name!r} has no observed loss: leave it out of the table")
    if not 0 <= column.min() <= column.max() <= _LARGEST_LOSS:
        raise ValueError(
            f"arm {name!r} has a loss that is negative or over {_LARGEST_LOSS:g}: "
            "shift the losses so that the smallest is 0, or use a larger unit"
        )
    return column


def observations_by_arm(table: Any) -> list[np.ndarray]:
    """Each arm's losses, without the gaps."""
    columns = [_observed(name, values) for name, values in _columns(table)]
    if not columns:
        raise ValueError("table has no arms")
    return columns
