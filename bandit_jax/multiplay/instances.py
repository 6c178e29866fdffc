"""Click models made ready to run: their response to a slate, and that slate's regret."""

import abc
from functools import reduce
from itertools import accumulate
from operator import add, and_
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from bandit_jax._xla.barriers import stored
from bandit_jax.ops import take
from bandit_jax.protocols.discounts import ByPosition, Discounts
from bandit_jax.protocols.policy import Feedback, Round, Slate
from bandit_jax.random.bits import Words, threefry, unit_interval

Coins = list[tuple[Float[Array, " L"], Bool[Array, " L"], Bool[Array, " L"] | bool]]


class Response(NamedTuple):
    """`coins` lists each toss's chance, its outcome and whether it mattered, for gradients."""

    feedback: Feedback
    effective_pulls: Float[Array, " L"]
    gap: Float[Array, ""]
    coins: Coins


class Instance(eqx.Module):
    """`offsets` are the means less the worst mean shown in `best`, taken before rounding to
    float32, so that small gaps keep their digits. `valid` is false if a number is out of range."""

    means: Float[Array, " K"]
    offsets: Float[Array, " K"]
    best: Int[Array, " L"]
    best_means: Float[Array, " L"]
    best_offsets: Float[Array, " L"]
    standing: Int[Array, " L"] | None
    discounts: Discounts | None
    valid: Bool[Array, ""]

    @abc.abstractmethod
    def respond(self, slate: Slate, key: Words, t: Round) -> Response:
        """An arm's luck depends on the round and the arm, not on the policy or the position."""

    def _shortfall(self, slate: Slate) -> Float[Array, " L"]:
        return self.best_offsets - take(self.offsets, slate)


def _gap(terms: Float[Array, " L"], sizes: Float[Array, " L"] | None) -> Float[Array, ""]:
    """The sum of `terms`, and exactly 0 where only rounding keeps it from 0."""
    terms, sizes = stored((terms, sizes))
    gap, size = reduce(add, terms), reduce(add, jnp.abs(terms) if sizes is None else sizes)
    rounding = 2.0**-22 * (1 + len(terms) ** 0.5) * size
    return stored(gap - lax.stop_gradient(jnp.where(gap <= rounding, gap, 0)))


def _reached(goes_on: Bool[Array, " L"]) -> Bool[Array, " L"]:
    """The positions above which the user always went on."""
    return jnp.stack(list(accumulate(stored(goes_on)[:-1], and_, initial=jnp.array(True))))


class DiscountedInstance(Instance):
    """Position l pays with probability r_l μ: independently, or as one user scans downwards."""

    discounts: Discounts
    best_reach: Float[Array, " L"]
    scanning: bool = eqx.field(static=True)

    def respond(self, slate: Slate, key: Words, t: Round) -> Response:
        reach, means = self.discounts.reach(slate), take(self.means, slate)
        first, second = map(unit_interval, threefry(key, slate, t))
        terms, sizes = reach * self._shortfall(slate), None
        if not isinstance(self.discounts, ByPosition):
            sizes = jnp.abs(terms) + self.best_reach * self.best_means
            terms += (self.best_reach - reach) * self.best_means
        coins: Coins
        if self.scanning:
            onward = jnp.append(reach[1:], 0) / jnp.where(reach > 0, reach, 1)
            attracts, goes_on = first < means, second < onward
            reached = _reached(goes_on)
            clicks, coins = reached & attracts, [(means, attracts, reached)]
            coins.append((onward, goes_on, reached))
        else:
            clicks = first < reach * means
            coins = [(reach * means, clicks, True)]
        return Response(
            Feedback(stored(clicks.astype(jnp.int32))), reach, _gap(terms, sizes), coins
        )


class CascadeInstance(Instance):
    """`best_unsatisfied[l]` is the chance that the best slate satisfies nobody above l."""

    stop: Float[Array, " L"]
    best_unsatisfied: Float[Array, " L"]

    def respond(self, slate: Slate, key: Words, t: Round) -> Response:
        means = stored(take(self.means, slate))
        first, second = map(unit_interval, threefry(key, slate, t))
        attracts, stops = stored((first < means, second < self.stop))
        reached = _reached(~(attracts & stops))
        feedback = Feedback(stored((reached & attracts).astype(jnp.int32)))
        # The difference of two products, telescoped so that it keeps its digits.
        below = accumulate((1 - self.stop * means)[:0:-1], jnp.multiply, initial=jnp.float32(1))
        weights = self.best_unsatisfied * self.stop * jnp.stack(list(below)[::-1])
        gap = _gap(weights * self._shortfall(slate), None)
        coins: Coins = [(means, attracts, reached), (self.stop, stops, reached & attracts)]
        return Response(feedback, feedback.observed.astype(jnp.float32), gap, coins)
