"""Tests an environment against the contract that the engine relies on."""

from typing import Any

import jax
import numpy as np

from bandit_jax._engine.measuring import Measures
from bandit_jax._engine.rollout import trace
from bandit_jax._engine.slate_game import SlateGame
from bandit_jax._xla.tracing import Traced
from bandit_jax.multiplay.policies.baselines import Oracle, Uniform
from bandit_jax.protocols import Environment, Feedback, Policy, Step
from bandit_jax.random import run_keys

_HORIZON, _MOST_RUNS, _MOST_ARM_RUNS = 32, 4096, 2**18
_STANDARD_ERRORS = 6  # a sound environment goes this far in under one check in 100,000
_ROUNDING = 1e-5


def _play(env: Environment, policy: Policy) -> Step:
    keys = run_keys(0, min(max(_MOST_ARM_RUNS // env.arms, 2), _MOST_RUNS))

    def play(keys: jax.Array) -> Step:
        steps = jax.vmap(lambda key: trace(env, policy, key, horizon=_HORIZON))(keys)
        return steps._replace(pulls=None)

    return jax.jit(play)(keys)


def _is_pure(env: Environment) -> bool:
    def first_round(key: jax.Array) -> Any:
        prepared, t = env.prepared(), jax.numpy.int32(1)
        state = prepared.init(key)
        return prepared.step(state, t, jax.numpy.arange(env.plays), key), prepared.truth(state, t)

    first, second = (Traced.of(first_round, jax.random.key(0)).text() for _ in range(2))
    return first == second


def _clicks_fault(feedback: Any, plays: int) -> str | None:
    if type(feedback) is Feedback:
        clicks = np.asarray(feedback.clicks)
        if clicks.shape[2:] != (plays,) or clicks.dtype.kind != "i" or (clicks >> 1).any():
            return f"gave a Feedback whose clicks are not {plays} integers, each 0 or 1"
    return None


def _truth_fault(env: Environment, uniform: Step, rounding: float) -> str | None:
    if [np.asarray(x).shape[2:] for x in (uniform.means, uniform.best)] != [
        (env.arms,),
        (env.plays,),
    ]:
        return f"has a truth that does not hold {env.arms} means and a slate of {env.plays}"
    oracle = _play(env, Oracle())
    if np.isnan(oracle.regret).any():
        return "has a truth whose best slate repeats an arm, or holds one that is out of range"
    if (np.abs(oracle.gap) > rounding).any():
        return f"gave a gap of {np.abs(oracle.gap).max():g} to the best slate of its truth, not 0"
    if uniform.reward is not None and len(uniform.gap) == _MOST_RUNS:
        # Only in round 1 do both policies meet the same state.
        excess = np.float64(oracle.reward - uniform.reward - uniform.gap)[:, 0]  # type: ignore[operator, index]
        allowed = _STANDARD_ERRORS * max(excess.std() / _MOST_RUNS**0.5, 2 / _MOST_RUNS) + rounding
        if abs(excess.mean()) > allowed:
            gap = float(uniform.gap[:, 0].mean())
            return (
                f"has a mean gap of {gap:.3g} in round 1, but its rewards fall short of the best "
                f"slate's by {gap + excess.mean():.3g}"
            )
    return None


def _fault(env: Environment) -> str | None:
    steps = _play(env, Uniform())
    if not _is_pure(env):
        return "is not a pure function: take all randomness from the keys that it is given"
    if not np.isfinite(steps.gap).all():
        return "gave a gap that is NaN or infinite"
    if np.isnan(steps.regret).any():
        return "holds a number that is outside its range"
    rounding = _ROUNDING * float(np.abs(steps.gap).max())
    if (steps.gap < -rounding).any():
        return f"gave the gap {steps.gap.min():g}, but no slate can beat the best one"
    fault = _clicks_fault(steps.feedback, env.plays)
    return fault or (None if steps.best is None else _truth_fault(env, steps, rounding))


def check_environment(env: Environment) -> None:
    """Raise an error that names `env` and its fault, if it breaks the contract.

    Short runs are played under `jit` and `vmap`, with random slates. The environment must be a pure
    function, its state must keep its form, and its gaps must be finite and never negative. If it
    gives `truth`, the best slate must have no gap, and the gaps must agree with any rewards.

    Args:
        env: An instance of a subclass of `Environment`.

    >>> import bandit_jax as bj
    >>> check_environment(bj.MultiPlay([0.7, 0.5, 0.3], plays=2, discount=0.7))
    """
    name = type(env).__name__
    if not isinstance(env, Environment):
        raise TypeError(f"env is a {name}, but must be an instance of a subclass of Environment")
    SlateGame.of(env, Uniform(), _HORIZON, Measures())  # checks its sizes and fields
    try:
        fault = _fault(env)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise ValueError(f"{name} does not work under jit and vmap: {error}") from error
    if fault:
        raise ValueError(f"{name} {fault}")
