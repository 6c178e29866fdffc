"""Thompson sampling with normal posteriors."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from bandit_jax.multiplay.policies.counting import Counts
from bandit_jax.ops import top, total
from bandit_jax.protocols import Feedback, Policy, Range, Round, RoundKey, Setting, Slate, parameter
from bandit_jax.random import normal, normal_log_density


class Drawn(NamedTuple):
    """`theta` is each arm's last draw."""

    counts: Counts
    theta: Float[Array, " K"]


class GaussianTS(Policy):
    """Tries every arm, then draws θ_i ~ Normal(mean_i, σ² / N_i) and shows the L largest.

    It takes rewards of any kind, and ignores discounts.

    Args:
        sigma: σ, the standard deviation that the policy assumes of a reward.
    """

    label: ClassVar[str] = "gaussian-ts"
    sigma: float = parameter(1.0, Range(1e-9, 1e9))

    def init(self, setting: Setting) -> Drawn:
        return Drawn(Counts.of(setting), jnp.zeros(setting.arms, jnp.float32))

    def deviation(self, counts: Counts) -> Float[Array, " K"]:
        return self.sigma / jnp.sqrt(counts.n)

    def select(
        self, state: Drawn, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Drawn]:
        counts = state.counts
        theta = counts.mean + self.deviation(counts) * normal(key, (setting.arms,))
        ranking = top(counts.unseen_first(theta), setting.plays, key)
        return setting.place(ranking), state._replace(theta=theta)

    def update(
        self, state: Drawn, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Drawn:
        return state._replace(counts=state.counts.observe(slate, feedback.rewards))

    def log_prob(self, state: Drawn, setting: Setting, slate: Slate) -> Float[Array, ""]:
        counts = state.counts
        each = normal_log_density(state.theta, counts.mean, self.deviation(counts))
        return total(jnp.where(counts.shows > 0, each, 0))
