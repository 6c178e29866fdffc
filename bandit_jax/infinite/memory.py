"""What is remembered of the arms left behind, in the three strengths that rules ask for."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bandit_jax._engine.drivers.queue import LeapingGame
from bandit_jax._xla.barriers import stored
from bandit_jax._xla.scratch import read, rows_in, scratch, write
from bandit_jax.ops import largest, take
from bandit_jax.ops.indexing import put
from bandit_jax.protocols.rule import Arm

_PAGE = LeapingGame.STEPS_BETWEEN_PAUSES  # so the arms added between pauses span two pages at most


def choose(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`jnp.where` over pytrees. A leaf that both share is not touched."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), chosen, otherwise)


def _smallest(scores: Float[Array, " n"]) -> tuple[Float[Array, ""], Int[Array, ""]]:
    """The minimum, and the first place that holds it."""
    best, last = -largest(-scores), len(scores) - 1
    places = jnp.arange(len(scores), dtype=jnp.int32)
    return best, last - largest(jnp.where(scores == best, last - places, 0))


class Move(NamedTuple):
    """If `leaving`, `arm` comes to rest with `score`: in the leader's place if `recalling` that."""

    arm: Arm
    score: Float[Array, ""]
    leaving: Bool[Array, ""]
    recalling: Bool[Array, ""]
    next_score: Callable[[Arm], Array]


class Memory(NamedTuple):
    """`leader` has the smallest score, `best`, of the `count` resting arms.

    This is all that a rule which recalls once needs. The subclasses keep every arm in `tables`, the
    leader at `slot`; entries past `count` are never used, so a new run need not clear them. While
    the leader is `stale`, the run waits for the next pause.
    """

    leader: Arm
    best: Float[Array, ""]
    slot: Int[Array, ""]
    count: Int[Array, ""]  # type: ignore[assignment]
    stale: Bool[Array, ""] | None
    tables: Any

    @property
    def overflowed(self) -> Any:
        return False

    def refreshed(self) -> Self:
        return self

    def leave(self, move: Move) -> Self:
        rests, score = move.leaving & ~move.recalling, move.score
        leads = rests & ((score < self.best) | (self.count == 0))
        memory = self._replace(leader=move.arm, best=score, slot=self.count)
        return choose(stored(leads), memory, self)._replace(count=self.count + rests)

    def _place_for(self, move: Move) -> Int[Array, ""]:
        # An arm that stays is written past the end, which is harmless and saves a masked write.
        return jnp.where(move.recalling, self.slot, self.count)


class Ageing(Memory):
    """Every resting arm is scored again in every round. `tables` has a column for each field."""

    @property
    def overflowed(self) -> Any:
        return self.count >= len(self.tables.pulls)

    def leave(self, move: Move) -> Self:
        arm, place = stored((move.arm, self._place_for(move)))
        table = jax.tree.map(partial(put, at=place), self.tables, arm)
        count = super().leave(move).count
        rests = jnp.arange(len(table.pulls), dtype=jnp.int32) < count
        best, slot = _smallest(stored(jnp.where(rests, move.next_score(table), jnp.inf)))
        leader = jax.tree.map(lambda column: take(column, slot), table)
        return self._replace(leader=leader, best=best, slot=slot, count=count, tables=table)


class Frozen(Memory):
    """Scores are fixed while arms rest, and few arms are recalled. So a step only adds to a log of
    arms and their scores, and a lost leader is sought in a pause, through each page's minimum."""

    @property
    def overflowed(self) -> Any:
        return self.count >= rows_in(self.tables[0])

    def leave(self, move: Move) -> Self:
        (log, minima), score = self.tables, move.score
        log = write(log, jnp.minimum(self._place_for(move), rows_in(log) - 1), (score, move.arm))
        stale = self.stale | move.recalling  # type: ignore[operator]
        return super().leave(move)._replace(stale=stale, tables=(log, minima))

    def refreshed(self) -> "Frozen":
        log, minima = self.tables
        count = jnp.minimum(self.count, rows_in(log) - 1)

        def scores_on(page: Array) -> Float[Array, "page ..."]:
            rows = jnp.add.outer(jnp.arange(_PAGE, dtype=jnp.int32), page * _PAGE)
            return jnp.where(rows < count, read(log, rows, self.best), jnp.inf)

        newest = stored(count // _PAGE)
        changed = jnp.stack([self.slot // _PAGE, jnp.maximum(newest - 1, 0), newest])
        changed = stored(jnp.minimum(changed, newest))
        minima = put(minima, -largest(-scores_on(changed)), changed)
        in_use = jnp.arange(len(minima), dtype=jnp.int32) <= newest
        page = stored(_smallest(jnp.where(in_use, minima, jnp.inf))[1])
        slot = page * _PAGE + _smallest(stored(scores_on(page)))[1]
        best, leader = read(log, slot, (self.best, self.leader))
        best = jnp.where(count > 0, best, jnp.inf)
        return Frozen(leader, best, slot, self.count, jnp.array(False), (log, minima))


def empty_memory(blank: Arm, recalls: str, capacity: int) -> Memory:
    """With room for at least `capacity` - 1 resting arms, if `recalls` needs them all."""
    best, zero = jnp.float32(jnp.inf), jnp.int32(0)
    start = blank, best, zero, zero
    if recalls == "ageing":
        return Ageing(*start, None, jax.tree.map(lambda x: jnp.zeros(capacity, x.dtype), blank))
    if recalls == "frozen":
        pages = -(-capacity // _PAGE)
        return Frozen(
            *start, jnp.array(False), (scratch(pages * _PAGE, (best, blank)), jnp.full(pages, best))
        )
    return Memory(*start, None, None)
