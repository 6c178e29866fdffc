"""The driver for games whose runs move at their own pace.

Runs differ severalfold in the steps they need, so a few lanes work through a queue of runs, and a
lane that finishes takes the next one.
"""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from bandit_jax._engine.game import Driver, Game, Record, Report
from bandit_jax._engine.lanes import Lanes
from bandit_jax._xla.barriers import stored
from bandit_jax._xla.lanewise import UNCHECKED
from bandit_jax.random.bits import Words

_MOST_CPU_LANES = 512
_MOST_CPU_NUMBERS = 2**25


class Carry(NamedTuple):
    """Lane i plays run `playing[i]` towards record `slot[i]`; past the last run, it idles."""

    runs: Any
    curve: Float[Array, "records runs"]
    playing: Int[Array, " lanes"]
    slot: Int[Array, " lanes"]
    tallies: Any

    @property
    def records(self) -> Record:
        return Record(self.curve, {})


def _tally(lanes: Lanes, runs: Any) -> Any:
    return lanes.map(lambda game, _, run: (game.fault(run), game.totals(run)), runs)


def start(lanes: Lanes, schedule: Int[Array, " records"]) -> Carry:
    width = lanes.count
    if lanes.target.is_cpu:
        room = jax.eval_shape(lambda: lanes.map(lambda game, key: game.start(key)))
        per_run = sum(leaf.size for leaf in jax.tree.leaves(room)) // width
        width = min(max(64, width // 384 * 16), _MOST_CPU_LANES, width)
        width = max(min(width, _MOST_CPU_NUMBERS // per_run), 1)
    playing = jnp.arange(width, dtype=jnp.int32)
    runs = lanes.subset(playing).map(lambda game, key: game.start(key))
    tallies = jax.tree.map(
        lambda x: jnp.zeros(lanes.count, x.dtype), _tally(lanes.subset(playing), runs)
    )
    curve = jnp.zeros((len(schedule), lanes.count), jnp.float32)
    return Carry(runs, curve, playing, jnp.zeros_like(playing), tallies)


def _until_pause(active: Lanes, busy: Bool[Array, " lanes"], step: Any, state: Any) -> Any:
    """A CPU pauses early once half of its runs wait for that. A GPU would stall on the question."""
    most = LeapingGame.STEPS_BETWEEN_PAUSES

    def waiting(runs: Any) -> Any:
        return active.map(lambda game, _, run: game.waiting(run), runs)

    if not active.target.is_cpu or jax.eval_shape(waiting, state[0]) is None:
        return lax.fori_loop(0, most, lambda _, state: step(state), state)

    def goes_on(counted: Any) -> Array:
        votes = jnp.where(busy, jnp.where(waiting(counted[1][0]), -1, 1), 0)
        return (counted[0] < most) & (votes.sum() > 0)

    _, state = lax.while_loop(goes_on, lambda n: (n[0] + 1, step(n[1])), (0, state))
    return state


def _cycle(lanes: Lanes, schedule: Int[Array, " records"], carry: Carry) -> Carry:
    active = lanes.subset(carry.playing)
    # Zeros end the schedule. A finished lane aims at the horizon again, and so stands still.
    targets = jnp.where(schedule > 0, schedule, schedule.max())
    records = (schedule > 0).sum(dtype=jnp.int32)

    def step(game: Any, key: Any, run: Any, until: Array) -> tuple[Any, Array, Array]:
        run = game.step(run, until)
        return run, game.regret_at(run, until), game.rounds_played(run) >= until

    def one_step(state: Any) -> Any:
        runs, cells, slot = state
        runs, regret, arrived = active.map(step, runs, stored(targets.at[slot].get(**UNCHECKED)))
        cell = stored(
            jnp.where(carry.playing < lanes.count, slot * lanes.count + carry.playing, spare)
        )
        return runs, cells.at[cell].set(regret, **UNCHECKED), jnp.minimum(slot + arrived, records)

    spare = carry.curve.size - 1  # the last row is never a record
    state = carry.runs, carry.curve.ravel(), carry.slot
    runs, cells, slot = _until_pause(active, carry.playing < lanes.count, one_step, state)
    carry = carry._replace(runs=runs, curve=cells.reshape(carry.curve.shape), slot=slot)

    latest = _tally(active, carry.runs)
    tallies = jax.tree.map(
        lambda kept, new: kept.at[carry.playing].set(new, mode="drop"), carry.tallies, latest
    )
    finished = ((carry.slot == records) | (latest[0] != 0)) & (carry.playing < lanes.count)
    queue = carry.playing.max() + jnp.cumsum(finished, dtype=jnp.int32)
    playing = jnp.where(finished, queue, carry.playing)
    runs = lanes.subset(playing).map(
        lambda game, key, run, wanted: game.pause(run, key, wanted), carry.runs, finished
    )
    return Carry(runs, carry.curve, playing, jnp.where(finished, 0, carry.slot), tallies)


def advance(
    parts: Sequence[Lanes], schedule: Array, carries: list[Carry], steps: Any
) -> list[Carry]:
    """Work for `steps` refills of the lanes, or until the queue is empty."""
    (lanes,), (carry,) = parts, carries
    _, carry = lax.while_loop(
        lambda state: (state[0] < steps) & (state[1].playing.min() < lanes.count),
        lambda state: (state[0] + 1, _cycle(lanes, schedule, state[1])),
        (jnp.int32(0), carry),
    )
    return [carry]


def report(lanes: Lanes, schedule: Array, carry: Carry) -> Report:
    busy = (carry.playing < lanes.count).sum()
    done = (jnp.minimum(carry.playing.max() + 1, lanes.count) - busy) / lanes.count
    return Report(done, busy == 0, *carry.tallies)


class LeapingGame(Game):
    """A game whose runs move at their own pace: a step plays any number of rounds, or none."""

    driver: ClassVar[Driver] = Driver(start, advance, report, queues=True)
    STEPS_BETWEEN_PAUSES: ClassVar[int] = 32

    @abc.abstractmethod
    def step(self, run: Any, t: Int[Array, ""]) -> Any:
        """The run a step later, or as it is if it has reached round `t`."""

    @abc.abstractmethod
    def rounds_played(self, run: Any) -> Int[Array, ""]: ...

    @abc.abstractmethod
    def regret_at(self, run: Any, t: Int[Array, ""]) -> Float[Array, ""]:
        """The regret after round `t`, which the latest step to make progress reached or passed."""

    @abc.abstractmethod
    def waiting(self, run: Any) -> Bool[Array, ""] | None:
        """Whether the run stands still until the next pause; None if no run ever does."""

    @abc.abstractmethod
    def pause(self, run: Any, key: Words, restart: Bool[Array, ""]) -> Any:
        """Work too slow for every step. If `restart`, this gives a new run from `key`."""

    @property
    def cost(self) -> float:
        return float(self.horizon) ** 0.5

    def rehearse(self, key: Words) -> Any:
        t = key[0].astype(jnp.int32)
        run = self.pause(self.step(self.start(key), t), key, t > 0)
        return run, self.regret_at(run, t), self.waiting(run), self.fault(run), self.totals(run)
