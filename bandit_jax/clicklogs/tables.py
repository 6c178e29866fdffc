"""CSV files as tables of text, and the columns and names in them."""

import difflib
import os
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

_LISTED = 8
# Padding, soft hyphens, zero-width spaces and marks of direction, which exports leave in text.
_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def listing(values: Sequence[Any] | pd.Index) -> str:
    """The first few `values`, for a message."""
    shown = ", ".join(map(str, values[:_LISTED]))
    return shown if len(values) <= _LISTED else f"{shown} and {len(values) - _LISTED:,} more"


def as_seen(text: str) -> str:
    """One spelling for all the texts that look the same on a screen."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def read_table(path: str | os.PathLike[str], separator: str, encoding: str) -> pd.DataFrame:
    """Every cell stays text, and rows are numbered as in a spreadsheet."""
    if len(separator) != 1:
        raise ValueError(f"separator is {separator!r}, but must be one character")
    try:
        # With no header, a row with too many fields is an error and not an index.
        rows = pd.read_csv(
            path,
            sep=separator,
            encoding=encoding,
            header=None,
            dtype=str,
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
    if len(rows.columns) == 1 and (mark := re.search(r"[;,\t|]", rows.columns[0])):
        raise ValueError(f"{path} has only one column: set the separator to {mark[0]!r}")
    return rows.iloc[1:]


def _plain(header: Any) -> str:
    return re.sub(r"(?<=ss)es$|(?<!s)s$", "", as_seen(str(header)).casefold())


def find_column(table: pd.DataFrame, name: str) -> int | None:
    """The place of the column `name`, in any letter case, singular or plural."""
    headers = list(table.columns)
    found = [i for i, header in enumerate(headers) if header == name]
    found = found or [i for i, header in enumerate(headers) if _plain(header) == _plain(name)]
    if len(found) > 1:
        raise ValueError(f"{len(found)} columns are called {name!r}: keep one")
    return found[0] if found else None


def column(table: pd.DataFrame, role: str, name: str) -> pd.Series:
    """The column `name`, or an error that suggests the nearest name."""
    if (place := find_column(table, name)) is not None:
        return table.iloc[:, place]
    headers = {_plain(header): header for header in table.columns}
    containing = [header for header in headers if _plain(name) in header]
    nearest = difflib.get_close_matches(
        _plain(name), containing or list(headers), n=1, cutoff=0 if containing else 0.6
    )
    if nearest:
        fix = f"if you mean {headers[nearest[0]]!r}, name it as the {role} column"
        raise ValueError(f"there is no column {name!r}: {fix}")
    raise ValueError(
        f"there is no column {name!r} among {listing(list(map(repr, table.columns)))}: "
        f"name the {role} column, or remove any rows above the header"
    )


def names_in(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index among the sorted names, or -1 if it has none."""
    codes, values = pd.factorize(cells)
    tidy = [(as_seen(value) or None) if isinstance(value, str) else value for value in values]
    ranks, ordered = pd.factorize(pd.Series(tidy, dtype=object), sort=True)
    # One empty cell turns a column of whole numbers into floats.
    texts = [str(int(x) if isinstance(x, float) and x.is_integer() else x) for x in ordered]
    merged, names = pd.factorize(pd.Series(texts, dtype=object))
    return np.append(merged, -1)[np.append(ranks, -1)[codes]], list(names)


def texts_in(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's index among the distinct texts, so that each is parsed only once."""
    codes, values = pd.factorize(cells)
    return codes, pd.Series([*(as_seen(str(value)) for value in values.tolist()), ""], dtype=object)


def refuse(cells: pd.Series, wrong: np.ndarray, advice: str) -> None:
    """Name the first of the `wrong` cells, if there is one."""
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(
            f"row {cells.index[row]} has {str(cells.iloc[row])!r} under {cells.name!r}: {advice}"
        )


def differing_in_case(names: Sequence[str]) -> list[str]:
    """Names that may be one name typed in two ways."""
    folded = pd.Series(names, dtype=object).str.casefold()
    return [names[i] for i in folded[folded.duplicated(keep=False)].sort_values().index]
