"""Environments that hand each round to another one."""

import abc
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, PyTree

from bandit_jax._engine.structure import in_float32
from bandit_jax._engine.vetting import check_fields
from bandit_jax._support.checks import array_library, is_traced, parameters_hold, whole_number
from bandit_jax._xla.barriers import stored
from bandit_jax.ops import take
from bandit_jax.protocols import Environment, Positions, Response, Round, RoundKey, Slate, Truth

MOST_MODELS = 10_000


class Relayed(NamedTuple):
    """`own` is what the relay keeps for itself, and `inner` is the state that its models share."""

    own: PyTree
    inner: PyTree


class Relay(Environment):
    """Plays each round on `model(state, t)`. One state passes from model to model, so an arm of
    a click model keeps its luck across a change."""

    @abc.abstractmethod
    def model(self, state: Relayed, t: Round) -> Environment:
        """The prepared environment of round `t`."""

    @abc.abstractmethod
    def _example(self) -> Any:
        """Anything with the models' `arms` and `plays`."""

    @property
    def arms(self) -> int:
        return self._example().arms

    @property
    def plays(self) -> int:
        return self._example().plays

    def step(
        self, state: Relayed, t: Round, slate: Slate, key: RoundKey
    ) -> tuple[Response, Relayed]:
        response, inner = self.model(state, t).step(state.inner, t, slate, key)
        return response, state._replace(inner=inner)

    def truth(self, state: Relayed, t: Round) -> Truth | None:
        return self.model(state, t).truth(state.inner, t)

    def positions(self, state: Relayed, t: Round) -> Positions:
        return self.model(state, t).positions(state.inner, t)

    def is_best_set(self, state: Relayed, t: Round, slate: Slate) -> Bool[Array, ""] | None:
        return self.model(state, t).is_best_set(state.inner, t, slate)


def is_valid(model: Environment, state: PyTree) -> Bool[Array, ""]:
    return jnp.asarray(model.in_range(state) & parameters_hold(model))


def ready(model: Environment) -> Environment:
    """A model made inside the program, prepared as the engine would prepare it."""
    # A kernel that worked a mean out anew might round it otherwise, and find a false gap.
    model = jax.tree.map(lambda x: stored(x) if is_traced(x) else x, model)
    return jax.tree.map(
        lambda x: jnp.asarray(x) if eqx.is_array(x) else x, in_float32(model.prepared())
    )


def example_of(name: str, make: Callable[[Any], Any], argument: Array) -> Environment:
    """What `make` returns, with shapes in place of its arrays."""
    example = eqx.filter_eval_shape(lambda argument: make(argument), argument)
    if not isinstance(example, Environment):
        raise TypeError(f"{name} returned a {type(example).__name__}, not an environment")
    return example


def listed(name: str, models: Any) -> tuple[Environment, ...]:
    """`models`, once they are known to be environments with one K and one L."""
    if not isinstance(models, Iterable):
        raise TypeError(f"{name} is a {type(models).__name__}, but must be a list of environments")
    models = tuple(models)
    whole_number(f"the length of {name}", len(models), 1, MOST_MODELS)
    for index, model in enumerate(models):
        if not isinstance(model, Environment):
            raise TypeError(
                f"{name}[{index}] is a {type(model).__name__}, but must be an environment with a "
                "fixed set of arms"
            )
        for size in ("arms", "plays"):
            if (own := getattr(model, size)) != (first := getattr(models[0], size)):
                raise ValueError(
                    f"{name}[{index}] has {own} {size} and {name}[0] has {first}, but all must "
                    f"have the same number of {size}"
                )
    return models


def _form(model: Environment) -> Any:
    leaves, tree = jax.tree.flatten(model)
    return tree, [np.shape(leaf) if eqx.is_array_like(leaf) else leaf for leaf in leaves]


class Stack(eqx.Module):
    """Prepared models of one form, with each of their numbers stacked along a first axis."""

    models: Environment
    count: int = eqx.field(static=True)
    arms: int = eqx.field(static=True)
    plays: int = eqx.field(static=True)

    @classmethod
    def of(cls, models: "Models") -> "Stack":
        """Each model is prepared alone, and so in float64 if its numbers are known."""
        if isinstance(models, Stack):
            return models
        prepared = [model.prepared() for model in models]
        for index, model in enumerate(prepared):
            check_fields(model)
            if _form(model) != _form(prepared[0]):
                raise ValueError(
                    f"environment {index} in the list is of another kind than environment 0, but "
                    "they may differ in their numbers only: give all the same class, rewards, "
                    "options and form of discount"
                )

        def stacked(*leaves: Any) -> Any:
            if not eqx.is_array_like(leaves[0]):
                return leaves[0]
            return array_library(leaves).stack(leaves)

        return cls(jax.tree.map(stacked, *prepared), len(models), models[0].arms, models[0].plays)

    def pick(self, index: Int[Array, ""]) -> Environment:
        def picked(leaf: Any) -> Any:
            if not eqx.is_array(leaf):
                return leaf
            columns = jnp.reshape(leaf, (self.count, math.prod(leaf.shape[1:])))
            return jax.vmap(take, (1, None))(columns, index).reshape(leaf.shape[1:])

        return jax.tree.map(picked, in_float32(self.models))

    def all_valid(self, state: PyTree) -> Bool[ArrayLike, ""]:
        return jax.vmap(lambda i: is_valid(self.pick(i), state))(jnp.arange(self.count)).all()


Models = tuple[Environment, ...] | Stack


def first_of(models: Models) -> Environment | Stack:
    return models if isinstance(models, Stack) else models[0]


def shared_names(models: Models) -> tuple[str, ...] | None:
    """The arms' names, if all models give the same."""
    if isinstance(models, Stack):
        return None
    names = {getattr(model, "names", None) for model in models}
    return names.pop() if len(names) == 1 else None


def suggested_by(models: Models, horizon: int) -> np.ndarray:
    """The rounds that any of `models` would have recorded."""
    each = () if isinstance(models, Stack) else models
    return np.unique(np.concatenate([[horizon], *(m.rounds_to_record(horizon) for m in each)]))
