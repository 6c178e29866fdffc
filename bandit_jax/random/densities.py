"""Log-densities with derivatives that are cheap enough to take in every round."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import betaln
from jaxtyping import Array, ArrayLike, Float


def _digamma_less_log(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """ψ(x) - ln(x + 2), to 1e-5, from two steps of the recurrence and the asymptotic series."""
    r = 1 / (x + 2)
    series = r * (1 / 2 + r * (1 / 12 - r * r * (1 / 120 - r * r / 340)))
    return -series - (2 * x + 1) / (x * (x + 1))


@jax.custom_jvp
def beta_log_density(
    logit: Float[Array, " K"], a: Float[Array, " K"], b: Float[Array, " K"]
) -> Float[Array, ""]:
    """The joint log-density of the logits of Beta(a, b) draws, which are held fixed.

    Args:
        logit: The logits of the draws.
        a: Each draw's first shape.
        b: Each draw's second shape.
    """
    return jnp.sum(a * jax.nn.log_sigmoid(logit) + b * jax.nn.log_sigmoid(-logit) - betaln(a, b))


@beta_log_density.defjvp
def _score(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (logit, a, b), (_, da, db) = primals, tangents
    odds = jnp.exp(-jnp.abs(logit))
    scale, shared = (a + b + 2) / (1 + odds), _digamma_less_log(a + b)
    in_a = jnp.log(scale / (a + 2)) + jnp.minimum(logit, 0) + shared - _digamma_less_log(a)
    in_b = jnp.log(scale / (b + 2)) - jnp.maximum(logit, 0) + shared - _digamma_less_log(b)
    return beta_log_density(logit, a, b), jnp.sum(in_a * da + in_b * db)


def normal_log_density(value: ArrayLike, mean: ArrayLike, sigma: ArrayLike) -> Float[Array, "..."]:
    """The log-density of each normal draw, which is held fixed.

    Args:
        value: The draws.
        mean: Their means.
        sigma: Their standard deviations.
    """
    z = (jax.lax.stop_gradient(jnp.asarray(value)) - mean) / sigma
    return -0.5 * z * z - jnp.log(sigma) - 0.5 * math.log(2 * math.pi)
