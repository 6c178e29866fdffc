"""Mean regret as a pure function with an unbiased derivative."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float, Key

from bandit_jax._engine.joining import make_game
from bandit_jax._engine.rollout import rollout
from bandit_jax._engine.structure import Structure, holds_user_code, split
from bandit_jax._support.checks import MAX_HORIZON, MAX_RUNS, is_traced, whole_number
from bandit_jax.gradients.bias import obstacle, on_edge
from bandit_jax.gradients.parameters import Parameter, real_parameters, values_of, with_values
from bandit_jax.gradients.score import score_gradients
from bandit_jax.random.bits import Words, as_key, child, words

_CPU_BLOCK, _GPU_BLOCK = 512, 2**18
_ALTERNATIVE = "Use regret_gradient, which falls back on smoothed differences"


def in_blocks(function: Callable[[Words], Any], key: Words, runs: int, first: Any = 0) -> Any:
    """`function` over the keys of `runs` runs, as many at a time as suit the device."""
    blocks = -(-runs // (_CPU_BLOCK if jax.default_backend() == "cpu" else _GPU_BLOCK))
    numbers = first + jnp.arange(blocks * -(-runs // blocks), dtype=jnp.int32).reshape(blocks, -1)
    results = jax.lax.map(function, child(key, numbers))
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[:runs], results)


def _program(structure: Structure, varied: tuple[Parameter, ...], horizon: int, runs: int) -> Any:
    def mean_over_runs(numbers: list[Array], key: Words) -> Any:
        env, policy = pair = structure.build(numbers)

        def block(keys: Words) -> Any:
            if varied:
                return score_gradients(pair, varied, keys, horizon)
            one = lambda key: rollout(env, policy, as_key(key), horizon=horizon, record_at=horizon)  # noqa: E731
            return jax.vmap(one)(keys).final_regret, []

        return jax.tree.map(lambda x: x.mean(axis=0), in_blocks(block, key, runs))

    program = jax.custom_jvp(jax.jit(mean_over_runs))
    program.defjvp(_refuse_second_derivative)
    return program


_cached_program = lru_cache(16)(_program)


def _refuse_second_derivative(*_: Any) -> Any:
    raise TypeError(
        "expected_regret has no unbiased second derivative: "
        "take differences of its gradient, or of exact_regret"
    )


def _check_unbiased(pair: Any, parameter: Parameter, value: Any) -> None:
    what = f"expected_regret has no unbiased gradient in the {parameter.owner}'s {parameter.name}"
    if reason := obstacle(pair, parameter):
        raise TypeError(f"{what}: {reason}. {_ALTERNATIVE}")
    edge = on_edge(pair[0], parameter, value)
    if not is_traced(edge) and jnp.any(edge):
        raise ValueError(f"{what} at exactly 0 or 1, where an outcome never occurs. {_ALTERNATIVE}")


def expected_regret(
    env: Any, policy: Any, key: Key[Array, ""], *, horizon: int, runs: int
) -> Float[Array, ""]:
    """The mean final regret of `runs` runs, for your own `jax.grad`, `jit` and `vmap`.

    Its gradient in the policy's parameters and the environment's rates is unbiased. Where none
    exists it raises; if that shows only in a traced value, the entry concerned is NaN.

    >>> import bandit_jax as bj
    >>> env, key = bj.MultiPlay([0.6, 0.4]), jax.random.key(0)
    >>> regret = lambda policy: expected_regret(env, policy, key, horizon=200, runs=4096)
    >>> bool(jax.grad(regret)(bj.SoftElim(theta=1.0)).theta > 0)
    True
    """
    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    runs = whole_number("runs", runs, 1, MAX_RUNS)
    make_game(env, policy, horizon)
    structure, numbers = split((env, policy))
    build = _program if holds_user_code((env, policy)) else _cached_program
    parameters = real_parameters(env, policy)

    @jax.custom_jvp
    def mean_regret(values: list[Any], numbers: list[Any], key: Words) -> Array:
        return build(structure, (), horizon, runs)(numbers, key)[0]

    def with_gradient(primals: Any, tangents: Any) -> tuple[Array, Array]:
        values, numbers, key = primals
        moving = [not isinstance(tangent, SymbolicZero) for tangent in tangents[0]]
        varied = tuple(p for p, moves in zip(parameters, moving, strict=True) if moves)
        pair = with_values(structure.build(numbers), parameters, values)
        for parameter, value in zip(varied, values_of(pair, varied), strict=True):
            _check_unbiased(pair, parameter, value)
        regret, gradients = build(structure, varied, horizon, runs)(split(pair)[1], key)
        change = jnp.zeros_like(regret)
        for parameter, gradient in zip(varied, gradients, strict=True):
            index = parameters.index(parameter)
            gradient = jnp.where(on_edge(pair[0], parameter, values[index]), jnp.nan, gradient)
            change += jnp.sum(gradient * tangents[0][index]).astype(regret.dtype)
        return regret, change

    mean_regret.defjvp(with_gradient, symbolic_zeros=True)
    values = values_of(structure.build(numbers), parameters)
    return mean_regret(values, numbers, words(key))
