"""Limits on each arm's draw, inside which Thompson sampling shows its usual arms.

Arms are *ranked* by posterior mean, and the first L are the usual ones. Limits lie between the last
of those and all the rest, and between neighbours whose positions are not worth the same.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bandit_jax._xla.barriers import stored
from bandit_jax._xla.elementary import positive_log
from bandit_jax.multiplay.skipping import tails
from bandit_jax.ops import largest, running_sum, spread, take, top, total
from bandit_jax.protocols import Slate

Shapes = tuple[Float[Array, " K"], Float[Array, " K"]]
Number = Float[Array, ""]

_MODE_ROUNDING = 5e-7  # over twice the relative error of a mode
_LEAST_SHAPE = 1e-9  # below it, the ratio of two shapes may leave float32's range


class Box(NamedTuple):
    """The arm of rank l lies from `floors[l]` to `ceilings[l]`, and the rest under `cut`."""

    ranking: Slate
    floors: Float[Array, " L"]
    ceilings: Float[Array, " L"]
    cut: Number

    def by_arm(self, arms: int) -> Shapes:
        """Each arm's floor and ceiling."""
        shown = spread(self.ranking, True, arms)
        return (
            jnp.where(shown, spread(self.ranking, self.floors, arms), -jnp.inf),
            jnp.where(shown, spread(self.ranking, self.ceilings, arms), self.cut),
        )


class Exit(NamedTuple):
    """One way out of a box: `arm` draws beyond `limit`, with a chance of at most `mass`."""

    arm: Int[Array, ""]
    upwards: Bool[Array, ""]
    limit: Number
    mass: Number


class Risks(NamedTuple):
    """The `chance` of an exit from a box in any one round is at most this sum over all exits.

    `lean` is positive if a lower cut would reduce it, and negative if a higher one would.
    """

    chance: Number
    lean: Number
    drawn: Exit


def mode(a: Array, b: Array) -> Array:
    return positive_log(a / b)


def _slack(logit: Array) -> Array:
    return _MODE_ROUNDING * (1 + jnp.abs(logit))


def _deviation(a: Array, b: Array) -> Array:
    return jnp.sqrt(1 / a + 1 / b)


def _next(by_rank: Array) -> Array:
    """The value at the next rank. The last rank keeps its own."""
    return stored(jnp.concatenate([by_rank[1:], by_rank[-1:]]))


def resolving_rounds(means: Float[Array, " K"], rates: Float[Array, " L"]) -> Number:
    """The rounds in which a gap between means comes to one standard deviation, summed over the
    gaps that a box must divide. It is infinite or NaN if one is a tie."""

    def rounds(above: Array, below: Array, rate: Array) -> Array:
        return above * (1 - below) / (rate * (above - below) ** 2)

    ranking = top(means, len(rates))
    best = take(means, ranking)
    resting = jnp.where(spread(ranking, True, len(means)), 0, rounds(best[-1], means, rates[-1]))
    ordered = jnp.where(rates == _next(rates), 0, rounds(best, _next(best), _next(rates)))
    return total(resting) + total(ordered)


def enclose(
    ranking: Slate,
    rates: Float[Array, " L"],
    worst: Shapes,
    best: Shapes,
    margin: Number,
    u: Number,
) -> tuple[Box, Risks]:
    """A box for all posteriors from `worst` to `best`, and an exit drawn with the uniform u.

    `rates` are the positions' examination rates, by rank. The cut lies `margin` standard
    deviations below the usual arms.
    """
    arms, plays = len(best[0]), len(ranking)
    a, b = stored(tuple(take(shape, ranking) for shape in stored(worst)))
    low, high = stored((mode(a, b), mode(*stored(best))))
    deviation = stored(_deviation(a, b))
    cut = -largest(stored(margin * deviation - low))

    room = low - _next(stored(take(high, ranking)))
    between = stored(low - room * deviation / (deviation + _next(deviation)))
    is_limit = (rates != _next(rates))[:, None]
    at_or_below = np.tri(plays, dtype=bool)
    floors = largest(jnp.where(is_limit & at_or_below, between[:, None], cut))
    ceilings = -largest(jnp.where(is_limit & ~at_or_below, -between[:, None], -jnp.inf))
    box = Box(ranking, stored(jnp.maximum(floors, cut)), stored(ceilings), stored(cut))

    tops = stored(box.by_arm(arms)[1])
    down = tails.bound(low - _slack(low) - box.floors, a, b)
    up = tails.bound(tops - high - _slack(high), *best[::-1])
    falls, rises = stored((down.mass, jnp.where(tops < jnp.inf, up.mass, 0)))
    pressing = [
        total(stored(jnp.where(limits == box.cut, side.density, 0))) + 1e-30
        for limits, side in ((box.floors, down), (tops, up))
    ]
    chance, drawn = _draw_exit(box, tops, falls, rises, u)
    is_bounded = (chance < 1) & (largest(stored(-jnp.minimum(worst[0], best[1]))) < -_LEAST_SHAPE)
    chance = stored(jnp.where(is_bounded, chance, 1))
    return box, Risks(chance, stored(positive_log(pressing[0] / pressing[1])), drawn)


def _draw_exit(box: Box, tops: Array, falls: Array, rises: Array, u: Number) -> tuple[Number, Exit]:
    masses = stored(jnp.concatenate([falls, rises]))
    ends, plays = running_sum(masses), len(falls)
    begun = (masses > 0) & (ends - masses <= u * ends[-1])
    index = largest(stored(jnp.where(begun, jnp.arange(len(masses), dtype=jnp.int32), 0)))
    upwards = index >= plays
    arm = jnp.where(upwards, index - plays, take(box.ranking, index))
    limit = jnp.where(upwards, take(tops, index - plays), take(box.floors, index))
    return ends[-1], stored(Exit(arm, upwards, limit, take(masses, index)))


def try_exit(
    box: Box, exit: Exit, shapes: Shapes, theta: Float[Array, " K"], excess: Number, u: Number
) -> tuple[Float[Array, " K"], Bool[Array, ""], Number]:
    """The draws `theta` with the exit's arm moved into its tail, whether to accept them, and the
    acceptance ratio. `excess` is a standard exponential draw, and u a uniform one.

    Draws that leave the box by n exits can be proposed in n ways, so each has 1/n of the chance.
    """
    a, b = stored(tuple(take(shape, exit.arm) for shape in shapes))
    centre, side = stored(mode(a, b)), jnp.where(exit.upwards, 1.0, -1.0).astype(jnp.float32)
    near, far = stored((jnp.where(exit.upwards, b, a), jnp.where(exit.upwards, a, b)))
    distance, weight = tails.propose(stored(side * (exit.limit - centre)), excess, near, far)

    floors, ceilings = box.by_arm(len(theta))
    is_moved = jnp.arange(len(theta)) == exit.arm
    outside = is_moved | (theta < floors) | (theta > ceilings)
    ratio = weight / exit.mass
    accepted = u * total(stored(outside.astype(jnp.float32))) < ratio
    return jnp.where(is_moved, stored(centre + side * distance), theta), accepted, ratio
