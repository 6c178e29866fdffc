"""Which optimiser serves which discounts."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Key

from bandit_jax._support.checks import array_library, is_traced
from bandit_jax._xla.tracing import eager_float64
from bandit_jax.multiplay.slates.greedy import by_arm
from bandit_jax.multiplay.slates.orders import approximate
from bandit_jax.multiplay.slates.search import exhaustive, over_subsets
from bandit_jax.ops.ranking import INVALID
from bandit_jax.protocols.discounts import ByTable, Discounts

Optimiser = Callable[[Float[Array, " K"], Any], Int[Array, " L"]]

_MOST_PLAYS_SEARCHED_EACH_ROUND = 5
_MOST_PLAYS_WITHOUT_COMPILING = 8
_compiled_by_arm = jax.jit(by_arm)


def default_optimiser(discounts: ByTable) -> Optimiser:
    """What a policy runs in every round: an exact optimiser, unless that is slow.

    Args:
        discounts: The table of discounts that it will be given.
    """
    if discounts.same_rows:
        return by_arm
    return exhaustive if discounts.plays <= _MOST_PLAYS_SEARCHED_EACH_ROUND else approximate


def exact_best(means: Float[Array, " K"], discounts: Discounts) -> Int[Array | np.ndarray, " L"]:
    """The slate that regret is measured against, found in float64 unless the numbers are traced.

    Args:
        means: Each arm's mean.
        discounts: The discounts, in any of their forms.
    """
    xp = array_library(means, discounts)
    if not isinstance(discounts, ByTable):
        return xp.argsort(-means, stable=True)[: discounts.plays]
    if is_traced(means, discounts):
        means, discounts = jax.lax.stop_gradient(jax.tree.map(xp.asarray, (means, discounts)))
        return (by_arm if discounts.same_rows else exhaustive)(means, discounts)
    if discounts.same_rows and discounts.plays > _MOST_PLAYS_WITHOUT_COMPILING:
        with eager_float64():
            return np.asarray(_compiled_by_arm(means, discounts))
    return over_subsets(np.asarray(means), np.asarray(discounts.table))


def best_with_random_ties(
    optimiser: Optimiser | None, means: Float[Array, " K"], discounts: Any, key: Key[Array, ""]
) -> Int[Array, " L"]:
    """An optimiser's slate, or all -1 if a mean is NaN.

    Args:
        optimiser: One of this module's, your own `f(means, discounts)`, or None for the default.
        means: Each arm's mean, or a draw of it.
        discounts: The discounts, as in `Setting`.
        key: Breaks ties, which draws that round to 0 or 1 make, so that they do not favour the arm
            listed first. Your own optimiser does not get it.
    """
    chosen: Any = optimiser or default_optimiser(discounts)
    if chosen in (approximate, by_arm, exhaustive):
        return chosen(means, discounts, key)
    return jnp.where(jnp.isnan(means).any(), INVALID, chosen(means, discounts))
