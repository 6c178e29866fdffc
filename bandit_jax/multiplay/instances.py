"""Click models made ready to run: their response to a slate, and that slate's regret."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Key, PyTree

from bandit_jax._xla.barriers import stored
from bandit_jax.multiplay.luck import Luck
from bandit_jax.ops import take, total
from bandit_jax.protocols import (
    ByTable,
    Environment,
    Feedback,
    Positions,
    RealFeedback,
    Response,
    Round,
    RoundKey,
    Slate,
    Truth,
)
from bandit_jax.protocols.discounts import Discounts
from bandit_jax.protocols.environment import matches
from bandit_jax.random.bits import unit_interval
from bandit_jax.random.distributions.base import Distribution, declares, sampler_of

T = TypeVar("T")
Rates = Float[Array, " L"]
_MOST_UNROLLED = 16
_REWARD, _COIN = 1, 2


class Instance(Environment):
    """`offsets` are the means less the worst mean shown in `best`, taken before rounding to
    float32, so that small gaps keep their digits. `valid` is false if a number is out of range."""

    means: Float[Array, " K"]
    offsets: Float[Array, " K"]
    best: Slate
    best_means: Rates
    best_offsets: Rates
    standing: Int[Array, " L"] | None
    valid: Bool[Array, ""]

    @property
    def arms(self) -> int:
        return len(self.means)

    @property
    def plays(self) -> int:
        return len(self.best)

    def init(self, key: Key[Array, ""]) -> Luck:
        return Luck.of(key, self.arms)

    def truth(self, state: Luck, t: Round) -> Truth:
        return Truth(jnp.asarray(self.means), jnp.asarray(self.best))

    def in_range(self, state: Luck) -> Bool[Array, ""]:
        return self.valid

    def _shortfall(self, slate: Slate) -> Rates:
        return self.best_offsets - take(self.offsets, slate)


def _downwards(function: Callable[[T, PyTree], tuple[T, PyTree]], first: T, rows: PyTree) -> PyTree:
    """`lax.scan` over the positions, with no loop if they are few."""
    if (count := len(jax.tree.leaves(rows)[0])) > _MOST_UNROLLED:
        return lax.scan(function, first, rows)
    outputs = []
    for position in range(count):
        first, output = function(first, jax.tree.map(lambda x, at=position: x[at], rows))
        outputs.append(output)
    return first, jax.tree.map(lambda *x: jnp.stack(x), *outputs)


def _gap(terms: Rates, sizes: Rates | None = None) -> Float[Array, ""]:
    """The sum of `terms`, and exactly 0 where only rounding keeps it from 0."""
    terms = stored(terms)
    rows = terms, jnp.abs(terms) if sizes is None else sizes
    gap, size = (reduce(add, x) if len(x) <= _MOST_UNROLLED else total(x) for x in rows)
    rounding = 2.0**-22 * (1 + len(terms) ** 0.5) * size
    return gap - lax.stop_gradient(jnp.where(gap <= rounding, gap, 0))


def _one_reader(
    draws: Rates, means: Rates, after_click: Rates, after_miss: Rates
) -> tuple[Rates, Float[Array, ""]]:
    """Each position's chance of a click, given the clicks above it, when one user reads down and
    goes on with the chances `after_click` and `after_miss`. Also the chance that the user is still
    reading at the end. Where the user stopped is never drawn, so all luck is the arms' own."""

    def read(reading: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
        draw, mean, if_clicked, if_missed = row
        chance = reading * mean
        passed = (reading - chance) / jnp.where(chance < 1, 1 - chance, 1)
        return stored(jnp.where(draw < chance, if_clicked, passed * if_missed)), chance

    rows = [jnp.asarray(x, jnp.float32) for x in (draws, means, after_click, after_miss)]
    reading, chances = _downwards(read, jnp.float32(1), tuple(stored(rows)))
    return stored(chances), reading


def _toss(luck: Luck, t: Round, slate: Slate, chance: Rates) -> tuple[Feedback, Array, Luck]:
    """The clicks, their log-probability, and the luck that is left."""
    clicks = stored((luck.draws(slate) < chance).astype(jnp.int32))
    log_prob = total(jnp.log(jnp.where(clicks == 1, chance, 1 - chance)))
    luck = luck.after(t, slate, lax.stop_gradient(chance), clicks == 1)
    return Feedback(clicks), log_prob, luck


class DiscountedInstance(Instance):
    """Position l pays with probability r_l μ: independently, or as one user scans downwards.

    With a table, `table_offsets` is each row less the best slate's entry, taken before rounding.
    """

    discounts: Discounts
    best_reach: Rates
    table_offsets: Float[Array, "L-1 K"] | None
    scanning: bool = eqx.field(static=True)
    known: bool = eqx.field(static=True, default=True, kw_only=True)

    def positions(self, state: Luck, t: Round) -> Positions:
        return Positions(self.discounts, self.standing) if self.known else Positions()

    def gap(self, slate: Slate) -> Float[Array, ""]:
        terms = self.discounts.reach(slate) * self._shortfall(slate)
        if self.table_offsets is None or not isinstance(self.discounts, ByTable):
            return _gap(terms)

        def onwards(above: tuple[Array, Array], row: tuple[Array, ...]) -> PyTree:
            """How far the reach exceeds the best slate's, and the size of that sum's terms."""
            discount, step = row
            below = above[0] * discount + step, above[1] * discount + jnp.abs(step)
            return below, below

        discounts, offsets = (
            jax.vmap(take)(table, slate[:-1])
            for table in (self.discounts.table, self.table_offsets)
        )
        zero = jnp.zeros((), discounts.dtype)
        rows = stored((discounts, self.best_reach[:-1] * offsets))
        excess, sizes = (jnp.append(zero, x) for x in _downwards(onwards, (zero, zero), rows)[1])
        return _gap(terms - excess * self.best_means, jnp.abs(terms) + sizes * self.best_means)

    def _chance(self, state: Luck, slate: Slate, reach: Rates, once_reached: Rates) -> Rates:
        """Each position's chance of an event, given the events above it."""
        if not self.scanning:
            return stored(jnp.float32(reach * once_reached))
        onward = jnp.append(reach[1:], 0) / jnp.where(reach > 0, reach, 1)
        return _one_reader(state.draws(slate), once_reached, onward, onward)[0]

    def step(self, state: Luck, t: Round, slate: Slate, key: RoundKey) -> tuple[Response, Luck]:
        reach = self.discounts.reach(slate)
        chance = self._chance(state, slate, reach, take(self.means, slate))
        feedback, log_prob, state = _toss(state, t, slate, chance)
        return Response(feedback, self.gap(slate), total(feedback.clicks), reach, log_prob), state

    def is_best_set(self, state: Luck, t: Round, slate: Slate) -> Bool[Array, ""]:
        tables = [self.discounts.table] if isinstance(self.discounts, ByTable) else []
        traits = jnp.vstack([self.offsets, *tables])
        return matches(traits, slate, self.best, self.best_reach > 0) | (self.gap(slate) == 0)


class RewardInstance(DiscountedInstance):
    """A position that is reached pays a draw from `rewards`. An arm's event is being reached, and
    its k-th event brings its k-th reward."""

    rewards: Distribution

    def step(self, state: Luck, t: Round, slate: Slate, key: RoundKey) -> tuple[Response, Luck]:
        reach, means = self.discounts.reach(slate), take(self.means, slate)
        chance = self._chance(state, slate, reach, jnp.ones(self.plays, jnp.float32))
        (reached,), log_prob, luck = _toss(state, t, slate, chance)

        bits = state.bits(slate, _REWARD)
        drawn = lax.stop_gradient(jax.vmap(sampler_of(self.rewards))(bits, means))
        if drawn.shape != (self.plays,):
            raise ValueError(f"its rewards drew shape {drawn.shape[1:]}, but must draw one number")
        paid, coins = stored(jnp.float32(jnp.where(reached, drawn, 0))), None
        if declares(self.rewards, "at_most_one"):
            coins = stored(jnp.int32(unit_interval(state.bits(slate, _COIN)[0]) < paid))

        score = None
        if log_density := declares(self.rewards, "log_density"):
            densities = jax.vmap(log_density)(bits, means)
            score = log_prob + total(jnp.where(reached, densities, 0))
        feedback = RealFeedback(paid, coins)
        return Response(feedback, self.gap(slate), total(paid), reach, score), luck


class CascadeInstance(Instance):
    """`best_unsatisfied[l]` is the chance that the best slate satisfies nobody above l."""

    stop: Rates
    best_unsatisfied: Rates

    def positions(self, state: Luck, t: Round) -> Positions:
        return Positions(None, self.standing)

    def gap(self, slate: Slate) -> Float[Array, ""]:
        """The difference of two products, telescoped so that it keeps its digits."""
        unsatisfied = stored(jnp.float32(1 - self.stop * take(self.means, slate)))
        below = _downwards(lambda a, b: (a * b, a), jnp.float32(1), unsatisfied[::-1])[1][::-1]
        return _gap(self.best_unsatisfied * self.stop * stored(below) * self._shortfall(slate))

    def step(self, state: Luck, t: Round, slate: Slate, key: RoundKey) -> tuple[Response, Luck]:
        onward = 1 - self.stop, jnp.ones(self.plays)
        chance, unsatisfied = _one_reader(state.draws(slate), take(self.means, slate), *onward)
        feedback, log_prob, state = _toss(state, t, slate, chance)
        reach = feedback.observed.astype(jnp.float32)
        return Response(feedback, self.gap(slate), 1 - unsatisfied, reach, log_prob), state

    def is_best_set(self, state: Luck, t: Round, slate: Slate) -> Bool[Array, ""]:
        traits = jnp.asarray(self.offsets)[None]
        return matches(traits, slate, self.best, self.stop > 0) | (self.gap(slate) == 0)
