"""Thompson sampling with Beta posteriors."""

from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from bandit_jax._support.checks import array_library, parameter
from bandit_jax.multiplay.slates.choice import Optimiser, best_with_random_ties
from bandit_jax.ops import Sum, spread, top
from bandit_jax.protocols.discounts import ByTable
from bandit_jax.protocols.policy import Feedback, Policy, Round, RoundKey, Setting, Slate
from bandit_jax.random import beta_logit
from bandit_jax.random.densities import beta_log_density


class Posterior(NamedTuple):
    """`misses` is the effective number of draws less the clicks; `theta`, the last logit drawn."""

    clicks: Int[Array, " K"]
    misses: Sum
    theta: Float[Array, " K"]

    def observe(self, slate: Slate, clicks: Int[Array, " L"], draws: ArrayLike) -> "Posterior":
        arms = len(self.clicks)
        return self._replace(
            clicks=self.clicks + spread(slate, clicks, arms),
            misses=self.misses.plus(spread(slate, draws - clicks, arms)),
        )


class Thompson(Policy):
    """Draws θ_i ~ Beta(A_i / τ, B_i / τ), from the `prior` (a, b) at the `temperature` τ."""

    prior: tuple[float, float] = parameter((1.0, 1.0))
    temperature: float = parameter(1.0)

    def init(self, setting: Setting) -> Posterior:
        none = jnp.zeros(setting.arms, jnp.int32)
        return Posterior(none, Sum.zeros(setting.arms), none.astype(jnp.float32))

    def shapes(self, state: Posterior) -> tuple[Float[Array, " K"], Float[Array, " K"]]:
        a, b = self.prior
        sharpness = 1 / self.temperature
        misses = array_library(state).maximum(state.misses.value, 0)
        return (a + state.clicks) * sharpness, (b + misses) * sharpness

    def select(
        self, state: Posterior, setting: Setting, t: Round, key: RoundKey
    ) -> tuple[Slate, Posterior]:
        state = state._replace(theta=beta_logit(key, *self.shapes(state)))
        return self.slate(state, setting, key), state

    def slate(self, state: Posterior, setting: Setting, key: RoundKey) -> Slate:
        return setting.place(top(state.theta, setting.plays))

    def draws(self, setting: Setting, slate: Slate, feedback: Feedback) -> ArrayLike:
        """How many draws of its arm each position counts for."""
        return 1

    def update(
        self, state: Posterior, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Posterior:
        return state.observe(slate, feedback.clicks, self.draws(setting, slate, feedback))

    def log_prob(self, state: Posterior, setting: Setting, slate: Slate) -> Float[Array, ""]:
        return beta_log_density(state.theta, *self.shapes(state))


class MPTS(Thompson):
    """Multiple-play Thompson sampling (Komiyama et al. 2015, Algorithm 1).

    Draws θ_i ~ Beta(1 + clicks, 1 + shows - clicks) and shows the L largest. It ignores discounts.
    """

    label: ClassVar[str] = "mp-ts"


class BCMPTS(Thompson):
    """Bias-corrected MP-TS (Komiyama et al. 2015, Algorithm 2).

    With A = 1 + clicks and N = 2 + Σ r_l, draws θ_i ~ Beta(A, max(N - A, 1)) and shows the best
    slate for θ. `optimiser(theta, discounts)` replaces the one chosen from the discounts.
    """

    label: ClassVar[str] = "bc-mp-ts"
    optimiser: Optimiser | None = eqx.field(static=True, default=None)

    def slate(self, state: Posterior, setting: Setting, key: RoundKey) -> Slate:
        if self.optimiser is None and not isinstance(setting.discounts, ByTable):
            return super().slate(state, setting, key)
        theta = jax.nn.sigmoid(state.theta)
        return best_with_random_ties(self.optimiser, theta, setting.discounts, setting.key)

    def draws(self, setting: Setting, slate: Slate, feedback: Feedback) -> ArrayLike:
        return setting.reach(slate)


class IMPTS(Thompson):
    """Improved MP-TS (Komiyama et al. 2015).

    Shows the L - 1 best arms by posterior mean, then the largest draw among the rest.
    """

    label: ClassVar[str] = "imp-ts"

    def unscored(self, setting: Setting) -> tuple[str, ...]:
        """The prior also ranks the leaders, which `log_prob` does not see."""
        return ("prior",) if setting.plays > 1 else ()

    def slate(self, state: Posterior, setting: Setting, key: RoundKey) -> Slate:
        if setting.plays == 1:
            return top(state.theta, 1)
        a, b = self.shapes(state)
        leaders = top(a / b, setting.plays - 1, key)  # the odds rank as the mean does
        explorer = top(jnp.where(spread(leaders, True, setting.arms), -jnp.inf, state.theta), 1)
        return setting.place(jnp.concatenate([leaders, explorer]))


class CascadeTS(Thompson):
    """Thompson sampling that learns only from the positions down to the last click."""

    label: ClassVar[str] = "cascade-ts"

    def draws(self, setting: Setting, slate: Slate, feedback: Feedback) -> ArrayLike:
        return feedback.observed
