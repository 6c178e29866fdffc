"""What a problem with a fixed set of arms is, and what it answers to a slate."""

import abc
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Key, PyTree, Shaped

from bandit_jax._support.checks import Checked
from bandit_jax.protocols.bounds import Bound
from bandit_jax.protocols.discounts import Discounts
from bandit_jax.protocols.policy import Round, RoundKey, Slate


class Response(NamedTuple):
    """An environment's answer to one slate.

    Attributes:
        feedback: What the policy's `update` is given. It is any pytree of arrays; the built-in
            policies need a `Feedback` or a `RealFeedback`.
        gap: The round's regret: the best slate's expected reward less this slate's.
        reward: The reward that the round paid, for `measures.reward`.
        reach: The chance that each position was examined, which `effective_pulls` adds up.
        log_prob: The log-probability of everything that `step` drew, with the draws held fixed.
            Only gradients in the environment need it.
    """

    feedback: PyTree
    gap: Float[ArrayLike, ""]
    reward: Float[ArrayLike, ""] | None = None
    reach: Float[ArrayLike, "*L"] = 1.0
    log_prob: Float[ArrayLike, ""] | None = None


class Truth(NamedTuple):
    """What a learner may not know. Measures and the `Oracle` read it.

    Attributes:
        means: Each arm's mean reward in this round.
        best: A slate with the largest expected reward in this round.
    """

    means: Float[Array, " K"]
    best: Slate


class Positions(NamedTuple):
    """What a learner is told about the positions of a slate.

    Attributes:
        discounts: How likely each position is to be reached, or None if that is not told.
        standing: The rank of each position by its worth, or None if the first is the best.
    """

    discounts: Discounts | None = None
    standing: Int[Array, " L"] | None = None


class Environment(Checked):
    """A problem in which each round shows `plays` of `arms` arms: pure functions for one run.

    A subclass gives `arms`, `plays` and `step`. The other methods are optional.

    Attributes:
        arms: K, as a Python integer.
        plays: L, as a Python integer.
    """

    if TYPE_CHECKING:  # a subclass may make each a field, a property or a class attribute
        arms = plays = cast(Any, None)

    def init(self, key: Key[Array, ""]) -> PyTree:
        """The state before round 1. Every policy's run i gets the same `key`."""
        return None

    @abc.abstractmethod
    def step(self, state: PyTree, t: Round, slate: Slate, key: RoundKey) -> tuple[Response, PyTree]:
        """The answer to `slate` in round `t` (from 1), and the state for the next round."""

    def truth(self, state: PyTree, t: Round) -> Truth | None:
        """The means and the best slate of round `t`, from the state before that round."""
        return None

    def positions(self, state: PyTree, t: Round) -> Positions:
        """What policies are told about the positions in round `t`."""
        return Positions()

    def is_best_set(self, state: PyTree, t: Round, slate: Slate) -> Bool[Array, ""] | None:
        """Whether some order of the arms in `slate` is a best slate. Equal means count alike."""
        if (truth := self.truth(state, t)) is None:
            return None
        return matches(jnp.asarray(truth.means)[None], slate, jnp.asarray(truth.best), True)

    def in_range(self, state: PyTree) -> Bool[ArrayLike, ""]:
        """Whether the run's numbers were valid. It is asked after the last round."""
        return True

    def prepared(self) -> "Environment":
        """The same problem with any set-up done, once for all runs and outside the program."""
        return self

    def rounds_to_record(self, horizon: int) -> Int[np.ndarray, " n"]:
        """Rounds that are recorded by default, beside the usual log-spaced ones."""
        return np.array([horizon])

    def bound(self) -> Bound | None:
        """The tightest known lower bound on regret, which plots and summaries show."""
        return None


def matches(
    traits: Shaped[Array, "traits K"], slate: Slate, best: Slate, needed: Bool[ArrayLike, "*L"]
) -> Bool[Array, ""]:
    """Whether each `needed` arm of `best` has an arm of its own in `slate` with equal traits."""

    def alike(arms: Slate) -> Bool[Array, "L L"]:
        return (traits[:, best, None] == traits[:, None, arms]).all(axis=0)

    return (alike(slate).sum(axis=1) >= (alike(best) & needed).sum(axis=1)).all()
