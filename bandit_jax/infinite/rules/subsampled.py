"""Rules that run a finite-armed policy on a sample of the arms."""

import abc
import math
from typing import Any, ClassVar, Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bandit_jax.infinite import theory
from bandit_jax.protocols import Range, parameter
from bandit_jax.protocols.rule import Arm, Knowledge, Past, Recalls, Rule, whole_part


class _BestOfSample(Rule):
    """Tries a new arm while it wants one, and otherwise plays the smallest score."""

    @abc.abstractmethod
    def wants_arm(self, past: Past) -> Bool[Array, ""]: ...

    def recall(self, arm: Any, past: Past) -> Bool[Array, ""]:
        return ~self.wants_arm(past) | past.exhausted

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return self.recall(arm, past) & (self.score(arm, past.rounds) <= past.best)


class _FixedSample(_BestOfSample):
    arms: Any = parameter(None, Range(1, 2**24))

    @abc.abstractmethod
    def usual_size(self, horizon: int, prior: Any) -> Any: ...

    def prepared(self, known: Knowledge) -> Self:
        def arms() -> Any:
            prior = known.require_prior(f"give {type(self).__name__}(arms=...)")
            return whole_part(self.usual_size(known.horizon, prior), least=1.0)

        return self.with_defaults(arms=arms)

    def wants_arm(self, past: Past) -> Bool[Array, ""]:
        return past.tried + 1 <= self.arms

    def most_arms(self, known: Knowledge) -> Any:
        return self.arms


def _variance_bound(arm: Arm, rounds: Array, exploration: Any) -> Float[Array, ""]:
    """x̄ - √(2 V E / T) - 3 E / T, with E = `exploration` √(ln t) in the round to be played."""
    allowance = exploration * jnp.sqrt(jnp.log(rounds + 1.0)) / arm.pulls
    return arm.mean - jnp.sqrt(2 * arm.variance * allowance) - 3 * allowance


class UCBF(_FixedSample):
    """UCB-F: tries a sample of arms once each, then plays the smallest x̄ - √(2 V E / T) - 3 E / T.

    V is the variance of an arm's losses, T its pulls, and E = `exploration` √(ln t) in round t.

    Args:
        arms: The size of the sample. The default is
            ⌊(β / α)^(1 / (β + 1)) (n / (β + 1))^(β / (β + 1))⌋.
        exploration: The factor in E.
    """

    label: ClassVar[str] = "ucb-f"
    recalls: ClassVar[Recalls] = "ageing"
    exploration: Any = parameter(1.0)

    def usual_size(self, horizon: int, prior: Any) -> Any:
        beta, root = prior.beta, 1 / (prior.beta + 1)
        alpha_root = math.e ** (root * theory.log_alpha(prior))
        return beta**root / alpha_root * (horizon * root) ** (beta * root)

    def score(self, arm: Arm, rounds: Array) -> Float[Array, ""]:
        return _variance_bound(arm, rounds, self.exploration)


class UCBAIR(_BestOfSample):
    """UCB-AIR: `UCBF`'s index, with a new arm in any round t with fewer than t^`growth` arms.

    Args:
        growth: The exponent. The default is β / (β + 1).
        exploration: The factor in `UCBF`'s E.
    """

    label: ClassVar[str] = "ucb-air"
    recalls: ClassVar[Recalls] = "ageing"
    growth: Any = parameter(None, Range(0, 1, strict=True))
    exploration: Any = parameter(1.0)

    def prepared(self, known: Knowledge) -> Self:
        def growth() -> Any:
            beta = known.require_prior("give UCBAIR(growth=...)").beta
            return beta / (beta + 1)

        return self.with_defaults(growth=growth)

    def wants_arm(self, past: Past) -> Bool[Array, ""]:
        # The margin keeps rounding from lifting an exact power, such as 9^(1/2), above itself.
        return past.tried < jnp.exp(self.growth * jnp.log(past.rounds + 1.0)) * (1 - 2e-6)

    def score(self, arm: Arm, rounds: Array) -> Float[Array, ""]:
        return _variance_bound(arm, rounds, self.exploration)

    def most_arms(self, known: Knowledge) -> Any:
        return known.horizon**self.growth + 1


class SubsampledGreedy(_FixedSample):
    """Tries a sample of arms once each, then always plays the best sample mean.

    Args:
        arms: The size of the sample. The default is ⌊n^(β / (β + 1))⌋.
    """

    label: ClassVar[str] = "subsampled-greedy"
    recalls: ClassVar[Recalls] = "frozen"

    def usual_size(self, horizon: int, prior: Any) -> Any:
        return horizon ** (prior.beta / (prior.beta + 1))

    def waits_for_loss(self, past: Past) -> Bool[Array, ""]:
        return self.recall(None, past)
