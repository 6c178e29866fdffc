"""What a rule for infinitely many arms is, and what it is shown."""

import abc
import dataclasses
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bandit_jax._support.checks import Checked, array_library
from bandit_jax.ops.sums import Count, Sum


class Knowledge(NamedTuple):
    """What a rule may know before round 1. A pool of real arms has no `prior` and no `losses`."""

    horizon: int
    prior: Any
    losses: Any

    def require_prior(self, instead: str) -> Any:
        if self.prior is None:
            raise ValueError(
                f"a pool of real arms has no prior to derive its settings from: {instead}"
            )
        return self.prior

    def require_binary(self) -> None:
        if not getattr(self.losses, "binary", False):
            kind = "a pool's" if self.losses is None else type(self.losses).__name__
            raise ValueError(
                f"it counts failures, so it needs Bernoulli losses, not {kind} losses: "
                "use CBT or EmpiricalCBT"
            )


class Arm(NamedTuple):
    """The record of one arm. `number` counts the arms tried before it.

    Squares are taken about `centre`, the first loss, to spare the variance from cancellation.
    Either is None where the losses make it needless.
    """

    number: Int[Array, ""]
    pulls: Int[Array, ""]
    losses: Sum | Count
    squares: Sum | None
    centre: Float[Array, ""] | None
    true_mean: Float[Array, ""] | None

    @property
    def total(self) -> Float[Array, ""]:
        """The sum of its losses: for Bernoulli losses, its failures."""
        return self.losses.value

    @property
    def successes(self) -> Int[Array, ""]:
        """For Bernoulli losses, its pulls with no loss."""
        return self.pulls - self.total.astype(jnp.int32)

    @property
    def mean(self) -> Float[Array, ""]:
        return self.total / self.pulls

    @property
    def variance(self) -> Float[Array, ""]:
        """With the number of pulls as divisor."""
        squares = self.total if self.squares is None else self.squares.value
        offset = self.mean if self.centre is None else self.mean - self.centre
        return jnp.maximum(squares / self.pulls - offset**2, 0)


class Past(NamedTuple):
    """The run so far, including the current arm's pulls.

    `best` is the smallest `score` among the arms left behind, or infinity. `exhausted` says that
    a finite pool has no new arm. `total_loss` is None for rules that never recall.
    """

    horizon: Int[Array, ""]
    rounds: Int[Array, ""]
    tried: Int[Array, ""]
    total_loss: Float[Array, ""] | None
    best: Float[Array, ""]
    exhausted: Bool[Array, ""] | bool


class Rule(Checked):
    """After a pull, a rule keeps its arm, or leaves it for a new one or the best one left behind.

    Only `keep` must be written. If `switches_on_loss`, it is asked only after a positive loss, and
    runs of zeros are skipped. `recalls` says what is remembered of the arms left behind: nothing
    ("never"); the best, to be played for good ("once"); all, by scores that are fixed while an arm
    rests ("frozen"); or all, scored again in every round ("ageing").
    """

    label: ClassVar[str]
    switches_on_loss: ClassVar[bool] = False
    recalls: ClassVar[Literal["never", "once", "frozen", "ageing"]] = "never"
    idealised: ClassVar[bool] = False

    def prepared(self, known: Knowledge) -> Self:
        """This rule with every number that depends on the problem filled in."""
        return self

    def with_defaults(self, **defaults: Any) -> Self:
        """A copy in which each named field that is None takes the result of calling its default."""
        unset = {name: make() for name, make in defaults.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)

    @abc.abstractmethod
    def keep(self, arm: Arm, past: Past) -> Bool[Array, ""]:
        """Whether to pull `arm` again."""

    def commits(self, arm: Arm, past: Past) -> Bool[Array, ""] | bool:
        """Whether an arm that was just kept is kept for good."""
        return False

    def recall(self, arm: Arm, past: Past) -> Bool[Array, ""] | bool:
        """On leaving `arm`: whether to return to the best arm left behind, not try a new one."""
        return False

    def score(self, arm: Arm, rounds: Int[Array, ""]) -> Float[Array, ""]:
        """What arms left behind are ranked by, smallest first."""
        return arm.mean

    def waits_for_loss(self, past: Past) -> Bool[Array, ""] | bool:
        """`switches_on_loss`, for a rule of which that is true only at times."""
        return self.switches_on_loss

    def most_arms(self, known: Knowledge) -> Any:
        """How many arms to make room for at first. None leaves that to an estimate."""
        return None


def whole_part(x: Any) -> Any:
    """⌊x⌋ for a computed power: 1000 ** (1 / 3) falls just short of 10."""
    xp = array_library(x)
    return xp.floor(x * (1 + 4 * xp.finfo(xp.result_type(x)).eps))
