"""A large private table for each run, of which a step touches only a few rows.

Runs lie along the last axis of every array, which would scatter one run's rows over as many cache
lines. So the memory of a whole batch is dealt out afresh here, one contiguous share to each run.
A scratch table must therefore be touched by `read` and `write` alone.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from bandit_jax._xla.barriers import stored
from bandit_jax._xla.lanewise import UNCHECKED, lanewise

Scratch = Int[Array, "rows fields"]
_STAGGER = 8  # keeps shares whose size is a power of two from competing for the same cache sets


def scratch(rows: int, like: Any) -> Scratch:
    """Room for `rows` pytrees of 32-bit scalars shaped as `like`."""
    return jnp.zeros((rows + _STAGGER, len(jax.tree.leaves(like))), jnp.int32)


def rows_in(table: Scratch) -> int:
    return len(table) - _STAGGER


def _shares(table: Array, rows: Array) -> tuple[Array, Array]:
    lanes = jnp.broadcast_shapes(table.shape[2:], rows.shape[1:])
    first = len(table) * jnp.arange(math.prod(lanes), dtype=jnp.int32).reshape(lanes)
    whole = jnp.broadcast_to(table, (*table.shape[:2], *lanes))
    return whole.reshape(-1, table.shape[1]), stored(first + rows)


@lanewise
def _read(table: Array, rows: Array, fields: list[Array]) -> list[Array]:
    whole, rows = _shares(table, rows)
    return [stored(whole.at[rows, field].get(**UNCHECKED)) for field in range(len(fields))]


@lanewise
def _write(table: Array, rows: Array, fields: list[Array]) -> Array:
    whole, rows = _shares(table, rows)
    values = jnp.stack([jnp.broadcast_to(field, rows.shape) for field in stored(fields)], axis=-1)
    return whole.at[rows].set(values, **UNCHECKED).reshape(*table.shape[:2], *rows.shape[1:])


def read(table: Scratch, rows: Int[Array, "*n"], like: Any) -> Any:
    """The leading fields of `rows`, as a pytree shaped as `like`."""
    leaves, tree = jax.tree.flatten(like)
    fields = zip(_read(table, rows.ravel(), leaves), leaves, strict=True)
    return jax.tree.unflatten(
        tree, [lax.bitcast_convert_type(f, x.dtype).reshape(rows.shape) for f, x in fields]
    )


def write(table: Scratch, rows: Int[Array, "*n"], values: Any) -> Scratch:
    fields = [lax.bitcast_convert_type(x, jnp.int32).ravel() for x in jax.tree.leaves(values)]
    return _write(table, rows.ravel(), fields)
