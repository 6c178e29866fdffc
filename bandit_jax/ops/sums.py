"""Sums over rounds that stay right in float32, and sums over arms that stay fast."""

from functools import reduce
from operator import add
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Num

from bandit_jax._xla.barriers import stored

_MOST_UNROLLED = 32  # XLA hands a reduction to a library, which is slow on a few rows


class Sum(NamedTuple):
    """A running total with Kahan's compensation: plain float32 is 9% off after 10^7 terms.

    Attributes:
        rounded: The total, rounded to float32. It is also called `value`.
        remainder: What that rounding left out.
    """

    rounded: Float[Array, "*shape"]
    remainder: Float[Array, "*shape"]

    @classmethod
    def zeros(cls, *shape: int) -> "Sum":
        return cls(jnp.zeros(shape, jnp.float32), jnp.zeros(shape, jnp.float32))

    def plus(self, term: ArrayLike) -> "Sum":
        owed = jnp.asarray(term, jnp.float32) + self.remainder
        rounded = self.rounded + owed
        return Sum(rounded, owed - (rounded - self.rounded))

    @property
    def value(self) -> Float[Array, "*shape"]:
        return self.rounded


class Count(NamedTuple):
    """A `Sum` of whole numbers, which needs no compensation."""

    whole: Int[Array, "*shape"]

    @classmethod
    def zeros(cls, *shape: int) -> "Count":
        return cls(jnp.zeros(shape, jnp.int32))

    def plus(self, term: ArrayLike) -> "Count":
        return Count(self.whole + jnp.asarray(term).astype(jnp.int32))

    @property
    def value(self) -> Float[Array, "*shape"]:
        return self.whole.astype(jnp.float32)


def total(values: Num[Array, "K ..."]) -> Num[Array, "..."]:
    """The sum over the first axis.

    Args:
        values: An array with arms or positions along its first axis.
    """
    if len(values) <= _MOST_UNROLLED:
        return stored(reduce(add, values))
    return stored(jnp.sum(values, axis=0, dtype=values.dtype))


def largest(values: Num[Array, "K ..."]) -> Num[Array, "..."]:
    """The maximum over the first axis.

    Args:
        values: An array with arms or positions along its first axis.
    """
    if len(values) <= _MOST_UNROLLED:
        return stored(reduce(jnp.maximum, values))
    return stored(jnp.max(values, axis=0))


def running_sum(values: Num[Array, "K ..."]) -> Num[Array, "K ..."]:
    """The cumulative sum over the first axis, by adding shifted copies, four at a time.

    Args:
        values: An array with arms or positions along its first axis.
    """
    count, reach = len(values), 1
    while reach < count:
        source = stored(values)
        values = source
        for shift in range(reach, min(4 * reach, count), reach):
            values += jnp.concatenate([jnp.zeros_like(source[:shift]), source[:-shift]])
        reach *= 4
    return stored(values)
