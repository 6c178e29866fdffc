"""Exponential weights for multiple plays."""

import math
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bandit_jax.ops import Sum, largest, running_sum, shuffled, spread, take, top, total
from bandit_jax.protocols import Feedback, Policy, Range, Round, RoundKey, Setting, Slate, parameter
from bandit_jax.random import uniform


class Weights(NamedTuple):
    """Entry j of `log_weights` belongs to arm `order[j]`; `drawn` lists the entries last shown,
    and `reward_scale` what a click on each adds to its log-weight."""

    order: Int[Array, " K"]
    log_weights: Sum
    drawn: Int[Array, " L"]
    reward_scale: Float[Array, " L"]


def systematic_sample(marginals: Float[Array, " K"], plays: int, u: Float[Array, ""]) -> Slate:
    """`plays` distinct entries with these marginals: those hit by a comb of unit spacing.

    Lengths are integers, so that rounding can never put two teeth in one entry.
    """
    unit = 2 ** (30 - (plays - 1).bit_length())
    ends = running_sum(jnp.minimum(jnp.round(marginals * unit), unit).astype(jnp.int32))
    room = jnp.minimum(ends[-1] - (plays - 1) * unit, unit)
    offset = jnp.minimum((u * room).astype(jnp.int32), room - 1)
    teeth = offset + unit * jnp.arange(plays, dtype=jnp.int32)
    return jnp.stack([total((ends <= tooth).astype(jnp.int32)) for tooth in teeth])


class Exp3M(Policy):
    """Exp3.M, for adversarial rewards, as Komiyama et al. (2015) run it.

    Each arm is shown with probability p_i = L ((1 - g) w'_i / Σ w' + g / K), where w' is the
    weight capped so that p_i ≤ 1, and the `exploration` g defaults to
    min(1, √(K ln(K / L) / ((e - 1) L T))). A click multiplies an uncapped weight by
    exp(L g / (K p_i)).

    Args:
        exploration: The share g of uniform exploration.
    """

    label: ClassVar[str] = "exp3.m"
    exploration: float | None = parameter(None, Range(0, 1, strict=True))

    def rate(self, setting: Setting) -> Float[Array, ""]:
        arms, plays = setting.arms, setting.plays
        if self.exploration is not None:
            return jnp.asarray(self.exploration)
        squared = arms * math.log(arms / plays) / ((math.e - 1) * plays)
        return jnp.minimum(1, jnp.sqrt(squared / jnp.float32(setting.horizon)))

    def init(self, setting: Setting) -> Weights:
        none = jnp.zeros(setting.plays, jnp.int32)
        order = shuffled(setting.arms, setting.key)
        return Weights(order, Sum.zeros(setting.arms), none, none.astype(jnp.float32))

    def marginals(
        self, log_weights: Sum, setting: Setting
    ) -> tuple[Float[Array, " K"], Bool[Array, " K"]]:
        arms, plays, g = setting.arms, setting.plays, self.rate(setting)
        if plays == arms:
            return jnp.ones(arms, jnp.float32), jnp.ones(arms, bool)
        w = jnp.exp(log_weights.value - largest(log_weights.value) + log_weights.remainder)
        rho = (1 / plays - g / arms) / jnp.maximum(1 - g, 1e-9)
        # With the m largest capped, α = ρ (Σ of the rest) / (1 - m ρ). The right m gives the least.
        rest = total(w)
        alpha = rho * rest
        for m, weight in enumerate(take(w, top(w, plays - 1)) if plays > 1 else (), start=1):
            rest -= weight
            alpha = jnp.where(m * rho < 1, jnp.minimum(alpha, rho * rest / (1 - m * rho)), alpha)
        capped = jnp.minimum(w, alpha)
        return plays * ((1 - g) * capped / total(capped) + g / arms), w >= alpha

    def select(
        self, state: Weights, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Weights]:
        p, is_capped = self.marginals(state.log_weights, setting)
        drawn = systematic_sample(p, setting.plays, uniform(key))
        drawn = take(drawn, shuffled(setting.plays, key))
        scale = setting.plays * self.rate(setting) / setting.arms
        reward_scale = take(jnp.where(is_capped, 0, scale / p), drawn)
        return take(state.order, drawn), state._replace(drawn=drawn, reward_scale=reward_scale)

    def update(
        self, state: Weights, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Weights:
        gains = spread(state.drawn, state.reward_scale * feedback.unit_rewards, setting.arms)
        return state._replace(log_weights=state.log_weights.plus(gains))
