"""The exact best slate for any table of discounts, built from the last position upwards.

Given the arms below it, worth v, position l (from 1) wants the largest μ_i + γ_{l+1}(i) v. Only
l - 1 arms stand above it, so one of its l best is free, and no other arm need be tried.
"""

import math
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Key

from bandit_jax._xla.barriers import stored
from bandit_jax.ops import take, top
from bandit_jax.ops.indexing import MOST_ARMS_COMPARED
from bandit_jax.ops.ranking import INVALID
from bandit_jax.protocols.discounts import ByTable

MOST_TRACED_PLAYS = 6
_MOST_WORK = 4 * 10**7  # scores and slate entries: about two seconds
_MOST_ARMS_UNROLLED = 32

_take_each = jax.vmap(take, in_axes=1, out_axes=1)


def _either(condition: Array, first: tuple, second: tuple) -> tuple:
    return tuple(jnp.where(condition, x, y) for x, y in zip(first, second, strict=True))


def _larger(rival: tuple, holder: tuple) -> tuple:
    """Of two tuples that begin with a score."""
    return _either(rival[0] > holder[0], rival, holder)


class _Endings(NamedTuple):
    """Ways to fill the last positions. Each entry of `arms` is a position, the highest first."""

    arms: list[Int[Array, " endings"]]
    worth: Float[Array, " endings"]

    def unused(self, arm: Array | int, mean: Array) -> Array:
        """The arm's mean, or -∞ in the endings that show it."""
        return reduce(lambda free, shown: jnp.where(shown == arm, -jnp.inf, free), self.arms, mean)

    def extended(
        self, means: Array, discount: Array, position: int, key: Array | None
    ) -> "_Endings":
        """Each ending under each of the `position` arms that suit that position best."""
        free = self.unused(jnp.arange(len(means))[:, None], means[:, None])
        scores = stored(free + discount[:, None] * self.worth)
        best = jax.vmap(lambda column: top(column, position, key), 1, 1)(scores)
        below = [jnp.broadcast_to(arms, best.shape).ravel() for arms in self.arms]
        return _Endings([best.ravel(), *below], stored(_take_each(scores, best)).ravel())

    def best(self, values: Array) -> "_Endings":
        """The one with the largest of `values`, found in heats so that no list is long."""
        heats = math.gcd(len(values), MOST_ARMS_COMPARED)
        rows = zip(*(x.reshape(-1, heats) for x in (values, self.worth, *self.arms)), strict=True)
        values, *finalists = stored(reduce(lambda holder, rival: _larger(rival, holder), rows))
        winner = top(values, 1)
        worth, *arms = stored([take(x, winner) for x in finalists])
        return _Endings(arms, worth)

    def potential(self, means: Array, table: Array) -> Array:
        """The reward that each reaches when just the first two positions are left to fill.

        Most of a search is here, so it is one pass that keeps neither scores nor slates.
        """
        free = [self.unused(arm, mean) for arm, mean in enumerate(means)]
        first = second = (-jnp.inf, INVALID)
        for arm, mean in enumerate(free):
            rival = (mean + table[1, arm] * self.worth, arm)
            second = _either(rival[0] > first[0], first, _larger(rival, second))
            first = _larger(rival, first)
        reward = jnp.full_like(self.worth, -jnp.inf)
        for worth, below in (first, second):
            for arm, mean in enumerate(free):
                score = jnp.where(below == arm, -jnp.inf, mean + table[0, arm] * worth)
                reward = jnp.where(score > reward, score, reward)
        return stored(reward)


def exhaustive(
    means: Float[Array, " K"], discounts: ByTable, key: Key[Array, ""] | None = None
) -> Int[Array, " L"]:
    """The exact best slate for any table of discounts. It tries L! slates, so L is at most 6.

    Args:
        means: Each arm's mean.
        discounts: The table of discounts.
        key: Breaks ties at random. Without it, they go to the arm listed first.
    """
    plays = discounts.plays
    if plays > MOST_TRACED_PLAYS:
        raise ValueError(
            f"the exact best slate of a traced table of discounts is out of reach for "
            f"plays={plays}: use at most {MOST_TRACED_PLAYS}, or build the environment outside jit"
        )
    means, table = stored(means), jnp.asarray(discounts.table, means.dtype)
    last = top(means, plays, key)
    endings = _Endings([last], stored(take(means, last)))
    for position in range(plays - 1, 0, -1):
        if position == 2 and len(means) <= _MOST_ARMS_UNROLLED:
            endings = endings.best(endings.potential(means, table))
        endings = endings.extended(means, table[position - 1], position, key)
    slate = jnp.concatenate(endings.best(endings.worth).arms)
    return stored(jnp.where(last == INVALID, INVALID, slate))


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
