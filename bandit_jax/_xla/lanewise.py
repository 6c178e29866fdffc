"""Functions that keep runs on the last axis under `vmap`, where a CPU needs them.

A *lane* is the place of one run in a batch.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from bandit_jax._xla.plain import is_plain

UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def lanewise(function: Callable[..., Any]) -> Callable[..., Any]:
    """Batch `function` by giving each argument a trailing axis, of length 1 if it is unbatched.

    `function` must index its arrays from the front and broadcast over whatever axes follow.
    """
    batchable = custom_vmap(function)

    @batchable.def_vmap
    def lanes_last(size: int, batched: Any, *args: Any) -> tuple[Any, Any]:
        def to_back(x: jax.Array, is_batched: bool) -> jax.Array:
            return jnp.moveaxis(x, 0, -1) if is_batched else jnp.expand_dims(x, -1)

        def to_front(x: jax.Array) -> jax.Array:
            return jnp.moveaxis(jnp.broadcast_to(x, (*x.shape[:-1], size)), -1, 0)

        out = batchable(*jax.tree.map(to_back, args, tuple(batched)))
        return jax.tree.map(to_front, out), jax.tree.map(lambda _: True, out)

    # custom_vmap cannot be transposed, so tangents go through the plain function.
    differentiable = jax.custom_jvp(lambda *args: batchable(*args))
    differentiable.defjvp(lambda args, dots: (batchable(*args), jax.jvp(function, args, dots)[1]))

    @wraps(function)
    def wrapper(*args: Any) -> Any:
        return function(*args) if is_plain() else differentiable(*args)

    return wrapper


def positions(count: int, like: jax.Array) -> jax.Array:
    """0, 1, ... along the first axis, shaped to broadcast against `like`."""
    return lax.broadcasted_iota(jnp.int32, (count,) + (1,) * (like.ndim - 1), 0)
