"""What a position pays once it is reached, for `MultiPlay(rewards=)`."""

from bandit_jax.random.distributions import Bernoulli, Beta, Distribution, Gaussian

__all__ = ["Bernoulli", "Beta", "Distribution", "Gaussian"]
