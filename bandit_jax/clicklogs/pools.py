"""From a table of observed losses to the arms of an `ArmPool`."""

import os
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bandit_jax.clicklogs.tables import (
    as_seen,
    column,
    differing_in_case,
    find_column,
    listing,
    names_in,
    read_table,
    refuse,
    texts_in,
)

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
_FEWEST_ROWS_IN_ORDER = 10  # fewer may be in order by chance
_IF_NOT_AN_ARM = "if this column is not an arm, name it as the arm column, or ignore it"


def _losses(cells: pd.Series, decimal: str, advice: str = "") -> np.ndarray:
    """The numbers in a column, with NaN for a missing observation."""
    codes, texts = texts_in(cells)
    swapped = texts.str.translate(str.maketrans(decimal + ".", "." + decimal))
    numbers = pd.to_numeric(swapped, errors="coerce").to_numpy(float)
    wrong = np.isnan(numbers) & ~texts.str.lower().isin(_MISSING).to_numpy()
    expected = f"a loss must be a plain number, with {decimal!r} as its decimal mark"
    refuse(cells, wrong[codes], f"{expected}; {advice}" if advice else expected)
    return numbers[codes]


def _ends_in_total(losses: np.ndarray) -> bool:
    return (losses[:-1] > 0).sum() > 1 and bool(
        np.isclose(np.nansum(losses[:-1]), losses[-1], 1e-3)
    )


def _long(arms: pd.Series, cells: pd.Series, decimal: str) -> dict[str, np.ndarray]:
    (codes, names), losses = names_in(arms), _losses(cells, decimal)
    refuse(cells, (codes < 0) & ~np.isnan(losses), "this loss has no arm")
    if (codes == codes[-1]).sum() == 1 and _ends_in_total(losses):
        raise ValueError(f"row {cells.index[-1]} is the total of the rows above it: remove it")
    if twins := differing_in_case(names):
        raise ValueError(
            f"the arms {listing(twins)} differ only in case: spell each arm in one way, or rename"
        )
    groups = pd.Series(losses).groupby(codes, sort=False)
    return {names[code]: group.to_numpy() for code, group in groups if code >= 0}


def _wide(table: pd.DataFrame, decimal: str) -> dict[str, np.ndarray]:
    names = [as_seen(header) for header in table.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"several columns are called {repeated[0]!r}: each arm needs its own name")
    columns = (_losses(cells, decimal, _IF_NOT_AN_ARM) for _, cells in table.items())
    return dict(zip(names, columns, strict=True))


def _require_arms(columns: dict[str, np.ndarray]) -> None:
    """Refuse a wide table if its header may be data, or a row or a column may not be losses."""
    or_else = "or say that the table is wide, to take it as it is"
    headers = pd.to_numeric(pd.Series(list(columns)).str.replace(",", "."), errors="coerce")
    if headers.notna().all() and not (headers.diff()[1:] == 1).all():
        raise ValueError(f"the first line holds numbers: add a line of names above it, {or_else}")
    if all(map(_ends_in_total, columns.values())):
        raise ValueError(f"the last row is the total of the rows above it: remove it, {or_else}")
    for name, losses in columns.items():
        steps, whole = np.diff(losses), (losses == np.floor(losses)).all()
        counts_rows = len(steps) > 1 and (steps == 1).all()
        rises = len(losses) >= _FEWEST_ROWS_IN_ORDER and (steps >= 0).all() and steps.sum() > 1
        names_arms = len(columns) == 2 and whole and len(set(losses)) <= len(losses) / 2
        if counts_rows or rises or names_arms:
            raise ValueError(
                f"the column {name!r} may number the rows or the arms: {_IF_NOT_AN_ARM}, {or_else}"
            )


def _trimmed(table: pd.DataFrame) -> pd.DataFrame:
    """Without empty rows and columns, and the unnamed columns where pandas and R put row labels."""
    named = np.array([not _UNNAMED.fullmatch(as_seen(header)) for header in table.columns])
    if not named.any():
        raise ValueError("the first line must name the columns")
    parsed = (texts_in(cells) for _, cells in table.items())
    filled = np.array([(texts != "").to_numpy()[codes] for codes, texts in parsed])
    if (stray := ~named & (named.cumsum() > 0) & filled.any(axis=1)).any():
        raise ValueError(
            f"column {stray.argmax() + 1} has no name in the first line: "
            "give it one, or remove any rows above the header"
        )
    return table.iloc[filled[named].any(axis=0), named]


def read_pool(
    path: str | os.PathLike[str],
    *,
    arm: str | None = None,
    loss: str | None = None,
    wide: bool = False,
    ignore: str | Sequence[str] = (),
    separator: str = ",",
    decimal: str = ".",
    encoding: str = "utf-8",
) -> dict[str, np.ndarray]:
    """Read each arm's observed losses from a CSV file, as a dict for `ArmPool`.

    A *long* table has a row for each observation, with a column of arms and a column of losses.
    A *wide* table has a column for each arm. A table is long if it has a column of arms. Empty
    cells and those such as "NA" are missing observations.

    Args:
        path: The file. Its first line names the columns.
        arm: The name of a long table's column of arms, if it is not "arm".
        loss: The name of its column of losses, if that is neither "loss" nor the only other one.
        wide: Take every column as an arm, even one that looks like row numbers or labels.
        ignore: The names of columns that are not arms, such as a time.
        separator: The character between fields.
        decimal: The decimal mark, "." or ",".
        encoding: The file's text encoding.
    """
    if decimal not in (".", ","):
        raise ValueError(f"decimal is {decimal!r}, but must be '.' or ','")
    if wide and (arm or loss):
        raise ValueError("a wide table has no column of arms or of losses: do not name them")
    table = _trimmed(read_table(path, separator, encoding))
    for name in [ignore] if isinstance(ignore, str) else ignore:
        table = table.drop(columns=column(table, "ignored", name).name)
    if table.empty:
        raise ValueError(f"{path} holds no losses")
    has_roles = any(find_column(table, role) is not None for role in ("arm", "loss"))
    if arm or loss or (has_roles and not wide):
        arms = column(table, "arm", arm or "arm")
        others = table.columns.drop(arms.name)
        loss = loss or (others[0] if len(others) == 1 else "loss")
        pool = _long(arms, column(table, "loss", loss), decimal)
    else:
        pool = _wide(table, decimal)
        if not wide:
            _require_arms(pool)
    return {name: losses[~np.isnan(losses)] for name, losses in pool.items()}
