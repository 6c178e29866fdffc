"""A ranking policy that assumes no click model."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt32

from bandit_jax._support.checks import Range, parameter
from bandit_jax._xla.barriers import stored
from bandit_jax._xla.elementary import positive_log
from bandit_jax.ops import spread, take, top, total
from bandit_jax.ops.matrices import add_rows, rows
from bandit_jax.protocols.policy import Feedback, Policy, Round, RoundKey, Setting, Slate


class Preferences(NamedTuple):
    """`wins[i, j]` counts rounds in one block in which i was clicked and j was not.

    Bit i of column j of `betters` says that i is proven better than j. `block` numbers each arm's
    block, up to L.
    """

    wins: Int[Array, "K K"]
    betters: UInt32[Array, "words K"]
    block: Int[Array, " K"]


def _bits(arms: int) -> np.ndarray:
    """Column i is the set that holds arm i alone, 32 arms to a word."""
    word, bit = np.divmod(np.arange(arms), 32)
    return np.where(word == np.arange(word[-1] + 1)[:, None], 1 << bit, 0).astype(np.uint32)


def _peel(betters: UInt32[Array, "words K"], plays: int) -> Int[Array, " K"]:
    """Take off the arms that no remaining arm beats, L times: no later block is ever shown."""
    arms = betters.shape[1]
    remaining: Bool[Array, " K"] = (betters != 0).any(axis=0)
    block = remaining.astype(jnp.int32)
    for _ in range(plays - 1):
        remaining_set = total(jnp.where(remaining[:, None], _bits(arms).T, 0))
        remaining = ((betters & remaining_set[:, None]) != 0).any(axis=0)
        block += remaining
    return block


class TopRank(Policy):
    """TopRank (Lattimore et al. 2018): shows the blocks of proven preferences, each shuffled.

    Within a block, S_ij adds C_i - C_j and N_ij adds |C_i - C_j|. Arm i beats j once
    S_ij ≥ √(2 N_ij ln(3.43 √N_ij / δ)). `delta` defaults to 1 / T.
    """

    label: ClassVar[str] = "toprank"
    delta: float | None = parameter(None, Range(0, 1, strict=True))
    most_arms: ClassVar[int] = 10_000

    def init(self, setting: Setting) -> Preferences:
        arms = setting.arms
        if arms > self.most_arms:
            raise ValueError(f"it compares all pairs, so it takes {self.most_arms:,} arms at most")
        wins = jnp.zeros((arms, arms), jnp.int32)
        return Preferences(wins, jnp.zeros(_bits(arms).shape, jnp.uint32), wins[0])

    def select(
        self, state: Preferences, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Preferences]:
        return setting.place(top(-state.block, setting.plays, key)), state

    def update(
        self, state: Preferences, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Preferences:
        # Only a clicked arm can gain on another, so only the slate's rows need a look.
        clicked_block = stored(jnp.where(feedback.clicks == 1, take(state.block, slate), -1))
        idle_block = stored(
            jnp.where(spread(slate, feedback.clicks, setting.arms), -2, state.block)
        )
        won = clicked_block[:, None] == idle_block
        counted = add_rows(state.wins, slate, won.astype(jnp.int32))
        wins, losses = rows(counted, slate), rows(counted.T, slate)

        s, n = (wins - losses).astype(jnp.float32), (wins + losses).astype(jnp.float32)
        confidence = jnp.log(3.43 * (setting.horizon if self.delta is None else 1 / self.delta))
        proven = stored(won & (s > 0) & (s * s >= n * (2 * confidence + positive_log(n))))
        winners = jax.vmap(take, (0, None), 1)(jnp.asarray(_bits(setting.arms)), slate)
        betters = stored(state.betters | total(jnp.where(proven[:, None], winners[..., None], 0)))
        return Preferences(counted, betters, _peel(betters, setting.plays))
