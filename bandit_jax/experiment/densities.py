"""Tests that a policy's `log_prob` is the density of what its `select` draws.

Beside each run goes a twin with other parameters, which learns from the same rounds. With p and q
their densities and w = q / p, the mean of w over the run's draws that have w ≤ 1 must equal the
chance that the twin's draw has w ≤ 1, and likewise with the two exchanged. For a small change of
parameters, this says that the score has mean 0, and the right sign and size.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from bandit_jax._engine.slate_game import Run, SlateGame
from bandit_jax._engine.structure import Structure, split
from bandit_jax._support.checks import parameters_hold
from bandit_jax._xla.dataflow import Node, follow, smooth, sources
from bandit_jax.protocols import Round
from bandit_jax.random.bits import Words, child, seed_words

_FACTORS = (0.6, 0.8)
_STANDARD_ERRORS = 6
_SLACK = 1e-3  # a round's share of outcomes too rare for their mean to be trusted


def _are_drawn(game: SlateGame, run: Run, t: Round) -> PyTree:
    """Marks the leaves of the state that `select` computes from its key."""
    nodes, now = jax.tree.map(Node, (run, t))
    selected = follow(lambda run, t: game.select(run, t)[1], nodes, now)
    return jax.tree.map(lambda x: not sources(x).isdisjoint(nodes.keys.policy), selected)


def _imbalance(
    games: list[SlateGame], key: Words, horizon: int
) -> tuple[Float[Array, " 2"], Array]:
    """The two differences, and the run's own log-density, each averaged over the rounds."""

    def one_round(runs: list[Run], t: Round) -> tuple[list[Run], tuple[Array, Array]]:
        drawn = _are_drawn(games[0], runs[0], t)
        slates, states = zip(
            *(g.select(run, t) for g, run in zip(games, runs, strict=True)), strict=True
        )

        def state(own: int, drawer: int) -> PyTree:
            return jax.tree.map(lambda d, x, y: y if d else x, drawn, states[own], states[drawer])

        def log_prob(own: int, drawer: int) -> Any:
            return games[own].log_prob(runs[own], t, slates[drawer], state(own, drawer))

        ours, theirs = (log_prob(1, drawer) - log_prob(0, drawer) for drawer in (0, 1))
        below = jnp.where(ours <= 0, jnp.exp(ours), 0) - (theirs <= 0)
        above = jnp.where(theirs > 0, jnp.exp(-theirs), 0) - (ours > 0)
        answer = games[0].respond(runs[0], t, slates[0])
        after = [games[i].learn(runs[i], t, slates[0], state(i, 0), *answer)[0] for i in (0, 1)]
        return after, (jnp.stack([below, above]), log_prob(0, 0))

    rounds = jnp.arange(1, horizon + 1, dtype=jnp.int32)
    history = jax.lax.scan(one_round, [game.start(key) for game in games], rounds)[1]
    return history[0].mean(axis=0), history[1].mean()


def _moved(structure: Structure, numbers: list[Any], index: int) -> list[Any] | None:
    """The numbers with one of them made smaller, or larger if only that keeps it in range."""
    factors = np.random.default_rng(0).uniform(*_FACTORS, numbers[index].shape)
    for factor in (factors, 1 / factors):
        value = np.where(numbers[index] == 0, 1 - factor, numbers[index] * factor)
        moved = [*numbers[:index], value.astype(np.float32), *numbers[index + 1 :]]
        if parameters_hold(structure.build(moved).policy):
            return moved
    return None


def density_fault(game: SlateGame, runs: int, horizon: int) -> str | None:
    """What is wrong with the policy's `log_prob`, in the parameters where it has a derivative."""
    if not hasattr(game.policy, "log_prob"):
        return None
    structure, numbers = split(game)

    @jax.jit
    def compare(numbers: list[Any], moved: list[Any]) -> tuple[Array, Array]:
        games = [structure.build(numbers), structure.build(moved)]
        keys = child(seed_words(0), jnp.arange(runs, dtype=jnp.int32))
        return jax.vmap(lambda key: _imbalance(games, key, horizon))(keys)

    nodes = list(map(Node, numbers))
    scored = sources(follow(compare, nodes, list(map(Node, numbers)))[1], through=smooth)
    for path, node in jax.tree.leaves_with_path(structure.build(nodes).policy):
        if not (node in scored and (moved := _moved(structure, numbers, nodes.index(node)))):
            continue
        found = np.asarray(compare(numbers, moved)[0], np.float64)
        allowed = _STANDARD_ERRORS * found.std(axis=0, ddof=1) / runs**0.5 + _SLACK
        if (np.abs(found.mean(axis=0)) > allowed).any():
            return (
                "has a log_prob that is not the density of what select draws: the two change "
                f"differently with {jax.tree_util.keystr(path).lstrip('.')}"
            )
    return None
