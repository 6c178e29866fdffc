"""An environment drawn afresh for each run."""

from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax
from jaxtyping import Array, ArrayLike, Bool, Key, PyTree

from bandit_jax._engine.structure import in_float32
from bandit_jax._support.checks import parameters_hold
from bandit_jax._xla.tracing import program_text, reads
from bandit_jax.protocols import Environment, Positions, Response, Round, RoundKey, Slate, Truth


class Chosen(NamedTuple):
    """The environment that a run drew, and that environment's state."""

    env: Environment
    state: PyTree


class RandomInstances(Environment):
    """An environment drawn afresh for each run, for Bayesian regret.

    Run i meets the same environment under every policy.

    Args:
        draw: A traceable function from a key to an environment. All of its randomness must come
            from that key.

    >>> import bandit_jax as bj
    >>> family = RandomInstances(lambda key: bj.MultiPlay(jax.random.uniform(key, (8,)), plays=3))
    """

    draw: Callable[[Key[Array, ""]], Environment] = eqx.field(static=True)

    def _example(self) -> Environment:
        example = eqx.filter_eval_shape(lambda key: self.draw(key), jax.random.key(0))
        if not isinstance(example, Environment):
            raise TypeError(f"draw returned a {type(example).__name__}, not an environment")
        return example

    @property
    def arms(self) -> int:
        return self._example().arms

    @property
    def plays(self) -> int:
        return self._example().plays

    def prepared(self) -> Environment:
        def numbers(key: Key[Array, ""]) -> PyTree:
            return eqx.filter(self.draw(key), eqx.is_array_like)

        key = jax.random.key(0)
        if not reads(numbers, key):
            fault = "does not use its key, so all runs would meet one environment"
        elif program_text(numbers, key) != program_text(numbers, key):
            fault = "gives different environments for the same key"
        else:
            return self
        raise ValueError(f"the draw of RandomInstances {fault}: use only jax.random, with that key")

    def init(self, key: Key[Array, ""]) -> Chosen:
        env = in_float32(self.draw(key).prepared())
        return Chosen(env, env.init(jax.random.fold_in(key, 2**31)))

    def step(self, state: Chosen, t: Round, slate: Slate, key: RoundKey) -> tuple[Response, Chosen]:
        response, inner = state.env.step(state.state, t, slate, key)
        return response, state._replace(state=inner)

    def truth(self, state: Chosen, t: Round) -> Truth | None:
        return state.env.truth(state.state, t)

    def positions(self, state: Chosen, t: Round) -> Positions:
        return state.env.positions(state.state, t)

    def is_best_set(self, state: Chosen, t: Round, slate: Slate) -> Bool[Array, ""] | None:
        return state.env.is_best_set(state.state, t, slate)

    def in_range(self, state: Chosen) -> Bool[ArrayLike, ""]:
        return state.env.in_range(state.state) & parameters_hold(state.env)
