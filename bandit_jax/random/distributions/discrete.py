"""Distributions of whole numbers, which are often 0."""

import abc
import math
from itertools import accumulate
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key

from bandit_jax._support.checks import array_library, is_traced, whole_number
from bandit_jax._xla.elementary import expm1, log1p
from bandit_jax.random.binomial import binomial
from bandit_jax.random.bits import Words, as_key, unit_interval
from bandit_jax.random.distributions.base import FromBits
from bandit_jax.random.gamma import normal

_MOST_TABULATED = 24


class OftenZero(FromBits):
    """Losses whose runs of zeros can be skipped. Give `log_zero` and `sample_positive`."""

    @abc.abstractmethod
    def log_zero(self, mean: Any) -> Any:
        """ln P(X = 0)."""

    @abc.abstractmethod
    def sample_positive(self, u: Float[Array, ""], mean: Float[Array, ""]) -> Float[Array, ""]:
        """A loss given that it is positive, from a uniform draw `u`."""

    def positive_mean(self, mean: Any) -> Any:
        return mean / -array_library(self, mean).expm1(self.log_zero(mean))

    def from_bits(self, bits: Words, mean: Array) -> Array:
        is_positive = unit_interval(bits[0]) < -expm1(self.log_zero(mean))
        return jnp.where(is_positive, self.sample_positive(unit_interval(bits[1]), mean), 0)


def _log_miss(p: Any) -> Any:
    is_simulated = isinstance(p, jax.Array) and p.dtype == "float32"
    return log1p(-p) if is_simulated else array_library(p).log1p(-p)


def _count(u: Array, weights: list[Any]) -> Array:
    """k with probability ∝ `weights[k - 1]`. Summing from the tail keeps the tail exact."""
    *tails, whole = accumulate(reversed(weights))
    return sum((jnp.float32(u * whole < tail) for tail in tails), jnp.float32(1))


def _key_from(u: Array, mean: Array) -> Key[Array, ""]:
    first, second = (jax.lax.bitcast_convert_type(jnp.float32(x), jnp.uint32) for x in (u, mean))
    return as_key((first, second))


def _poisson(key: Key[Array, ""], mean: Array) -> Array:
    """With no loop: a binomial of very many trials, or for a huge mean a skewed normal. Either
    has a distribution function within about 10^-5 of Poisson's."""
    trials, huge, z = 2**30, 2**14, normal(key)
    counted = binomial(key, trials, jnp.minimum(mean, huge) / trials)
    return jnp.where(mean < huge, counted, jnp.round(mean + jnp.sqrt(mean) * z + (z * z - 1) / 6))


class Bernoulli(OftenZero):
    """1 with probability μ, and otherwise 0."""

    binary: ClassVar[bool] = True
    at_most_one: ClassVar[bool] = True

    @property
    def largest_mean(self) -> float:
        return 1.0

    def log_zero(self, mean: Any) -> Any:
        return _log_miss(mean)

    def sample_positive(self, u: Array, mean: Array) -> Array:
        return jnp.float32(1)


class Binomial(OftenZero):
    """Whole numbers from 0 to `trials`, binomial with mean μ (Chan and Hu, Example 3).

    Args:
        trials: The number of trials, up to a million.
    """

    trials: int = eqx.field(static=True, converter=lambda n: whole_number("trials", n, 1, 10**6))

    @property
    def largest_mean(self) -> float:
        return self.trials

    def log_zero(self, mean: Any) -> Any:
        return self.trials * _log_miss(mean / self.trials)

    def sample_positive(self, u: Array, mean: Array) -> Array:
        n, p = self.trials, mean / self.trials
        if n <= _MOST_TABULATED:
            weights = [math.comb(n, k) * p ** (k - 1) * (1 - p) ** (n - k) for k in range(1, n + 1)]
            return _count(u, weights)
        before_first = jnp.floor(log1p(u * expm1(self.log_zero(mean))) / _log_miss(p))
        rest = jnp.maximum(n - 1 - before_first, 0).astype(jnp.int32)
        return 1.0 + binomial(_key_from(u, mean), rest, p)


class Poisson(OftenZero):
    """Poisson counts with mean μ (Chan and Hu, Example 4).

    Args:
        terms: Leave this unset. For small means, `InfiniteArms` sets it to the length of a table
            that misses under 10^-10 of the probability.
    """

    terms: int | None = eqx.field(static=True, default=None, kw_only=True)

    def prepared(self, high: Any) -> "Poisson":
        is_small = not is_traced(high) and high <= 4
        return Poisson(terms=(13 if high <= 1 else _MOST_TABULATED) if is_small else None)

    def log_zero(self, mean: Any) -> Any:
        return -mean

    def sample_positive(self, u: Array, mean: Array) -> Array:
        if self.terms:
            return _count(u, [mean**k * (1 / math.factorial(k + 1)) for k in range(self.terms)])
        after_first = jnp.maximum(mean + log1p(u * expm1(-mean)), 0)
        return 1 + _poisson(_key_from(u, mean), after_first)
