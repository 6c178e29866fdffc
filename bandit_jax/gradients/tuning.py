"""Gradient descent on regret, with any optax optimiser."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from bandit_jax._engine.execution import Execution
from bandit_jax._engine.joining import make_game
from bandit_jax._support.checks import MAX_HORIZON, MAX_RUNS, whole_number
from bandit_jax.experiment.progress import progress_bar
from bandit_jax.gradients.choice import Estimator, Method
from bandit_jax.gradients.descent import Descent, Step, last_quarter, starting_points
from bandit_jax.gradients.parameters import (
    Parameter,
    chosen_parameters,
    filled_in,
    from_unbounded,
    to_unbounded,
    values_of,
    with_values,
)
from bandit_jax.gradients.sampling import Sampler
from bandit_jax.gradients.scoring import has_rounds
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
    """What `tune` found.

    Attributes:
        policy: The tuned policy.
        before: The mean regret of the policy given, on runs that tuning did not use.
        after: That of the tuned policy, on the same runs.
        gain: Their paired difference, with its 95% interval.
        curve: A DataFrame of each step's regret and parameters.
        methods: The method that served each parameter, by name: "score" or "differences".
    """

    policy: Any
    before: float
    after: float
    gain: Comparison
    curve: "pandas.DataFrame"
    methods: dict[str, str]

    @property
    def smoothed(self) -> bool:
        """Whether any slope was an average over a span of values, as differences give."""
        return "differences" in self.methods.values()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the learning curve.

        Args:
            ax: The axes to draw on. The default is a new figure.
        """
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
    sizes, seen = Counter(names), Counter[str]()
    for name, column in zip(names, values.T, strict=True):
        columns[name if sizes[name] == 1 else f"{name}[{seen[name]}]"] = column.tolist()
        seen[name] += 1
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

    The policy returned averages the last quarter of the steps.

    Args:
        env: An environment, a list of them, or a function from a key to one.
        policy: The policy to start from.
        horizon: The number of rounds at which regret is judged.
        optimizer: Any optax optimiser; by default `optax.adam(0.05)`. It works on the logarithm or
            logit of each parameter that has a range, which keeps the parameter inside it.
        steps: The number of the optimiser's steps.
        scouting: A deterministic rule's regret can have several valleys. So it first takes this
            many steps from the policy given and from a point on each side of each parameter, and
            goes on from the best. The default is a fifth of `steps` if the score is biased in any
            parameter or `method` is "differences", and otherwise 0.
        runs: The number of new runs in each step, over all of the environments. The default falls
            as a run gets longer, from 16,384 to 256.
        seed: It fixes the result, and the choice of method.
        parameters: The names of the fields to tune. The default is every real number.
        method: "score" or "differences", as in `regret_gradient`. By default it is chosen once,
            at the start.
        progress: Forces the progress bar on or off.
    """
    import optax

    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    steps, family = whole_number("steps", steps, 1, 10**6), _family(env)
    seed = whole_number("seed", seed, 0, 2**64 - 1)
    games = [make_game(member, policy, horizon) for member in family]
    if runs is None:
        cost = horizon * games[0].width if has_rounds(family[0]) else horizon**0.5 * 32
        runs = int(np.clip(_ARM_ROUNDS_PER_STEP // cost, *_RUNS_PER_STEP))
    runs = max(whole_number("runs", runs, 2, MAX_RUNS) // len(family), 2)

    start = filled_in(family[0], policy, horizon)
    varied = chosen_parameters(None, start, "policy", parameters)
    pairs = zip(values_of((None, start), varied), varied, strict=True)
    point: Any = [np.float32(to_unbounded(value, p.allowed)) for value, p in pairs]
    inside = [from_unbounded(x, p.allowed)[0] for x, p in zip(point, varied, strict=True)]
    start = with_values((None, start), varied, inside)[1]
    estimators = [
        Estimator((m, start), chosen_parameters(m, start, "policy", parameters), horizon, method)
        for m in family
    ]
    if scouting is None:
        scouting = steps // 5 if estimators[0].obstacles else 0
    scouting = whole_number("scouting", scouting, 0, 10**6)
    # Every step and member has runs of its own, and the last row is kept for the verdict.
    seeds = np.random.SeedSequence(seed).generate_state((scouting + steps + 3) * len(family), "u8")
    seeds = seeds.reshape(-1, len(family))

    movable = [p.has_range or p not in estimators[0].scored for p in estimators[0].parameters]
    origins, path = list(starting_points(point, movable)) if scouting else [], []
    work = scouting * len(origins) + steps
    with Execution(runs, seed) as execution, progress_bar("tuning", work, progress) as advance:
        sampler = Sampler(execution, horizon, runs, seed)
        estimators[0].choose(sampler, values_move=True)
        methods = estimators[0].methods
        for estimator in estimators:
            estimator.give_up([name for name, way in methods.items() if way == "differences"])
            methods |= dict.fromkeys(estimator.obstacles, "differences")
        descent = Descent(estimators, sampler, optimizer or optax.adam(0.05), advance)
        if scouting:
            trials = [descent.path(origin, seeds[: scouting + 1]) for origin in origins]
            path = min(trials, key=lambda trial: sum(s.regret for s in last_quarter(trial)))
            point = path[-1].reached
        path += descent.path(point, seeds[scouting + 1 : -1], is_trusted=bool(scouting))

        settled = [step.reached for step in last_quarter(path[scouting:])]
        average = jax.tree.map(lambda *x: np.mean(x, axis=0), *settled)
        tuned = with_values((None, start), varied, next(descent.bounded(average)))[1]
        fresh = sampler._replace(runs=runs * _FRESH_RUNS_PER_RUN)
        verdicts = [
            fresh._replace(seed=own).regrets([(member, policy), (member, tuned)])
            for member, own in zip(family, seeds[-1].tolist(), strict=True)
        ]
    before, after = np.mean(verdicts, axis=0)
    mean, stderr = float(np.mean(before - after)), float(standard_error(before - after))
    gain = Comparison(mean, stderr, *map(float, interval(mean, stderr, len(after))))
    curve = _curve(path, varied)
    return Tuned(tuned, float(before.mean()), float(after.mean()), gain, curve, methods)
