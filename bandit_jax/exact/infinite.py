"""Exact regret of rules that never recall an arm, under Bernoulli losses.

Each new arm renews the process. All orders of k failures in t pulls are equally likely, so it is
enough to find the share of those orders that the rule drops at (t, k), whatever the prior.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bandit_jax._engine.joining import make_game
from bandit_jax._xla.tracing import eager_float64
from bandit_jax.infinite import theory
from bandit_jax.infinite.declarations import is_binary, waits_for_losses
from bandit_jax.infinite.rules.cbt import CBT
from bandit_jax.infinite.rules.failures import FFailure, SRun, TwoTarget
from bandit_jax.ops import Sum
from bandit_jax.protocols.rule import Arm, Past

_RULES = (CBT, TwoTarget, SRun, FFailure)  # each drops at two values of k at most, for any t
_MOST_CELLS = 4e9
_MOST_ROUNDS = 10**6
_CHUNK = 4096


@partial(jax.jit, static_argnames=("horizon", "width"))
def _drops(rule: Any, horizon: int, width: int) -> tuple[Any, Any]:
    """For each t, the least and the greatest k that is dropped, and the share of orders."""
    k = jnp.arange(width)

    def one_pull(alive: Any, t: Any) -> tuple[Any, Any]:
        arm = Arm(0, t, Sum(k * 1.0, 0), None, None, None)  # type: ignore[arg-type]
        past = Past(horizon, t, 1, None, jnp.inf, False)  # type: ignore[arg-type]
        failed, keeps = k / t * jnp.append(0.0, alive[:-1]), rule.keep(arm, past)
        dropped = jnp.where(keeps, 0, failed)
        undecided = jnp.where(keeps & jnp.logical_not(rule.commits(arm, past)), failed, 0)
        least = jnp.where(dropped > 0, k, width - 1).min()
        greatest = jnp.where(dropped > 0, k, 0).max()
        shares = jnp.stack([dropped[least], jnp.where(greatest > least, dropped[greatest], 0)])
        return (t - k) / t * alive + undecided, (jnp.stack([least, greatest]), shares)

    return jax.lax.scan(one_pull, (k == 0) * 1.0, jnp.arange(1, horizon + 1))[1]


def _moments(prior: Any, t: np.ndarray, k: np.ndarray) -> np.ndarray:
    """The chance of k failures in t pulls, and the same weighted by μ."""
    from scipy.special import betaln, expit, log_expit

    u = np.arange(-6.5, 6.5, 1 / 16)
    a, b = k[:, None] + 1.0, (t - k)[:, None] + 1.0
    spread = np.sqrt(1 / a + 1 / b)
    # The logit of μ / high, about the peak of the likelihood or the end of the prior.
    peak = np.minimum(a / (a + b) / prior.high, b / (1 + b) + a / (a + b) / (1 + b))
    x = np.log(peak / (1 - peak)) + spread * np.sinh(u)
    mean = prior.high * np.clip(expit(x), 1e-300, 1 - 1e-16)
    log_likelihood = (a - 1) * np.log(mean) + (b - 1) * np.log1p(-mean) - betaln(a, b)
    weight = np.exp(log_likelihood + log_expit(x) + log_expit(-x)) * spread * np.cosh(u) / 16
    weight *= np.asarray(prior.density(mean)) * prior.high / (t[:, None] + 1)
    return np.stack([weight.sum(axis=1), (weight * mean).sum(axis=1)])


def _renewals(lifetime: np.ndarray) -> np.ndarray:
    """The power series 1 / (1 - Σ lifetime[t] z^t), by Newton's doubling."""
    from scipy.signal import convolve

    series, inverse = np.r_[1.0, -lifetime[1:]], np.ones(1)
    while len(inverse) < len(series):
        size = min(2 * len(inverse), len(series))
        residual = -convolve(series[:size], inverse)[:size]
        residual[0] += 2
        inverse = convolve(inverse, residual)[:size]
    return inverse


def _most_failures(rule: Any, horizon: int) -> int:
    """The most failures at which an undecided arm can be dropped."""
    if not isinstance(rule, CBT):
        return int(getattr(rule, "failures", 1))
    return int(min(horizon * rule.target + rule.c * horizon**0.5 / 2, horizon)) + 1


def regret(env: Any, rule: Any, horizon: int) -> float:
    is_known = type(rule) in _RULES and waits_for_losses(rule)  # which a patched rule does not
    if not (is_known and is_binary(getattr(env, "losses", None))):
        raise ValueError(
            "with infinitely many arms, exact_regret takes CBT, TwoTarget, SRun or FFailure with "
            f"Bernoulli losses, and not {type(rule).__name__} on this problem: use simulate"
        )
    rule = make_game(env, rule, horizon).policy
    width = -(-(_most_failures(rule, horizon) + 2) // 64) * 64
    if horizon > _MOST_ROUNDS or horizon * width > _MOST_CELLS:
        raise ValueError(f"exact regret is out of reach for {horizon:,} rounds: use simulate")

    with eager_float64():
        failures, shares = map(np.asarray, _drops(rule, horizon, width))
        row, column = np.nonzero(shares)
        dropped = np.zeros((2, horizon + 1))  # by pulls: the chance, and the same weighted by μ
        for i in range(0, len(row), _CHUNK):
            cells = row[i : i + _CHUNK], column[i : i + _CHUNK]
            moments = _moments(env.prior, cells[0] + 1, failures[cells]) * shares[cells]
            np.add.at(dropped.T, cells[0] + 1, moments.T)
    loss_by_pull = theory.prior_mean(env.prior) - np.cumsum(dropped[1])[:-1]
    return float(_renewals(dropped[0, :-1]) @ np.cumsum(loss_by_pull)[::-1])
