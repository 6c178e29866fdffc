"""Distributions of the mean loss of a new arm, with a density g(μ) ~ α μ^(β - 1) near 0."""

import abc
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Key

from bandit_jax import random
from bandit_jax._support.checks import POSITIVE, Checked, array_library, parameter
from bandit_jax._xla.barriers import stored
from bandit_jax._xla.elementary import interpolant, polynomial, positive_log

__all__ = ["Beta", "OneMinusCos", "Prior", "Sine", "Uniform"]


class Prior(Checked):
    """Subclass this for a prior of your own.

    Give `alpha`, `beta` and `high` (the largest mean, which may be infinite), a `density`, and
    either `sample` or, faster, `quantile(u)`.
    """

    @property
    def high(self) -> Any:
        return 1.0

    @abc.abstractmethod
    def density(self, mean: Float[ArrayLike, "*shape"]) -> Float[ArrayLike, "*shape"]:
        """g(μ).

        Args:
            mean: Values of μ between 0 and `high`.
        """

    def sample(self, key: Key[Array, ""]) -> Float[Array, ""]:
        """One new arm's mean.

        Args:
            key: A fresh random key.
        """
        return self.quantile(random.uniform(key))  # type: ignore[attr-defined]


def _sine_ratio(x: np.ndarray) -> np.ndarray:
    root = np.sqrt((x + 1) / 4)
    return 2 / np.pi * np.arcsin(root) / root


def _one_minus_cos_ratio(x: np.ndarray) -> np.ndarray:
    root = mean = np.sqrt((x + 1) / 2)
    for _ in range(20):  # Newton's method on the distribution function
        mean = mean - (mean - np.sin(np.pi * mean) / np.pi - root**3) / (1 - np.cos(np.pi * mean))
    return mean / root


# Each quantile is a power of u times a smooth factor, so it keeps its relative precision near 0.
_SINE = interpolant(_sine_ratio, 8, -1, 1)
_ONE_MINUS_COS = interpolant(_one_minus_cos_ratio, 11, -1, 1)


class Uniform(Prior):
    """Means uniform on (0, `high`).

    Args:
        high: The largest mean.
    """

    high: float = parameter(1.0)
    beta = 1.0

    @property
    def alpha(self) -> Any:
        return 1 / self.high

    def density(self, mean: Any) -> Any:
        return 0 * mean + 1 / self.high

    def quantile(self, u: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return self.high * u


class Sine(Prior):
    """The density (π / 2) sin πμ on (0, 1)."""

    alpha, beta = math.pi**2 / 2, 2.0

    def density(self, mean: Any) -> Any:
        return math.pi / 2 * array_library(mean).sin(math.pi * mean)

    def quantile(self, u: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        tail = jnp.minimum(u, 1 - u)
        from_edge = jnp.sqrt(tail) * polynomial(_SINE, 4 * tail - 1)
        return jnp.where(u < 0.5, from_edge, 1 - from_edge)


class OneMinusCos(Prior):
    """The density 1 - cos πμ on (0, 1)."""

    alpha, beta = math.pi**2 / 2, 3.0

    def density(self, mean: Any) -> Any:
        return 2 * array_library(mean).sin(math.pi * mean / 2) ** 2

    def quantile(self, u: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        root = stored(jnp.exp(stored(positive_log(jnp.float32(u))) / 3))
        return jnp.minimum(root * polynomial(_ONE_MINUS_COS, 2 * root**2 - 1), 1)


class Beta(Prior):
    """Means distributed as `high` times Beta(`a`, `b`).

    Args:
        a: The first shape, which is β.
        b: The second shape.
        high: The largest mean.
    """

    a: float = parameter(1.0, POSITIVE)
    b: float = parameter(1.0, POSITIVE)
    high: float = parameter(1.0)

    def _log_normaliser(self) -> Any:
        log_gamma = math.lgamma if array_library(self) is np else jax.scipy.special.gammaln
        return log_gamma(self.a) + log_gamma(self.b) - log_gamma(self.a + self.b)

    @property
    def log_alpha(self) -> Any:
        return -self._log_normaliser() - self.a * array_library(self).log(self.high)

    @property
    def alpha(self) -> Any:
        with np.errstate(over="ignore"):
            return array_library(self).exp(self.log_alpha)

    @property
    def beta(self) -> Any:
        return self.a

    def density(self, mean: Any) -> Any:
        xp, x = array_library(self, mean), mean / self.high
        power = (self.a - 1) * xp.log(x) + (self.b - 1) * xp.log1p(-x)
        return xp.exp(power - self._log_normaliser()) / self.high

    def sample(self, key: Key[Array, ""]) -> Float[Array, ""]:
        return self.high * random.beta(key, self.a, self.b)
