"""What a position pays once it is reached, for `MultiPlay(rewards=)`."""

from bandit_jax.random.distributions.base import Distribution
from bandit_jax.random.distributions.continuous import Beta, Gaussian
from bandit_jax.random.distributions.discrete import Bernoulli

__all__ = ["Bernoulli", "Beta", "Distribution", "Gaussian"]
