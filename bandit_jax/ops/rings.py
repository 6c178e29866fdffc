"""A memory of the last few rounds."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, PyTree

from bandit_jax._xla.barriers import stored


class Ring(NamedTuple):
    """Keeps a pytree from each of the last few rounds, at a cost that does not grow with them.

    Attributes:
        slots: The pytree, with a first axis over the rounds kept and the present one.

    >>> ring = Ring.of(0, rounds=2)
    >>> for t, value in enumerate([7, 8, 9], start=1):
    ...     ring, oldest = ring.push(t, value)
    >>> int(oldest)
    7
    """

    slots: PyTree

    @classmethod
    def of(cls, blank: PyTree, rounds: int) -> "Ring":
        """A ring that gives back `blank` in its first `rounds` rounds."""
        return cls(jax.tree.map(lambda x: jnp.broadcast_to(x, (rounds + 1, *jnp.shape(x))), blank))

    def push(self, t: Int[Array, ""], value: PyTree) -> tuple["Ring", PyTree]:
        """Keep round t's `value`, and give back that of round t - `rounds`."""

        def written(slots: Array, value: Array) -> Array:
            value = jnp.asarray(value).astype(slots.dtype)
            return lax.dynamic_update_index_in_dim(slots, value, jnp.uint32(t) % len(slots), 0)

        def oldest(slots: Array) -> Array:
            return lax.dynamic_index_in_dim(slots, jnp.uint32(t + 1) % len(slots), keepdims=False)

        # Reading after writing, from a spare slot, lets the compiler write in place.
        slots = jax.tree.map(written, self.slots, stored(value))
        return Ring(slots), stored(jax.tree.map(oldest, slots))
