"""Functions whose gradient is not found by differentiating their code."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array

from bandit_jax._xla.tracing import is_traced


def with_gradient(
    value: Callable[[list[Any]], Array],
    gradient: Callable[[list[Any], list[int]], list[Array]],
    no_second: str,
) -> Callable[[list[Any]], Array]:
    """The number `value(inputs)`, whose derivatives are `gradient(inputs, moving)`.

    `moving` lists the inputs that are being differentiated. A second derivative raises `no_second`.
    """

    def refuse(*_: Any) -> Any:
        raise TypeError(no_second)

    function: Any = jax.custom_jvp(value)

    def with_tangent(primals: Any, tangents: Any) -> tuple[Array, Array]:
        moving = [i for i, x in enumerate(tangents[0]) if not isinstance(x, SymbolicZero)]
        once = jax.custom_jvp(lambda inputs: gradient(inputs, moving))
        once.defjvp(refuse)
        slopes, result = once(*primals), function(*primals)
        changes = [jnp.sum(x * tangents[0][i]) for i, x in zip(moving, slopes, strict=True)]
        return result, sum(changes, jnp.zeros_like(result)).astype(result.dtype)

    function.defjvp(with_tangent, symbolic_zeros=True)
    return function


def captured_tracers(function: Callable[..., Any], *args: Any) -> list[Array]:
    """The traced values that `function` takes from outside its arguments."""
    return list(filter(is_traced, jax.make_jaxpr(lambda *args: function(*args))(*args).consts))
