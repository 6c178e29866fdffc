"""Steps of an optax optimiser on regret, in coordinates that keep each parameter in range."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bandit_jax.gradients.choice import Estimator, missed_outcomes
from bandit_jax.gradients.parameters import from_unbounded, with_values
from bandit_jax.gradients.sampling import Sampler

_SCOUTING_DISTANCE = 1.5  # in the logarithm or logit: a factor of 4.5
_MOST_RETREATS = 3

Point = list[np.ndarray]  # the logarithm or logit of each parameter


class Step(NamedTuple):
    """The regret met at `values`, and the point that the optimiser then moved to."""

    regret: float
    values: tuple[np.ndarray, ...]
    reached: Point


class Reading(NamedTuple):
    """`astray` marks the entries that have no range, and at which `log_prob` is not a density."""

    regret: float
    gradient: Point
    astray: list[np.ndarray]


class Descent(NamedTuple):
    """`estimators` has one entry for each environment of a family."""

    estimators: Sequence[Estimator]
    sampler: Sampler
    optimizer: Any
    on_step: Callable[[float], None]

    def bounded(self, point: Point) -> Any:
        """The parameters at `point`, and their derivatives in it."""
        pairs = zip(point, self.estimators[0].parameters, strict=True)
        return zip(*(from_unbounded(x, p.allowed) for x, p in pairs), strict=True)

    def _read(self, point: Point, seeds: list[int]) -> Reading:
        (values, stretches), regrets = self.bounded(point), []
        gradient, astray = (
            [np.zeros(np.shape(x), kind) for x in point] for kind in (np.float32, bool)
        )
        for estimator, seed in zip(self.estimators, seeds, strict=True):
            pair = with_values(estimator.pair, estimator.parameters, values)
            samples = estimator.sample(self.sampler._replace(seed=seed), pair)
            regrets.append(samples.regret.mean())
            for i, parameter in enumerate(estimator.parameters):
                gradient[i] += samples.slopes[parameter].mean(axis=0) * stretches[i] / len(seeds)
                astray[i] |= samples.misses.get(parameter, False) & (not parameter.has_range)
        return Reading(float(np.mean(regrets)), gradient, astray)

    def _towards(self, point: Point, aim: Point, seeds: list[int]) -> tuple[Point, Reading]:
        """As much of the way from `point` to `aim` as is valid, and the reading there."""
        unguarded = [np.asarray(not p.has_range) for p in self.estimators[0].parameters]
        for retreat in range(_MOST_RETREATS, 0, -1):
            try:
                reading = self._read(aim, seeds)
                astray = reading.astray
                if not any(x.any() for x in astray):
                    return aim, reading
            except ValueError:
                if not any(unguarded):
                    raise
                astray = unguarded
            aim = [
                np.where(back, (x + y) / 2 if retreat > 1 else x, y)
                for back, x, y in zip(astray, point, aim, strict=True)
            ]
        reading = self._read(aim, seeds)
        if any(x.any() for x in reading.astray):
            return point, self._read(point, seeds)
        return aim, reading

    def path(self, point: Point, seeds: np.ndarray, is_trusted: bool = False) -> list[Step]:
        """One step for each row of `seeds` but the last. It has a column for each environment."""
        import optax

        optimizer, (first, *rows) = optax.with_extra_args_support(self.optimizer), seeds.tolist()
        state, steps, reading = optimizer.init(point), [], self._read(point, first)
        for parameter, astray in zip(self.estimators[0].parameters, reading.astray, strict=True):
            if astray.any() and not is_trusted:
                raise missed_outcomes(parameter)
        for row in rows:
            regret, values = reading.regret, next(self.bounded(point))
            updates, state = optimizer.update(reading.gradient, state, point, value=regret)
            point, reading = self._towards(point, optax.apply_updates(point, updates), row)
            steps.append(Step(regret, values, point))
            self.on_step(1)
        return steps


def last_quarter(path: list[Step]) -> list[Step]:
    return path[-max(len(path) // 4, 1) :]


def starting_points(centre: Point, movable: Sequence[bool]) -> Iterator[Point]:
    """`centre`, and a point on each side of it along each `movable` coordinate."""
    yield centre
    for which, entry in enumerate(centre):
        for index in np.ndindex(np.shape(entry)) if movable[which] else ():
            for shift in (-_SCOUTING_DISTANCE, _SCOUTING_DISTANCE):
                moved = [np.array(x) for x in centre]
                moved[which][index] += shift
                yield moved
