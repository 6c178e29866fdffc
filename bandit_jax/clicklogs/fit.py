"""The maximum-likelihood position-based model of a click log."""

import dataclasses
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import rel_entr

from bandit_jax._support.checks import NON_NEGATIVE
from bandit_jax.clicklogs.counts import Counts, count_clicks, listing, select_query
from bandit_jax.multiplay.environments import PositionBased

_NEWTON_STEPS = 100
_LOWEST_LOG_RATE = -40.0


@dataclasses.dataclass(frozen=True)
class ClickFit:
    """A fitted model. `positions` are as the log numbers them, and `at_one` names items.

    If the model is right and counts are large, `deviance` is close to `degrees_of_freedom`.
    """

    env: PositionBased
    positions: range
    deviance: float
    degrees_of_freedom: int
    at_one: tuple[str, ...]
    dropped_rows: int
    dropped_items: int

    @property
    def names(self) -> tuple[str, ...]:
        """The items, sorted."""
        return self.env.names or ()

    @property
    def means(self) -> np.ndarray:
        """Each item's click rate at the most examined position."""
        return np.asarray(self.env.means)

    @property
    def examination(self) -> np.ndarray:
        """Each position's κ. The largest is 1."""
        return np.asarray(self.env.examination)

    def _caution(self) -> str:
        return (
            f"the click rate is fitted at 1 for {listing(self.at_one)}: "
            "if that comes from few impressions, raise the minimum of impressions"
        )

    def __repr__(self) -> str:
        lines = [
            f"Position-based fit: {len(self.names):,} items, {len(self.positions)} positions",
            f"examination: {', '.join(f'{rate:.3g}' for rate in self.examination)}",
            f"deviance: {self.deviance:,.1f} on {self.degrees_of_freedom:,} degrees of freedom",
        ]
        lines += [f"bad rows dropped: {self.dropped_rows:,}"] * bool(self.dropped_rows)
        lines += [f"rare items left out: {self.dropped_items:,}"] * bool(self.dropped_items)
        return "\n".join(lines + [self._caution()] * bool(self.at_one))


def _informative(counts: Counts) -> np.ndarray:
    """The entries left once items and positions with no click get the rate 0.

    Only an item shown at two positions compares them, so such items must link all positions.
    """
    if not counts.clicks.any():
        raise ValueError("the log has no click, so it says nothing about the positions")
    item, position, slots = counts.item, counts.position, len(counts.positions)
    liked = np.bincount(item, counts.clicks)[item] > 0
    seen = np.bincount(position, counts.clicks, slots) > 0
    links = liked & seen[position]
    nodes = slots + len(counts.items)
    graph = coo_array(
        (np.ones(links.sum()), (position[links], slots + item[links])), (nodes, nodes)
    )
    group = connected_components(graph, directed=False)[1][:slots]
    ignored = ~seen & (np.bincount(position, liked, slots) > 0)
    linked = (group == np.bincount(group[seen]).argmax()) | ignored
    if not linked.all():
        apart, rest = (np.array(counts.positions)[side].tolist() for side in (~linked, linked))
        raise ValueError(
            f"the data cannot link positions {apart} to positions {rest}: "
            "no clicked item was shown in both groups, so their examination rates are unknown"
        )
    return links


def _deviance(clicks: np.ndarray, shows: np.ndarray, rate: np.ndarray) -> float:
    terms = rel_entr(clicks, shows * rate) + rel_entr(shows - clicks, shows * (1 - rate))
    return 2 * float(terms.sum())


def _maximise(
    item: np.ndarray, position: np.ndarray, clicks: np.ndarray, shows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """θ and κ, where every item and position has a click.

    The likelihood is concave in their logarithms. Each θ is solved for exactly, which leaves a
    search over the few κ.
    """
    misses = shows - clicks
    item_clicks = np.bincount(item, clicks)
    # At the best θ, no entry's misses × odds exceeds its item's clicks.
    highest_rate = item_clicks[item] / (item_clicks[item] + misses)
    scale = np.sqrt(np.bincount(position, clicks))

    def odds(rate: np.ndarray) -> np.ndarray:
        return np.divide(rate, 1 - rate, out=np.zeros_like(rate), where=misses > 0)

    def best_means(kappa: np.ndarray) -> np.ndarray:
        theta = np.ones(len(item_clicks))
        np.minimum.at(theta, item, highest_rate / kappa[position])
        # The score is concave and decreasing, so Newton's method from above never overshoots.
        for _ in range(_NEWTON_STEPS):
            ratio = odds(theta[item] * kappa[position])
            excess = np.bincount(item, misses * ratio) - item_clicks
            slope = np.bincount(item, misses * ratio * (1 + ratio))
            step = np.divide(excess, slope, out=np.zeros_like(slope), where=excess > 0)
            theta *= np.exp(-step)
            if step.max() < 1e-13:
                break
        return theta

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        kappa = np.exp(scaled / scale)
        rate = best_means(kappa)[item] * kappa[position]
        gradient = np.bincount(position, misses * odds(rate) - clicks) / scale
        return _deviance(clicks, shows, rate) / 2, gradient

    start = np.log(scale**2 / np.bincount(position, shows))
    found = minimize(
        objective,
        (start - start.max()) * scale,
        jac=True,
        method="L-BFGS-B",
        bounds=[(_LOWEST_LOG_RATE * each, 0) for each in scale],
        options={"ftol": 1e-15, "gtol": 1e-7, "maxcor": 30},
    )
    if found.status == 1:
        raise ValueError(f"the fit did not converge: {found.message}")
    kappa = np.exp(found.x / scale - np.max(found.x / scale))
    return best_means(kappa), kappa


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
) -> ClickFit:
    """Fit P(click) = κ[position] θ[item] by maximum likelihood, with the largest κ at 1.

    `item`, `position`, `clicks` and `impressions` name columns, in any letter case. Without a
    column of impressions, each row is one. `query` selects rows by `query_column` ("query").
    Items shown fewer than `min_impressions` times are left out. A θ fitted at 1 gives a warning.

    >>> log = pd.DataFrame({"item": list("aabb"), "position": [1, 2, 1, 2],
    ...                     "clicks": [40, 20, 10, 5], "impressions": 100})
    >>> fit = fit_position_based(log)
    >>> fit.means.round(3).tolist(), fit.examination.round(3).tolist()
    ([0.4, 0.1], [1.0, 0.5])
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
    used = _informative(counts)
    theta, kappa = np.zeros(len(counts.items)), np.zeros(len(counts.positions))
    if len(theta) < len(kappa):
        raise ValueError(f"the log's {len(theta)} items cannot fill its {len(kappa)} positions")
    (items, row_item), (slots, row_slot) = (
        np.unique(index[used], return_inverse=True) for index in (counts.item, counts.position)
    )
    hits, shows = counts.clicks[used], counts.impressions[used]
    theta[items], kappa[slots] = _maximise(row_item, row_slot, hits, shows)
    fit = ClickFit(
        PositionBased(theta, kappa, names=counts.items),
        counts.positions,
        max(_deviance(hits, shows, theta[items][row_item] * kappa[slots][row_slot]), 0.0),
        len(hits) - (len(items) + len(slots) - 1),
        tuple(counts.items[i] for i in np.flatnonzero(theta > 1 - 1e-6)),
        counts.dropped_rows,
        counts.dropped_items,
    )
    if fit.at_one:
        warnings.warn(fit._caution(), stacklevel=2)
    return fit
