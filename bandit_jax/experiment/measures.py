"""Ready-made measures, for `measure=` in `simulate` and `sweep`.

A measure is a function of a `Step` that gives a number or an array. It is read at the recorded
rounds only. `total` and `last` see every round.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bandit_jax.ops import Sum
from bandit_jax.protocols import Round, Step
from bandit_jax.protocols.steps import Accumulator

__all__ = ["best_set", "best_slate", "last", "reward", "total"]


class _Total(Accumulator):
    def start(self, shape: tuple[int, ...]) -> Sum:
        return Sum.zeros(*shape)

    def add(self, tally: Sum, value: Array, t: Round) -> Sum:
        return tally.plus(value)

    def add_many(self, tally: Sum, value: Array, t: Round, rounds: Array) -> Sum:
        return tally.plus(jnp.float32(rounds) * value)

    def read(self, tally: Sum) -> Float[Array, "*shape"]:
        return tally.value


class _Last(Accumulator):
    def start(self, shape: tuple[int, ...]) -> Int[Array, "*shape"]:
        return jnp.zeros(shape, jnp.int32)

    def add(self, tally: Array, value: Array, t: Round) -> Int[Array, "*shape"]:
        return jnp.where(value, t, tally)

    def add_many(self, tally: Array, value: Array, t: Round, rounds: Array) -> Int[Array, "*shape"]:
        return self.add(tally, value, t)

    def read(self, tally: Array) -> Int[Array, "*shape"]:
        return tally


def _checked(function: Any) -> Callable[[Any], Any]:
    if not callable(function):
        raise TypeError(f"function is a {type(function).__name__}, but must take a step")
    return function


def total(function: Callable[[Any], Any]) -> Accumulator:
    """The measure that adds up `function(step)` over every round so far.

    Args:
        function: Takes a step, and gives a number or an array.
    """
    return _Total(_checked(function))


def last(function: Callable[[Any], Any]) -> Accumulator:
    """The measure that gives the last round in which `function(step)` was true, or 0 if none.

    Args:
        function: Takes a step, and gives a boolean or an array of them.
    """
    return _Last(_checked(function))


def best_set(step: Step) -> Bool[Array, ""]:
    """Whether the arms shown are a best set, in any order. Arms that tie count alike.

    Args:
        step: The round just played.
    """
    if getattr(step, "is_best_set", None) is None:
        raise ValueError("best_set needs a fixed set of arms, in an environment that gives truth")
    return step.is_best_set  # type: ignore[return-value]


def best_slate(step: Step) -> Bool[Array, ""]:
    """Whether the slate shown is a best one, so that the round has no regret.

    Args:
        step: The round just played.
    """
    if not isinstance(step, Step):
        raise ValueError("best_slate needs a fixed set of arms")
    return step.gap <= 0


def _paid(step: Step) -> Float[Array, ""] | None:
    return getattr(step, "reward", None)


reward = total(_paid)
"""The reward so far. In `CascadeClick` a round pays the chance, given its clicks, that the user
was satisfied."""
