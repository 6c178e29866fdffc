"""The exact best slate for any table of discounts, built from the last position upwards.

Given the arms below it, worth v, position l (from 1) wants the largest μ_i + γ_{l+1}(i) v. Only
l - 1 arms stand above it, so one of its l best is free, and no other arm need be tried.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bandit_jax.ops import spread, take, top
from bandit_jax.protocols.discounts import ByTable

MOST_TRACED_PLAYS = 6
_MOST_WORK = 4 * 10**7  # scores and slate entries: about two seconds


def exhaustive(means: Float[Array, " K"], discounts: ByTable) -> Int[Array, " L"]:
    """The exact optimum, traceable. It tries L! slates, so L is at most 6."""
    arms, plays = len(means), discounts.plays
    if plays > MOST_TRACED_PLAYS:
        raise ValueError(
            f"the exact best slate of a traced table of discounts is out of reach for "
            f"plays={plays}: use at most {MOST_TRACED_PLAYS}, or build the environment outside jit"
        )

    def complete(below: Array, worth: Array) -> tuple[Array, Array]:
        position = plays - len(below)
        scores = means
        if len(below):
            taken = spread(below, True, arms)
            scores = jnp.where(taken, -jnp.inf, means + discounts.table[position - 1] * worth)
        candidates = top(scores, position)
        worths = take(scores, candidates)
        if position == 1:
            return jnp.concatenate([candidates, below]), worths[0]
        slates, worths = jax.vmap(lambda arm, v: complete(jnp.append(arm, below), v))(
            candidates, worths
        )
        winner = top(worths, 1)[0]
        return jax.vmap(take, (1, None))(slates, winner), take(worths, winner)

    return complete(jnp.zeros(0, jnp.int32), jnp.zeros((), means.dtype))[0]


def over_subsets(means: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The exact optimum on the host. Of the endings with one set of arms, only the best is kept."""
    arms, plays = len(means), len(table) + 1
    endings, worth, work = np.zeros((1, 0), np.int32), np.zeros(1), 0
    for position in range(plays, 0, -1):
        work += len(endings) * (arms + position * (plays - position + 1))
        if work > _MOST_WORK:
            raise ValueError(
                f"the exact best slate of {plays} from {arms} arms is out of reach for this table "
                "of discounts, and regret needs it: use fewer plays, or discounts that depend on "
                "the position alone or on the arm alone"
            )
        scores = means + worth[:, None] * (table[position - 1] if position < plays else 0)
        np.put_along_axis(scores, endings, -np.inf, axis=1)
        candidates = np.argpartition(-scores, position - 1, axis=1)[:, :position]
        worth = np.take_along_axis(scores, candidates, axis=1).ravel()
        endings = np.c_[candidates.ravel(), np.repeat(endings, position, axis=0)].astype(np.int32)

        best_first = np.argsort(-worth, kind="stable")
        subsets = np.sort(endings[best_first], axis=1)
        as_bytes = np.ascontiguousarray(subsets).view(f"V{subsets[0].nbytes}").ravel()
        kept = best_first[np.unique(as_bytes, return_index=True)[1]]
        endings, worth = endings[kept], worth[kept]
    return endings[worth.argmax()]
