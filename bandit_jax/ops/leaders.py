"""A ranking that explores in its last place only."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Key

from bandit_jax.ops.indexing import spread
from bandit_jax.ops.ranking import top


def leaders_then_explorer(
    estimates: Float[Array, " K"],
    scores: Float[Array, " K"],
    plays: int,
    key: Key[Array, ""],
    *,
    scores_can_tie: bool = True,
) -> Int[Array, " L"]:
    """The `plays` - 1 arms with the best estimates, then the best score among the rest.

    Args:
        estimates: What the leaders are ranked by, largest first.
        scores: What the last arm is chosen by.
        plays: L, the length of the ranking.
        key: Breaks ties at random.
        scores_can_tie: False saves time if the scores are continuous draws.
    """
    ties = key if scores_can_tie else None
    if plays == 1:
        return top(scores, 1, ties)
    leaders = top(estimates, plays - 1, key)
    rest = jnp.where(spread(leaders, True, len(scores)), -jnp.inf, scores)
    return jnp.concatenate([leaders, top(rest, 1, ties)])
