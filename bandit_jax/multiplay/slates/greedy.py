"""The exact best slate where a discount depends on the arm alone.

Any set of arms is best shown in decreasing order of μ / (1 - c), and the best set of l + 1 arms
contains a best set of l (Aggarwal, Feldman, Muthukrishnan and Pál 2008). So the set grows by the
arm that adds most to it.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, Key

from bandit_jax._xla.barriers import stored
from bandit_jax.ops import take, top
from bandit_jax.ops.ranking import INVALID
from bandit_jax.protocols.discounts import ByTable

_MOST_PLAYS_UNROLLED = 8


def stopping_ratio(means: Array, discount: Array) -> Array:
    return jnp.where(discount < 1, means / (1 - discount), jnp.inf)


def by_arm(
    means: Float[Array, " K"], discounts: ByTable, key: Key[Array, ""] | None = None
) -> Int[Array, " L"]:
    """The exact best slate where a discount depends on the arm alone, in time O(KL).

    Args:
        means: Each arm's mean.
        discounts: The discounts, of which only the first row is read.
        key: Breaks ties at random. Without it, they go to the arm listed first.
    """
    discount = jnp.asarray(discounts.table[0], means.dtype)
    means = stored(means)
    ratio = stored(stopping_ratio(means, discount))

    def add_best(gain: Array, _: None = None) -> tuple[Array, Array]:
        """`gain` is what each arm would add to the reward, in its place among those chosen."""
        arm = top(gain, 1, key)
        added, onward, its_ratio = stored([take(x, arm) for x in (gain, discount, ratio)])
        # An arm above the new one now has more to cut off, and one below is reached less often.
        changed = jnp.where(ratio > its_ratio, gain - (1 - discount) * added, onward * gain)
        is_chosen = (gain == -jnp.inf) | (jnp.arange(len(means)) == arm)
        return stored(jnp.where(is_chosen, -jnp.inf, changed)), arm[0]

    if discounts.plays > _MOST_PLAYS_UNROLLED:
        chosen = lax.scan(add_best, means, length=discounts.plays)[1]
    else:
        gain, arms = means, []
        for _ in range(discounts.plays):
            gain, arm = add_best(gain)
            arms.append(arm)
        chosen = stored(jnp.stack(arms))
    slate = take(chosen, top(take(ratio, chosen), discounts.plays))
    return stored(jnp.where(chosen[0] == INVALID, INVALID, slate))
