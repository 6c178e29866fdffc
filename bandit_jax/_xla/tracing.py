"""Telling traced values from known ones."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax


def is_traced(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


@contextlib.contextmanager
def eager_float64() -> Iterator[None]:
    """JAX computes known values at once and in float64, even inside a trace."""
    with jax.enable_x64(), jax.core.eval_context():
        yield
