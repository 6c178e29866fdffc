"""Rules for Bernoulli losses that judge an arm by its runs of successes."""

import math
from typing import Any, ClassVar, Self

from jaxtyping import Array, Bool

from bandit_jax.protocols import NON_NEGATIVE, Range, parameter
from bandit_jax.protocols.rule import Arm, Knowledge, Past, Recalls, Rule, whole_part


class _CountsFailures(Rule):
    def prepared(self, known: Knowledge) -> Self:
        known.require_binary()
        return self


class FFailure(_CountsFailures):
    """Leaves an arm at its f-th failure.

    Args:
        failures: f.
    """

    label: ClassVar[str] = "f-failure"
    switches_on_loss: ClassVar[bool] = True
    failures: Any = parameter(1, Range(1, 2**24, whole=True))

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return arm.total < self.failures

    def patience(self) -> Any:
        return self.failures


class TwoTarget(_CountsFailures):
    """Drops an arm with too few successes at its first or f-th failure, and keeps any other.

    The default targets use x = (α / β) n / (β + 1).

    Args:
        failures: f.
        first: The successes needed by the first failure. The default is ⌊x^(1 / (β + 2))⌋.
        second: The successes needed by failure f. The default is ⌊f x^(1 / (β + 1))⌋.
    """

    label: ClassVar[str] = "two-target"
    switches_on_loss: ClassVar[bool] = True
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
    """Leaves each arm at its first failure, until one opens with s successes and is kept for good.

    Args:
        s: The successes needed. The default is ⌊n^(1 / (β + 1))⌋.
    """

    label: ClassVar[str] = "s-run"
    switches_on_loss: ClassVar[bool] = True
    s: Any = parameter(None, Range(1))

    def prepared(self, known: Knowledge) -> Self:
        rule = super().prepared(known)
        return rule.with_defaults(
            s=lambda: whole_part(known.horizon ** (1 / (known.prior.beta + 1)))
        )

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return (arm.total == 0) | (arm.successes >= self.s)

    def commits(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return arm.total > 0


class RecallingSRun(SRun):
    """`SRun` on at most s arms. If none succeeds, commits to the best success rate.

    Args:
        s: The successes needed, and the most arms. The default is ⌊n^(1 / (β + 1))⌋.
    """

    label: ClassVar[str] = "s-run-recalling"
    switches_on_loss: ClassVar[bool] = True
    recalls: ClassVar[Recalls] = "once"

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return super().keep(arm, past) | (self.recall(arm, past) & (arm.mean <= past.best))

    def commits(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return arm.total > 0

    def recall(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return past.tried >= self.s


class MLearning(_CountsFailures):
    """Leaves each arm at its first failure for m rounds, then commits to the best success rate.

    The arm in play in round m is still played to its first failure.

    Args:
        m: The rounds of learning. The default is ⌊√n ln n⌋.
    """

    label: ClassVar[str] = "m-learning"
    switches_on_loss: ClassVar[bool] = True
    recalls: ClassVar[Recalls] = "once"
    m: Any = parameter(None, NON_NEGATIVE)

    def prepared(self, known: Knowledge) -> Self:
        n = known.horizon
        return super().prepared(known).with_defaults(m=lambda: whole_part(n**0.5 * math.log(n)))

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return (arm.total == 0) | (self.recall(arm, past) & (arm.mean <= past.best))

    def commits(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return arm.total > 0

    def recall(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return past.rounds >= self.m
