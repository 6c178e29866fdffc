"""Rules that run a finite-armed policy on a sample of the arms."""

import abc
from typing import Any, ClassVar, Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bandit_jax._support.checks import Range, array_library, is_traced, parameter
from bandit_jax.protocols.rule import Arm, Knowledge, Past, Rule, whole_part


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
    def usual_size(self, horizon: int, alpha: Any, beta: Any) -> Any: ...

    def prepared(self, known: Knowledge) -> Self:
        def arms() -> Any:
            prior = known.require_prior(f"give {type(self).__name__}(arms=...)")
            size = whole_part(self.usual_size(known.horizon, prior.alpha, prior.beta))
            return array_library(size).maximum(size, 1.0)

        return self.with_defaults(arms=arms)

    def wants_arm(self, past: Past) -> Bool[Array, ""]:
        return past.tried + 1 <= self.arms

    def most_arms(self, known: Knowledge) -> Any:
        return None if is_traced(self.arms) else self.arms


def _variance_bound(arm: Arm, rounds: Array, exploration: Any) -> Float[Array, ""]:
    """x̄ - √(2 V E / T) - 3 E / T, with E = `exploration` √(ln t) in the round to be played."""
    allowance = exploration * jnp.sqrt(jnp.log(rounds + 1.0)) / arm.pulls
    return arm.mean - jnp.sqrt(2 * arm.variance * allowance) - 3 * allowance


class UCBF(_FixedSample):
    """UCB-F: tries `arms` arms once each, then plays the smallest x̄ - √(2 V E / T) - 3 E / T.

    V is an arm's variance, T its pulls, and E = `exploration` √(ln t). `arms` defaults to
    ⌊(β / α)^(1 / (β + 1)) (n / (β + 1))^(β / (β + 1))⌋.
    """

    label: ClassVar[str] = "ucb-f"
    recalls: ClassVar[Any] = "ageing"
    exploration: Any = parameter(1.0)

    def usual_size(self, horizon: int, alpha: Any, beta: Any) -> Any:
        return (beta / alpha) ** (1 / (beta + 1)) * (horizon / (beta + 1)) ** (beta / (beta + 1))

    def score(self, arm: Arm, rounds: Array) -> Float[Array, ""]:
        return _variance_bound(arm, rounds, self.exploration)


class UCBAIR(_BestOfSample):
    """UCB-AIR: `UCBF`'s index, with a new arm whenever there are fewer than t^`growth`.

    `growth` defaults to β / (β + 1).
    """

    label: ClassVar[str] = "ucb-air"
    recalls: ClassVar[Any] = "ageing"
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
        return None if is_traced(self.growth) else known.horizon**self.growth + 1


class SubsampledGreedy(_FixedSample):
    """Tries `arms` arms once each, by default ⌊n^(β / (β + 1))⌋, then the best sample mean."""

    label: ClassVar[str] = "subsampled-greedy"
    recalls: ClassVar[Any] = "frozen"

    def usual_size(self, horizon: int, alpha: Any, beta: Any) -> Any:
        return horizon ** (beta / (beta + 1))

    def waits_for_loss(self, past: Past) -> Bool[Array, ""]:
        return self.recall(None, past)
