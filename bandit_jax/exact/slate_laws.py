"""The exact probability of each ranking, for a batch of count states, in float64."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bandit_jax._xla.tracing import eager_float64
from bandit_jax.multiplay.policies.baselines import Greedy, Uniform
from bandit_jax.multiplay.policies.counting import Counts
from bandit_jax.multiplay.policies.softmax import SoftElim, Softmax
from bandit_jax.multiplay.policies.thompson import BCMPTS, MPTS, Posterior
from bandit_jax.multiplay.policies.ucb import CUCB, KLUCB
from bandit_jax.ops import Sum
from bandit_jax.protocols.policy import Setting

_CHUNK = 512
_MOST_NODES = 4000

# (policy, setting, t, clicks, draws) to (states, rankings). `draws` may be fractional.
Law = Callable[[Any, Setting, int, np.ndarray, np.ndarray], np.ndarray]


def rankings(arms: int, plays: int) -> np.ndarray:
    return np.array(list(itertools.permutations(range(arms), plays)))


def _in_chunks(function: Callable[..., Any], *columns: np.ndarray) -> np.ndarray:
    """Chunks of one size stay in cache and compile once."""
    count = len(columns[0])
    padded = [np.resize(x, (-(-count // _CHUNK) * _CHUNK, *x.shape[1:])) for x in columns]
    parts = [function(*(x[i : i + _CHUNK] for x in padded)) for i in range(0, count, _CHUNK)]
    return np.concatenate(parts)[:count]


def _thompson(
    policy: Any, setting: Setting, t: int, clicks: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """Integrates over the draws' logits, on a sinh grid with sinc quadrature: both converge
    geometrically for densities as smooth as these."""
    from scipy.special import betaln, log_expit, sici

    codes = clicks + 1j * draws
    distinct, which = np.unique(codes, return_inverse=True)
    a, b = policy.shapes(Posterior(distinct.real, Sum(distinct.imag - distinct.real, 0), None))  # type: ignore[arg-type]
    step = min(0.5 / np.sqrt((a + b).max()), 0.1)
    reach = np.arcsinh((30 / min(a.min(), b.min()) + np.abs(np.log(a / b)).max()) / 2)
    u = np.arange(-reach, reach, step)
    if len(u) > _MOST_NODES:
        raise ValueError("the posteriors are too sharp for exact_regret to integrate: use simulate")
    x, lag = 2 * np.sinh(u), np.arange(len(u))
    log_density = np.outer(a, log_expit(x)) + np.outer(b, log_expit(-x)) - betaln(a, b)[:, None]
    mass = np.exp(log_density) * (2 * np.cosh(u) * step)
    up_to = 0.5 + sici(np.pi * (lag - lag[:, None]))[0] / np.pi
    below = mass @ up_to

    def chunk(which: np.ndarray) -> np.ndarray:
        columns = []
        for ranking in rankings(setting.arms, setting.plays)[:-1]:
            integrand = mass[which[:, ranking[0]]]
            for place, arm in enumerate(ranking[1:]):
                above = integrand @ up_to.T if place else 1 - below[which[:, ranking[0]]]
                integrand = mass[which[:, arm]] * above
            for arm in set(range(setting.arms)) - set(ranking):
                integrand *= below[which[:, arm]]
            columns.append(integrand.sum(axis=1))
        return np.column_stack([*columns, 1 - sum(columns, np.zeros(len(which)))])

    return _in_chunks(chunk, which.reshape(clicks.shape))


@jax.jit
def _sequential_chunk(policy: Any, setting: Setting, t: Any, clicks: Any, shows: Any) -> Any:
    def next_arm(counts: Counts, free: Any) -> Any:
        if hasattr(policy, "choice_logits"):
            return jnp.exp(policy.choice_logits(counts, setting, free))
        index = (
            0
            if isinstance(policy, Uniform)
            else counts.unseen_first(policy.index(counts, jnp.log(t)))
        )
        best = free & (index == jnp.where(free, index, -jnp.inf).max())
        return best / best.sum()

    def chance(counts: Counts, ranking: Any) -> Any:
        free, product = jnp.ones(setting.arms, bool), 1.0
        for arm in ranking:
            product, free = product * next_arm(counts, free)[arm], free.at[arm].set(False)
        return product

    every = jnp.asarray(rankings(setting.arms, setting.plays))
    return jax.vmap(lambda counts: jax.vmap(partial(chance, counts))(every))(Counts(clicks, shows))


def _sequential(
    policy: Any, setting: Setting, t: int, clicks: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """For policies that fill one position after another."""
    with eager_float64():
        chunk = partial(_sequential_chunk, policy, setting, float(t))
        return _in_chunks(chunk, clicks, draws.astype(np.int64))


LAWS: dict[type, Law] = {
    **dict.fromkeys((MPTS, BCMPTS), _thompson),
    **dict.fromkeys((SoftElim, Softmax, CUCB, KLUCB, Greedy, Uniform), _sequential),
}
