"""From an environment and a policy to a game."""

import reprlib
from typing import Any

from bandit_jax._engine.game import Game
from bandit_jax._engine.measuring import Measures
from bandit_jax._engine.slate_game import SlateGame
from bandit_jax.protocols.environment import Environment


def make_game(env: Any, policy: Any, horizon: int, measures: Measures | None = None) -> Game:
    """A problem that is not played slate by slate has a `game` method, and makes its own."""
    measures = measures or Measures()
    if hasattr(env, "game") and not isinstance(env, type):
        return env.game(policy, horizon, measures)
    if isinstance(env, Environment):
        return SlateGame.of(env, policy, horizon, measures)
    raise TypeError(
        f"env is {reprlib.repr(env)}, but must be an environment, such as MultiPlay(means) or "
        "an instance of your own subclass of Environment"
    )
