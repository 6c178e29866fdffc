"""Each arm's luck, keyed by its own history, so that any two runs with one key share it.

An arm waits for its next event, such as a click, with one uniform draw u. A show with the chance p
is an event if u < p. Otherwise u is still uniform above p, so it is stretched back over (0, 1) and
kept. The arm's k-th wait starts from its k-th draw. Its events therefore come after the same
amount of exposure, whichever rounds and positions a policy shows it in.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Key, UInt32

from bandit_jax._xla.barriers import stored
from bandit_jax.ops import spread, take
from bandit_jax.protocols import Round, Slate
from bandit_jax.random.bits import Words, threefry, unit_interval, words

_GOLDEN = np.uint32(0x9E3779B9)
_PURPOSE = 2**24  # above every arm's number


class Luck(NamedTuple):
    """`waits` holds each arm's u in 32 bits, and `events` counts the waits that have ended."""

    key: Words
    waits: UInt32[Array, " K"]
    events: Int[Array, " K"]

    @classmethod
    def of(cls, key: Key[Array, ""], arms: int) -> "Luck":
        waits = threefry(words(key), jnp.arange(arms, dtype=jnp.int32), 0)[0]
        return cls(words(key), waits, jnp.zeros(arms, jnp.int32))

    def draws(self, slate: Slate) -> Float[Array, " L"]:
        """Independent uniform draws. An arm has an event if its draw is below its chance."""
        return unit_interval(self._waits(slate))

    def bits(self, slate: Slate, purpose: int) -> Words:
        """Random bits that belong to each arm's next event, a set for each `purpose` from 1."""
        return threefry(self.key, slate + purpose * _PURPOSE, take(self.events, slate))

    def _waits(self, slate: Slate) -> UInt32[Array, " L"]:
        return stored(take(self.waits, slate))

    def after(
        self, t: Round, slate: Slate, chance: Float[Array, " L"], happened: Bool[Array, " L"]
    ) -> "Luck":
        """The luck once `draws(slate) < chance` has given `happened`."""
        waits, arms = self._waits(slate), len(self.waits)
        # Rounding up in the right share of rounds keeps a chance of 10^-9 exact on average.
        dither = unit_interval(jnp.uint32(t) * _GOLDEN)
        fall = ((~waits).astype(jnp.float32) + 0.5) * (chance / (1 - chance)) + dither
        events = stored(take(self.events, slate) + happened)
        fresh = threefry(self.key, slate, events)[0]
        change = jnp.where(happened, fresh - waits, -jnp.minimum(fall.astype(jnp.uint32), waits))
        return self._replace(
            waits=self.waits + spread(slate, stored(change), arms),
            # Writing what was just read, and not adding to it, lets the compiler work in place.
            events=jnp.maximum(self.events, spread(slate, events, arms)),
        )
