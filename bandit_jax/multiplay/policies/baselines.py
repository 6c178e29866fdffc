"""Policies to measure others against."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bandit_jax.multiplay.policies.counting import Counts, IndexPolicy
from bandit_jax.ops import shuffled, top
from bandit_jax.protocols import (
    PROBABILITY,
    Feedback,
    Policy,
    Round,
    RoundKey,
    Setting,
    Slate,
    parameter,
)
from bandit_jax.random import uniform


class _NeverLearns(Policy):
    def init(self, setting: Setting) -> Any:
        return None

    def update(
        self, state: Any, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Any:
        return state


class Uniform(_NeverLearns):
    """Shows a uniformly random slate."""

    label: ClassVar[str] = "uniform"

    def select(self, state: None, setting: Setting, t: Round, key: RoundKey) -> tuple[Slate, None]:
        return shuffled(setting.arms, key, setting.plays), state


class Oracle(_NeverLearns):
    """Is told the best slate, and shows it."""

    label: ClassVar[str] = "oracle"
    clairvoyant: ClassVar[bool] = True

    def select(self, state: None, setting: Setting, t: Round, key: RoundKey) -> tuple[Slate, None]:
        return jnp.asarray(setting.best), state


class Greedy(IndexPolicy):
    """Tries every arm, then shows the L best sample means."""

    label: ClassVar[str] = "greedy"

    def index(self, counts: Counts, log_t: Float[Array, ""]) -> Float[Array, " K"]:
        return counts.mean


class Explorer(NamedTuple):
    counts: Counts
    explored: Bool[Array, ""]


class EpsilonGreedy(Policy):
    """Shows a uniformly random slate with probability `epsilon`, and otherwise `Greedy`'s.

    Args:
        epsilon: The chance of a random slate in each round.
    """

    label: ClassVar[str] = "epsilon-greedy"
    epsilon: float = parameter(0.1, PROBABILITY)

    def init(self, setting: Setting) -> Explorer:
        return Explorer(Counts.of(setting), jnp.array(False))

    def select(
        self, state: Explorer, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Explorer]:
        explored = uniform(key) < self.epsilon
        scores = jnp.where(explored, 0, state.counts.unseen_first(state.counts.mean))
        return setting.place(top(scores, setting.plays, key)), state._replace(explored=explored)

    def update(
        self, state: Explorer, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Explorer:
        return state._replace(counts=state.counts.observe(slate, feedback.rewards))

    def log_prob(self, state: Explorer, setting: Setting, slate: Slate) -> Float[Array, ""]:
        return jnp.log(jnp.where(state.explored, self.epsilon, 1 - self.epsilon))
