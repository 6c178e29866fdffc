"""Decides whether the score function gives an unbiased gradient in a parameter."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from bandit_jax._engine.joining import make_game
from bandit_jax._engine.slate_game import SlateGame
from bandit_jax._support.checks import PROBABILITY
from bandit_jax.gradients.parameters import Parameter, is_real, values_of, with_values
from bandit_jax.protocols.policy import Feedback


def _reads(function: Callable[[Any], Any], argument: Any) -> bool:
    """Whether `function` does anything at all with `argument`."""
    jaxpr = jax.make_jaxpr(function)(argument).jaxpr
    used = {id(v) for equation in jaxpr.eqns for v in equation.invars}
    return any(id(v) in used or any(v is out for out in jaxpr.outvars) for v in jaxpr.invars)


def obstacle(pair: Any, parameter: Parameter) -> str | None:
    """Why no unbiased gradient exists for the pair (env, policy), or None if one does."""
    env, policy = pair
    game, name = make_game(env, policy, 2), type(policy).__name__
    if not isinstance(game, SlateGame):
        return f"{name} is deterministic, so it has no score"
    if parameter.name in ("means", "stop"):
        return None  # a policy is never shown these

    run = game.start((jnp.uint32(0), jnp.uint32(0)))
    setting, t, key = game.setting(run, jnp.int32(1)), jnp.int32(1), jax.random.key(0)
    slate = jnp.arange(game.plays, dtype=jnp.int32)
    if parameter.owner == "policy" and parameter.name in getattr(policy, "unscored", lambda _: ())(
        setting
    ):
        return f"it also drives a choice of {name}'s that is not random"

    def read_by(call: Callable[[Any, Any], Any]) -> bool:
        if parameter.owner == "env":
            leaves, tree = jax.tree.flatten(setting.discounts)
            return _reads(
                lambda x: call(policy, replace(setting, discounts=jax.tree.unflatten(tree, x))),
                leaves,
            )
        return _reads(
            lambda x: call(with_values(pair, [parameter], x)[1], setting),
            values_of(pair, [parameter]),
        )

    state = run.learned
    in_select = read_by(lambda p, s: p.select(state, s, t, key))
    in_state = read_by(lambda p, s: (p.init(s), p.update(state, s, t, slate, Feedback(slate * 0))))
    if not (in_select or in_state):
        return None
    if not hasattr(policy, "log_prob"):
        return f"it changes what {name} shows, and {name} has no log_prob"
    if in_select and not read_by(lambda p, s: p.log_prob(state, s, slate)):
        return f"{name}'s select reads it, and its log_prob does not"
    if in_state and not _scores_its_state(policy, state, setting, slate):
        return f"it changes {name}'s state, and log_prob reads only what select stored"
    return None


def _scores_its_state(policy: Any, state: Any, setting: Any, slate: jax.Array) -> bool:
    leaves, tree = jax.tree.flatten(state)
    kept: list[int] = []

    def find_kept(before: list[Any]) -> None:
        after = policy.select(
            jax.tree.unflatten(tree, before), setting, jnp.int32(1), jax.random.key(0)
        )[1]
        pairs = enumerate(zip(before, jax.tree.leaves(after), strict=True))
        kept.extend(i for i, (old, new) in pairs if old is new and is_real(old))

    def log_prob(varied: dict[int, Any]) -> Any:
        merged = [varied.get(i, leaf) for i, leaf in enumerate(leaves)]
        return policy.log_prob(jax.tree.unflatten(tree, merged), setting, slate)

    jax.eval_shape(find_kept, leaves)
    return _reads(log_prob, {i: leaves[i] for i in kept})


def on_edge(env: Any, parameter: Parameter, value: Any) -> Any:
    """The entries that make an outcome impossible, which the score then never sees."""
    if parameter.allowed != PROBABILITY:
        return value != value
    is_factor = parameter.name in ("discount", "arm_discount", "examination")
    if is_factor and not getattr(env, "scanning", False):
        return (value == 0) | ((value == 1) & (env.means == 1).any())
    return (value == 0) | (value == 1)
