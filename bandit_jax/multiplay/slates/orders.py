"""Slates from a dynamic programme over a fixed order of the arms (Kempe and Mahdian 2008)."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from bandit_jax.ops import take, top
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


def _stopping_ratio(means: Array, discount: Array) -> Array:
    return jnp.where(discount < 1, means / (1 - discount), jnp.inf)


def by_arm(means: Float[Array, " K"], discounts: ByTable) -> Int[Array, " L"]:
    """The exact optimum where a discount depends on the arm alone: order by μ / (1 - c)."""
    table = jnp.asarray(discounts.table, means.dtype)
    return _best_in_order(means, table, _stopping_ratio(means, table[0]))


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


def approximate(means: Float[Array, " K"], discounts: ByTable) -> Int[Array, " L"]:
    """A near-best slate for any table in polynomial time: several starts, then local swaps."""
    table = jnp.asarray(discounts.table, means.dtype)
    rows = table[np.unique(np.linspace(0, len(table) - 1, _MOST_ROW_ORDERS).astype(int))]
    orders = jnp.vstack([means, _stopping_ratio(means, table.mean(0)), means + rows])
    ordered = jax.vmap(_best_in_order, (None, None, 0))(means, table, orders)
    starts = jnp.vstack([ordered, _looking_ahead(means, table)])
    slates = jax.vmap(_improved, (None, None, 0))(means, table, starts)
    rewards = jax.vmap(_reward, (None, None, 0))(means, table, slates)
    return jnp.where(jnp.isnan(means).any(), -1, slates[jnp.argmax(rewards)])
