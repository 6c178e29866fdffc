"""Elementary functions that vectorise. On a CPU, XLA's own call the C library once an element."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from numpy.polynomial import Chebyshev, Polynomial


def interpolant(function: Callable[[Any], Any], degree: int, low: float, high: float) -> list[Any]:
    """The coefficients of a polynomial that is close to `function` from `low` to `high`."""
    return (
        Chebyshev.interpolate(function, degree, [low, high]).convert(kind=Polynomial).coef.tolist()
    )


_ROOT_HALF = np.float32(0.5**0.5)
_LOG = interpolant(lambda f: (np.log1p(f) - f) / f**2, 7, 0.5**0.5 - 1, 2**0.5 - 1)


def polynomial(coefficients: Sequence[Any], x: Array) -> Array:
    """Horner's rule, lowest power first. `jnp.polyval` would compile to a loop."""
    value = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value


def _log(x: Array, x_less_1: Array | None = None) -> Array:
    """With x = 2^exponent (1 + f), and 1 + f within a factor of √2 of 1."""
    bits = lax.bitcast_convert_type(x, jnp.int32)
    exponent = (bits - _ROOT_HALF.view(np.int32)) >> 23
    f = lax.bitcast_convert_type(bits - (exponent << 23), jnp.float32) - 1
    if x_less_1 is not None:
        f = jnp.where(exponent == 0, x_less_1, f)
    return exponent.astype(jnp.float32) * math.log(2) + (f + f * f * polynomial(_LOG, f))


@jax.custom_jvp
def positive_log(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """ln x for a finite float32 x > 0, in half the time of `jnp.log`. At 0 it gives -88.

    Args:
        x: A float32 array.
    """
    return _log(x)


@jax.custom_jvp
def log1p(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """ln(1 + x) to float32 precision, with the limits of `positive_log`.

    Args:
        x: A float32 array.
    """
    return _log(1 + x, x)


positive_log.defjvps(lambda tangent, _, x: tangent / x)
log1p.defjvps(lambda tangent, _, x: tangent / (1 + x))


def expm1(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """e^x - 1 to float32 precision.

    Args:
        x: A float32 array.
    """
    series = x * polynomial([1, 1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 720, 1 / 5040], x)
    return jnp.where(jnp.abs(x) < 0.4, series, jnp.exp(x) - 1)
