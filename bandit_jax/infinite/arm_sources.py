"""Where new arms and their losses come from: a prior, or a pool of observed losses."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from bandit_jax._support.checks import parameters_hold
from bandit_jax.random.bits import Words, as_key, child, priorities, threefry, unit_interval


class Drawn(eqx.Module):
    """An arm is described by its mean alone."""

    prior: Any
    losses: Any

    def new_arm(self, key: Words, number: Int[Array, ""]) -> Float[Array, ""]:
        bits = threefry(key, number, 0)
        if hasattr(self.prior, "quantile"):
            return jnp.float32(self.prior.quantile(unit_interval(bits[0])))
        return jnp.float32(self.prior.sample(as_key(bits)))

    def mean(self, source: Float[Array, ""]) -> Float[Array, ""]:
        return source

    def loss(self, bits: Words, source: Float[Array, ""]) -> Float[Array, ""]:
        return jnp.float32(self.losses.from_bits(bits, source))

    def exhausted(self, tried: Int[Array, ""]) -> bool:
        return False

    def in_range(self) -> Any:
        fits = self.prior.high <= self.losses.largest_mean
        return fits & parameters_hold(self.prior) & parameters_hold(self.losses)


class Pooled(eqx.Module):
    """An arm is described by its index. Its observations start at `starts[index]`."""

    observations: Float[Any, " observations"]
    starts: Int[Any, " arms"]
    counts: Int[Any, " arms"]
    means: Float[Any, " arms"]
    losses = None

    def new_arm(self, key: Words, number: Int[Array, ""]) -> Int[Array, ""]:
        """Entry `number` of a random order of the pool, by the swap-or-not shuffle of Hoang,
        Morris and Rogaway, which needs no table."""
        size = len(self.means)

        def swap_or_not(step: Array, index: Array) -> Array:
            bits = child(key, step)
            partner = (_below(bits[0], size) - index) % size
            return jnp.where(priorities(bits, jnp.maximum(index, partner)) & 1, partner, index)

        return lax.fori_loop(0, 16 + 4 * size.bit_length(), swap_or_not, number % size)

    def mean(self, source: Int[Array, ""]) -> Float[Array, ""]:
        return self.means[source]

    def loss(self, bits: Words, source: Int[Array, ""]) -> Float[Array, ""]:
        return self.observations[self.starts[source] + _below(bits[0], self.counts[source])]

    def exhausted(self, tried: Int[Array, ""]) -> Bool[Array, ""]:
        return tried >= len(self.means)

    def in_range(self) -> bool:
        return True


def _below(bits: Array, count: Any) -> Int[Array, ""]:
    return (bits % jnp.uint32(count)).astype(jnp.int32)
