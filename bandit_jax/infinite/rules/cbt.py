"""Confidence bound target rules (Chan and Hu)."""

import math
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bandit_jax.infinite import theory
from bandit_jax.protocols import NON_NEGATIVE, Range, parameter
from bandit_jax.protocols.rule import Arm, Knowledge, Past, Recalls, Rule


class _ConfidenceBound(Rule):
    """With b ≥ 1 and c ≥ 0, a run of zeros never raises the bound."""

    b: Any = parameter(None, Range(1))
    c: Any = parameter(None, NON_NEGATIVE)

    def prepared(self, known: Knowledge) -> Self:
        log_log_n = math.log(max(math.log(known.horizon), math.e))
        return self.with_defaults(b=lambda: log_log_n, c=lambda: log_log_n)

    def lower_bound(self, arm: Arm) -> Float[Array, ""]:
        """B, which exceeds ζ exactly when (B.1) or (B.2) stops the arm."""
        return jnp.maximum(
            arm.mean / self.b, arm.mean - self.c * jnp.sqrt(arm.variance / arm.pulls)
        )


class CBT(_ConfidenceBound):
    """Keeps an arm while B = max(x̄ / b, x̄ - c σ̂ / √t) ≤ ζ, then drops it for good.

    Args:
        b: The divisor in B, 1 or more. The default is max(ln ln n, 1).
        c: The number of standard errors in B. The default is max(ln ln n, 1).
        target: ζ, as a number, or "exact" for the root of v(ζ) = λ / n. The default is
            C n^(-1 / (β + 1)).
        exact: The same as `target="exact"`.
    """

    label: ClassVar[str] = "cbt"
    switches_on_loss: ClassVar[bool] = True
    target: Any = parameter(None)
    exact: bool = eqx.field(static=True, default=False)

    def __init__(
        self, b: Any = None, c: Any = None, target: Any = None, exact: bool = False
    ) -> None:
        self.b, self.c = b, c
        self.exact = exact or (isinstance(target, str) and target == "exact")
        self.target = None if self.exact and isinstance(target, str) else target

    def prepared(self, known: Knowledge) -> Self:
        def target() -> Any:
            prior = known.require_prior("give CBT(target=...), or use EmpiricalCBT")
            form = theory.exact_target if self.exact else theory.asymptotic_target
            return form(prior, known.losses, known.horizon)

        return super().prepared(known).with_defaults(target=target)

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return self.lower_bound(arm) <= self.target


class EmpiricalCBT(_ConfidenceBound):
    """CBT with the target S / n, where S is the total loss so far. It needs no prior.

    Plays the arm with the smallest B of all those tried if that is at most S / n, and otherwise a
    new arm.

    Args:
        b: The divisor in B, 1 or more. The default is max(ln ln n, 1).
        c: The number of standard errors in B. The default is max(ln ln n, 1).
        capacity: How many arms to make room for at first. It never changes a result.
    """

    label: ClassVar[str] = "empirical-cbt"
    switches_on_loss: ClassVar[bool] = True
    recalls: ClassVar[Recalls] = "frozen"
    capacity: int | None = eqx.field(static=True, default=None)

    def score(self, arm: Arm, rounds: Array) -> Float[Array, ""]:
        return self.lower_bound(arm)

    def _qualifies(self, bound: Array, past: Past) -> Bool[Array, ""]:
        return (bound <= past.total_loss / past.horizon) | past.exhausted

    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        bound = self.lower_bound(arm)
        return (bound <= past.best) & self._qualifies(bound, past)

    def recall(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        return self._qualifies(past.best, past)

    def most_arms(self, known: Knowledge) -> int | None:
        if self.capacity is not None:
            Range(1, 2**28, whole=True).check("capacity", self.capacity)
        return self.capacity
