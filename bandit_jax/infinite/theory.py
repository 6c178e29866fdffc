"""The quantities of Chan and Hu's analysis, as differentiable functions of a prior and losses."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bandit_jax._support.checks import (
    NON_NEGATIVE,
    POSITIVE,
    Range,
    array_library,
    is_traced,
    real_array,
)
from bandit_jax._support.overrides import holds
from bandit_jax._xla.tracing import eager_float64
from bandit_jax.infinite.declarations import check_losses, check_prior
from bandit_jax.infinite.losses import Losses
from bandit_jax.infinite.priors import Prior
from bandit_jax.infinite.quadrature import average, masses_below

_NEWTON_STEPS = 12


def in_float64(function: Callable[..., Any]) -> Callable[..., Any]:
    """Unless an argument is traced, even a user's density in `jax.numpy` runs in float64."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_traced(args, kwargs):
            return function(*args, **kwargs)
        with eager_float64():
            return np.asarray(function(*args, **kwargs), np.float64)[()]

    return wrapper


def log_alpha(prior: Any) -> Any:
    """ln α. A narrow prior's α itself can overflow."""
    if holds(prior, "log_alpha", "alpha"):
        return prior.log_alpha
    return array_library(prior).log(prior.alpha)


@in_float64
def prior_mean(prior: Prior) -> Any:
    return average(prior, lambda mean: mean)


def _below(prior: Prior, zeta: Any) -> tuple[Any, Any]:
    """p(ζ) and v(ζ)."""
    NON_NEGATIVE.check("zeta", zeta)
    xp, zeta = array_library(prior, zeta), real_array("zeta", zeta)
    inside = (zeta > 0) & (zeta < prior.high)
    means, masses = masses_below(prior, xp.where(inside, zeta, xp.minimum(prior.high, 1.0) / 2))
    p, v = masses.sum(-1), ((zeta[..., None] - means) * masses).sum(-1)
    beyond = xp.maximum(zeta - prior_mean(prior), 0.0)
    return xp.where(inside, p, (zeta > 0) * 1.0), xp.where(inside, v, beyond)


@in_float64
def p(prior: Prior, zeta: Any) -> Any:
    """p(ζ) = P(μ ≤ ζ).

    Args:
        prior: The distribution of the arms' means.
        zeta: The target ζ, or an array of targets.
    """
    return _below(prior, zeta)[0]


@in_float64
def v(prior: Prior, zeta: Any) -> Any:
    """v(ζ) = E(ζ - μ)⁺.

    Args:
        prior: The distribution of the arms' means.
        zeta: The target ζ, or an array of targets.
    """
    return _below(prior, zeta)[1]


@in_float64
def exploration_cost(prior: Prior, losses: Losses) -> Any:
    """λ = E_g E(X | X > 0), the expected loss of playing a new arm to its first positive loss.

    Args:
        prior: The distribution of the arms' means.
        losses: The family of losses.

    >>> from bandit_jax import losses, priors
    >>> round(float(exploration_cost(priors.Uniform(), losses.Poisson())), 6)
    1.277505
    """
    check_losses(losses)
    return average(prior, losses.positive_mean)


@in_float64
def threshold_regret(prior: Prior, losses: Losses, horizon: Any, zeta: Any) -> Any:
    """r_n(ζ) = λ / p(ζ) + n E(μ | μ ≤ ζ), the regret of taking the first arm with μ ≤ ζ.

    Args:
        prior: The distribution of the arms' means.
        losses: The family of losses.
        horizon: The number of rounds, n.
        zeta: The target ζ, or an array of targets.
    """
    POSITIVE.check("zeta", zeta)
    chance, gain = _below(prior, zeta)
    return exploration_cost(prior, losses) / chance + horizon * (zeta - gain / chance)


@in_float64
def infinite_constant(prior: Any, losses: Losses) -> Any:
    """C = (λ β (β + 1) / α)^(1 / (β + 1)), in the bound C n^(β / (β + 1)).

    Args:
        prior: The distribution of the arms' means.
        losses: The family of losses.
    """
    check_prior(prior)
    xp, beta = array_library(prior, losses), prior.beta
    log_cost = xp.log(exploration_cost(prior, losses) * beta * (beta + 1))
    return xp.exp((log_cost - log_alpha(prior)) / (beta + 1))


@in_float64
def asymptotic_target(prior: Any, losses: Losses, horizon: Any) -> Any:
    """ζ = C n^(-1 / (β + 1)).

    Args:
        prior: The distribution of the arms' means.
        losses: The family of losses.
        horizon: The number of rounds, n.
    """
    Range(1).check("horizon", horizon)
    return infinite_constant(prior, losses) * real_array("horizon", horizon) ** (
        -1 / (prior.beta + 1)
    )


@in_float64
def exact_target(prior: Prior, losses: Losses, horizon: Any) -> Any:
    """The root of v(ζ) = λ / n, which minimises r_n.

    Args:
        prior: The distribution of the arms' means.
        losses: The family of losses.
        horizon: The number of rounds, n.
    """
    zeta = asymptotic_target(prior, losses, horizon)
    wanted = exploration_cost(prior, losses) / real_array("horizon", horizon)
    for _ in range(_NEWTON_STEPS):  # on ln v against ln ζ, which is nearly a line
        chance, gain = _below(prior, zeta)
        zeta = zeta * (wanted / gain) ** (gain / (zeta * chance))
    return zeta


@in_float64
def empirical_factor(beta: Any) -> Any:
    """I_β, the factor by which the idealised empirical rule exceeds the bound (Theorem 2).

    Args:
        beta: The prior's exponent β.

    >>> round(float(empirical_factor(1.0)), 5)
    1.09665
    """
    POSITIVE.check("beta", beta)
    r = 1 / (real_array("beta", beta) + 1)
    return r**r * (2 - r**2) * jnp.exp(jax.scipy.special.gammaln(1 + r))
