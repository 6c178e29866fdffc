"""The maximum-likelihood position-based model of some counts, and its precision."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import rel_entr

from bandit_jax.clicklogs.counts import Counts

_NEWTON_STEPS = 100
_LOWEST_LOG_RATE = -40.0
_HIGHEST_RATE = 1 - 1e-9  # at 1 the information is infinite


class Estimate(NamedTuple):
    means: np.ndarray
    examination: np.ndarray
    deviance: float
    degrees_of_freedom: int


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


def maximum_likelihood(counts: Counts) -> Estimate:
    used = _informative(counts)
    theta, kappa = np.zeros(len(counts.items)), np.zeros(len(counts.positions))
    if len(theta) < len(kappa):
        raise ValueError(f"the log's {len(theta)} items cannot fill its {len(kappa)} positions")
    item, position = counts.item[used], counts.position[used]
    items, row_item = np.unique(item, return_inverse=True)
    slots, row_slot = np.unique(position, return_inverse=True)
    hits, shows = counts.clicks[used], counts.impressions[used]
    theta[items], kappa[slots] = _maximise(row_item, row_slot, hits, shows)
    deviance = max(_deviance(hits, shows, theta[item] * kappa[position]), 0.0)
    return Estimate(theta, kappa, deviance, len(hits) - (len(items) + len(slots) - 1))


def standard_errors(
    counts: Counts, theta: np.ndarray, kappa: np.ndarray, prior_impressions: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Of θ and κ, from the joint Fisher information of their logarithms. A rate of 0 gets NaN.

    The largest κ is 1 by definition, and a prior counts as impressions at that position.
    """

    def information(shows: np.ndarray | float, rate: np.ndarray) -> np.ndarray:
        return shows * rate / (1 - np.minimum(rate, _HIGHEST_RATE))

    item, position = counts.item, counts.position
    weight = information(counts.impressions, theta[item] * kappa[position])
    own = np.bincount(item, weight) + information(prior_impressions, theta)
    own = np.where(own > 0, own, np.inf)
    free = np.flatnonzero((kappa > 0) & (np.arange(len(kappa)) != kappa.argmax()))
    shared = coo_array((weight, (item, position))).tocsc()[:, free]
    leaning = shared.multiply(1 / own[:, None]).tocsr()  # how far each ln θ follows each ln κ
    covariance = np.linalg.inv(np.diag(shared.sum(axis=0)) - (shared.T @ leaning).toarray())
    theta_variance = 1 / own + leaning.multiply(leaning @ covariance).sum(axis=1)
    kappa_variance = np.zeros(len(kappa))
    kappa_variance[free] = covariance.diagonal()
    return (
        np.where(theta > 0, theta * np.sqrt(theta_variance), np.nan),
        np.where(kappa > 0, kappa * np.sqrt(kappa_variance), np.nan),
    )
