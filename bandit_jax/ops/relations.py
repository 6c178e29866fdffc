"""Which arms beat which, at 32 pairs to a word."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt32

from bandit_jax.ops.indexing import take
from bandit_jax.ops.sums import total


def _singletons(arms: int) -> UInt32[np.ndarray, "words K"]:
    """Column i is the set that holds arm i alone."""
    word, bit = np.divmod(np.arange(arms), 32)
    return np.where(word == np.arange(word[-1] + 1)[:, None], 1 << bit, 0).astype(np.uint32)


class Relation(NamedTuple):
    """A set of pairs (i, j), read as "i beats j". It is a fast K × K matrix of booleans.

    Attributes:
        betters: Bit i of column j says that i beats j.
    """

    betters: UInt32[Array, "words K"]

    @classmethod
    def empty(cls, arms: int) -> "Relation":
        """No pair, among `arms` arms."""
        return cls(jnp.zeros(_singletons(arms).shape, jnp.uint32))

    def adding(self, slate: Int[Array, " L"], beats: Bool[Array, "L K"]) -> "Relation":
        """With the pair (`slate[l]`, j) added wherever `beats[l, j]`."""
        sets = jnp.asarray(_singletons(self.betters.shape[1]))
        winners = jax.vmap(take, (0, None), 1)(sets, slate)
        return Relation(self.betters | total(jnp.where(beats[:, None], winners[..., None], 0)))

    def beaten(self, by: Bool[Array, " K"] | None = None) -> Bool[Array, " K"]:
        """The arms that some arm beats, or some arm of those marked in `by`."""
        betters = self.betters
        if by is not None:
            betters &= total(jnp.where(by[:, None], _singletons(len(by)).T, 0))[:, None]
        return (betters != 0).any(axis=0)
