"""The state of policies that keep each arm's rewards and shows."""

import abc
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Num

from bandit_jax.ops import Sum, spread, top
from bandit_jax.protocols import Feedback, Policy, Round, RoundKey, Setting, Slate


class Counts(NamedTuple):
    """`clicks` is each arm's total reward: a count, or a compensated sum of real rewards."""

    clicks: Any
    shows: Int[Array, " K"]

    @classmethod
    def zeros(cls, arms: int) -> "Counts":
        return cls(jnp.zeros(arms, jnp.int32), jnp.zeros(arms, jnp.int32))

    @classmethod
    def of(cls, setting: Setting) -> "Counts":
        """Zeros that can add up the setting's rewards."""
        counts = cls.zeros(setting.arms)
        is_real = jnp.issubdtype(setting.blank_feedback.rewards.dtype, jnp.floating)
        return counts._replace(clicks=Sum.zeros(setting.arms)) if is_real else counts

    def observe(self, slate: Slate, rewards: Num[Array, " L"], shows: ArrayLike = 1) -> "Counts":
        arms = len(self.shows)
        new = spread(slate, rewards, arms)
        clicks = self.clicks.plus(new) if isinstance(self.clicks, Sum) else self.clicks + new
        return Counts(clicks, self.shows + spread(slate, shows, arms))

    @property
    def earned(self) -> Num[Array, " K"]:
        return self.clicks.value if isinstance(self.clicks, Sum) else self.clicks

    @property
    def n(self) -> Float[Array, " K"]:
        """The shows, as a divisor: 1 for an arm not yet shown."""
        return jnp.maximum(self.shows, 1) * 1.0

    @property
    def mean(self) -> Float[Array, " K"]:
        return self.earned / self.n

    def unseen_first(self, scores: Float[Array, " K"]) -> Float[Array, " K"]:
        return jnp.where(self.shows == 0, jnp.inf, scores)


class CountingPolicy(Policy):
    """Learns nothing but `Counts`."""

    def shows(self, feedback: Feedback) -> ArrayLike:
        """Which positions count as shown."""
        return 1

    def rewards(self, feedback: Feedback) -> Num[Array, " L"]:
        """What is added up. A rule that holds only for some rewards asks for those."""
        return feedback.rewards

    def init(self, setting: Setting) -> Counts:
        return Counts.of(setting)

    def update(
        self, state: Counts, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Counts:
        return state.observe(slate, self.rewards(feedback), self.shows(feedback))


class IndexPolicy(CountingPolicy):
    """Shows the L arms with the largest `index`: unseen arms first, and ties at random."""

    @abc.abstractmethod
    def index(self, counts: Counts, log_t: Float[Array, ""]) -> Float[Array, " K"]: ...

    def select(
        self, state: Counts, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Counts]:
        index = state.unseen_first(self.index(state, jnp.log(jnp.float32(t))))
        return setting.place(top(index, setting.plays, key)), state
