"""Policies for the position-based model (Lagrée, Vernade and Cappé 2016)."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bandit_jax.multiplay.policies.counting import Counts
from bandit_jax.ops import Sum, largest, log1p, shuffled, spread, take, top, total
from bandit_jax.protocols import (
    NON_NEGATIVE,
    Feedback,
    Policy,
    Round,
    RoundKey,
    Setting,
    Slate,
    parameter,
)
from bandit_jax.random import fold_in, position_posterior_logit, uniform


class Exposure(NamedTuple):
    """`examined` is M_k = Σ κ_l N_kl."""

    counts: Counts
    examined: Sum


class PBMUCB(Policy):
    """PBM-UCB: the index is S/M + √(N/M) √(δ / 2M), with δ = (1 + `epsilon`) ln t.

    Args:
        epsilon: The factor on ln t is 1 plus this.
    """

    label: ClassVar[str] = "pbm-ucb"
    epsilon: float = parameter(0.0, NON_NEGATIVE)

    def init(self, setting: Setting) -> Exposure:
        return Exposure(Counts.of(setting), Sum.zeros(setting.arms))

    def select(
        self, state: Exposure, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Exposure]:
        s, n, m = state.counts.earned, state.counts.shows, state.examined.value
        delta = (1 + self.epsilon) * jnp.log(jnp.float32(t))
        index = jnp.where(m > 0, (s + jnp.sqrt(n * delta / 2)) / m, jnp.inf)
        return setting.place(top(index, setting.plays, key)), state

    def update(
        self, state: Exposure, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Exposure:
        examined = state.examined.plus(spread(slate, setting.examination, setting.arms))
        return Exposure(state.counts.observe(slate, feedback.unit_rewards), examined)


class Table(NamedTuple):
    """Clicks and misses by position and arm."""

    clicks: Int[Array, "L K"]
    misses: Int[Array, "L K"]

    @classmethod
    def zeros(cls, setting: Setting) -> "Table":
        none = jnp.zeros((setting.plays, setting.arms), jnp.int32)
        return cls(none, none)

    def observe(self, slate: Slate, clicks: Int[Array, " L"]) -> "Table":
        shown = slate[:, None] == jnp.arange(self.clicks.shape[1], dtype=jnp.int32)
        clicks = clicks[:, None]
        return Table(self.clicks + shown * clicks, self.misses + shown * (1 - clicks))


class PBMTS(Policy):
    """PBM-TS: Thompson sampling on the exact posterior, ∝ Π_l θ^S_kl (1 - κ_l θ)^(N_kl - S_kl)."""

    label: ClassVar[str] = "pbm-ts"

    def init(self, setting: Setting) -> Table:
        return Table.zeros(setting)

    def select(
        self, state: Table, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Table]:
        theta = position_posterior_logit(
            key, total(state.clicks), state.misses, setting.examination
        )
        return setting.place(top(theta, setting.plays)), state

    def update(
        self, state: Table, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Table:
        return state.observe(slate, feedback.clicks)


class Contest(NamedTuple):
    order: Int[Array, " K"]
    table: Table


def _could_reach(
    table: Table, kappa: Float[Array, " L"], q: Float[Array, ""], delta: Float[Array, ""]
) -> Bool[Array, " K"]:
    """Whether U_k ≥ q. The divergence is convex in q, so no root need be found: it is enough
    that at q it is within `delta`, or is still falling."""
    s, f, rate = table.clicks * 1.0, table.misses * 1.0, jnp.minimum(kappa * q, 1)[:, None]
    hits, spares = (jnp.maximum((s + f) * share, 1e-20) for share in (rate, 1 - rate))
    excess = s - hits
    divergence = jnp.where(s > 0, s * log1p(excess / hits), 0)
    divergence += jnp.where(f > 0, f * log1p(-excess / spares), 0)
    falling = total(excess / jnp.maximum(1 - rate, 1e-20)) >= 0
    return (q <= 1) & (falling | (total(divergence) <= delta))


class PBMPIE(Policy):
    """PBM-PIE: explores in the worst position only.

    After K cyclic slates, the L - 1 best estimates S/M lead. U_k is the largest q with
    Σ_l N_kl d(S_kl / N_kl, κ_l q) ≤ (1 + `epsilon`) ln T. Half the time, the last position takes
    a random non-leader whose U_k reaches the L-th estimate; otherwise it takes the L-th leader.

    Args:
        epsilon: The factor on ln T is 1 plus this.
    """

    label: ClassVar[str] = "pbm-pie"
    epsilon: float = parameter(0.0, NON_NEGATIVE)

    def init(self, setting: Setting) -> Contest:
        return Contest(shuffled(setting.arms, setting.key), Table.zeros(setting))

    def select(
        self, state: Contest, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Contest]:
        arms, plays, kappa, table = setting.arms, setting.plays, setting.examination, state.table
        examined = total(kappa[:, None] * (table.clicks + table.misses))
        estimate = total(table.clicks) / jnp.maximum(examined, 1e-20)
        leaders = top(estimate, plays, key)

        delta = (1 + self.epsilon) * jnp.log(jnp.float32(setting.horizon))
        rivals = _could_reach(table, kappa, take(estimate, leaders[-1]), delta)
        rivals = jnp.float32(rivals & ~spread(leaders, True, arms))
        rival = top(rivals, 1, fold_in(key, 0))
        explores = (largest(rivals) > 0) & (uniform(key) < 0.5)
        ranking = jnp.append(leaders[:-1], jnp.where(explores, rival, leaders[-1]))

        cyclic = take(state.order, (t + jnp.arange(plays, dtype=jnp.int32)) % arms)
        return jnp.where(t <= arms, cyclic, setting.place(ranking)), state

    def update(
        self, state: Contest, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Contest:
        return state._replace(table=state.table.observe(slate, feedback.clicks))
