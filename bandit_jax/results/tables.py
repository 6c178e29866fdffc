"""Tidy tables of a result."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandit_jax._support.files import replacing
from bandit_jax.results.estimates import summary_columns
from bandit_jax.results.schema import displaced
from bandit_jax.results.selection import (
    at_round,
    bound_labels,
    fixed_names,
    is_kept,
    mean_and_stderr,
    measure_names,
    value_dimensions,
)

if TYPE_CHECKING:
    import pandas as pd
    from xarray import Dataset


def _frame(columns: Dataset) -> pd.DataFrame:
    """A row wherever the first column has a number."""
    first = next(iter(columns))
    return columns.to_dataframe(columns[first].dims).dropna(subset=first)


def summary(data: Dataset, level: float, round: int | None, measure: str | None) -> pd.DataFrame:
    columns = summary_columns(data, level, round, measure)
    if measure is None:
        columns["bound_name"] = bound_labels(data)
    return _frame(columns.drop_vars(fixed_names(columns)))


def _columns(data: Dataset, table: str) -> Dataset:
    from xarray import Dataset

    measures = measure_names(data)
    if table in measures:
        return Dataset({each.name: each for each in mean_and_stderr(data, table)})
    if table == "regret":
        quantiles = {
            f"q{100 * level:02.0f}": data.regret_quantile.sel(quantile=level, drop=True)
            for level in data["quantile"].values
        }
        return data[["regret_mean", "regret_stderr", "bound"]].assign(quantiles)
    if table == "runs":
        numbers = [m for m in measures if is_kept(data, m) and not value_dimensions(data, m)]
        return data[["final_regret"]].assign({m: at_round(data, data[m], None) for m in numbers})
    if table == "pulls" and "pulls" in data:
        totals = ("pulls", "effective_pulls", displaced("effective_pulls"))
        return data[[name for name in totals if name in data and not is_kept(data, name)]]
    offered = dict.fromkeys(["final", "regret", "runs", *["pulls"] * ("pulls" in data), *measures])
    raise ValueError(f"table is {table!r}, but must be one of {list(offered)}")


def tidy(data: Dataset, table: str) -> pd.DataFrame:
    frame = summary(data, 0.95, None, None) if table == "final" else _frame(_columns(data, table))
    return frame.reset_index()


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    def inert(value: Any) -> Any:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    text = frame.select_dtypes(exclude="number").map(inert)
    # pandas takes the compression, and the name inside an archive, from the file's own name.
    with replacing(path) as temporary, tempfile.TemporaryDirectory() as folder:
        frame.assign(**text).to_csv(named := Path(folder, Path(path).name), index=False)
        shutil.copyfile(named, temporary)
