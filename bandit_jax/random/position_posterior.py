"""Draws from the density ∝ θ^S Π_l (1 - κ_l θ)^F_l on (0, 1), with no loop.

The density is log-concave, so three tangents to its logarithm bound it closely. A fixed number of
proposals from that envelope are tested, and one more is accepted untested. Points are held as
offsets from a centre, which keeps float32 exact enough after 10^7 observations.
"""

from functools import reduce
from operator import add
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Key

from bandit_jax._xla.barriers import stored, stored_pair
from bandit_jax._xla.elementary import expm1, log1p, positive_log
from bandit_jax._xla.lanewise import lanewise
from bandit_jax.random.bits import Stream, Words, stream_bits, unit_interval, words

_CENTRING_STEPS = 4
_TESTED_PROPOSALS = 3
_TANGENT_DISTANCE = 1.35  # in standard deviations


def _centre(clicks: Array, misses: Array, kappa: Array) -> tuple[Array, Array]:
    """The odds at the mode of the logit's density, and the logit's standard deviation there.

    The mode solves S + 1 = c o + Σ F κ o / (1 + (1 - κ) o). Each step matches the sum with one
    term of the same form, and solves the quadratic that results.
    """
    n, unseen = clicks + 1, 1 - kappa
    c = 1 + reduce(add, jnp.where(unseen == 0, misses, 0))
    weights = jnp.where(unseen == 0, 0, misses * kappa)
    odds = stored(n / (c + reduce(add, weights)))
    for _ in range(_CENTRING_STEPS):
        shrink = [1 / (1 + b * odds) for b in unseen]
        level = reduce(add, (w * s for w, s in zip(weights, shrink, strict=True)))
        slopes = [w * s * s for w, s in zip(weights, shrink, strict=True)]
        slope = reduce(add, slopes) + 1e-30
        bend = reduce(add, (s * b for s, b in zip(slopes, unseen, strict=True))) / slope
        linear = c + level * (level / slope) - n * bend
        root = jnp.sqrt(linear**2 + 4 * c * bend * n)
        odds = stored(
            jnp.where(linear > 0, 2 * n / (linear + root), (root - linear) / (2 * c * bend))
        )
    slope = reduce(add, (w / (1 + b * odds) ** 2 for w, b in zip(weights, unseen, strict=True)))
    return odds, stored(jnp.sqrt((1 + odds) / (odds * (c + slope))))


@lanewise
def _draw(key: Words, clicks: Array, misses: Array, kappa: Array) -> Array:
    clicks, misses = stored((clicks, misses))
    kappa = kappa[:, None]
    odds, deviation = _centre(clicks, misses, kappa)
    below, above = stored((odds / (1 + odds), 1 / (1 + odds)))  # the room on each side
    pull = stored(kappa / (1 - kappa + kappa * above))
    terms = [(clicks, 1 / below), *zip(misses, -pull, strict=True)]

    def log_density(d: Array) -> Array:
        return reduce(add, (n * log1p(jnp.maximum(rate * d, -1 + 2.0**-24)) for n, rate in terms))

    def offset(distance: float) -> Array:
        growth = expm1(distance * deviation)
        return below * above * growth / (1 + below * growth)

    left, right = stored((offset(-_TANGENT_DISTANCE), offset(_TANGENT_DISTANCE)))
    edges = (-below, left / 2, right / 2, above)
    pieces = []
    points: tuple[Any, ...] = (left, 0.0, right)
    for point, low, high in zip(points, edges, edges[1:], strict=False):
        slope = reduce(add, (n * rate / (1 + rate * point) for n, rate in terms))
        slope = stored(jnp.where(jnp.abs(slope) < 1e-6, 1e-6, slope))
        summit = jnp.where(slope > 0, high, low)
        height = (0 if isinstance(point, float) else log_density(point)) + slope * (summit - point)
        height, drop = stored((height, -expm1(-jnp.abs(slope) * (high - low))))
        pieces.append(
            (stored(jnp.exp(height) * drop / jnp.abs(slope)), summit, height, slope, drop)
        )
    first, second, third = (piece[0] for piece in pieces)

    draw: Any = None
    for attempt in range(_TESTED_PROPOSALS + 1):
        where, test = stored_pair(*stream_bits(key, Stream.PROPOSAL, clicks, attempt))
        mass = unit_interval(where) * (first + second + third)
        size, summit, height, slope, drop, start = (
            jnp.where(mass < first, a, jnp.where(mass < first + second, b, c))
            for a, b, c in (*zip(*pieces, strict=True), (0, first, first + second))
        )
        descent = stored(log1p(-jnp.minimum((mass - start) / size, 1 - 2.0**-24) * drop))
        proposal = stored(summit + descent / slope)
        if draw is not None:
            accepted = positive_log(unit_interval(test)) + height + descent < log_density(proposal)
            proposal = stored(jnp.where(accepted, proposal, draw))
        draw = proposal
    return jnp.log(jnp.maximum(below + draw, 1e-30) / jnp.maximum(above - draw, 1e-30))


@jax.jit
def position_posterior_logit(
    key: Key[Array, ""],
    clicks: Float[ArrayLike, " K"],
    misses: Float[ArrayLike, "L K"],
    examination: Float[ArrayLike, " L"],
) -> Float[Array, " K"]:
    """The logit of a draw from each arm's exact posterior under the position-based model.

    The prior is uniform. `clicks` is each arm's total, and `misses[l, k]` counts the shows of
    arm k at position l that had no click.

    Args:
        key: One JAX random key.
        clicks: Each arm's clicks, over all positions.
        misses: The shows with no click, by position and arm.
        examination: The chance that each position is examined.
    """
    return _draw(words(key), *(jnp.asarray(x, jnp.float32) for x in (clicks, misses, examination)))
