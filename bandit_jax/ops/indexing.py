"""Reading and writing by arm. Comparisons vectorise, so they beat true indexing on few arms."""

from functools import cache
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, Num, Shaped

from bandit_jax._xla.barriers import stored
from bandit_jax._xla.lanewise import UNCHECKED, lanewise, positions
from bandit_jax._xla.platforms import is_for_gpu

MOST_ARMS_COMPARED = 24
_MOST_PLAYS_COMPARED = 8
_MOST_PLAYS_SEARCHED = 64  # on a GPU, where each scatter takes several launches


def take_rows(values: Array, arms: Array) -> Array:
    """`take` for use inside `lanewise` functions."""
    if is_for_gpu() and max(len(values), len(arms)) > MOST_ARMS_COMPARED and values.size < 2**31:
        # One index for each entry, since XLA would launch a kernel to pair arms with runs.
        runs = jnp.arange(values[0].size, dtype=jnp.int32).reshape(values.shape[1:])
        places = jnp.clip(arms.astype(jnp.int32), 0, len(values) - 1) * runs.size + runs
        return values.ravel().at[places].get(**UNCHECKED)
    if len(values) > MOST_ARMS_COMPARED:
        return jnp.take_along_axis(values, arms, axis=0, mode="clip")
    taken = jnp.broadcast_to(values[0], jnp.broadcast_shapes(arms.shape, values[0].shape))
    for arm in range(1, len(values)):
        taken = jnp.where(arms == arm, values[arm], taken)
    return taken


_take = lanewise(take_rows)


def take(values: Shaped[ArrayLike, " K"], arms: Int[Array, "*L"]) -> Shaped[Array, "*L"]:
    """`values[arms]`, faster under `vmap`.

    Args:
        values: One value for each arm.
        arms: The arms to read, in an array of any shape.
    """
    return _take(jnp.asarray(values), arms.ravel()).reshape(arms.shape)


@cache
def _spreader(count: int) -> Any:
    @lanewise
    def spread_rows(slate: Array, values: Array) -> Array:
        slate, values = jnp.broadcast_arrays(slate, values)
        out = jnp.zeros((count, *slate.shape[1:]), values.dtype)
        if is_for_gpu() and len(slate) <= _MOST_PLAYS_SEARCHED and count > MOST_ARMS_COMPARED:
            shown = slate[:, None] == positions(count, slate)
            place = jnp.where(shown, positions(len(slate), shown), -1).max(axis=0)
            return jnp.where(place < 0, out, take_rows(values, place))
        if len(slate) > _MOST_PLAYS_COMPARED and count > MOST_ARMS_COMPARED:
            at = jnp.where(slate < 0, count, slate)
            return stored(jnp.put_along_axis(out, at, values, 0, inplace=False, mode="drop"))
        for arm, value in zip(slate, values, strict=True):
            out = jnp.where(positions(count, slate) == arm, value, out)
        return out

    return spread_rows


def spread(slate: Int[Array, " L"], values: ArrayLike, arms: int) -> Num[Array, " K"]:
    """One number an arm: `values[l]` at the distinct arms `slate[l]`, and 0 elsewhere.

    `counts + spread(slate, clicks, arms)` is a fast `counts.at[slate].add(clicks)`.

    Args:
        slate: Distinct arms.
        values: A number for each entry of `slate`, or one for all.
        arms: K, the length of the result.

    >>> spread(jnp.array([3, 0]), jnp.array([7, 5]), 4).tolist()
    [5, 0, 0, 7]
    """
    return _spreader(arms)(slate, jnp.broadcast_to(values, slate.shape))


@lanewise
def _put(table: Array, values: Array, at: Array) -> Array:
    lanes = jnp.broadcast_shapes(table.shape[1:], values.shape[1:], at.shape[1:])
    table, values, at = (jnp.broadcast_to(x, (len(x), *lanes)) for x in (table, values, at))
    return jnp.put_along_axis(table, at, values, 0, inplace=False, mode="drop")


def put(table: Shaped[Array, " K"], values: Shaped[Array, "*L"], at: Int[Array, "*L"]) -> Array:
    """`table.at[at].set(values)`, in place under `vmap`."""
    return _put(table, values.ravel(), at.ravel())
