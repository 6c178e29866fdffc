"""Integrals against a prior's density, which may blow up at an end or have one narrow peak."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bandit_jax._support.checks import array_library

_MOST_STRAY_MASS = 0.03  # a density with jumps is integrated to about a tenth of this


class _Nodes(NamedTuple):
    """Tanh-sinh points on (0, 1), which crowd towards both ends, and their weights."""

    x: np.ndarray
    weight: np.ndarray


@functools.cache
def _nodes(is_float64: bool) -> _Nodes:
    step, smallest, epsilon = (1 / 128, 1e-200, 1e-15) if is_float64 else (1 / 32, 1e-15, 5e-7)
    t = np.arange(-6, 4, step)
    odds = np.exp(np.pi * np.sinh(t))
    x = odds / (1 + odds)
    usable = (x > smallest) & (x < 1 - epsilon)
    return _Nodes(x[usable], (step * np.pi * np.cosh(t) * x / (1 + odds))[usable])


def _panel(prior: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Means from `low` to `high` along a new last axis, and the mass that each stands for."""
    xp = array_library(prior, low, high)
    x, weight = _nodes(xp is np)
    low, high = xp.asarray(low)[..., None], xp.asarray(high)[..., None]
    is_finite = high < math.inf
    width = xp.where(is_finite, high - low, 1.0)
    means = low + width * xp.where(is_finite, x, x / (1 - x))
    inside = means < prior.high  # rounding can reach the end, where the density may be infinite
    means = xp.where(inside, means, means[..., :1])
    weights = width * xp.where(is_finite, weight, weight / (1 - x) ** 2)
    return means, xp.where(inside, prior.density(means) * weights, 0)


def _peak(prior: Any) -> Any:
    """Near the heaviest point, but clear of the upper end."""
    means, masses = _panel(prior, 0.0, prior.high)
    return array_library(means).minimum(means[masses.argmax()], 0.999 * prior.high)


def masses_below(prior: Any, upper: Any) -> tuple[Any, Any]:
    """Means in (0, `upper`) along a new last axis, and the prior mass that each stands for.

    The range is cut at the density's peak, so that points crowd there too.
    """
    xp = array_library(prior, upper)
    cut = xp.minimum(_peak(prior), upper)
    left, right = _panel(prior, 0 * cut, cut), _panel(prior, cut, upper)
    # Short of the first point the density is a power, so the masses go on as a geometric series.
    x, weight = _nodes(xp is np)
    decay = prior.beta * weight[0] / x[0]
    nearest = left[0][..., :1], left[1][..., :1] * xp.exp(-decay / 2) / decay
    means, masses = (xp.concatenate(parts, -1) for parts in zip(nearest, left, right, strict=True))
    return means, masses


def average(prior: Any, function: Callable[[Any], Any]) -> Any:
    """The prior's average of `function`. If the masses do not sum to 1, an error or NaN."""
    means, masses = masses_below(prior, prior.high)
    xp, values, found = array_library(means), function(means), masses.sum()
    # Where the density blows up at the upper end, some mass lies too near it to be resolved.
    last = means.argmax()
    blows_up = (prior.high < math.inf) & (masses[last] > 1e-9)
    unresolved = xp.where(blows_up, xp.maximum(1 - found, 0), 0)
    is_whole = abs(found + unresolved - 1) < _MOST_STRAY_MASS
    if xp is np and not is_whole:
        raise ValueError(
            f"{type(prior).__name__}'s density integrates to {found:.3g} from 0 to {prior.high:g}, "
            "but must integrate to 1: normalise it, correct `high`, or widen a very narrow peak"
        )
    total = (values * masses).sum() + unresolved * values[last]
    return xp.where(is_whole, total / (found + unresolved), math.nan)
