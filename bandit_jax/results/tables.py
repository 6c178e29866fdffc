"""Tidy tables of a result."""

import os
from typing import TYPE_CHECKING, Any

import pandas as pd

from bandit_jax._support.files import replacing

if TYPE_CHECKING:
    from bandit_jax.results.result import Result

_VARIABLES = {
    "regret": ["regret_mean", "regret_stderr", "bound"],
    "runs": ["final_regret"],
    "pulls": ["pulls", "effective_pulls"],
}


def tidy(result: "Result", table: str) -> pd.DataFrame:
    if table == "final":
        return result.summary().reset_index()
    offered = [name for name, variables in _VARIABLES.items() if variables[0] in result.data]
    if table not in offered:
        raise ValueError(f"table is {table!r}, but must be one of {['final', *offered]}")
    data, first = result.data[_VARIABLES[table]], _VARIABLES[table][0]
    if table == "regret":
        for level in result.data["quantile"].values:
            data[f"q{100 * level:02.0f}"] = result.data.regret_quantile.sel(
                quantile=level, drop=True
            )
    frame = data.to_dataframe(data[first].dims).dropna(subset=first)
    return frame.reset_index()


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    def inert(value: Any) -> Any:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    text = frame.select_dtypes(exclude="number").map(inert)
    with replacing(path) as temporary:
        frame.assign(**text).to_csv(temporary, index=False)
