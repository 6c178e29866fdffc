"""Steps of an optax optimiser on regret, in coordinates that keep each parameter in range."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from bandit_jax.gradients.estimates import Estimator
from bandit_jax.gradients.parameters import from_unbounded

_SCOUTING_DISTANCE = 1.5  # in the logarithm or logit: a factor of 4.5

Point = list[np.ndarray]  # the logarithm or logit of each parameter


class Step(NamedTuple):
    """The regret met at `values`, and the point that the optimiser then moved to."""

    regret: float
    values: tuple[np.ndarray, ...]
    reached: Point


class Descent(NamedTuple):
    """`estimators` has one entry for each environment of a family."""

    estimators: Sequence[Estimator]
    optimizer: Any
    on_step: Callable[[float], None]

    def bounded(self, point: Point) -> Any:
        """The parameters at `point`, and their derivatives in it."""
        pairs = zip(point, self.estimators[0].parameters, strict=True)
        return zip(*(from_unbounded(x, p.allowed) for x, p in pairs), strict=True)

    def path(self, point: Point, seeds: np.ndarray) -> list[Step]:
        """One step for each row of `seeds`, which has a column for each environment."""
        import optax

        optimizer = optax.with_extra_args_support(self.optimizer)
        state, steps = optimizer.init(point), []
        for row in seeds.tolist():
            values, slopes = self.bounded(point)
            samples = [at(values, seed) for at, seed in zip(self.estimators, row, strict=True)]
            regret, gradient = jax.tree.map(lambda *x: np.concatenate(x).mean(axis=0), *samples)
            gradient = [np.float32(g * slope) for g, slope in zip(gradient, slopes, strict=True)]
            updates, state = optimizer.update(gradient, state, point, value=regret)
            point = optax.apply_updates(point, updates)
            steps.append(Step(regret, values, point))
            self.on_step(1)
        return steps


def last_quarter(path: list[Step]) -> list[Step]:
    return path[-max(len(path) // 4, 1) :]


def starting_points(centre: Point) -> Iterator[Point]:
    """`centre`, and a point on each side of it along each coordinate."""
    yield centre
    for which, entry in enumerate(centre):
        for index in np.ndindex(np.shape(entry)):
            for shift in (-_SCOUTING_DISTANCE, _SCOUTING_DISTANCE):
                moved = [np.array(x) for x in centre]
                moved[which][index] += shift
                yield moved
