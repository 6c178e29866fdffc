"""Near-best slates, by dynamic programming in a few orders of the arms (Kempe and Mahdian 2008)."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, Key

from bandit_jax.multiplay.slates.greedy import stopping_ratio
from bandit_jax.ops import shuffled, take, top
from bandit_jax.ops.ranking import INVALID
from bandit_jax.protocols.discounts import ByTable

_MOST_ROW_ORDERS = 4
_LEADERS_TRIED = 3


def _best_in_order(means: Array, table: Array, key_of_order: Array) -> Int[Array, " L"]:
    """The best slate whose arms appear by decreasing `key_of_order`.

    F(i, l) = max(F(i + 1, l), μ_i + γ_{l+1}(i) F(i + 1, l + 1)), with every position filled.
    """
    order = top(key_of_order, len(means))
    means, table = take(means, order), jax.vmap(take, (0, None))(table, order)
    index = jnp.arange(len(means), dtype=jnp.int32)

    def one_position_up(worth: Array, discount: Array) -> tuple[Array, Array]:
        rest = jnp.append(lax.cummax(worth, reverse=True)[1:], -jnp.inf)
        return jnp.where(rest > -jnp.inf, means + discount * rest, -jnp.inf), worth

    def pick(previous: Array, worth: Array) -> tuple[Array, Array]:
        choice = top(jnp.where(index > previous, worth, -jnp.inf), 1)[0]
        return choice, choice

    first, later = lax.scan(one_position_up, means, table, reverse=True)
    picks = lax.scan(pick, jnp.int32(-1), jnp.vstack([first, later]))[1]
    return jnp.where(order[0] < 0, order[0], take(order, picks))


def _looking_ahead(means: Array, table: Array) -> Int[Array, "leaders L"]:
    """Fill the positions from the top, valuing what follows as if an arm could be shown twice.

    This finds the arm whose discount is high at one position only, which every order can miss.
    """

    def one_position_up(worth: Array, discount: Array) -> tuple[Array, Array]:
        return means + discount * worth.max(), worth

    def pick(free: Array, worth: Array) -> tuple[Array, Array]:
        choice = top(jnp.where(free, worth, -jnp.inf), 1)[0]
        return free.at[choice].set(False), choice

    first, later = lax.scan(one_position_up, means, table, reverse=True)

    def led_by(arm: Array) -> Array:
        return jnp.append(arm, lax.scan(pick, jnp.arange(len(means)) != arm, later)[1])

    return jax.vmap(led_by)(top(first, min(_LEADERS_TRIED, len(means))))


def _reward(means: Array, table: Array, slate: Array) -> Array:
    worth = means[slate[-1]]
    for position in reversed(range(len(table))):
        worth = means[slate[position]] + table[position, slate[position]] * worth
    return worth


def _improved(means: Array, table: Array, slate: Array) -> Array:
    """For each position in turn, make the best swap with another position or an unused arm."""

    def improve(slate: Array, position: Array) -> tuple[Array, None]:
        def swapped(arm: Array) -> Array:
            return jnp.where(slate == arm, slate[position], slate).at[position].set(arm)

        slates = jax.vmap(swapped)(jnp.arange(len(means), dtype=jnp.int32))
        return slates[jnp.argmax(jax.vmap(_reward, (None, None, 0))(means, table, slates))], None

    return lax.scan(improve, slate, jnp.tile(jnp.arange(len(slate))[::-1], 2))[0]


def approximate(
    means: Float[Array, " K"], discounts: ByTable, key: Key[Array, ""] | None = None
) -> Int[Array, " L"]:
    """A near-best slate for any table in polynomial time: several starts, then local swaps.

    Args:
        means: Each arm's mean.
        discounts: The table of discounts.
        key: Breaks ties at random. Without it, they go to the arm listed first.
    """
    table = jnp.asarray(discounts.table, means.dtype)
    if key is not None:
        order = shuffled(len(means), key)
        slate = approximate(take(means, order), ByTable(jax.vmap(take, (0, None))(table, order)))
        return jnp.where(slate == INVALID, INVALID, take(order, slate))
    rows = table[np.unique(np.linspace(0, len(table) - 1, _MOST_ROW_ORDERS).astype(int))]
    orders = jnp.vstack([means, stopping_ratio(means, table.mean(0)), means + rows])
    ordered = jax.vmap(_best_in_order, (None, None, 0))(means, table, orders)
    starts = jnp.vstack([ordered, _looking_ahead(means, table)])
    slates = jax.vmap(_improved, (None, None, 0))(means, table, starts)
    rewards = jax.vmap(_reward, (None, None, 0))(means, table, slates)
    return jnp.where(jnp.isnan(means).any(), INVALID, slates[jnp.argmax(rewards)])
