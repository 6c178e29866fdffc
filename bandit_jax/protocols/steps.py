"""What a measure is, and what it is shown."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
from jaxtyping import Array, Bool, Float, Int, PyTree

from bandit_jax.protocols.policy import Round, Slate


class Step(NamedTuple):
    """The round just played, in one run of a problem with a fixed set of arms.

    A field is None if the environment does not give it.

    Attributes:
        t: The round, from 1.
        slate: The arms shown, first position first.
        feedback: What the policy was told.
        state: The policy's state, after it learned from this round.
        gap: This round's regret.
        regret: The regret so far.
        pulls: How often each arm has been shown so far.
        means: The arms' true means in this round.
        best: A best slate for this round.
        is_best_set: Whether some order of the arms shown is a best slate.
        reward: The reward that this round paid.
    """

    t: Round
    slate: Slate
    feedback: PyTree
    state: PyTree
    gap: Float[Array, ""]
    regret: Float[Array, ""]
    pulls: Int[Array, " K"]
    means: Float[Array, " K"] | None
    best: Slate | None
    is_best_set: Bool[Array, ""] | None
    reward: Float[Array, ""] | None


class Accumulator(eqx.Module):
    """A measure that sees `function(step)` in every round, and keeps a tally of it."""

    function: Callable[[Any], Any] = eqx.field(static=True)

    @abc.abstractmethod
    def start(self, shape: tuple[int, ...]) -> PyTree:
        """The tally before round 1, for values of this shape."""

    @abc.abstractmethod
    def add(self, tally: PyTree, value: Array, t: Round) -> PyTree: ...

    @abc.abstractmethod
    def read(self, tally: PyTree) -> Array: ...


Measure = Callable[[Any], Any] | Accumulator
