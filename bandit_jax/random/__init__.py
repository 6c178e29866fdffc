"""Loop-free samplers on ordinary JAX keys. Real draws are float32.

Each sampler reads its own stream of a key, so one key may serve one call of each.
"""

from bandit_jax.random.binomial import binomial
from bandit_jax.random.bits import fold_in, run_keys, uniform
from bandit_jax.random.densities import beta_log_density, normal_log_density
from bandit_jax.random.gamma import beta, beta_logit, log_gamma, normal
from bandit_jax.random.position_posterior import position_posterior_logit

__all__ = [
    "beta",
    "beta_log_density",
    "beta_logit",
    "binomial",
    "fold_in",
    "log_gamma",
    "normal",
    "normal_log_density",
    "position_posterior_logit",
    "run_keys",
    "uniform",
]
