"""A result as a booktabs table."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_jax.results.estimates import estimate_at
from bandit_jax.results.selection import tuned_names
from bandit_jax.results.wording import Wording, check_keys, escape_latex

if TYPE_CHECKING:
    from xarray import DataArray, Dataset

_MOST_DIGITS = 7  # regret is summed in float32


def _decimals(value: float, digits: int) -> int:
    """The decimal places that show that many significant digits."""
    return digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2])


def mean_and_error(mean: float, error: float) -> str:
    """The error to two significant digits, and the mean to the same decimal place."""
    if math.isinf(mean):
        return "-" * (mean < 0) + r"\infty"
    if not error > abs(mean) * 10.0**-_MOST_DIGITS:  # one run, or runs that all agree
        return np.format_float_positional(mean, max(_decimals(mean, 4), 0), trim="-")
    places = _decimals(error, 2)
    return r" \pm ".join(f"{round(x, places):z.{max(places, 0)}f}" for x in (mean, error))


def _is_best(mean: DataArray, bold: str | None) -> DataArray:
    if bold not in ("lowest", "highest", None):
        raise ValueError(f"bold is {bold!r}, but must be 'auto', 'lowest', 'highest' or None")
    score = -mean if bold == "highest" else mean
    best = score.fillna(np.inf).min("policy")
    return (score == best) & (bold is not None and mean.sizes["policy"] > 1)


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _entry(
    wording: Wording, mean: float, error: float, is_best: bool, chosen: dict[str, Any]
) -> str:
    import pandas as pd

    if math.isnan(mean):
        return "--"
    text = mean_and_error(mean, error)
    text = rf"$\mathbf{{{text}}}$" if is_best else f"${text}$"
    shown = [
        wording.value(name, value) if pd.notna(value) and value != "" else "--"
        for name, value in chosen.items()
    ]
    return f"{text} ({', '.join(shown)})" if set(shown) - {"--"} else text


def latex_table(
    data: Dataset,
    level: float | None,
    round: int | None,
    measure: str | None,
    columns: str | None,
    labels: Mapping[Any, str] | None,
    bold: str | None,
) -> str:
    wording = Wording(check_keys("labels", labels, data), escape_latex)
    estimate = estimate_at(data, 0.95 if level is None else level, round, measure)
    mean, tuned = estimate.mean, tuned_names(data)
    error = estimate.stderr if level is None else estimate.high - mean
    is_best = _is_best(mean, (None if measure else "lowest") if bold == "auto" else bold)

    names = [*map(str, mean.dims[1:]), "policy"]
    if columns is None and len(names) > 1:
        columns = "policy"
    if columns is not None and columns not in names:
        raise ValueError(f"columns is {columns!r}, but must be one of {names}")
    rows = [name for name in names if name != columns]

    fields = [mean, error, is_best, *(data[name].broadcast_like(mean) for name in tuned)]
    order = sorted(names, key=lambda name: name == columns)
    flat = zip(*(field.transpose(*order).values.ravel().tolist() for field in fields), strict=True)
    width = data.sizes[columns] if columns else 1
    texts = [_entry(wording, m, e, b, dict(zip(tuned, c, strict=True))) for m, e, b, *c in flat]
    entries = [texts[start : start + width] for start in range(0, len(texts), width)]

    def values_of(name: str) -> list[str]:
        return [wording.value(name, value) for value in data[name].values.tolist()]

    title = wording.name(measure or "regret") + ("" if round is None else f" at round {round:.0f}")
    title += f" ({', '.join(map(wording.name, tuned))})" if tuned else ""
    title += f" by {wording.name(columns)}" if columns and columns != "policy" else ""
    head = [_row([*map(wording.name, rows), *(values_of(columns) if columns else [title])])]
    if columns:
        spanning = _row([""] * len(rows) + [rf"\multicolumn{{{width}}}{{c}}{{{title}}}"])
        head = [spanning, rf"\cmidrule(lr){{{len(rows) + 1}-{len(rows) + width}}}", *head]
    body = [
        _row([*start, *row])
        for start, row in zip(itertools.product(*map(values_of, rows)), entries, strict=True)
        if set(row) != {"--"}
    ]
    meaning = "its standard error" if level is None else f"half its {100 * level:g}% interval"
    lines = [
        rf"\begin{{tabular}}{{{'l' * len(rows)}{'r' * width}}}",
        f"% Each entry is the mean, plus or minus {meaning}. Runs: {data.sizes['run']}.",
        *(r"\toprule", *head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
