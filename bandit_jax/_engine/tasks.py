"""A game with the rounds to record, ready to be run many times."""

from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from bandit_jax._engine.game import Driver, Game, Record
from bandit_jax._engine.identity import Identity
from bandit_jax._engine.lanes import Lanes
from bandit_jax._engine.recording import schedule
from bandit_jax._engine.structure import Structure, split
from bandit_jax._xla.targets import Target


class Task(NamedTuple):
    """`rounds` are recorded, and end with the horizon. `work` is the game's `cost`."""

    name: str
    structure: Structure
    numbers: list[np.ndarray]
    rounds: np.ndarray
    width: int
    driver: Driver
    work: float


def make_task(name: str, game: Game, rounds: np.ndarray) -> Task:
    return Task(name, *split(game), rounds, game.width, game.driver, game.cost)


@lru_cache(256)
def record_forms(structure: Structure, identity: Identity) -> Record:
    """The shape and type of what one run records at one round.

    `identity` only keys the cache, so that an edited measure is traced again.
    """
    game = structure.build(structure.shapes)
    if not game.measures:
        return Record(jax.ShapeDtypeStruct((), np.float32), {})  # type: ignore[arg-type]

    def start(numbers: list[Any], word: Any) -> Record:
        lanes = Lanes(structure, (False,) * len(numbers), numbers, (word, word), Target.CPU)
        return game.driver.start(lanes, jax.numpy.asarray(schedule(np.ones(1)))).records

    records = jax.eval_shape(start, structure.shapes, jax.ShapeDtypeStruct((1,), np.uint32))
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:-1], x.dtype), records)
