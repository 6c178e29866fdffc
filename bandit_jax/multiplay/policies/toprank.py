"""A ranking policy that assumes no click model."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Int

from bandit_jax.ops import Relation, add_rows, positive_log, rows, spread, take, top
from bandit_jax.protocols import Feedback, Policy, Range, Round, RoundKey, Setting, Slate, parameter


class Preferences(NamedTuple):
    """`wins[i, j]` counts rounds in one block in which i was clicked and j was not.

    `proven` holds the preferences that have been proven. `block` numbers each arm's block, up to L.
    """

    wins: Int[Array, "K K"]
    proven: Relation
    block: Int[Array, " K"]


def _peel(proven: Relation, plays: int) -> Int[Array, " K"]:
    """Take off the arms that no remaining arm beats, L times: no later block is ever shown."""
    remaining = proven.beaten()
    block = remaining.astype(jnp.int32)
    for _ in range(plays - 1):
        remaining = proven.beaten(by=remaining)
        block += remaining
    return block


class TopRank(Policy):
    """TopRank (Lattimore et al. 2018): shows the blocks of proven preferences, each shuffled.

    Within a block, S_ij adds C_i - C_j and N_ij adds its size. Arm i beats j once
    S_ij ≥ √(2 N_ij ln(3.43 √N_ij / δ)). `delta` defaults to 1 / T.

    Args:
        delta: The confidence level δ of each comparison.
    """

    label: ClassVar[str] = "toprank"
    delta: float | None = parameter(None, Range(0, 1, strict=True))
    most_arms: ClassVar[int] = 10_000

    def init(self, setting: Setting) -> Preferences:
        arms = setting.arms
        if arms > self.most_arms:
            raise ValueError(f"it compares all pairs, so it takes {self.most_arms:,} arms at most")
        wins = jnp.zeros((arms, arms), jnp.int32)
        return Preferences(wins, Relation.empty(arms), wins[0])

    def select(
        self, state: Preferences, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Preferences]:
        return setting.place(top(-state.block, setting.plays, key)), state

    def update(
        self, state: Preferences, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Preferences:
        # Only a clicked arm can gain on another, so only the slate's rows need a look.
        clicked_block = jnp.where(feedback.clicks == 1, take(state.block, slate), -1)
        idle_block = jnp.where(spread(slate, feedback.clicks, setting.arms), -2, state.block)
        won = clicked_block[:, None] == idle_block
        counted = add_rows(state.wins, slate, won.astype(jnp.int32))
        wins, losses = rows(counted, slate), rows(counted.T, slate)

        s, n = (wins - losses).astype(jnp.float32), (wins + losses).astype(jnp.float32)
        confidence = jnp.log(3.43 * (setting.horizon if self.delta is None else 1 / self.delta))
        beats = won & (s > 0) & (s * s >= n * (2 * confidence + positive_log(n)))
        proven = state.proven.adding(slate, beats)
        return Preferences(counted, proven, _peel(proven, setting.plays))
