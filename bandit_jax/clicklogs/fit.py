"""The position-based model of a click log, as an environment to simulate."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from bandit_jax._support.checks import NON_NEGATIVE
from bandit_jax.clicklogs.counts import count_clicks, select_query
from bandit_jax.clicklogs.likelihood import maximum_likelihood, standard_errors
from bandit_jax.clicklogs.shrinkage import effective_counts, fit_prior
from bandit_jax.clicklogs.tables import differing_in_case, listing
from bandit_jax.multiplay.environments import PositionBased

_ITEMS_SHOWN = 10
_AT_ONE = 1 - 1e-6


@dataclasses.dataclass(frozen=True, eq=False)
class ClickFit:
    """A position-based model fitted to a click log. Printing it gives a report.

    Attributes:
        env: The model, ready to simulate, with the items' names.
        stderr: The standard error of each of `means`.
        plain_means: Each item's maximum-likelihood click rate, with no shrinking.
        plain_stderr: The standard error of each of `plain_means`, or NaN for a rate of 0 or 1.
        prior: The shapes (a, b) of the Beta prior that was fitted to the items.
        clicks: Each item's clicks, over all positions.
        impressions: Each item's impressions, over all positions.
        positions: The positions, as the log numbers them.
        examination_stderr: The standard error of each examination rate, or NaN for a rate of 0.
        deviance: How far the counts are from the plain estimates. If the model is right and the
            counts are large, it is close to `degrees_of_freedom`.
        degrees_of_freedom: The pairs of an item and a position, less the rates fitted to them.
        dropped_rows: How many bad rows were left out.
        dropped_items: How many items were left out, for having too few impressions or none.
        repeated_clicks: How many single impressions had several clicks, which counted as one.
    """

    env: PositionBased
    stderr: np.ndarray
    plain_means: np.ndarray
    plain_stderr: np.ndarray
    prior: tuple[float, float]
    clicks: np.ndarray
    impressions: np.ndarray
    positions: range
    examination_stderr: np.ndarray
    deviance: float
    degrees_of_freedom: int
    dropped_rows: int
    dropped_items: int
    repeated_clicks: int

    @property
    def names(self) -> tuple[str, ...]:
        """The items, sorted."""
        return self.env.names or ()

    @property
    def means(self) -> np.ndarray:
        """Each item's click rate in `env`, at the most examined position."""
        return np.asarray(self.env.means)

    @property
    def examination(self) -> np.ndarray:
        """Each position's κ. The largest is 1."""
        return np.asarray(self.env.examination)

    @property
    def at_one(self) -> tuple[str, ...]:
        """The items whose plain estimate is 1."""
        return tuple(self.names[i] for i in np.flatnonzero(self.plain_means > _AT_ONE))

    @property
    def items(self) -> pd.DataFrame:
        """A row for each item, with its counts, its rates and their standard errors."""
        columns = {
            "clicks": self.clicks,
            "impressions": self.impressions,
            "mean": self.means,
            "stderr": self.stderr,
            "plain_mean": self.plain_means,
            "plain_stderr": self.plain_stderr,
        }
        return pd.DataFrame(columns, index=pd.Index(self.names, name="item"))

    def __repr__(self) -> str:
        rates = zip(self.examination, self.examination_stderr, strict=True)
        examination = [f"{k:.3g} ± {error:.2g}" if error > 0 else f"{k:.3g}" for k, error in rates]
        (a, b), leaders = self.prior, self.items.nlargest(_ITEMS_SHOWN, "mean")
        lines = [
            f"Position-based fit: {len(self.names):,} items, {len(self.positions)} positions, "
            f"{self.clicks.sum():,} clicks in {self.impressions.sum():,} impressions",
            f"examination: {', '.join(examination)}",
            f"prior of the click rates: mean {a / (a + b):.3g}, worth {a + b:,.1f} impressions",
            f"deviance: {self.deviance:,.1f} on {self.degrees_of_freedom:,} degrees of freedom",
        ]
        notes = {
            "bad rows dropped": self.dropped_rows,
            "items left out, with too few impressions": self.dropped_items,
            "rows with several clicks, counted as one": self.repeated_clicks,
            "separate items that differ only in case": listing(differing_in_case(self.names)),
        }
        lines += [f"{what}: {which}" for what, which in notes.items() if which]
        lines.append(leaders.reset_index().to_string(index=False, float_format="{:.3g}".format))
        if rest := len(self.names) - len(leaders):
            lines.append(f"and {rest:,} items with lower rates")
        return "\n".join(lines)


def fit_position_based(
    table: pd.DataFrame,
    *,
    item: str = "item",
    position: str = "position",
    clicks: str = "clicks",
    impressions: str | None = None,
    query: Any = None,
    query_column: str | None = None,
    min_impressions: float = 0,
    drop_bad_rows: bool = False,
    shrink: bool = True,
) -> ClickFit:
    """Fit P(click) = κ[position] θ[item] to a click log, with the largest κ at 1.

    Each θ is shrunk towards a prior fitted to all the items, so that an item which was shown twice
    and clicked once does not lead the slate. With large counts, θ is the maximum-likelihood rate.

    Args:
        table: The log, from `read_clicks` or anywhere else.
        item: The name of the column of items. Names of columns match in any letter case.
        position: The name of the column of positions, which count from 0 or 1.
        clicks: The name of the column of clicks, which holds counts, or true and false.
        impressions: The name of the column of impressions, if it is not "impressions". With no
            such column, each row is one impression.
        query: Fit only this query's rows. A log with several queries needs it.
        query_column: The name of the column of queries, if it is not "query".
        min_impressions: Leave out the items that were shown less often, over all positions.
        drop_bad_rows: Leave out and count the rows that make no sense, rather than raise an error.
        shrink: If false, the environment has the plain maximum-likelihood rates.

    >>> log = pd.DataFrame({"item": list("aabc"), "position": [1, 2, 1, 1],
    ...                     "clicks": [3000, 1500, 2000, 1], "impressions": [10**4] * 3 + [2]})
    >>> fit = fit_position_based(log)
    >>> fit.plain_means.round(2).tolist(), fit.examination.round(2).tolist()
    ([0.3, 0.2, 0.5], [1.0, 0.5])
    >>> fit.means.round(2).tolist()
    [0.3, 0.2, 0.27]
    """
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"table is a {type(table).__name__}, but must be a DataFrame: read_clicks reads a file"
        )
    NON_NEGATIVE.check("min_impressions", min_impressions)
    counts = count_clicks(
        select_query(table, query_column, query),
        item=item,
        position=position,
        clicks=clicks,
        impressions=impressions,
        min_impressions=min_impressions,
        drop_bad_rows=drop_bad_rows,
    )
    plain, kappa, deviance, degrees_of_freedom = maximum_likelihood(counts)
    plain_stderr, kappa_stderr = standard_errors(counts, plain, kappa)
    plain_stderr[plain > _AT_ONE] = np.nan
    hits, shows = effective_counts(counts, plain, kappa)
    a, b = fit_prior(hits, shows)
    means, stderr = plain, plain_stderr
    if shrink:
        means = (a + hits) / (a + b + shows)
        stderr = standard_errors(counts, means, kappa, a + b + 1)[0]
    return ClickFit(
        env=PositionBased(means, kappa, names=counts.items),
        stderr=stderr,
        plain_means=plain,
        plain_stderr=plain_stderr,
        prior=(a, b),
        clicks=hits.astype(np.int64),
        impressions=np.bincount(counts.item, counts.impressions).astype(np.int64),
        positions=counts.positions,
        examination_stderr=kappa_stderr,
        deviance=deviance,
        degrees_of_freedom=degrees_of_freedom,
        dropped_rows=counts.dropped_rows,
        dropped_items=counts.dropped_items,
        repeated_clicks=counts.repeated_clicks,
    )
