"""The state of policies that keep each arm's clicks and shows."""

import abc
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from bandit_jax.ops import spread, top
from bandit_jax.protocols.policy import Feedback, Policy, Round, RoundKey, Setting, Slate


class Counts(NamedTuple):
    clicks: Int[Array, " K"]
    shows: Int[Array, " K"]

    @classmethod
    def zeros(cls, arms: int) -> "Counts":
        return cls(jnp.zeros(arms, jnp.int32), jnp.zeros(arms, jnp.int32))

    def observe(self, slate: Slate, clicks: Int[Array, " L"], shows: ArrayLike = 1) -> "Counts":
        arms = len(self.clicks)
        return Counts(
            self.clicks + spread(slate, clicks, arms), self.shows + spread(slate, shows, arms)
        )

    @property
    def n(self) -> Float[Array, " K"]:
        """The shows, as a divisor: 1 for an arm not yet shown."""
        return jnp.maximum(self.shows, 1) * 1.0

    @property
    def mean(self) -> Float[Array, " K"]:
        return self.clicks / self.n

    def unseen_first(self, scores: Float[Array, " K"]) -> Float[Array, " K"]:
        return jnp.where(self.shows == 0, jnp.inf, scores)


class CountingPolicy(Policy):
    """Learns nothing but `Counts`."""

    def shows(self, feedback: Feedback) -> ArrayLike:
        """Which positions count as shown."""
        return 1

    def init(self, setting: Setting) -> Counts:
        return Counts.zeros(setting.arms)

    def update(
        self, state: Counts, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Counts:
        return state.observe(slate, feedback.clicks, self.shows(feedback))


class IndexPolicy(CountingPolicy):
    """Shows the L arms with the largest `index`: unseen arms first, and ties at random."""

    @abc.abstractmethod
    def index(self, counts: Counts, log_t: Float[Array, ""]) -> Float[Array, " K"]: ...

    def select(
        self, state: Counts, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Counts]:
        index = state.unseen_first(self.index(state, jnp.log(jnp.float32(t))))
        return setting.place(top(index, setting.plays, key)), state
