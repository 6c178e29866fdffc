"""The gradient of regret with its standard error."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from bandit_jax._engine.execution import Execution
from bandit_jax._engine.joining import make_game
from bandit_jax._support.checks import MAX_HORIZON, MAX_RUNS, Range, is_traced, whole_number
from bandit_jax.gradients.choice import Estimator, Method
from bandit_jax.gradients.parameters import chosen_parameters, filled_in, with_values
from bandit_jax.gradients.sampling import Sampler
from bandit_jax.results.statistics import standard_error


class Gradient(NamedTuple):
    """What `regret_gradient` found.

    Attributes:
        value: The mean final regret.
        value_stderr: Its standard error.
        gradient: A copy of the policy or environment with slopes in the place of its parameters,
            and None for each number that was not varied.
        stderr: The slopes' standard errors, in the same form.
        method: "score", "differences", or "score and differences".
        methods: The method that served each parameter, by name.
    """

    value: float
    value_stderr: float
    gradient: Any
    stderr: Any
    method: str
    methods: dict[str, str]

    @property
    def smoothed(self) -> bool:
        """Whether any slope is an average over a span of values, as differences give."""
        return "differences" in self.methods.values()


def regret_gradient(
    env: Any,
    policy: Any,
    *,
    horizon: int,
    runs: int,
    seed: int = 0,
    wrt: Literal["policy", "env"] = "policy",
    parameters: Iterable[str] | None = None,
    method: Method | None = None,
    smoothing: float = 0.1,
) -> Gradient:
    """Mean final regret and its gradient in the policy or the environment, with standard errors.

    Args:
        env: The environment.
        policy: One policy.
        horizon: The number of rounds.
        runs: The number of runs. The score rounds it up to whole groups, and to at least 64.
        seed: It fixes the result, and the choice of method.
        wrt: Whose parameters to vary: "policy" or "env".
        parameters: The names of the fields to vary. The default is every real number.
        method: "score" is unbiased, and is an error where it would not be. "differences" works
            for any policy, and is smoothed. By default each parameter gets the valid method that
            is the more precise for its cost, judged on separate runs.
        smoothing: Differences give the slope of regret from 1 - `smoothing` to 1 + `smoothing`
            times the value, or across the part of that span which is valid.

    >>> import bandit_jax as bj
    >>> regret_gradient(bj.MultiPlay([0.6, 0.4]), bj.CUCB(), horizon=100, runs=256).method
    'differences'
    """
    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    runs, seed = whole_number("runs", runs, 1, MAX_RUNS), whole_number("seed", seed, 0, 2**64 - 1)
    Range(0, 0.5, strict=True).check("smoothing", smoothing)
    if is_traced(env, policy):
        raise TypeError("regret_gradient cannot be traced: under jit or grad, use expected_regret")
    make_game(env, policy, horizon)
    pair = env, filled_in(env, policy, horizon) if wrt == "policy" else policy
    varied = chosen_parameters(*pair, wrt, parameters)
    estimator = Estimator(pair, varied, horizon, method)
    with Execution(runs, seed) as execution:
        sampler = Sampler(execution, horizon, runs, seed, smoothing)
        estimator.choose(sampler, values_move=False)
        while estimator.heed(samples := estimator.sample(sampler, pair)):
            pass

    def shaped(statistic: Any) -> Any:
        found = [statistic(np.moveaxis(samples.slopes[p], 0, -1)) for p in varied]
        leaves = jax.tree.leaves(with_values(pair, varied, found))
        kept = {parameter.leaf for parameter in varied}
        only = [leaf if index in kept else None for index, leaf in enumerate(leaves)]
        return jax.tree.unflatten(jax.tree.structure(pair), only)[wrt == "policy"]

    return Gradient(
        float(samples.regret.mean()),
        float(standard_error(samples.regret)),
        shaped(lambda slopes: slopes.mean(axis=-1)),
        shaped(standard_error),
        " and ".join(sorted(set(estimator.methods.values()), reverse=True)),
        estimator.methods,
    )
