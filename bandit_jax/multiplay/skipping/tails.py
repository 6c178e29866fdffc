"""The lower tail of the logit of Beta(a, b). For the upper tail, exchange a and b.

The density is log-concave, so an exponential that touches it lies above it. Points are given by
their distance below the mode ln(a / b), which keeps their digits in float32 at any count.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bandit_jax._xla.barriers import stored
from bandit_jax._xla.elementary import expm1, interpolant, log1p, polynomial

Numbers = Float[Array, "*shape"]

_NEAR = 0.3
_BEND = interpolant(lambda x: (np.log1p(x) - x) / x**2, 7, -_NEAR, _NEAR)
_ROUNDING = 1.001
_LEAST_MASS = 1e-20


class Bound(NamedTuple):
    """Upper bounds on the density at a point, and on the probability below it."""

    density: Numbers
    mass: Numbers


def slope(distance: Numbers, a: Numbers, b: Numbers) -> Numbers:
    """Of the log-density."""
    return stored(a * -expm1(-distance) * (b / (b + a * jnp.exp(-distance))))


def _log_height(distance: Numbers, rise: Numbers, a: Numbers, b: Numbers) -> Numbers:
    """The log-density less its value at the mode, where `rise` is its slope.

    With θ and 1 - θ at 1 + u and 1 + v times their values at the mode, this is
    a ln(1 + u) + b ln(1 + v). The linear terms a u and b v cancel, so both are left out.
    """
    u, v = -rise / a, rise / b
    log_v = log1p(v)
    bend_u = jnp.where(u > -_NEAR, u * u * polynomial(_BEND, u), log_v - distance - u)
    bend_v = jnp.where(v < _NEAR, v * v * polynomial(_BEND, v), log_v - v)
    return a * bend_u + b * bend_v


def _peak(a: Numbers, b: Numbers) -> Numbers:
    """The density at the mode by Stirling's formula, which overstates it."""
    # XLA's rsqrt rounds differently at each vector width, and a leap's length would show that.
    return jnp.sqrt(a * (b / (a + b)) * (0.5 / math.pi))


def _stirling_error(x: Numbers) -> Numbers:
    """ln Γ(x) less Stirling's formula, from two steps of the recurrence and then the series."""
    r = 1 / (x + 2)
    series = r * polynomial([1 / 12, -1 / 360, 1 / 1260, -1 / 2200], r * r)
    return series + ((x + 0.5) * log1p(1 / x) - 1) + ((x + 1.5) * log1p(1 / (x + 1)) - 1)


def bound(distance: Numbers, a: Numbers, b: Numbers) -> Bound:
    """It holds too for any larger a or smaller b, at the same logit. A mass of 1 says nothing."""
    distance, a, b = stored((jnp.maximum(distance, 0), a, b))
    rise = slope(distance, a, b)
    density = stored(_ROUNDING * _peak(a, b) * jnp.exp(_log_height(distance, rise, a, b)))
    return Bound(density, jnp.where(density < rise, density / rise + _LEAST_MASS, 1))


def propose(edge: Numbers, excess: Numbers, a: Numbers, b: Numbers) -> tuple[Numbers, Numbers]:
    """A point beyond the distance `edge`, from a standard exponential draw `excess`, and the ratio
    of the logit's density to the proposal's there. The mean of that ratio is the tail's mass."""
    rate = slope(edge, a, b)
    distance = stored(edge + excess / rate)
    height = stored(_log_height(distance, slope(distance, a, b), a, b))
    error = stored(_stirling_error(a + b) - _stirling_error(a) - _stirling_error(b))
    return distance, stored(_peak(a, b) * jnp.exp(height + error + excess) / rate)
