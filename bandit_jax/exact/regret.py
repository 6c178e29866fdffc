"""Regret without sampling."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bandit_jax._engine.joining import make_game
from bandit_jax._support.checks import MAX_HORIZON, is_traced, whole_number
from bandit_jax._xla.derivatives import with_gradient
from bandit_jax.exact import infinite, multiplay
from bandit_jax.gradients.parameters import Parameter, real_parameters, values_of, with_values
from bandit_jax.multiplay.policies.counting import IndexPolicy
from bandit_jax.protocols import Environment

_RELATIVE_STEP = 1e-4


def _slopes(function: Callable[[np.ndarray], float], value: np.ndarray, high: float) -> np.ndarray:
    """Second-order differences in float64, which are good to about seven digits."""
    slopes = np.zeros(value.shape)
    for index in np.ndindex(value.shape):
        step = np.zeros(value.shape)
        step[index] = size = _RELATIVE_STEP * (abs(value[index]) or 0.1)
        stencil = {1: 0.5, -1: -0.5} if value[index] + size <= high else {0: 1.5, -1: -2, -2: 0.5}
        slopes[index] = sum(w * function(value + n * step) for n, w in stencil.items()) / size
    return slopes


def _on_host(function: Callable[..., Any], like: Any, values: list[Any]) -> Any:
    """`function` of concrete float64 values, from inside any JAX transformation."""
    shape = jax.ShapeDtypeStruct(np.shape(like), jnp.result_type(float))

    def call(*arrays: Any) -> np.ndarray:
        return np.asarray(function([np.asarray(x, np.float64) for x in arrays]), shape.dtype)

    if not is_traced(values):
        return jnp.asarray(call(*values))
    return jax.pure_callback(call, shape, *values, vmap_method="sequential")


def _multiplay(env: Any, policy: Any, horizon: int) -> Any:
    multiplay.check_feasible(env, policy, horizon)
    parameters = real_parameters(env, policy)
    traced = [p for p in parameters if is_traced(values_of((env, policy), [p]))]
    known = [p for p in parameters if p not in traced]
    pair = with_values((env, policy), known, list(map(np.float64, values_of((env, policy), known))))

    def value(values: list[Any], at: list[Any] | None = None) -> float:
        """Differences hold the best slate of the point `at` fixed."""
        best = with_values(pair, traced, at or values)[0].best_slate()
        moved_env, moved_policy = with_values(pair, traced, values)
        return multiplay.regret(moved_env, moved_policy, horizon, best)

    def gradient(index: int, parameter: Parameter, values: list[Any]) -> np.ndarray:
        def along(moved: np.ndarray) -> float:
            return value([*values[:index], moved, *values[index + 1 :]], values)

        return _slopes(along, values[index], parameter.allowed.high)

    if not traced:
        return np.float64(value([]))

    def gradients(values: list[Any], moving: list[int]) -> list[Any]:
        if isinstance(policy, IndexPolicy) and any(traced[i].owner == "policy" for i in moving):
            raise TypeError(_NO_DERIVATIVE)
        return [_on_host(partial(gradient, i, traced[i]), values[i], values) for i in moving]

    regret = with_gradient(partial(_on_host, value, 0.0), gradients, _NO_SECOND)
    return regret(values_of(pair, traced))


_NO_SECOND = (
    "exact_regret has no second derivative, since it is computed outside JAX: take differences of "
    "its gradient at two nearby values"
)
_NO_DERIVATIVE = (
    "a deterministic rule's exact regret is a step function of its parameters, so exact_regret "
    "cannot trace or differentiate it: use regret_gradient"
)


def exact_regret(env: Any, policy: Any, *, horizon: int) -> Any:
    """Expected regret with no sampling, computed in float64.

    Small multi-play problems are solved by dynamic programming, and may be differentiated once.
    Infinite-arms rules that never recall an arm are solved for Bernoulli losses by renewal.

    Args:
        env: `MultiPlay` or `PositionBased` with independent positions, or `InfiniteArms`.
        policy: A built-in policy. An error lists those that are taken.
        horizon: The number of rounds. Two arms reach about 200.

    >>> import bandit_jax as bj
    >>> round(float(exact_regret(bj.MultiPlay([0.6, 0.4]), bj.MPTS(), horizon=10)), 6)
    0.816373
    >>> round(exact_regret(bj.InfiniteArms(), bj.CBT(), horizon=100), 3)
    14.585
    """
    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    make_game(env, policy, horizon)
    if isinstance(env, Environment):
        return _multiplay(env, policy, horizon)
    if is_traced(env, policy):
        raise TypeError(_NO_DERIVATIVE)
    return infinite.regret(env, policy, horizon)
