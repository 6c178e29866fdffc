"""An environment drawn afresh for each run."""

from collections.abc import Callable, Iterable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, Key, PyTree

from bandit_jax._engine.game import Game
from bandit_jax._engine.measuring import Measures
from bandit_jax._xla.tracing import Traced, reads
from bandit_jax.multiplay import relay
from bandit_jax.multiplay.relay import Models, Relay, Relayed, Stack
from bandit_jax.multiplay.skipping.coverage import allows_skipping, slate_game
from bandit_jax.protocols import Environment, Round

Draw = Callable[[Key[Array, ""]], Environment]


class RandomInstances(Relay):
    """An environment drawn afresh for each run, for Bayesian regret.

    Run i meets the same environment under every policy.

    Args:
        draw: A list of environments that differ in their numbers only, of which each run gets one
            with equal chances. Or a traceable function from a key to an environment, all of whose
            randomness comes from that key.

    >>> import bandit_jax as bj
    >>> family = RandomInstances(lambda key: bj.MultiPlay(jax.random.uniform(key, (8,)), plays=3))
    >>> pair = RandomInstances([bj.MultiPlay([0.6, 0.4]), bj.MultiPlay([0.1, 0.2])])
    """

    draw: Draw | None = eqx.field(static=True)
    envs: Models

    def __init__(self, draw: Draw | Iterable[Environment]) -> None:
        self.draw, self.envs = (draw, ()) if callable(draw) else (None, relay.listed("draw", draw))

    @property
    def names(self) -> tuple[str, ...] | None:
        return relay.shared_names(self.envs)

    def _example(self) -> Any:
        if self.draw is None:
            return relay.first_of(self.envs)
        return relay.example_of("draw", self.draw, jax.random.key(0))

    def rounds_to_record(self, horizon: int) -> Int[np.ndarray, " n"]:
        if self.draw is None:
            return relay.suggested_by(self.envs, horizon)
        return self._example().rounds_to_record(horizon)

    def prepared(self) -> Environment:
        if (draw := self.draw) is None:
            return eqx.tree_at(lambda env: env.envs, self, Stack.of(self.envs))

        def numbers(key: Key[Array, ""]) -> PyTree:
            return eqx.filter(draw(key), eqx.is_array_like)

        key = jax.random.key(0)
        if not reads(numbers, key):
            fault = "does not use its key, so all runs would meet one environment"
        elif Traced.of(numbers, key).text() != Traced.of(numbers, key).text():
            fault = "gives different environments for the same key"
        else:
            return self
        raise ValueError(f"the draw of RandomInstances {fault}: use only jax.random, with that key")

    def game(self, policy: Any, horizon: int, measures: Measures) -> Game:
        return slate_game(self, policy, horizon, measures)

    def _allows_skipping(self) -> bool:
        if (draw := self.draw) is None:
            return isinstance(self.envs, tuple) and all(map(allows_skipping, self.envs))
        return eqx.filter_eval_shape(lambda key: allows_skipping(draw(key)), jax.random.key(0))

    def init(self, key: Key[Array, ""]) -> Relayed:
        if self.draw is None:
            stack = Stack.of(self.envs)
            env = stack.pick(jax.random.randint(key, (), 0, stack.count, jnp.int32))
        else:
            env = relay.ready(self.draw(key))
        return Relayed(env, env.init(jax.random.fold_in(key, 2**31)))

    def model(self, state: Relayed, t: Round) -> Environment:
        return state.own

    def in_range(self, state: Relayed) -> Bool[ArrayLike, ""]:
        return relay.is_valid(state.own, state.inner)
