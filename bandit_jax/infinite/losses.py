"""The distribution of one pull's loss, for `InfiniteArms(losses=)`."""

from bandit_jax.random.distributions.base import Distribution as Losses
from bandit_jax.random.distributions.continuous import Exponential, Gamma
from bandit_jax.random.distributions.discrete import Bernoulli, Binomial, OftenZero, Poisson

__all__ = ["Bernoulli", "Binomial", "Exponential", "Gamma", "Losses", "OftenZero", "Poisson"]
