"""Tests a policy against the contract that the engine relies on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from bandit_jax._engine.faults import EXPLANATIONS, Fault
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.slate_game import SlateGame
from bandit_jax._engine.structure import Structure, split
from bandit_jax._support.limits import require_memory
from bandit_jax.experiment.densities import density_fault
from bandit_jax.experiment.simulation import simulate
from bandit_jax.multiplay.environments import ClickModel, MultiPlay
from bandit_jax.random.bits import Words, child, seed_words

_RUNS, _HORIZON = 512, 64
_BYTES_AN_ARM = 64
_STANDARD_ERRORS = 6  # a fair policy goes this far in under one check in 100,000
_IMPURE = (
    "is not a pure function: the same key gave different runs. Take all randomness from the "
    "key, and keep all memory in the state"
)


class _Trace(NamedTuple):
    slates: Int[Array, "runs rounds L"]
    finite_log_prob: Bool[Array, "runs rounds"]
    fault: Int[Array, " runs"]


def _small_models() -> list[ClickModel]:
    return [
        MultiPlay([0.2, 0.7, 0.0, 1.0, 0.4], plays=2, discount=0.7),
        MultiPlay([0.3, 0.6, 0.5], plays=3),
        MultiPlay([0.6, 0.4], plays=1),
    ]


def _play(game: SlateGame, key: Words) -> _Trace:
    def one_round(run: Any, t: Array) -> tuple[Any, tuple[Array, Array]]:
        slate, learned = game.select(run, t)
        log_prob = game.log_prob(run, t, slate, learned)
        is_finite = jnp.isfinite(0 if log_prob is None else log_prob)
        return game.answer(run, t, slate, learned)[0], (slate, is_finite)

    rounds = jnp.arange(1, _HORIZON + 1, dtype=jnp.int32)
    run, history = jax.lax.scan(one_round, game.start(key), rounds)
    return _Trace(history[0], history[1], game.fault(run))


def _lower(structure: Structure, numbers: list[Any]) -> Any:
    """Traced afresh, so that a value which the policy takes from outside its arguments shows."""

    def play_all(numbers: list[Any]) -> _Trace:
        keys = child(seed_words(0), jnp.arange(_RUNS))
        return jax.vmap(lambda key: _play(structure.build(numbers), key))(keys)

    return jax.jit(play_all).lower(numbers)


def _mirrored(env: ClickModel) -> ClickModel:
    """The same model with its arms listed backwards."""

    def flip(path: Any, leaf: Any) -> Any:
        by_arm = path[-1].name in ("means", "arm_discount") or np.ndim(leaf) == 2
        return leaf[..., ::-1] if by_arm else leaf

    return jax.tree.map_with_path(flip, env)


def _treated_alike(slates: np.ndarray, others: np.ndarray, arms: int) -> bool:
    """Whether each arm has the same exposure in both, after 1, 2, 4, ... rounds."""
    difference, runs = np.zeros((_RUNS, arms)), np.arange(_RUNS)[:, None]
    prominence = np.arange(slates.shape[-1], 0, -1)
    for t in range(_HORIZON):
        difference[runs, slates[:, t]] += prominence
        difference[runs, others[:, t]] -= prominence
        if (t + 1).bit_count() == 1:
            allowed = _STANDARD_ERRORS * difference.std(axis=0, ddof=1) / _RUNS**0.5
            if (np.abs(difference.mean(axis=0)) > allowed).any():
                return False
    return True


def _slate_fault(game: SlateGame, env: Any) -> str | None:
    require_memory(_RUNS * game.arms * _BYTES_AN_ARM, "the check", "use fewer arms")
    structure, numbers = split(game)
    lowered, relowered = _lower(structure, numbers), _lower(structure, numbers)
    program: Callable[..., _Trace] = lowered.compile()
    trace = jax.device_get(program(numbers))
    if trace.fault.any():
        return EXPLANATIONS[int(trace.fault[trace.fault != Fault.NONE][0])]
    again = program if lowered.as_text() == relowered.as_text() else relowered.compile()
    if not np.array_equal(trace.slates, again(numbers).slates):
        return _IMPURE
    if not trace.finite_log_prob.all():
        t = np.argmin(trace.finite_log_prob.all(axis=0)) + 1
        return f"gave its own slate a log_prob that is not finite, in round {t}"
    if isinstance(env, ClickModel) and not getattr(game.policy, "clairvoyant", False):
        mirror = program(split(make_game(_mirrored(env), game.policy, _HORIZON))[1])
        if mirror.fault.any():
            return EXPLANATIONS[int(mirror.fault.max())]
        if not _treated_alike(trace.slates, game.arms - 1 - np.asarray(mirror.slates), game.arms):
            return (
                "depends on the order in which the arms are listed: break ties at random, with "
                "top(scores, plays, key), and take any warm-up in a random order"
            )
    return density_fault(game, _RUNS, _HORIZON)


def _fault(policy: Any, env: Any) -> str | None:
    game = make_game(env, policy, _HORIZON)
    if isinstance(game, SlateGame):
        return _slate_fault(game, env)
    first, second = (
        simulate(
            env, {type(policy).__name__: policy}, horizon=_HORIZON, runs=_RUNS, progress=False
        ).data.final_regret
        for _ in range(2)
    )
    return None if first.equals(second) else _IMPURE


def check_policy(policy: Any, env: Any = None) -> None:
    """Raise an error that names `policy` and its fault, if it breaks the contract.

    The policy plays short runs under `jit` and `vmap`, on `env` or on a few small `MultiPlay`
    models. Its choices must be valid and a function of the key alone, and its state must keep its
    form. On a click model, it must also treat arms alike in whatever order they are listed, and
    any `log_prob` must be finite, and be the density of what `select` draws.

    Args:
        policy: A policy, or a rule for infinitely many arms.
        env: The environment to try it on. A rule for infinitely many arms needs one.

    >>> import bandit_jax as bj
    >>> check_policy(bj.Greedy(), bj.MultiPlay([0.7, 0.5, 0.3], plays=2))
    """
    name = type(policy).__name__
    for model in _small_models() if env is None else [env]:
        try:
            fault = _fault(policy, model)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise ValueError(f"{name} does not work under jit and vmap: {error}") from error
        if fault:
            shape = f" with K={model.arms}, L={model.plays}" if hasattr(model, "plays") else ""
            raise ValueError(f"{name}, on {type(model).__name__}{shape}, {fault}")
