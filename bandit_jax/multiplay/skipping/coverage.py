"""Which games skip their quiet rounds. Any other plays every round."""

from typing import Any

import jax
import jax.numpy as jnp

from bandit_jax._engine.measuring import Measures
from bandit_jax._engine.slate_game import SlateGame
from bandit_jax._support.overrides import holds
from bandit_jax.multiplay.skipping.game import SkippingGame
from bandit_jax.protocols import Environment, Step

SHORTEST_HORIZON = 200_000  # below it, compiling a leap takes longer than most calls would save
MOST_PLAYS = 128  # a box compares every pair of positions

_STEADY = {"gap", "means", "best", "is_best_set"}  # the same in all of a leap's quiet rounds
_KNOWN = _STEADY | {"t", "regret", "pulls"}


def allows_skipping(part: Any) -> bool:
    """Whether an environment or a policy says so, and no subclass or patch has changed its code."""
    return holds(part, "_allows_skipping") and part._allows_skipping()


def _serves_measures(game: SlateGame) -> bool:
    def example() -> Step:
        t, run = jnp.int32(1), game.start((jnp.uint32(0), jnp.uint32(0)))
        return game.view(*game.answer(run, t, *game.select(run, t)), t)

    measures = game.measures
    if not measures:
        return True
    adds_many = all(holds(each, "add_many") for each in measures.accumulators.values())
    return adds_many and all(
        fields <= (_STEADY if name in measures.accumulators else _KNOWN)
        for name, fields in measures.fields_read(jax.eval_shape(example)).items()
    )


def slate_game(env: Environment, policy: Any, horizon: int, measures: Measures) -> SlateGame:
    """The game of an environment that may allow skipping."""
    game = SlateGame.of(env, policy, horizon, measures)
    pays = horizon >= SHORTEST_HORIZON and game.plays <= MOST_PLAYS
    if pays and allows_skipping(policy) and allows_skipping(env) and _serves_measures(game):
        return SkippingGame.of(env, policy, horizon, measures)
    return game
