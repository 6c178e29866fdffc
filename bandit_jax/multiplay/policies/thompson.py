"""Thompson sampling with Beta posteriors."""

from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from bandit_jax.multiplay.slates import Optimiser, best_with_random_ties
from bandit_jax.ops import Sum, leaders_then_explorer, spread, top
from bandit_jax.protocols import (
    ByTable,
    Feedback,
    Limits,
    Policy,
    Range,
    Round,
    RoundKey,
    Setting,
    Slate,
    parameter,
)
from bandit_jax.random import beta_log_density, beta_logit

Prior = tuple[Any, Any]
# Draws from a sharper posterior often round to one float32, and so cannot be ranked.
_RANKABLE = Range(1e-30, 1e9)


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

    @property
    def evidence(self) -> tuple[Int[Array, " K"], Float[Array, " K"]]:
        """What is added to the prior's two shapes."""
        return self.clicks, self.misses.value.clip(min=0)


class Thompson(Policy):
    """Draws θ_i ~ Beta(A_i / τ, B_i / τ), from the `prior` (a, b) at the `temperature` τ."""

    prior: Prior = parameter((1.0, 1.0), by_arm=True)
    temperature: float = parameter(1.0)

    def derived_ranges(self) -> Limits:
        shapes = {"prior[0]": self.prior[0], "prior[1]": self.prior[1], "1": 1}
        return {
            f"{name} / temperature": (x / self.temperature, _RANKABLE) for name, x in shapes.items()
        }

    def init(self, setting: Setting) -> Posterior:
        for shape in map(jnp.shape, self.prior):
            if shape not in ((), (setting.arms,)):
                raise ValueError(f"its prior is for {shape[0]} arms, and there are {setting.arms}")
        none = jnp.zeros(setting.arms, jnp.int32)
        return Posterior(none, Sum.zeros(setting.arms), none.astype(jnp.float32))

    def shapes(self, state: Posterior) -> tuple[Float[Array, " K"], Float[Array, " K"]]:
        (a, b), (clicks, misses) = self.prior, state.evidence
        sharpness = 1 / self.temperature
        return (a + clicks) * sharpness, (b + misses) * sharpness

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

    Args:
        prior: The pair (a, b) that stands for the two 1s. Each is a number, or a list with one
            number for each arm.
        temperature: τ, which divides both shapes. Below 1, the policy explores less.
    """

    label: ClassVar[str] = "mp-ts"

    def _allows_skipping(self) -> bool:
        return True


class BCMPTS(Thompson):
    """Bias-corrected MP-TS (Komiyama et al. 2015, Algorithm 2).

    With A = 1 + clicks and N = 2 + Σ r_l, draws θ_i ~ Beta(A, max(N - A, 1)) and shows the best
    slate for θ.

    Args:
        prior: The pair (a, b) that stands for the two 1s. Each is a number, or a list with one
            number for each arm.
        temperature: τ, which divides both shapes. Below 1, the policy explores less.
        optimiser: `optimiser(theta, discounts)` gives the slate, in place of the default search.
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

    def _allows_skipping(self) -> bool:
        return self.optimiser is None


class IMPTS(Thompson):
    """Improved MP-TS (Komiyama et al. 2015).

    Shows the L - 1 best arms by posterior mean, then the largest draw among the rest.

    Args:
        prior: The pair (a, b) that stands for the two 1s. Each is a number, or a list with one
            number for each arm.
        temperature: τ, which divides both shapes. Below 1, the policy explores less.
    """

    label: ClassVar[str] = "imp-ts"

    def slate(self, state: Posterior, setting: Setting, key: RoundKey) -> Slate:
        (a, b), (clicks, misses) = self.prior, state.evidence
        odds = (a + clicks) / (b + misses)  # these rank as the posterior means do
        return setting.place(
            leaders_then_explorer(odds, state.theta, setting.plays, key, scores_can_tie=False)
        )


class CascadeTS(Thompson):
    """Thompson sampling that learns only from the positions down to the last click.

    Args:
        prior: The pair (a, b) that stands for the two 1s. Each is a number, or a list with one
            number for each arm.
        temperature: τ, which divides both shapes. Below 1, the policy explores less.
    """

    label: ClassVar[str] = "cascade-ts"

    def draws(self, setting: Setting, slate: Slate, feedback: Feedback) -> ArrayLike:
        return feedback.observed
