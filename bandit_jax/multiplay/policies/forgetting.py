"""Policies that forget old rounds, for means that change."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from bandit_jax.multiplay.policies.counting import Counts
from bandit_jax.multiplay.policies.thompson import Prior, Thompson
from bandit_jax.ops import Ring, Sum, spread, top, total
from bandit_jax.protocols import (
    NON_NEGATIVE,
    Feedback,
    Limits,
    Policy,
    Range,
    Round,
    RoundKey,
    Setting,
    Slate,
    parameter,
    whole_field,
)

_DECAY = Range(0, 1, strict=True)


def _memory_limit(decay: float) -> Limits:
    """Nearer to 1 than 10^-6, float32 would round a decay to another length of memory."""
    memory = (decay < 1) / (1 - decay + (decay == 1))
    return {"memory, 1 / (1 - decay),": (memory, Range(0, 2**20))}


def _decayed(sums: Sum, decay: float, slate: Slate, new: ArrayLike) -> Sum:
    """`decay` times `sums`, plus `new` at the arms of `slate`."""
    return sums.plus(spread(slate, new, len(sums.value)) - (1 - decay) * sums.value)


class DecayedCounts(NamedTuple):
    rewards: Sum
    shows: Sum


class DiscountedUCB(Policy):
    """Discounted UCB (Garivier and Moulines 2011): the index is mean + √(c ln(Σ N) / N).

    Every round multiplies all sums of rewards and all counts N by the decay.

    Args:
        decay: The factor, in (0, 1]. The policy remembers about 1 / (1 - decay) rounds.
        exploration: c.
    """

    label: ClassVar[str] = "discounted-ucb"
    decay: float = parameter(0.999, _DECAY)
    exploration: float = parameter(1.5)

    def derived_ranges(self) -> Limits:
        return _memory_limit(self.decay)

    def init(self, setting: Setting) -> DecayedCounts:
        return DecayedCounts(Sum.zeros(setting.arms), Sum.zeros(setting.arms))

    def select(
        self, state: DecayedCounts, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, DecayedCounts]:
        n = state.shows.value
        budget = self.exploration * jnp.log(jnp.maximum(total(n), 1))
        index = (state.rewards.value + jnp.sqrt(budget * n)) / n
        return setting.place(top(jnp.where(n > 0, index, jnp.inf), setting.plays, key)), state

    def update(
        self, state: DecayedCounts, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> DecayedCounts:
        return DecayedCounts(
            _decayed(state.rewards, self.decay, slate, feedback.rewards),
            _decayed(state.shows, self.decay, slate, 1),
        )


class DecayedPosterior(NamedTuple):
    clicks: Sum
    misses: Sum
    theta: Float[Array, " K"]

    @property
    def evidence(self) -> tuple[Float[Array, " K"], Float[Array, " K"]]:
        return jnp.maximum(self.clicks.value, 0), jnp.maximum(self.misses.value, 0)


class DiscountedTS(Thompson):
    """Discounted Thompson sampling (Raj and Kalyani 2017): `MPTS`, with evidence that decays.

    Every round multiplies all clicks and misses by the decay. The prior does not decay.

    Args:
        decay: The factor, in (0, 1]. The policy remembers about 1 / (1 - decay) rounds.
        prior: As in `MPTS`.
        temperature: As in `MPTS`.
    """

    label: ClassVar[str] = "discounted-ts"
    decay: float = parameter(0.999, _DECAY)

    def __init__(
        self, decay: float = 0.999, prior: Prior = (1.0, 1.0), temperature: float = 1.0
    ) -> None:
        self.decay, self.prior, self.temperature = decay, prior, temperature

    def derived_ranges(self) -> Limits:
        return super().derived_ranges() | _memory_limit(self.decay)

    def init(self, setting: Setting) -> DecayedPosterior:  # type: ignore[override]
        _, none, theta = super().init(setting)
        return DecayedPosterior(none, none, theta)

    def update(  # type: ignore[override]
        self, state: DecayedPosterior, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> DecayedPosterior:
        return state._replace(
            clicks=_decayed(state.clicks, self.decay, slate, feedback.clicks),
            misses=_decayed(state.misses, self.decay, slate, 1 - feedback.clicks),
        )


class Window(NamedTuple):
    """`counts` covers the rounds in `recent`, which holds their slates and rewards."""

    counts: Counts
    recent: Ring


class SlidingWindowUCB(Policy):
    """Sliding-window UCB (Garivier and Moulines 2011): mean + √(c ln min(t, w) / N).

    The mean and the count N cover the last w rounds. Arms not shown in them come first.

    Args:
        window: w, from 1 to 100,000. Memory grows with it, and each value compiles anew.
        exploration: c.
    """

    label: ClassVar[str] = "sliding-window-ucb"
    window: int = whole_field("window", 1, 100_000, default=1000)
    exploration: float = parameter(1.5, NON_NEGATIVE)

    def init(self, setting: Setting) -> Window:
        blank = jnp.arange(setting.plays, dtype=jnp.int32), setting.blank_feedback.rewards
        return Window(Counts.of(setting), Ring.of(blank, self.window))

    def select(
        self, state: Window, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Window]:
        counts, rounds = state.counts, jnp.float32(jnp.minimum(t, self.window))
        index = counts.mean + jnp.sqrt(self.exploration * jnp.log(rounds) / counts.n)
        return setting.place(top(counts.unseen_first(index), setting.plays, key)), state

    def update(
        self, state: Window, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Window:
        recent, (old_slate, old_rewards) = state.recent.push(t, (slate, feedback.rewards))
        counts = state.counts.observe(slate, feedback.rewards)
        return Window(counts.observe(old_slate, -old_rewards, -jnp.int32(t > self.window)), recent)
