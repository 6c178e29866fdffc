"""Policies that draw a slate from a softmax, and so have a gradient in their parameters."""

import abc
from typing import ClassVar

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from bandit_jax.multiplay.policies.counting import CountingPolicy, Counts
from bandit_jax.ops import largest, positive_log, take, top, total
from bandit_jax.protocols import Round, RoundKey, Setting, Slate, parameter
from bandit_jax.random import uniform


class PlackettLuce(CountingPolicy):
    """Fills each position in turn from softmax(`logits`) over the arms left, unseen arms first."""

    @abc.abstractmethod
    def logits(self, counts: Counts, setting: Setting) -> Float[Array, " K"]: ...

    def select(
        self, state: Counts, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Counts]:
        gumbel = -positive_log(-positive_log(uniform(key, (setting.arms,))))
        scores = state.unseen_first(self.logits(state, setting) + gumbel)
        return setting.place(top(scores, setting.plays, key)), state

    def choice_logits(self, state: Counts, setting: Setting, free: Array) -> Float[Array, " K"]:
        """The log-probability that each of the `free` arms is the next to be drawn."""
        unseen = free & (state.shows == 0)
        warming_up = largest(unseen.astype(jnp.int32)) > 0
        logits = jnp.where(warming_up, 0, self.logits(state, setting))
        logits = jnp.where(jnp.where(warming_up, unseen, free), logits, -1e30)
        logits -= largest(lax.stop_gradient(logits))
        return logits - jnp.log(total(jnp.exp(logits)))

    def log_prob(self, state: Counts, setting: Setting, slate: Slate) -> Float[Array, ""]:
        free, log_prob = jnp.ones(setting.arms, bool), jnp.float32(0)
        for arm in setting.ranking(slate):
            chosen = jnp.arange(setting.arms) == arm
            log_prob += total(jnp.where(chosen, self.choice_logits(state, setting, free), 0))
            free &= ~chosen
        return log_prob


class SoftElim(PlackettLuce):
    """SoftElim (Boutilier et al. 2020): p_i ∝ exp(-2 (best mean - mean_i)² N_i / θ²).

    With L plays, an arm's shortfall is measured from the L-th best sample mean.

    Args:
        theta: The scale θ. A larger one explores more.
    """

    label: ClassVar[str] = "softelim"
    theta: float = parameter(1.0)

    def logits(self, counts: Counts, setting: Setting) -> Float[Array, " K"]:
        mean = counts.mean
        margin = largest(mean) if setting.plays == 1 else take(mean, top(mean, setting.plays)[-1])
        return -2 * jnp.maximum(margin - mean, 0) ** 2 * counts.n / self.theta**2


class Softmax(PlackettLuce):
    """Boltzmann exploration: p_i ∝ exp(mean_i / `temperature`).

    Args:
        temperature: A larger one explores more.
    """

    label: ClassVar[str] = "softmax"
    temperature: float = parameter(0.1)

    def logits(self, counts: Counts, setting: Setting) -> Float[Array, " K"]:
        mean = counts.mean
        return (mean - largest(mean)) / self.temperature
