"""A function of one run whose every enclosing `vmap` joins a single batch."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array, PyTree

from bandit_jax._xla.plain import is_plain

Pair = tuple[Array, Array]
Play = Callable[[tuple[bool, ...], list[Array], Pair], PyTree]


def _many(play: Play, varies: tuple[bool, ...]) -> Callable[[list[Array], Pair], PyTree]:
    batch = custom_vmap(lambda numbers, keys: play(varies, numbers, keys))

    @batch.def_vmap
    def widen(size: int, batched: Any, numbers: list[Array], keys: Pair) -> tuple[Any, Any]:
        count = keys[0].shape[-1]

        def merged(x: Array, outer: bool, inner: bool) -> Array:
            if not (outer or inner):
                return x
            x = x if outer else x[None]
            x = x if inner else x[:, None]
            return jnp.broadcast_to(x, (size, count, *x.shape[2:])).reshape(
                size * count, *x.shape[2:]
            )

        wider = tuple(a or b for a, b in zip(batched[0], varies, strict=True))
        out = _many(play, wider)(
            list(map(merged, numbers, batched[0], varies)),
            (merged(keys[0], batched[1][0], True), merged(keys[1], batched[1][1], True)),
        )
        out = jax.tree.map(lambda x: x.reshape(size, count, *x.shape[1:]), out)
        return out, jax.tree.map(lambda _: True, out)

    return batch


def widening_batch(play: Play) -> Callable[[list[Array], Pair], PyTree]:
    """`widening`, for runs that share their numbers and whose keys lie along the first axis."""

    def batch(numbers: list[Array], keys: Pair) -> PyTree:
        shared = (False,) * len(numbers)
        return play(shared, numbers, keys) if is_plain() else _many(play, shared)(numbers, keys)

    return batch


def widening(play: Play) -> Callable[[list[Array], Pair], PyTree]:
    """`play(varies, numbers, keys)` as a function of one run's numbers and key.

    `play` takes a batch, with runs on the first axis of the keys, of its results, and of the
    numbers for which `varies` is set. So users' own batching gets the engine's layout.
    """

    def one_run(numbers: list[Array], key: Pair) -> PyTree:
        batch = widening_batch(play)(numbers, (key[0][None], key[1][None]))
        return jax.tree.map(lambda x: x[0], batch)

    return one_run
