"""The driver for games whose runs all play the same round: a loop over rounds, runs innermost."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, PyTree

from bandit_jax._engine.game import Driver, Game, Record, Report
from bandit_jax._engine.lanes import Lanes
from bandit_jax._engine.recording import Schedule
from bandit_jax.protocols import Round
from bandit_jax.random.bits import Words

STRIDE = 128


class Carry(NamedTuple):
    """`t` rounds are played. Row `slot` of `records` is overwritten until its round comes."""

    runs: PyTree
    records: Record
    t: Round
    slot: Int[Array, ""]


def _record(lanes: Lanes, runs: PyTree, moments: PyTree, t: Round) -> Record:
    return lanes.map(lambda game, _, run, moment: game.record(run, moment, t), runs, moments)


def _play(lanes: Lanes, runs: PyTree, t: Round) -> tuple[PyTree, PyTree]:
    return lanes.map(lambda game, _, run: game.play(run, t), runs)


def _blank_moments(lanes: Lanes, runs: PyTree) -> PyTree:
    if not lanes.game.measures:
        return None
    forms = jax.eval_shape(lambda: _play(lanes, runs, jnp.int32(1))[1])
    return jax.tree.map(jnp.zeros_like, forms)


def start(lanes: Lanes, schedule: Schedule) -> Carry:
    runs, zero = lanes.map(lambda game, key: game.start(key)), jnp.int32(0)
    forms = jax.eval_shape(lambda: _record(lanes, runs, _blank_moments(lanes, runs), zero))
    records = jax.tree.map(lambda x: jnp.zeros_like(x, shape=(len(schedule), *x.shape)), forms)
    return Carry(runs, records, zero, zero)


def _recorded(schedule: Schedule, carry: Carry, runs: PyTree, record: Record, t: Round) -> Carry:
    def written(rows: Array, row: Array) -> Array:
        return lax.dynamic_update_index_in_dim(rows, row, carry.slot, 0)

    records = jax.tree.map(written, carry.records, record)
    return Carry(runs, records, t, carry.slot + (t == schedule[carry.slot]))


def _by_records(lanes: Lanes, schedule: Schedule, carry: Carry, until: Round) -> Carry:
    """An inner loop runs up to each recorded round, so the rounds between pay for no measure."""

    def to_next_record(carry: Carry) -> Carry:
        stop = jnp.minimum(schedule[carry.slot], until)
        first = carry.runs, _blank_moments(lanes, carry.runs)
        runs, moments = lax.fori_loop(carry.t, stop, lambda t, x: _play(lanes, x[0], t + 1), first)
        return _recorded(schedule, carry, runs, _record(lanes, runs, moments, stop), stop)

    return lax.while_loop(lambda carry: carry.t < until, to_next_record, carry)


def _one_round(lanes: Lanes, schedule: Schedule, carry: Carry) -> Carry:
    """Past the horizon it changes nothing but the spare last row of the records."""
    t = carry.t + 1

    def play(game: Any, _: Words, run: PyTree) -> tuple[PyTree, Record]:
        played, moment = game.play(run, t)
        kept = jax.tree.map(
            lambda new, old: old if new is old else jnp.where(t <= schedule.max(), new, old),
            played,
            run,
        )
        return kept, game.record(played, moment, t)

    return _recorded(schedule, carry, *lanes.map(play, carry.runs), t)


def advance(
    parts: Sequence[Lanes], schedule: Schedule, carries: list[Carry], steps: Int[Array, ""]
) -> list[Carry]:
    """A step is a round on a CPU. A GPU asks the host whether each loop of unknown length goes
    on, so there a step is a stride of rounds, played by all parts side by side."""
    left = jnp.maximum(schedule.max() - carries[0].t, 0)
    pairs = list(zip(parts, carries, strict=True))
    if parts[0].target.is_cpu:
        return [_by_records(p, schedule, c, c.t + jnp.minimum(steps, left)) for p, c in pairs]

    def one_round(carries: list[Carry], _: None) -> tuple[list[Carry], None]:
        return [_one_round(p, schedule, c) for p, c in zip(parts, carries, strict=True)], None

    def one_stride(_: Array, carries: list[Carry]) -> list[Carry]:
        return lax.scan(one_round, carries, length=STRIDE)[0]

    return lax.fori_loop(0, jnp.minimum(steps, -(-left // STRIDE)), one_stride, carries)


def report(lanes: Lanes, schedule: Schedule, carry: Carry) -> Report:
    fault, totals = lanes.map(lambda game, _, run: (game.fault(run), game.totals(run)), carry.runs)
    horizon = schedule.max()
    return Report(jnp.minimum(carry.t / horizon, 1), carry.t >= horizon, fault, totals)


class RoundGame(Game):
    """A game that is played one round at a time."""

    driver: ClassVar[Driver] = Driver(start, advance, report, queues=False)

    @abc.abstractmethod
    def play(self, run: PyTree, t: Round) -> tuple[PyTree, PyTree]:
        """The run after round `t`, and a moment: what else measures need, or None without any."""

    @abc.abstractmethod
    def record(self, run: PyTree, moment: PyTree, t: Round) -> Record: ...

    def rehearse(self, key: Words) -> PyTree:
        t = key[0].astype(jnp.int32)
        run, moment = self.play(self.start(key), t)
        return run, self.record(run, moment, t), self.fault(run), self.totals(run)
