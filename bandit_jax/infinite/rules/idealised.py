"""The rules behind Chan and Hu's bounds.

An arm's mean is revealed at its first positive loss, and the arm finally chosen is played for n
more rounds. So they have a final regret only.
"""

from typing import Any, ClassVar, Self

from jaxtyping import Array, Bool, Float

from bandit_jax.infinite import theory
from bandit_jax.protocols import parameter
from bandit_jax.protocols.rule import Arm, Knowledge, Past, Recalls, Rule


class _Idealised(Rule):
    idealised: ClassVar[bool] = True

    def prepared(self, known: Knowledge) -> Self:
        known.require_prior("use EmpiricalCBT")
        return self


class IdealisedCBT(_Idealised):
    """Takes the first arm with μ ≤ ζ (Lemma 3). With the default ζ its regret is exactly n ζ.

    Args:
        target: ζ. The default is the root of v(ζ) = λ / n.
    """

    label: ClassVar[str] = "idealised-cbt"
    switches_on_loss: ClassVar[bool] = True
    target: Any = parameter(None)

    def prepared(self, known: Knowledge) -> Self:
        rule, problem = super().prepared(known), (known.prior, known.losses, known.horizon)
        rule = rule.with_defaults(target=lambda: theory.exact_target(*problem))
        known.require_search_ends(lambda k: theory.p(known.prior, rule.target), "target")
        return rule

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return (arm.total == 0) | (arm.true_mean <= self.target)

    def commits(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return arm.total > 0


class IdealisedEmpiricalCBT(_Idealised):
    """Stops at the first k with min μ ≤ k λ / n, and takes that arm (Theorem 2).

    Args:
        cost: λ. The default is `theory.exploration_cost` of the problem.
    """

    label: ClassVar[str] = "idealised-empirical-cbt"
    switches_on_loss: ClassVar[bool] = True
    recalls: ClassVar[Recalls] = "once"
    cost: Any = parameter(None)

    def prepared(self, known: Knowledge) -> Self:
        rule = super().prepared(known)
        rule = rule.with_defaults(cost=lambda: theory.exploration_cost(known.prior, known.losses))
        known.require_search_ends(
            lambda k: theory.p(known.prior, k * rule.cost / known.horizon), "cost"
        )
        return rule

    def score(self, arm: Any, rounds: Array) -> Float[Array, ""]:
        return arm.true_mean

    def _target(self, past: Past) -> Float[Array, ""]:
        return past.tried * self.cost / past.horizon

    def keep(self, arm: Any, past: Past) -> Bool[Array, ""]:
        is_chosen = (arm.true_mean <= past.best) & (arm.true_mean <= self._target(past))
        return (arm.total == 0) | is_chosen

    def commits(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return arm.total > 0

    def recall(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return past.best <= self._target(past)
