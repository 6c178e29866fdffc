"""Every case has five arms, three positions and a prior for each arm, and so shares a program."""

import dataclasses
from functools import partial

import numpy as np

import bandit_jax as bj
from bandit_jax.multiplay.skipping.game import SkippingGame

FALLING = [1.0, 0.8, 0.6]
EASY = [0.9, 0.7, 0.5, 0.3, 0.1]
RUNS = 512
MEASURES = {
    "shows": lambda step: step.pulls,
    "right": bj.measures.best_set,
    "gap": lambda step: step.gap,
    "summed": bj.measures.total(lambda step: step.gap),
    "last_wrong": bj.measures.last(lambda step: step.gap > 0),
    "last_right": bj.measures.last(bj.measures.best_slate),
}


class Skipped(bj.PositionBased):
    """Skips at any horizon."""

    def game(self, *arguments):
        return SkippingGame.of(self, *arguments)


class Forced(Skipped):
    """No run ever counts as loud, so each one leaps from its first round."""

    def game(self, *arguments):
        return dataclasses.replace(super().game(*arguments), loudness=(2.0, 2.0))


Stepped = partial(bj.PositionBased, skip=False)


def policy(kind=bj.BCMPTS, a=1.0, b=1.0, temperature=1.0):
    return kind(prior=(np.zeros(5) + a, np.zeros(5) + b), temperature=temperature)


def play(means, rates, policy, rounds, *, model=bj.PositionBased, runs=RUNS, seed=0):
    """The data of `runs` runs, recorded at `rounds`."""
    result = bj.simulate(
        model(means, rates),
        policy,
        horizon=int(max(rounds)),
        runs=runs,
        seed=seed,
        record_at=rounds,
        measure=MEASURES,
        keep_runs=True,
    )
    return result.data.isel(policy=0)
