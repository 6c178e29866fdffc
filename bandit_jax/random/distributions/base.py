"""What a distribution is, and which of its declarations may be believed."""

import abc
import math
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key

from bandit_jax._support.checks import (
    Checked,
)
from bandit_jax._support.overrides import holds
from bandit_jax.random.bits import Words, as_key

Scalar = Float[Array, ""]
_SAMPLERS = ("sample", "from_bits", "log_zero", "sample_positive")


class Distribution(Checked):
    """The distribution of one reward or loss, given the arm's mean.

    Subclass it and give `sample`. For losses that can be 0, give `positive_mean` too, or subclass
    `losses.OftenZero`. For gradients in the means, give `log_density(bits, mean)`: the log-density
    of `from_bits(bits, mean)`, with that value held fixed.

    Attributes:
        binary: Whether every value is 0 or 1.
        at_most_one: Whether every value lies in [0, 1].
        smallest_mean: The least mean that an arm may have. `largest_mean` is the greatest.
    """

    binary: ClassVar[bool] = False
    at_most_one: ClassVar[bool] = False
    smallest_mean: ClassVar[float] = 0.0

    @property
    def largest_mean(self) -> float:
        return math.inf

    @abc.abstractmethod
    def sample(self, key: Key[Array, ""], mean: Scalar) -> Scalar:
        """One value with this mean, from a fresh key. A loss must be 0 or more."""

    def positive_mean(self, mean: Any) -> Any:
        """E(X | X > 0), whose average over the prior is λ."""
        return mean

    def from_bits(self, bits: Words, mean: Array) -> Array:
        """`sample`, from 64 bits that are already random."""
        return self.sample(as_key(bits), mean)

    def prepared(self, high: Any) -> "Distribution":
        """The same distribution, in the form that is quickest to draw for means up to `high`."""
        return self


class FromBits(Distribution):
    """A distribution whose `from_bits` is the sampler."""

    def sample(self, key: Key[Array, ""], mean: Scalar) -> Scalar:
        first, second = jax.random.bits(key, (2,), jnp.uint32)
        return self.from_bits((first, second), mean)


def declares(distribution: Distribution, name: str) -> Any:
    """What it declares as `name`, or None if it does not, or was given another sampler since."""
    return getattr(distribution, name) if holds(distribution, name, *_SAMPLERS) else None


def is_as_built(distribution: Distribution, kind: type) -> bool:
    """Whether it is of this built-in kind, with that kind's own sampler."""
    # Every class body declares `__module__`, so only a patch can be later than that.
    return type(distribution) is kind and holds(distribution, "__module__", *_SAMPLERS)


def sampler_of(distribution: Distribution) -> Callable[[Words, Scalar], Scalar]:
    """`from_bits`, unless that would bypass an overridden `sample`."""
    if holds(distribution, "from_bits", "sample"):
        return distribution.from_bits
    return partial(Distribution.from_bits, distribution)
