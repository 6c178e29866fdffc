"""Which optimiser serves which discounts."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Key

from bandit_jax._support.checks import array_library, is_traced
from bandit_jax._xla.tracing import eager_float64
from bandit_jax.multiplay.slates.orders import approximate, by_arm
from bandit_jax.multiplay.slates.search import exhaustive, over_subsets
from bandit_jax.ops import take
from bandit_jax.ops.ranking import INVALID, shuffled
from bandit_jax.protocols.discounts import ByTable, Discounts

Optimiser = Callable[[Float[Array, " K"], Any], Int[Array, " L"]]

_MOST_PLAYS_SEARCHED_EACH_ROUND = 5
_MOST_PLAYS_WITHOUT_COMPILING = 8
_compiled_by_arm = jax.jit(by_arm)


def default_optimiser(discounts: ByTable) -> Optimiser:
    """What a policy runs in every round: exact, unless that is slow."""
    if discounts.same_rows:
        return by_arm
    return exhaustive if discounts.plays <= _MOST_PLAYS_SEARCHED_EACH_ROUND else approximate


def exact_best(means: Float[Array, " K"], discounts: Discounts) -> Int[Array | np.ndarray, " L"]:
    """The slate that regret is measured against: in float64 unless the numbers are traced."""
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
    """A user's optimiser sees the arms as listed. Ours see them in the order that `key` draws,
    because draws that round to 0 or 1 tie, and a tie must not favour the arm listed first."""
    if optimiser is not None:
        return jnp.where(jnp.isnan(means).any(), INVALID, optimiser(means, discounts))
    order = shuffled(len(means), key)
    table = ByTable(jax.vmap(take, (0, None))(discounts.table, order), discounts.same_rows)
    slate = default_optimiser(table)(take(means, order), table)
    return jnp.where(slate < 0, INVALID, take(order, slate))
