"""The gradient of regret with its standard error, by whichever method is valid."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from bandit_jax._engine.hardware import Hardware
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.structure import Structure, holds_user_code, split
from bandit_jax._support.checks import MAX_HORIZON, MAX_RUNS, Range, whole_number
from bandit_jax._xla.compiling import Lowered
from bandit_jax._xla.targets import Target
from bandit_jax.experiment.simulation import simulate
from bandit_jax.gradients.bias import obstacle, on_edge
from bandit_jax.gradients.parameters import (
    Parameter,
    chosen_parameters,
    filled_in,
    values_of,
    with_values,
)
from bandit_jax.gradients.score import score_gradients
from bandit_jax.random.bits import child, seed_words
from bandit_jax.results.statistics import standard_error

Method = Literal["score", "differences"]
Samples = tuple[np.ndarray, list[np.ndarray]]  # each run's regret, and its gradients


class Gradient(NamedTuple):
    """`gradient` and `stderr` are shaped like the policy or environment, with None for what was
    not varied. `method` is "score", "differences", or "score and differences"; `methods` says which
    served each parameter."""

    value: float
    value_stderr: float
    gradient: Any
    stderr: Any
    method: str
    methods: dict[str, str]


def final_regrets(pair: Any, horizon: int, runs: int, seed: int) -> np.ndarray:
    result = simulate(
        *pair, horizon=horizon, runs=runs, seed=seed, record_at=horizon, progress=False
    )
    return result.data.final_regret.values[0]


def _score_program(
    structure: Structure, varied: tuple[Parameter, ...], horizon: int, lanes: int, x64: bool
) -> Callable[..., Any]:
    def block(numbers: list[Any], seed: Any, runs: Any) -> Any:
        return score_gradients(structure.build(numbers), varied, child(seed, runs), horizon)

    traced = jax.jit(block).trace(structure.shapes, seed_words(0), np.zeros(lanes, np.int32))
    return Lowered.of(traced, Target.CPU if Hardware.present().is_cpu else Target.GPU).compile()


_cached_score_program = lru_cache(16)(_score_program)


class Estimator:
    """Gives each run's gradient at any values of `parameters`, compiling only once."""

    def __init__(
        self,
        pair: Any,
        parameters: Sequence[Parameter],
        horizon: int,
        runs: int,
        method: Method | None = None,
        smoothing: float = 0.1,
    ) -> None:
        if method not in (None, "score", "differences"):
            raise ValueError(f"method is {method!r}, but must be 'score', 'differences' or None")
        Range(0, 0.5, strict=True).check("smoothing", smoothing)
        self.pair, self.parameters, self.smoothing = pair, parameters, smoothing
        self.horizon, self.runs = horizon, runs
        reasons = dict.fromkeys(parameters, "it was not asked for")
        if method != "differences":
            reasons = {p: self._obstacle(p) for p in parameters}
        if method == "score" and (blocked := [p for p in parameters if reasons[p]]):
            raise ValueError(
                f"the score is biased in {blocked[0].name}: {reasons[blocked[0]]}. "
                "Use method='differences'"
            )
        self.scored = tuple(p for p in parameters if not reasons[p])
        self.methods = {p.name: "differences" if reasons[p] else "score" for p in parameters}
        if self.scored:
            self.hardware = Hardware.present()
            ideal = self.hardware.ideal_lanes(make_game(pair[0], pair[1], horizon).width, False, 1)
            self.lanes = -(-runs // -(-runs // ideal))
            build = _score_program if holds_user_code(pair) else _cached_score_program
            self.program = build(
                split(pair)[0], self.scored, horizon, self.lanes, jax.enable_x64.value
            )

    def _obstacle(self, parameter: Parameter) -> str:
        if reason := obstacle(self.pair, parameter):
            return reason
        (value,) = values_of(self.pair, [parameter])
        return "it is exactly 0 or 1" if np.any(on_edge(self.pair[0], parameter, value)) else ""

    def _by_score(self, pair: Any, seed: int) -> Samples:
        numbers = split(pair)[1]

        def block(first: int) -> Any:
            runs = np.arange(first, first + self.lanes, dtype=np.int32)
            return jax.device_get(self.program(numbers, seed_words(seed), runs))

        with ThreadPoolExecutor(self.hardware.workers) as pool:
            blocks = list(pool.map(block, range(0, self.runs, self.lanes)))
        regret, gradients = jax.tree.map(lambda *x: np.concatenate(x)[: self.runs], *blocks)
        if not all(np.isfinite(x).all() for x in (regret, *gradients)):
            final_regrets(pair, self.horizon, self.runs, seed)  # raises with the cause, if it can
            raise ValueError(f"{type(pair[1]).__name__}'s log_prob has a NaN or infinite gradient")
        return regret, gradients

    def _by_differences(self, pair: Any, parameter: Parameter, seed: int) -> np.ndarray:
        """The slope between two nearby values on the same runs, for each entry in turn."""
        value = np.array(values_of(pair, [parameter])[0], np.float64)
        slopes = np.empty((self.runs, *value.shape))
        for index in np.ndindex(value.shape):
            step = self.smoothing * (abs(value[index]) or self.smoothing)
            ends = np.clip(value[index] + np.array([-step, step]), *parameter.allowed[:2])
            regrets = []
            for end in ends:
                moved = value.copy()
                moved[index] = end
                varied = with_values(pair, [parameter], [moved])
                regrets.append(final_regrets(varied, self.horizon, self.runs, seed))
            slopes[:, *index] = (regrets[1] - regrets[0]) / (ends[1] - ends[0])
        return slopes

    def __call__(self, values: Sequence[Any], seed: int) -> Samples:
        pair, found = with_values(self.pair, self.parameters, values), {}
        if self.scored:
            regret, gradients = self._by_score(pair, seed)
            found = dict(zip(self.scored, gradients, strict=True))
        else:
            regret = final_regrets(pair, self.horizon, self.runs, seed)
        return regret, [
            found[p] if p in found else self._by_differences(pair, p, seed) for p in self.parameters
        ]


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

    `parameters` names the fields to vary; the default is all. The unbiased score is used wherever
    it exists. Elsewhere the gradient is a central difference on common random numbers, across
    ± `smoothing` of the value: the slope of regret averaged over that span.

    >>> import bandit_jax as bj
    >>> regret_gradient(bj.MultiPlay([0.6, 0.4]), bj.CUCB(), horizon=100, runs=256).method
    'differences'
    """
    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    runs = whole_number("runs", runs, 1, MAX_RUNS)
    make_game(env, policy, horizon)
    pair = env, filled_in(env, policy, horizon) if wrt == "policy" else policy
    varied = chosen_parameters(*pair, wrt, parameters)
    estimator = Estimator(pair, varied, horizon, runs, method, smoothing)
    regret, samples = estimator(values_of(pair, varied), seed)

    def shaped(statistics: list[np.ndarray]) -> Any:
        others = [Parameter(i, "", "", Range()) for i in range(len(jax.tree.leaves(pair)))]
        values = [None] * len(others) + statistics
        return with_values(pair, [*others, *varied], values)[wrt == "policy"]

    return Gradient(
        float(regret.mean(dtype=np.float64)),
        float(standard_error(regret)),
        shaped([x.mean(axis=0, dtype=np.float64) for x in samples]),
        shaped([standard_error(np.moveaxis(x, 0, -1)) for x in samples]),
        " and ".join(sorted(set(estimator.methods.values()), reverse=True)),
        estimator.methods,
    )
