"""Distributions of one reward or loss, given the arm's mean."""

import abc
import math
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Key

from bandit_jax._support.checks import Checked, Range, parameter
from bandit_jax._support.overrides import holds
from bandit_jax._xla.barriers import stored, stored_pair
from bandit_jax.random.bits import Words, as_key, unit_interval
from bandit_jax.random.densities import beta_log_density, normal_log_density
from bandit_jax.random.gamma import beta_logit, normal_pair

Scalar = Float[Array, ""]
SCALE = Range(1e-9, 1e9)  # so that squares and their reciprocals fit in float32


class Distribution(Checked):
    """Subclass this for rewards of your own, and give `sample`. Each key is fresh."""

    at_most_one: ClassVar[bool] = False
    smallest_mean: ClassVar[float] = 0.0

    @property
    def largest_mean(self) -> float:
        return math.inf

    @abc.abstractmethod
    def sample(self, key: Key[Array, ""], mean: Scalar) -> Scalar:
        """One value with this mean."""

    def from_bits(self, bits: Words, mean: Scalar) -> Scalar:
        """`sample`, from 64 bits that are already random."""
        return self.sample(as_key(bits), mean)


def declares(distribution: Distribution, name: str) -> Any:
    """What it declares as `name`, or None if it does not, or was given another sampler since."""
    return getattr(distribution, name) if holds(distribution, name, "sample", "from_bits") else None


def is_as_built(distribution: Distribution, kind: type) -> bool:
    """Whether it is of this built-in kind, with that kind's own sampler."""
    return type(distribution) is kind and holds(distribution, "__module__", "sample", "from_bits")


def sampler_of(distribution: Distribution) -> Callable[[Words, Scalar], Scalar]:
    """`from_bits`, unless that would bypass an overridden `sample`."""
    if holds(distribution, "from_bits", "sample"):
        return distribution.from_bits
    return partial(Distribution.from_bits, distribution)


class FromBits(Distribution):
    """A distribution whose `from_bits` is the sampler."""

    def sample(self, key: Key[Array, ""], mean: Scalar) -> Scalar:
        first, second = jax.random.bits(key, (2,), jnp.uint32)
        return self.from_bits((first, second), mean)


class Bernoulli(FromBits):
    """1 with probability μ, and otherwise 0."""

    @property
    def largest_mean(self) -> float:
        return 1.0

    def from_bits(self, bits: Words, mean: Scalar) -> Scalar:
        return jnp.float32(unit_interval(bits[0]) < mean)


class Gaussian(FromBits):
    """Normal rewards about each arm's mean, which may be any number from -10⁹ to 10⁹.

    Args:
        sigma: The standard deviation, the same for every arm.
    """

    smallest_mean: ClassVar[float] = -SCALE.high
    sigma: float = parameter(1.0, SCALE)

    @property
    def largest_mean(self) -> float:
        return SCALE.high

    def from_bits(self, bits: Words, mean: Scalar) -> Scalar:
        return mean + self.sigma * stored(normal_pair(*stored_pair(*bits))[0])

    def log_density(self, bits: Words, mean: Scalar) -> Scalar:
        return normal_log_density(self.from_bits(bits, mean), mean, self.sigma)


class Beta(FromBits):
    """Values in [0, 1] from Beta(cμ, c(1 - μ)), whose variance is μ(1 - μ) / (1 + c).

    Args:
        concentration: c. Near 0 the values are like clicks, and as it grows they close in on μ.
    """

    at_most_one: ClassVar[bool] = True
    concentration: float = parameter(2.0, SCALE)

    @property
    def largest_mean(self) -> float:
        return 1.0

    def _shapes(self, mean: Scalar) -> tuple[Scalar, Scalar]:
        """A mean of 0 or 1 makes a shape of 0, for which a tiny one stands."""
        a, b = (jnp.maximum(self.concentration * share, 1e-30) for share in (mean, 1 - mean))
        return a, b

    def from_bits(self, bits: Words, mean: Scalar) -> Scalar:
        return jax.nn.sigmoid(beta_logit(as_key(bits), *self._shapes(mean)))

    def log_density(self, bits: Words, mean: Scalar) -> Scalar:
        shapes = self._shapes(mean)
        return beta_log_density(beta_logit(as_key(bits), *lax.stop_gradient(shapes)), *shapes)
