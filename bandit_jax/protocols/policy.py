"""What a multi-play policy is, what it may know, and what it is told."""

import abc
import re
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Key, PyTree

from bandit_jax._support.checks import Checked
from bandit_jax.ops import spread, take
from bandit_jax.protocols.discounts import ByPosition, Discounts
from bandit_jax.protocols.feedback import Feedback, Form

Slate = Int[Array, " L"]
Round = Int[Array, ""]
RoundKey = Key[Array, ""]


class Setting(eqx.Module):
    """What a learner may know: never the means.

    Attributes:
        arms: K.
        plays: L.
        horizon: The number of rounds in the run.
        discounts: How likely each position is to be reached, or None if that is not told.
        standing: The rank of each position by its worth, or None if the first is the best.
        key: The run's own key, for randomness before round 1.
        best: This round's best slate, if the policy is `clairvoyant`, and otherwise None.
        feedback_form: What `blank_feedback` is made from.
    """

    arms: int = eqx.field(static=True)
    plays: int = eqx.field(static=True)
    horizon: Int[Array, ""]
    discounts: Discounts | None
    standing: Int[Array, " L"] | None
    key: Key[Array, ""]
    best: Slate | None = None
    feedback_form: Form | None = None

    @property
    def blank_feedback(self) -> PyTree:
        """Zeros in the form that a round's feedback has, so that `init` can make room for it."""
        if self.feedback_form is None:
            return Feedback(jnp.zeros(self.plays, jnp.int32))
        return self.feedback_form.zeros()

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
                "does not have or does not tell: use MultiPlay, or PositionBased with known=True"
            )
        return self.discounts.reach(slate)

    @property
    def examination(self) -> Float[Array, " L"]:
        """The probability that each position is reached, where that is the same for all slates."""
        if not isinstance(self.discounts, ByPosition):
            raise ValueError(
                "it needs one examination rate for each position, which this click model does "
                "not have or does not tell: use PositionBased with known=True, or MultiPlay with "
                "discounts by position only"
            )
        return self.discounts.rates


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


def label_of(policy: Any) -> str:
    """A policy's own `label`, or else its class name: a subclass does not pass for its parent.

    Args:
        policy: Any policy or rule.
    """
    kind = type(policy)
    if "label" in vars(kind) or "label" in getattr(policy, "__dict__", ()):
        return str(policy.label)
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", kind.__name__).lower()
