"""A rule against an endless supply of arms, one stretch of pulls on one arm at a time."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bandit_jax._engine.drivers.queue import LeapingGame
from bandit_jax._engine.faults import Fault
from bandit_jax._engine.vetting import blaming
from bandit_jax._support.checks import parameters_hold
from bandit_jax._xla.barriers import stored
from bandit_jax._xla.elementary import positive_log
from bandit_jax.infinite.arm_sources import Pooled
from bandit_jax.infinite.losses import OftenZero
from bandit_jax.infinite.memory import Memory, Move, choose, empty_memory
from bandit_jax.ops import Sum, largest, running_sum, take
from bandit_jax.ops.sums import Count
from bandit_jax.protocols.rule import Arm, Past
from bandit_jax.random.bits import Words, child, threefry, unit_interval

MAX_CAPACITY = 2**24
_MEANS, _LOSSES = range(2)  # the children of a run's key
_WINDOW = 32


class Run(NamedTuple):
    """The current arm has been played from round `since` to round `rounds`, and `settled` is the
    regret before then. If the rule is `leaving` it, that waits until its rounds are recorded."""

    keys: tuple[Words, ...]
    arm: Arm
    source: Array
    rounds: Int[Array, ""]
    since: Int[Array, ""]
    tried: Int[Array, ""]
    settled: Sum
    total_loss: Sum | Count | None
    memory: Memory | None
    leaving: Bool[Array, ""]
    invalid: Bool[Array, ""]


class Stretch(NamedTuple):
    """Pulls of the current arm, up to the next point at which the rule may leave it.

    `pulls` stops at the horizon, and `uncut` does not.
    """

    pulls: Int[Array, ""]
    uncut: Float[Array, ""]
    loss: Float[Array, ""]
    squares: Float[Array, ""]
    centre: Float[Array, ""]
    ends_positive: Bool[Array, ""]


class InfiniteGame(LeapingGame):
    """`capacity` is the room for resting arms. If `skips`, runs of zero losses are drawn whole."""

    supply: Any
    capacity: int = eqx.field(static=True)
    skips: bool = eqx.field(static=True)

    @property
    def width(self) -> int:
        return max(self.capacity, 1)

    @property
    def has_curve(self) -> bool:
        return not self.policy.idealised

    def enlarged(self) -> "InfiniteGame | None":
        larger = dataclasses.replace(self, capacity=4 * self.capacity)
        return larger if larger.capacity <= MAX_CAPACITY else None

    def _blank(self, number: Array, source: Array) -> Arm:
        losses = self.supply.losses
        binary = getattr(losses, "binary", False)
        return Arm(
            number=number,
            pulls=jnp.int32(0),
            losses=Count.zeros() if binary else Sum.zeros(),
            squares=None if binary else Sum.zeros(),
            centre=None if isinstance(losses, OftenZero) else jnp.float32(0),
            true_mean=source if self.policy.idealised else None,
        )

    def start(self, key: Words) -> Run:
        keys, zero, no = (child(key, _MEANS), child(key, _LOSSES)), jnp.int32(0), jnp.array(False)
        source = self.supply.new_arm(keys[_MEANS], zero)
        arm, memory, total_loss = self._blank(zero, source), None, None
        if self.policy.recalls != "never" or isinstance(self.supply, Pooled):
            memory, total_loss = empty_memory(arm, self.policy.recalls, self.capacity), arm.losses
        return Run(keys, arm, source, zero, zero, zero + 1, Sum.zeros(), total_loss, memory, no, no)

    def pause(self, run: Run, key: Words, restart: Bool[Array, ""]) -> Run:
        fresh = self.start(key)
        if fresh.memory and run.memory:
            run = run._replace(memory=(memory := run.memory.refreshed()))
            fresh = fresh._replace(memory=fresh.memory._replace(tables=memory.tables))
        return choose(restart, fresh, run)

    def _past(self, run: Run) -> Past:
        best = run.memory.best if run.memory else jnp.float32(jnp.inf)
        total_loss = run.total_loss and run.total_loss.value
        exhausted = self.supply.exhausted(run.tried)
        return Past(self.horizon, run.rounds, run.tried, total_loss, best, exhausted)

    def _after(self, run: Run, stretch: Stretch) -> Run:
        """The run once the rule has seen `stretch`."""
        arm = run.arm._replace(
            pulls=run.arm.pulls + stretch.pulls,
            losses=run.arm.losses.plus(stretch.loss),
            squares=run.arm.squares and run.arm.squares.plus(stretch.squares),
            centre=None if run.arm.centre is None else stretch.centre,
        )
        total_loss = run.total_loss and run.total_loss.plus(stretch.loss)
        return run._replace(arm=arm, rounds=run.rounds + stretch.pulls, total_loss=total_loss)

    def _verdict(self, run: Run, stretch: Stretch) -> tuple[Array, Array]:
        """Whether the rule leaves the arm after `stretch`, and whether it commits to it."""
        run, rule = self._after(run, stretch), self.policy
        past = self._past(run)
        asked = stretch.ends_positive | jnp.logical_not(rule.waits_for_loss(past))
        keeps = jnp.asarray(rule.keep(run.arm, past))
        if keeps.shape != () or keeps.dtype != bool:
            raise ValueError(
                f"keep returned {keeps.dtype}{list(keeps.shape)}, but must be one bool"
            )
        return asked & ~keeps, asked & keeps & rule.commits(run.arm, past)

    def _to_next_loss(self, run: Run) -> Stretch:
        """A geometric number of pulls, of which only the last has a loss, cut at the horizon."""
        losses = self.supply.losses
        wait, size = map(unit_interval, threefry(run.keys[_LOSSES], run.arm.number, run.arm.pulls))
        log_zero = stored(losses.log_zero(run.source))
        zeros = jnp.floor(positive_log(stored(wait)) / jnp.minimum(log_zero, -1e-37))
        reached = self.policy.waits_for_loss(self._past(run)) | (zeros == 0)
        loss = jnp.where(reached, jnp.float32(losses.sample_positive(size, run.source)), 0)
        zeros = jnp.where(reached, zeros, 0)
        pulls = jnp.minimum(zeros, 2**31 - 128).astype(jnp.int32) + 1
        pulls = stored(jnp.minimum(pulls, self.horizon - run.rounds))
        if not (losses.binary and self.policy.switches_on_loss):  # else it is the constant 1
            loss = stored(loss)
        return Stretch(pulls, zeros + 1, loss, loss**2, jnp.float32(0), loss > 0)

    def _to_next_decision(self, run: Run) -> Stretch:
        """Draw a window of rounds, and keep them up to the first on which the rule acts."""
        window = 1 if self.policy.recalls == "ageing" else _WINDOW
        ahead = jnp.arange(window, dtype=jnp.int32)
        bits = threefry(run.keys[_LOSSES], run.arm.number, run.arm.pulls + ahead)
        losses = jax.vmap(self.supply.loss, (0, None))(bits, run.source)
        losses = stored(jnp.where(losses >= 0, losses, jnp.nan))
        centre = jnp.float32(0)
        if run.arm.centre is not None:
            centre = stored(jnp.where(run.arm.pulls == 0, losses[0], run.arm.centre))
        sums = running_sum(losses), running_sum((losses - centre) ** 2)
        prefixes = Stretch(ahead + 1, ahead + 1.0, *sums, jnp.full(window, centre), losses > 0)
        acts = jnp.logical_or(*jax.vmap(lambda prefix: self._verdict(run, prefix))(prefixes))
        last = window - 1 - largest(stored(jnp.where(acts, window - 1 - ahead, 0)))
        loss, squares, final = stored(tuple(take(x, last) for x in (*sums, losses)))
        return Stretch(last + 1, last + 1.0, loss, squares, centre, final > 0)

    def _switch(self, run: Run, leaving: Array) -> Run:
        """If `leaving`, move to a new arm or back to the best one left behind."""
        rule, memory, arm, past = self.policy, run.memory, run.arm, self._past(run)
        recalling, number, rounds = jnp.array(False), run.tried, run.rounds
        if memory:
            score = jnp.float32(rule.score(arm, run.rounds))
            recalling = leaving & (rule.recall(arm, past) | past.exhausted) & (memory.count > 0)
            if memory.tables is None:  # the search ends, on this arm if it is a pool's best
                rounds = jnp.where(recalling | leaving & past.exhausted, self.horizon, rounds)
                recalling &= jnp.logical_not(past.exhausted) | (score > past.best)
            leaving = leaving & (recalling | jnp.logical_not(past.exhausted))
            score, leaving, recalling = stored((score, leaving, recalling))
            number = jnp.where(recalling, memory.leader.number, number)
            move = Move(
                arm, score, leaving, recalling, lambda arms: rule.score(arms, past.rounds + 1)
            )
            invalid = run.invalid | jnp.isnan(score) & leaving
            run = run._replace(memory=memory.leave(move), invalid=invalid)
        source = self.supply.new_arm(run.keys[_MEANS], number)
        following = self._blank(number, source)
        moved = run._replace(
            arm=choose(recalling, memory.leader, following) if memory else following,
            source=source,
            since=run.rounds,
            tried=run.tried + ~recalling,
            settled=run.settled.plus((run.rounds - run.since) * self.supply.mean(run.source)),
        )
        run = choose(leaving, moved, run)
        return run._replace(source=stored(run.source), rounds=rounds)

    def step(self, run: Run, t: Int[Array, ""]) -> Run:
        with blaming(self.policy):
            due = run.rounds < t
            run = self._switch(run._replace(leaving=run.leaving & ~due), stored(run.leaving & due))
            stretch = self._to_next_loss(run) if self.skips else self._to_next_decision(run)
            leaves, commits = self._verdict(run, stretch)
        seen, mean = self._after(run, stretch), self.supply.mean(run.source)
        if self.policy.idealised:  # its search is off the clock
            seen = seen._replace(rounds=run.rounds, settled=run.settled.plus(stretch.uncut * mean))
        largest_mean = getattr(self.supply.losses, "largest_mean", jnp.inf)
        seen = seen._replace(
            rounds=jnp.where(commits, self.horizon, seen.rounds),
            leaving=leaves,
            invalid=run.invalid | ~((stretch.loss >= 0) & (mean >= 0) & (mean <= largest_mean)),
        )
        ready, waiting = run.rounds < t, self.waiting(run)
        return choose(ready if waiting is None else ready & ~waiting, seen, run)

    def waiting(self, run: Run) -> Bool[Array, ""] | None:
        return run.memory and run.memory.stale

    def rounds_played(self, run: Run) -> Int[Array, ""]:
        return run.rounds

    def regret_at(self, run: Run, t: Int[Array, ""]) -> Float[Array, ""]:
        return run.settled.value + (t - run.since) * self.supply.mean(run.source)

    def fault(self, run: Run) -> Int[Array, ""]:
        fault = jnp.where(
            run.memory is not None and run.memory.overflowed, Fault.OVERFLOW, Fault.NONE
        )
        fault = jnp.where(run.invalid, Fault.INVALID_LOSS, fault)
        return jnp.where(
            self.supply.in_range() & parameters_hold(self.policy), fault, Fault.OUT_OF_RANGE
        )

    def totals(self, run: Run) -> dict[str, Array]:
        return {"arms_tried": run.tried}
