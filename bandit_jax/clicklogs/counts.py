"""From a click log to checked counts by item and position."""

import os
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_LISTED = 8
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([.,'\s]\d{3})+")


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


def listing(values: Any) -> str:
    """The first few `values`, for a message."""
    shown = ", ".join(map(str, values[:_LISTED]))
    return shown if len(values) <= _LISTED else f"{shown} and {len(values) - _LISTED:,} more"


def read_clicks(
    path: str | os.PathLike[str], *, separator: str = ",", encoding: str = "utf-8"
) -> pd.DataFrame:
    """A CSV click log as a table for `fit_position_based`.

    Every cell stays text, so "007" and "NA" are names. Rows are numbered as in a spreadsheet.
    """
    if len(separator) != 1:
        raise ValueError(f"separator is {separator!r}, but must be one character")
    try:
        # With no header, a row with too many fields is an error and not an index.
        rows = pd.read_csv(
            path,
            sep=separator,
            encoding=encoding,
            header=None,
            dtype="category",
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text: save it as UTF-8 CSV, or give its encoding"
        ) from None
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise ValueError(
            f"{path} must have column names in its first line, and {separator!r} as its separator: "
            f"{str(error).strip()}"
        ) from None
    rows.columns, rows.index = rows.iloc[0].tolist(), rows.index + 1
    return rows.iloc[1:]


def _column(table: pd.DataFrame, role: str, name: str, required: bool = True) -> Any:
    def plain(header: Any) -> str:
        return str(header).strip().casefold().removesuffix("s")

    headers = list(table.columns)
    found = [i for i, header in enumerate(headers) if header == name]
    found = found or [i for i, header in enumerate(headers) if plain(header) == plain(name)]
    if len(found) > 1:
        raise ValueError(f"{len(found)} of the columns {headers} are called {name!r}: keep one")
    if found or not required:
        return table.iloc[:, found[0]] if found else None
    fix = f"name the {role} column, or remove any rows above the header"
    if len(headers) == 1 and (mark := re.search(r"[;,\t|]", str(headers[0]))):
        fix = f"set the separator to {mark[0]!r}"
    raise ValueError(f"there is no column {name!r} among {headers}: {fix}")


def _names(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index among the sorted names, or -1 if it has none."""
    codes, values = pd.factorize(column)
    stripped = [(value.strip() or None) if isinstance(value, str) else value for value in values]
    ranks, ordered = pd.factorize(pd.Series(stripped, dtype=object), sort=True)
    # One empty cell turns a column of whole numbers into floats.
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in ordered)
    return np.append(ranks, -1)[codes], list(map(str, whole))


def _numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The values, with NaN for all but whole numbers from 0, and which cells are empty."""
    codes, values = pd.factorize(column)
    texts = pd.Series(values.tolist(), dtype=object)
    for code, text in enumerate(texts):
        if isinstance(text, str) and _GROUPED_DIGITS.fullmatch(text.strip()):
            raise ValueError(
                f"row {column.index[np.argmax(codes == code)]} has {text!r} under {column.name!r}: "
                "write counts as plain digits, with no thousands separator or decimals"
            )
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    valid = np.isfinite(numbers) & (numbers >= 0) & (numbers == np.floor(numbers))
    empty = [not str(text).strip() for text in texts]
    return np.append(np.where(valid, numbers, np.nan), np.nan)[codes], np.array([*empty, True])[
        codes
    ]


def select_query(table: pd.DataFrame, column: str | None, query: Any) -> pd.DataFrame:
    """The rows of one query. Several are never pooled unasked: their click rates differ."""
    required = query is not None or column is not None
    values = _column(table, "query", column or "query", required)
    if values is None:
        return table
    codes, names = _names(values)
    if query is None:
        if len(names) > 1:
            raise ValueError(
                f"the log holds {len(names):,} queries ({listing(names)}): choose one, "
                f"or remove the column {values.name!r} to pool them"
            )
        return table
    if str(query) not in names:
        raise ValueError(f"query is {query!r}, but must be one of {listing(names)}")
    return table[codes == names.index(str(query))]


def _usable_rows(index: pd.Index, faults: dict[str, Any], blank: Any, drop: bool) -> np.ndarray:
    found = {cause: rows for cause, mask in faults.items() if len(rows := index[mask & ~blank])}
    if found and not drop:
        causes = [
            f"{cause} in row{'s' * (len(rows) > 1)} {listing(rows)}"
            for cause, rows in found.items()
        ]
        raise ValueError(f"{'; '.join(causes)}: correct the log, or ask to drop bad rows")
    return ~np.any(list(faults.values()), axis=0)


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
    codes, names = _names(_column(table, "item", item))
    places, no_place = _numbers(_column(table, "position", position))
    hits, no_hits = _numbers(_column(table, "clicks", clicks))
    blank = (codes < 0) & no_place & no_hits
    shown = _column(table, "impressions", impressions or "impressions", impressions is not None)
    if shown is None:
        shows, excess = np.ones(len(table)), "several clicks, with no impressions column,"
        pairs = pd.DataFrame({"item": codes, "position": places})
        if (hits > 1).any() and not pairs[~blank].duplicated().any():
            raise ValueError(
                f"the clicks are totals, but none of {list(table.columns)} is called "
                "'impressions': name the impressions column"
            )
    else:
        (shows, no_shows), excess = _numbers(shown), "more clicks than impressions"
        blank &= no_shows

    not_a_count = "empty, negative or not a whole number"
    faults = {
        "no item": codes < 0,
        f"the position is {not_a_count}": np.isnan(places),
        f"clicks are {not_a_count}": np.isnan(hits),
        f"impressions are {not_a_count}": np.isnan(shows),
        excess: hits > shows,
    }
    usable = _usable_rows(table.index, faults, blank, drop_bad_rows)
    rows = pd.DataFrame({"item": codes, "position": places, "clicks": hits, "shows": shows})
    totals = rows[usable & (shows > 0)].groupby(["item", "position"], as_index=False).sum()
    if totals.empty:
        raise ValueError("the log has no usable row with an impression")
    kept = totals[totals.groupby("item").shows.transform("sum") >= min_impressions]
    if kept.empty:
        raise ValueError(f"no item has {min_impressions:,g} impressions: lower the minimum")

    present = np.unique(totals.position)
    positions = range(min(int(present[0]), 1), int(present[-1]) + 1)
    if len(positions) > len(present):
        missing = next(p for p, seen in zip(positions, present, strict=False) if p != seen)
        raise ValueError(
            f"nothing was shown at position {missing}: positions count from 0 or 1, with no gap"
        )
    used, item_index = np.unique(kept["item"], return_inverse=True)
    return Counts(
        [names[code] for code in used],
        positions,
        item_index,
        kept.position.to_numpy(int) - positions.start,
        kept.clicks.to_numpy(),
        kept.shows.to_numpy(),
        dropped_rows=int((~usable & ~blank).sum()),
        dropped_items=totals["item"].nunique() - len(used),
    )
