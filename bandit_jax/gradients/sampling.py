"""Samples of the gradient by each method, played by the engine that runs simulations."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import jax
import numpy as np

from bandit_jax._engine.execution import Execution
from bandit_jax._engine.game import Game
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.pieces import Outcome
from bandit_jax._engine.tasks import make_task
from bandit_jax.gradients.differences import spans
from bandit_jax.gradients.parameters import Parameter, values_of
from bandit_jax.gradients.scoring import Scorer, misses_outcomes

_SPANS_AT_ONCE = 32  # each holds two copies of the environment


class Samples(NamedTuple):
    """Independent estimates along each first axis. `misses` marks the entries in which the score
    has shown itself to be wrong."""

    regret: np.ndarray
    slopes: dict[Parameter, np.ndarray]
    misses: dict[Parameter, np.ndarray]


class Sampler(NamedTuple):
    """Plays `runs` runs of `horizon` rounds from `seed`."""

    execution: Execution
    horizon: int
    runs: int
    seed: int
    smoothing: float = 0.1

    def _play(self, games: Sequence[tuple[str, Game]], lanes: int) -> list[Outcome]:
        tasks = [make_task(name, game, np.array([self.horizon])) for name, game in games]
        found = dict(self.execution.again(lanes, self.seed).outcomes(tasks, lambda _: None))
        return [found[index] for index in range(len(tasks))]

    def regrets(self, pairs: Sequence[Any], places: Sequence[str] = ()) -> list[np.ndarray]:
        """Each run's final regret for each pair (env, policy). Errors name its place."""
        games = []
        for (env, policy), place in zip(pairs, places or [""] * len(pairs), strict=True):
            try:
                games.append((type(policy).__name__ + place, make_game(env, policy, self.horizon)))
            except ValueError as error:
                if not place:
                    raise
                raise ValueError(f"differences need the regret{place}, but {error}") from error
        return [x.regret[0].astype(float) for x in self._play(games, self.runs)]

    def by_differences(self, pair: Any, parameters: Sequence[Parameter], value: bool) -> Samples:
        """With the regret of `pair` itself only if its `value` is wanted."""
        waiting = (span for p in parameters for span in spans(pair, p, self.smoothing))
        columns: dict[Parameter, list[np.ndarray]] = {p: [] for p in parameters}
        centre, regret = [pair] * value, np.zeros(0)
        while some := list(islice(waiting, _SPANS_AT_ONCE)):
            ends = [end for span in some for end in span.pairs]
            places = [f" with {s.parameter.name} at {end:g}" for s in some for end in s.ends]
            regrets = iter(self.regrets(centre + ends, [""] * len(centre) + places))
            if centre:
                centre, regret = [], next(regrets)
            for span, below, above in zip(some, regrets, regrets, strict=True):
                columns[span.parameter].append((above - below) / (span.ends[1] - span.ends[0]))
        slopes = {
            p: np.transpose(columns[p]).reshape(self.runs, *np.shape(x))
            for p, x in zip(parameters, values_of(pair, parameters), strict=True)
        }
        return Samples(regret, slopes, {})

    def by_score(self, pair: Any, scorer: Scorer) -> Samples:
        """`pair` differs from the scorer's own in its parameters only."""
        name, values = type(pair[1]).__name__, values_of(pair, scorer.parameters)
        plan = scorer.plan(values, self.runs)
        (outcome,) = self._play([(name, plan.game)], plan.lanes)
        found = jax.device_get(plan.slopes(outcome.measures["slopes"][0]))
        if not all(np.isfinite(x).all() for x in found):
            raise ValueError(
                f"{name}, or its environment, has a log_prob whose gradient is not finite"
            )
        samples = Samples(outcome.regret[0].astype(float), {}, {})
        for parameter, value, slopes in zip(scorer.parameters, values, found, strict=True):
            samples.slopes[parameter] = slopes[0].astype(float)
            samples.misses[parameter] = np.asarray(misses_outcomes(parameter, value, slopes))
        return samples
