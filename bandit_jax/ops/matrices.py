"""Rows of a K × K matrix, for policies that compare arms in pairs."""

import jax.numpy as jnp
from jaxtyping import Array, Int, Num, Shaped

from bandit_jax._xla.barriers import stored
from bandit_jax._xla.lanewise import lanewise, positions
from bandit_jax.ops.indexing import MOST_ARMS_COMPARED, take_rows


@lanewise
def _rows(matrix: Array, slate: Array) -> Array:
    return stored(take_rows(matrix, slate[:, None]))


def rows(matrix: Shaped[Array, "K K"], slate: Int[Array, " L"]) -> Shaped[Array, "L K"]:
    """`matrix[slate]`.

    Args:
        matrix: A K × K matrix.
        slate: The rows to read.
    """
    return _rows(matrix, slate) if len(matrix) <= MOST_ARMS_COMPARED else matrix[slate]


@lanewise
def _add_rows(matrix: Array, slate: Array, values: Array) -> Array:
    for arm, row in zip(slate, stored(values), strict=True):
        matrix += jnp.where(positions(len(matrix), matrix) == arm, row, jnp.zeros_like(row))
    return matrix


def add_rows(
    matrix: Num[Array, "K K"], slate: Int[Array, " L"], values: Num[Array, "L K"]
) -> Num[Array, "K K"]:
    """`matrix.at[slate].add(values)`.

    Args:
        matrix: A K × K matrix.
        slate: The distinct rows to add to.
        values: A row for each entry of `slate`.
    """
    if len(matrix) <= MOST_ARMS_COMPARED:
        return _add_rows(matrix, slate, values)
    return matrix.at[slate].add(values)
