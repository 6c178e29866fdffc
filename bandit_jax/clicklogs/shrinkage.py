"""Click rates drawn towards a Beta prior that is fitted to the items (empirical Bayes)."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln, digamma

from bandit_jax.clicklogs.counts import Counts

_LOG_SHAPES = (-10.0, 25.0)
# A few items that nearly everyone clicks give a prior so wide that one lucky click would lead.
_LEAST_IMPRESSIONS = 10.0


def effective_counts(
    counts: Counts, theta: np.ndarray, kappa: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's clicks, and the impressions at the best position that would give the same θ."""
    clicks = np.bincount(counts.item, counts.clicks)
    examined = np.bincount(counts.item, counts.impressions * kappa[counts.position])
    return clicks, np.divide(clicks, theta, out=examined, where=clicks > 0)


def fit_prior(clicks: np.ndarray, impressions: np.ndarray) -> tuple[float, float]:
    """The shapes (a, b) that make these counts most likely, under a weak penalty.

    With few clicks the likelihood alone can favour a prior of no width, which would make all
    items equal. The penalty keeps ab / (a + b), roughly the prior's worth in clicks, finite.
    """
    misses = impressions - clicks

    def objective(log_shapes: np.ndarray) -> tuple[float, np.ndarray]:
        a, b = shapes = np.exp(log_shapes)
        likelihood = (betaln(a + clicks, b + misses) - betaln(a, b)).sum()
        both = (digamma(a + b + impressions) - digamma(a + b)).sum()
        own = np.array([(digamma(x + n) - digamma(x)).sum() for x, n in ((a, clicks), (b, misses))])
        worth, share = a * b / (a + b), shapes / (a + b)
        penalty = 1.5 * np.log1p(worth) - np.log(worth) - np.log(share).sum()
        slope = (1.5 * worth / (1 + worth) - 1) * (1 - share) - (1 - 2 * share)
        return penalty - likelihood, slope - shapes * (own - both)

    pooled = (clicks.sum() + 1) / (impressions.sum() + 2)
    start = np.log([1 / (1 - pooled), 1 / pooled])
    options = {"ftol": 0, "gtol": 1e-8}
    found = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=[_LOG_SHAPES] * 2, options=options
    )
    shapes = np.exp(found.x)
    a, b = shapes * max(1, _LEAST_IMPRESSIONS / shapes.sum())
    return float(a), float(b)
