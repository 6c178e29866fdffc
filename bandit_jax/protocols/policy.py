"""What a multi-play policy is, what it may know, and what it is told."""

import abc
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Key

from bandit_jax._support.checks import Checked
from bandit_jax._xla.barriers import stored
from bandit_jax.ops import largest, spread, take
from bandit_jax.protocols.discounts import ByPosition, Discounts

Slate = Int[Array, " L"]
Round = Int[Array, ""]
RoundKey = Key[Array, ""]


class Setting(eqx.Module):
    """What a learner may know: never the means.

    `key` is the run's own, for randomness before round 1. `discounts` is None where the click
    model has none. `standing[l]` ranks position l by its worth, and is None if the first is best.
    """

    arms: int = eqx.field(static=True)
    plays: int = eqx.field(static=True)
    horizon: Int[Array, ""]
    discounts: Discounts | None
    standing: Int[Array, " L"] | None
    key: Key[Array, ""]
    best: Slate | None = None

    def place(self, ranking: Slate) -> Slate:
        """The slate that puts the first arm of `ranking` in the best position, and so on."""
        return ranking if self.standing is None else take(ranking, self.standing)

    def ranking(self, slate: Slate) -> Slate:
        """The inverse of `place`."""
        return slate if self.standing is None else spread(self.standing, slate, self.plays)

    def reach(self, slate: Slate) -> Float[Array, " L"]:
        """The probability that each position of `slate` is reached."""
        if self.discounts is None:
            raise ValueError(
                "it needs the probability that each position is reached, which this click model "
                "does not have: use MultiPlay or PositionBased"
            )
        return self.discounts.reach(slate)

    @property
    def examination(self) -> Float[Array, " L"]:
        """The probability that each position is reached, where that is the same for all slates."""
        if not isinstance(self.discounts, ByPosition):
            raise ValueError(
                "it needs one examination rate for each position, which this click model does "
                "not have: use PositionBased, or MultiPlay with discounts by position only"
            )
        return self.discounts.rates


class Feedback(NamedTuple):
    """What a round reveals: a 1 or a 0 for each position."""

    clicks: Int[Array, " L"]

    @property
    def observed(self) -> Bool[Array, " L"]:
        """The positions down to the last click, or all of them if there was none."""
        position = jnp.arange(1, len(self.clicks) + 1, dtype=jnp.int32)
        last = largest(position * self.clicks)
        return stored((position <= last) | (last == 0))


class Policy(Checked):
    """A multi-play policy: three pure functions, written for one run.

    Any pytree with these methods will do. Inheriting adds the range checks of `parameter` fields.
    """

    label: ClassVar[str]
    clairvoyant: ClassVar[bool] = False

    @abc.abstractmethod
    def init(self, setting: Setting) -> Any:
        """The state before round 1."""

    @abc.abstractmethod
    def select(self, state: Any, setting: Setting, t: Round, key: RoundKey) -> tuple[Slate, Any]:
        """L distinct arms for round `t` (from 1), first position first, and the state."""

    @abc.abstractmethod
    def update(
        self, state: Any, setting: Setting, t: Round, slate: Slate, feedback: Feedback
    ) -> Any:
        """The state after the round's feedback."""
