"""What a round reveals to a policy."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PyTree

from bandit_jax._xla.barriers import stored
from bandit_jax.ops import largest


class Feedback(NamedTuple):
    """What a round reveals, where every reward is a click or a miss.

    Attributes:
        clicks: A 1 or a 0 for each position.
    """

    clicks: Int[Array, " L"]

    @property
    def rewards(self) -> Int[Array, " L"]:
        """Each position's reward. Read this in a policy that can use rewards of any size."""
        return self.clicks

    @property
    def unit_rewards(self) -> Int[Array, " L"]:
        """`rewards`, for a policy that relies on their lying in [0, 1]."""
        return self.clicks

    @property
    def observed(self) -> Bool[Array, " L"]:
        """The positions down to the last click, or all of them if there was none."""
        position = jnp.arange(1, len(self.clicks) + 1, dtype=jnp.int32)
        last = largest(position * self.clicks)
        return stored((position <= last) | (last == 0))


class RealFeedback(NamedTuple):
    """What a round reveals, where rewards are real numbers. It is read as a `Feedback` is, and
    raises an error if a policy asks for what such rewards cannot give.

    Attributes:
        rewards: Each position's reward, or 0 if it was not reached.
        coins: If all rewards lie in [0, 1], a 1 for each position with its reward as the chance,
            and otherwise a 0 (Agrawal and Goyal 2012). None if rewards can lie outside.
    """

    rewards: Float[Array, " L"]
    coins: Int[Array, " L"] | None = None

    def _require_unit_range(self) -> Any:
        if self.coins is None:
            raise ValueError(
                "it needs clicks or rewards in [0, 1], and these rewards can lie outside that "
                "range: use GaussianTS or CUCB, or read feedback.rewards in a policy of your own"
            )
        return self.coins

    @property
    def clicks(self) -> Int[Array, " L"]:
        return self._require_unit_range()

    @property
    def unit_rewards(self) -> Float[Array, " L"]:
        self._require_unit_range()
        return self.rewards

    @property
    def observed(self) -> Bool[Array, " L"]:
        raise ValueError(
            "it learns from the positions down to the last click, and real-valued rewards have "
            "no last click: use GaussianTS or CUCB"
        )


class Form(eqx.Module):
    """The structure, shapes and types of a pytree, without its numbers."""

    tree: Any = eqx.field(static=True)
    leaves: tuple[tuple[tuple[int, ...], Any], ...] = eqx.field(static=True)

    @classmethod
    def of(cls, example: PyTree) -> "Form":
        leaves, tree = jax.tree.flatten(example)
        return cls(tree, tuple((leaf.shape, leaf.dtype) for leaf in leaves))

    def zeros(self) -> PyTree:
        return self.tree.unflatten([jnp.zeros(shape, dtype) for shape, dtype in self.leaves])
