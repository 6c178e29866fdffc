"""From a click log to checked counts by item and position."""

import os
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bandit_jax.clicklogs.tables import (
    as_seen,
    column,
    find_column,
    listing,
    names_in,
    read_table,
    refuse,
    texts_in,
)

_GROUPED_DIGITS = r"[1-9]\d{0,2}(?:[.,'’ ]\d{3})+"
_FRACTION = r"\d+[.,]0*[1-9]\d*"
_TRUTH = {"true": "1", "false": "0"}
_LIKE_IMPRESSIONS = re.compile(
    r"(.*[\W_])?(impr?|impression|view|show|shown|display|exposure)s?([\W_]*count|\.)?", re.I
)


class Counts(NamedTuple):
    """An entry for each pair shown. `item` and `position` index `items` and `positions`."""

    items: list[str]
    positions: range
    item: np.ndarray
    position: np.ndarray
    clicks: np.ndarray
    impressions: np.ndarray
    dropped_rows: int
    dropped_items: int
    repeated_clicks: int


def read_clicks(
    path: str | os.PathLike[str], *, separator: str = ",", encoding: str = "utf-8"
) -> pd.DataFrame:
    """Read a CSV click log, as a table for `fit_position_based`.

    Every cell stays text, so "007" and "NA" are names. Rows are numbered as in a spreadsheet.

    Args:
        path: The file. Its first line names the columns.
        separator: The character between fields.
        encoding: The file's text encoding.
    """
    return read_table(path, separator, encoding)


def _whole_numbers(cells: pd.Series, role: str) -> tuple[np.ndarray, np.ndarray]:
    """The values, with NaN for all but whole numbers from 0, and which cells are empty."""
    codes, texts = texts_in(cells)
    # Dropping just these rows would bias the fit, so they are refused outright.
    if role == "position":
        pattern = _FRACTION
        advice = "this is an average position, but the fit needs the counts at each position"
    else:
        pattern = _GROUPED_DIGITS
        advice = "write counts as plain digits, with no thousands separator or decimals"
    refuse(cells, texts.str.fullmatch(pattern).to_numpy(bool)[codes], advice)
    if role == "clicks":
        texts = texts.map(lambda text: _TRUTH.get(text.lower(), text))
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    valid = np.isfinite(numbers) & (numbers >= 0) & (numbers == np.floor(numbers))
    return np.where(valid, numbers, np.nan)[codes], (texts == "").to_numpy()[codes]


def select_query(table: pd.DataFrame, name: str | None, query: Any) -> pd.DataFrame:
    """The rows of one query. Several are never pooled unasked: their click rates differ."""
    if query is None and name is None and find_column(table, "query") is None:
        return table
    values = column(table, "query", name or "query")
    codes, names = names_in(values)
    if query is None:
        if len(names) > 1:
            raise ValueError(
                f"the log holds {len(names):,} queries ({listing(names)}): choose one, "
                f"or remove the column {values.name!r} to pool them"
            )
        return table
    if (wanted := as_seen(str(query))) not in names:
        raise ValueError(f"query is {query!r}, but must be one of {listing(names)}")
    return table[codes == names.index(wanted)]


def _require_single_impressions(table: pd.DataFrame, rows: pd.DataFrame) -> None:
    """A log with no column of impressions must not be one of totals."""
    for header, cells in table.items():
        is_alike = _LIKE_IMPRESSIONS.fullmatch(as_seen(str(header)))
        if is_alike and (pd.to_numeric(texts_in(cells)[1], errors="coerce") > 1).any():
            raise ValueError(
                f"no column is called 'impressions', but {header!r} may count them: name the "
                "impressions column, or remove that one if each row is a single impression"
            )
    several = rows.clicks > 1
    if several.any() and (several.mean() > 0.5 or not rows.duplicated(["item", "position"]).any()):
        raise ValueError(
            "the clicks are totals, but no column is called 'impressions': "
            "name the impressions column"
        )


def _usable_rows(index: pd.Index, faults: dict[str, Any], blank: Any, drop: bool) -> np.ndarray:
    found = {cause: rows for cause, mask in faults.items() if len(rows := index[mask & ~blank])}
    if found and not drop:
        causes = [
            f"{cause} in row{'s' * (len(rows) > 1)} {listing(rows)}"
            for cause, rows in found.items()
        ]
        raise ValueError(f"{'; '.join(causes)}: correct the log, or ask to drop bad rows")
    return ~np.any(list(faults.values()), axis=0)


def _consecutive(present: np.ndarray) -> range:
    positions = range(min(int(present[0]), 1), int(present[-1]) + 1)
    if positions.stop - positions.start > len(present):
        missing = next(p for p, seen in zip(positions, present, strict=False) if p != seen)
        raise ValueError(
            f"nothing was shown at position {missing}: positions count from 0 or 1, with no gap"
        )
    return positions


def count_clicks(
    table: pd.DataFrame,
    *,
    item: str,
    position: str,
    clicks: str,
    impressions: str | None,
    min_impressions: float,
    drop_bad_rows: bool,
) -> Counts:
    """Check the rows, and total them by item and position."""
    codes, names = names_in(column(table, "item", item))
    places, no_place = _whole_numbers(column(table, "position", position), "position")
    hits, no_hits = _whole_numbers(column(table, "clicks", clicks), "clicks")
    blank = (codes < 0) & no_place & no_hits
    rows = pd.DataFrame({"item": codes, "position": places, "clicks": hits, "shows": 1.0})
    if impressions is None and find_column(table, "impressions") is None:
        _require_single_impressions(table, rows[~blank])
        rows["clicks"] = np.minimum(hits, 1)
    else:
        shown = column(table, "impressions", impressions or "impressions")
        rows["shows"], no_shows = _whole_numbers(shown, "impressions")
        blank &= no_shows

    not_a_count = "empty, negative or not a whole number"
    faults = {
        "no item": codes < 0,
        f"the position is {not_a_count}": np.isnan(places),
        f"clicks are {not_a_count}": np.isnan(hits),
        f"impressions are {not_a_count}": rows.shows.isna().to_numpy(),
        "more clicks than impressions": (rows.clicks > rows.shows).to_numpy(),
    }
    usable = _usable_rows(table.index, faults, blank, drop_bad_rows)
    totals = rows[usable & (rows.shows > 0)].groupby(["item", "position"], as_index=False).sum()
    if totals.empty:
        raise ValueError("the log has no usable row with an impression")
    kept = totals[totals.groupby("item").shows.transform("sum") >= min_impressions]
    if kept.empty:
        raise ValueError(f"no item has {min_impressions:,g} impressions: lower the minimum")

    positions = _consecutive(np.unique(totals.position))
    used, item_index = np.unique(kept["item"], return_inverse=True)
    return Counts(
        [names[code] for code in used],
        positions,
        item_index,
        kept.position.to_numpy(int) - positions.start,
        kept.clicks.to_numpy(),
        kept.shows.to_numpy(),
        dropped_rows=int((~usable & ~blank).sum()),
        dropped_items=len(names) - len(used),
        repeated_clicks=int((hits > rows.clicks)[usable].sum()),
    )
