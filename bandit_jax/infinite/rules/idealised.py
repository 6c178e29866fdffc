"""The rules behind Chan and Hu's bounds.

An arm's mean is revealed at its first positive loss, and the arm finally chosen is played for n
more rounds. So they have a final regret only.
"""

from typing import Any, ClassVar, Self

from jaxtyping import Array, Bool, Float

from bandit_jax._support.checks import parameter
from bandit_jax.infinite import theory
from bandit_jax.protocols.rule import Arm, Knowledge, Past, Rule


class _Idealised(Rule):
    switches_on_loss: ClassVar[bool] = True
    idealised: ClassVar[bool] = True

    def prepared(self, known: Knowledge) -> Self:
        known.require_prior("use EmpiricalCBT")
        return self

    def commits(self, arm: Arm, past: Past) -> bool:
        return True


class IdealisedCBT(_Idealised):
    """Takes the first arm with μ ≤ `target`, by default the root of v(ζ) = λ / n (Lemma 3).

    Its regret is then exactly n ζ.
    """

    label: ClassVar[str] = "idealised-cbt"
    target: Any = parameter(None)

    def prepared(self, known: Knowledge) -> Self:
        rule, problem = super().prepared(known), (known.prior, known.losses, known.horizon)
        return rule.with_defaults(target=lambda: theory.exact_target(*problem))

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return arm.true_mean <= self.target


class IdealisedEmpiricalCBT(_Idealised):
    """Stops at the first k with min μ ≤ k λ / n, and takes that arm (Theorem 2). `cost` is λ."""

    label: ClassVar[str] = "idealised-empirical-cbt"
    recalls: ClassVar[Any] = "once"
    cost: Any = parameter(None)

    def prepared(self, known: Knowledge) -> Self:
        rule = super().prepared(known)
        return rule.with_defaults(cost=lambda: theory.exploration_cost(known.prior, known.losses))

    def score(self, arm: Any, rounds: Array) -> Float[Array, ""]:
        return arm.true_mean

    def _target(self, past: Past) -> Float[Array, ""]:
        return past.tried * self.cost / past.horizon

    def keep(self, arm: Any, past: Past) -> Bool[Array, ""]:
        return (arm.true_mean <= past.best) & (arm.true_mean <= self._target(past))

    def recall(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return past.best <= self._target(past)
