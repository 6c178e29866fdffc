"""Gradient descent on regret, with any optax optimiser."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from bandit_jax._engine.joining import make_game
from bandit_jax._support.checks import MAX_HORIZON, MAX_RUNS, whole_number
from bandit_jax.experiment.progress import progress_bar
from bandit_jax.gradients.descent import Descent, Step, last_quarter, starting_points
from bandit_jax.gradients.estimates import Estimator, Method, final_regrets
from bandit_jax.gradients.parameters import (
    Parameter,
    chosen_parameters,
    filled_in,
    to_unbounded,
    values_of,
    with_values,
)
from bandit_jax.multiplay.random_instances import RandomInstances
from bandit_jax.results.result import Comparison
from bandit_jax.results.statistics import interval, standard_error

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_ARM_ROUNDS_PER_STEP = 2**24
_RUNS_PER_STEP = (256, 16_384)
_FRESH_RUNS_PER_RUN = 4


class Tuned(NamedTuple):
    """`before` and `after` are mean regrets on fresh seeds, and `gain` is their paired difference
    with its 95% interval. `curve` has each step's regret and parameters."""

    policy: Any
    before: float
    after: float
    gain: Comparison
    curve: "pandas.DataFrame"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The learning curve."""
        import matplotlib.pyplot as plt

        from bandit_jax.results.figures.canvas import avoid_type_3_fonts

        ax = ax or plt.subplots(layout="constrained")[1]
        avoid_type_3_fonts(ax)
        ax.plot(self.curve.index, self.curve.regret, color="#0072B2")
        ax.set(xlabel="step", ylabel="regret on that step's runs")
        return ax


def _family(env: Any) -> list[Any]:
    if isinstance(env, list | tuple):
        if not env:
            raise ValueError("env is an empty list, but must hold at least one environment")
        return list(env)
    return [RandomInstances(env) if callable(env) and not isinstance(env, type) else env]


def _curve(path: list[Step], varied: list[Parameter]) -> "pandas.DataFrame":
    import pandas

    columns = {"regret": [step.regret for step in path]}
    names = [p.name for p, x in zip(varied, path[0].values, strict=True) for _ in np.ravel(x)]
    values = np.array([np.concatenate(list(map(np.ravel, step.values))) for step in path])
    for i, name in enumerate(names):
        title = name if names.count(name) == 1 else f"{name}[{names[:i].count(name)}]"
        columns[title] = values[:, i].tolist()
    return pandas.DataFrame(columns).rename_axis("step")


def tune(
    env: Any,
    policy: Any,
    *,
    horizon: int,
    optimizer: Any = None,
    steps: int = 100,
    scouting: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    parameters: Iterable[str] | None = None,
    method: Method | None = None,
    progress: bool | None = None,
) -> Tuned:
    """Lower a policy's mean regret at `horizon` by descending `regret_gradient`.

    `env` is an environment, a list of them, or a function from a key to a click model. The
    `optimizer`, by default `optax.adam(0.05)`, works on the logarithm or logit of each parameter,
    which keeps it in range. Each step uses `runs` new runs in all. The policy returned averages
    the last quarter of the steps.

    A deterministic rule's regret can have several valleys. So it first takes `scouting` steps, by
    default a fifth of `steps`, from the policy given and from a point on each side of each
    parameter, and goes on from the best. Other policies scout only on request.
    """
    import optax

    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    steps, family = whole_number("steps", steps, 1, 10**6), _family(env)
    games = [make_game(member, policy, horizon) for member in family]
    if runs is None:
        cost = horizon**0.5 * 32 if games[0].driver.queues else horizon * games[0].width
        runs = int(np.clip(_ARM_ROUNDS_PER_STEP // cost, *_RUNS_PER_STEP))
    runs = max(whole_number("runs", runs, 2, MAX_RUNS) // len(family), 2)

    start = filled_in(family[0], policy, horizon)
    varied = chosen_parameters(None, start, "policy", parameters)
    estimators = [
        Estimator(
            (m, start), chosen_parameters(m, start, "policy", parameters), horizon, runs, method
        )
        for m in family
    ]
    if scouting is None:
        scouting = steps // 5 if "differences" in estimators[0].methods.values() else 0
    scouting = whole_number("scouting", scouting, 0, 10**6)
    # Every step and member has runs of its own, and the last row is kept for the verdict.
    entropy = np.random.SeedSequence(whole_number("seed", seed, 0, 2**64 - 1))
    seeds = entropy.generate_state((scouting + steps + 1) * len(family), np.uint64)
    seeds = seeds.reshape(-1, len(family))

    pairs = zip(values_of((None, start), varied), varied, strict=True)
    point: Any = [np.float32(to_unbounded(value, p.allowed)) for value, p in pairs]
    origins, path = list(starting_points(point)) if scouting else [], []
    with progress_bar("tuning", scouting * len(origins) + steps, progress) as advance:
        descent = Descent(estimators, optimizer or optax.adam(0.05), advance)
        if scouting:
            trials = [descent.path(origin, seeds[:scouting]) for origin in origins]
            path = min(trials, key=lambda trial: sum(s.regret for s in last_quarter(trial)))
            point = path[-1].reached
        path += descent.path(point, seeds[scouting:-1])

    settled = [step.reached for step in last_quarter(path[scouting:])]
    average = jax.tree.map(lambda *x: np.mean(x, axis=0), *settled)
    tuned = with_values((None, start), varied, next(descent.bounded(average)))[1]
    fresh = list(zip(family, seeds[-1].tolist(), strict=True))
    before, after = (
        np.array([final_regrets((m, p), horizon, runs * _FRESH_RUNS_PER_RUN, s) for m, s in fresh])
        for p in (policy, tuned)
    )
    gains = (before - after).mean(axis=0)
    mean, stderr = float(gains.mean()), float(standard_error(gains))
    gain = Comparison(mean, stderr, *map(float, interval(mean, stderr, len(gains))))
    return Tuned(tuned, float(before.mean()), float(after.mean()), gain, _curve(path, varied))
