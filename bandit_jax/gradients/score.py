"""The score-function estimator, accumulated forwards so that memory does not grow with rounds.

One run's gradient is Σ_t (gap_t - baseline_t) ∇ ln P(everything drawn up to slate t) + ∇ gap_t.
The baseline is the mean gap of the other runs in the same round.
"""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from bandit_jax._engine.faults import Fault
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.slate_game import Run, SlateGame
from bandit_jax._engine.structure import in_float32
from bandit_jax._xla.batching import map_runs
from bandit_jax.gradients.parameters import Parameter, is_real, values_of, with_values
from bandit_jax.ops import Sum
from bandit_jax.random.bits import Words


@jax.custom_jvp
def _tangent_only(x: Array) -> Array:
    """0 with the derivative of `x`, so that a log-density's value is never computed."""
    return jnp.zeros_like(x)


_tangent_only.defjvp(lambda primals, tangents: (jnp.zeros_like(primals[0]), tangents[0]))


@jax.custom_jvp
def _must_be_constant(x: Array) -> Array:
    return x


@_must_be_constant.defjvp
def _refuse(*_: Any) -> Any:
    raise TypeError(
        "no unbiased gradient: select rewrites a part of the state that depends on the parameter. "
        "Move that step to update, or use regret_gradient(method='differences')"
    )


def _held(tree: Any) -> Any:
    return jax.tree.map(lambda x: lax.stop_gradient(x) if eqx.is_inexact_array(x) else x, tree)


def _scored_round(game: SlateGame, run: Run, t: Array) -> tuple[Run, Array, Array, Array]:
    """The round, its gap, and the scores of its slate and of its clicks."""
    fixed = _held(run)
    slate, selected = _held(game).select(fixed, t)

    def revived(live: Any, held: Any, new: Any) -> Any:
        """What `select` stores is its draw, and stays fixed. The rest keeps its derivative."""
        if new is not held and is_real(live):
            _must_be_constant(live)
        return live if new is held else new

    selected = jax.tree.map(revived, run.learned, fixed.learned, selected)
    slate_score = jnp.float32(0)
    if hasattr(game.policy, "log_prob"):
        slate_score = jnp.float32(game.policy.log_prob(selected, game.setting(run, t), slate))
    run, (_, _, response) = game.answer(run, t, slate, selected)
    return (
        run,
        response.gap,
        slate_score,
        jnp.float32(0 if response.log_prob is None else response.log_prob),
    )


def _surrogate(game: Any, keys: Words, horizon: int) -> tuple[Array, Array]:
    """For each run, a number whose derivative is the estimator, and the regret."""
    count = len(keys[0])

    def one_round(t: Array, carry: Any) -> Any:
        runs, score, objective = carry
        runs, gap, slate_score, click_score = map_runs(
            lambda run: _scored_round(game, run, jnp.int32(t)), runs
        )
        gap = lax.stop_gradient(gap)
        advantage = gap - (gap.sum() - gap) / max(count - 1, 1)
        score += _tangent_only(slate_score)
        return runs, score + _tangent_only(click_score), objective.plus(advantage * score)

    start = jax.vmap(game.start, 0, -1)(keys), jnp.zeros(count, jnp.float32), Sum.zeros(count)
    runs, _, objective = lax.fori_loop(1, horizon + 1, one_round, start)
    ok = jax.vmap(game.fault, -1)(runs) == Fault.NONE
    poison = jnp.where(ok, jnp.float32(1), jnp.nan)
    return poison * (runs.regret.value + objective.value), poison * runs.regret.value


def score_gradients(
    pair: Any, parameters: Sequence[Parameter], keys: Words, horizon: int
) -> tuple[Float[Array, " runs"], list[Float[Array, "runs ..."]]]:
    """Each run's regret, and its gradient in each of `parameters` of the pair (env, policy)."""

    def surrogate(values: list[Array]) -> tuple[Array, Array]:
        # A discount of 1 can only fall, so any kink there is read from below.
        values = [
            x - jnp.where(x == 1, 2.0**-24, 0).astype(x.dtype) if p.owner == "env" else x
            for p, x in zip(parameters, values, strict=True)
        ]
        env, policy = with_values(pair, parameters, values)
        game = make_game(env, policy, horizon)
        game = jax.tree.map(lambda x: jnp.asarray(x) if eqx.is_array(x) else x, in_float32(game))
        return _surrogate(game, keys, horizon)

    values = [jnp.asarray(value, jnp.float32) for value in values_of(pair, parameters)]
    gradients, regret = jax.jacfwd(surrogate, has_aux=True)(values)
    return regret, gradients
