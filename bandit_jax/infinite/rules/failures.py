"""Rules for Bernoulli losses that judge an arm by its runs of successes."""

import math
from typing import Any, ClassVar, Self

from jaxtyping import Array, Bool

from bandit_jax._support.checks import NON_NEGATIVE, Range, parameter
from bandit_jax.protocols.rule import Arm, Knowledge, Past, Rule, whole_part


class _CountsFailures(Rule):
    switches_on_loss: ClassVar[bool] = True

    def prepared(self, known: Knowledge) -> Self:
        known.require_binary()
        return self


class FFailure(_CountsFailures):
    """Leaves an arm at its f-th failure, where f is `failures`."""

    label: ClassVar[str] = "f-failure"
    failures: Any = parameter(1, Range(1, 2**24, whole=True))

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return arm.total < self.failures


class TwoTarget(_CountsFailures):
    """Drops an arm with under `first` successes at its first failure, or under `second` at failure
    f = `failures`; keeps any other for good.

    With x = (α / β) n / (β + 1), the targets default to ⌊x^(1/(β+2))⌋ and ⌊f x^(1/(β+1))⌋.
    """

    label: ClassVar[str] = "two-target"
    failures: Any = parameter(3, Range(1, 2**24, whole=True))
    first: Any = parameter(None, NON_NEGATIVE)
    second: Any = parameter(None, NON_NEGATIVE)

    def prepared(self, known: Knowledge) -> Self:
        rule, alpha, beta = super().prepared(known), known.prior.alpha, known.prior.beta
        x = alpha / beta * known.horizon / (beta + 1)
        return rule.with_defaults(
            first=lambda: whole_part(x ** (1 / (beta + 2))),
            second=lambda: whole_part(self.failures * x ** (1 / (beta + 1))),
        )

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        misses_first = (arm.total == 1) & (arm.successes < self.first)
        misses_second = (arm.total == self.failures) & (arm.successes < self.second)
        return ~(misses_first | misses_second)

    def commits(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return arm.total >= self.failures


class SRun(_CountsFailures):
    """1-failure until an arm opens with `s` successes, which is then kept for good.

    `s` defaults to ⌊n^(1 / (β + 1))⌋.
    """

    label: ClassVar[str] = "s-run"
    s: Any = parameter(None, Range(1))

    def prepared(self, known: Knowledge) -> Self:
        rule = super().prepared(known)
        return rule.with_defaults(
            s=lambda: whole_part(known.horizon ** (1 / (known.prior.beta + 1)))
        )

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return arm.successes >= self.s

    def commits(self, arm: Arm, past: Past) -> bool:
        return True


class RecallingSRun(SRun):
    """`SRun` on at most `s` arms. If none succeeds, commits to the best success rate."""

    label: ClassVar[str] = "s-run-recalling"
    recalls: ClassVar[Any] = "once"

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return super().keep(arm, past) | (self.recall(arm, past) & (arm.mean <= past.best))

    def recall(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return past.tried >= self.s


class MLearning(_CountsFailures):
    """1-failure for `m` rounds and to the end of that run, then commits to the best success rate.

    `m` defaults to ⌊√n ln n⌋.
    """

    label: ClassVar[str] = "m-learning"
    recalls: ClassVar[Any] = "once"
    m: Any = parameter(None, NON_NEGATIVE)

    def prepared(self, known: Knowledge) -> Self:
        n = known.horizon
        return super().prepared(known).with_defaults(m=lambda: whole_part(n**0.5 * math.log(n)))

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return self.recall(arm, past) & (arm.mean <= past.best)

    def commits(self, arm: Arm, past: Past) -> bool:
        return True

    def recall(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return past.rounds >= self.m
