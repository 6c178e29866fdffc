"""Skipping against playing every round. Each pair of simulations has two different seeds."""

import numpy as np
import pytest

import bandit_jax as bj
from tests.multiplay.skipping.cases import EASY, FALLING, Forced, Skipped, Stepped, play, policy

# As after a billion rounds, but with two resting arms that are still shown now and then.
COUNTS = np.array([1e9, 7e8, 5e8, 2000, 300])
LATE = np.array([0.24, 0.21, 0.18, 0.155, 0.125])
# Two arms that swap places after a billion rounds, and whose difference float32 barely holds.
CLOSE = np.array([0.5, 0.49994, 0.3, 0.27, 0.25])


def late(means):
    return policy(a=COUNTS * means, b=COUNTS * (1 - means))


def increments(data):
    """By run: the regret, and each arm's shows, between the two recorded rounds."""
    added = data[["regret", "shows"]].astype(float).diff("round").isel(round=0)
    return np.column_stack([added.regret, added.shows.transpose("run", ...)])


def assert_same_distribution(model, means, rates, policy, rounds, runs, error):
    skipped, stepped = (
        increments(play(means, rates, policy, rounds, model=each, runs=runs, seed=seed))
        for seed, each in enumerate((model, Stepped))
    )
    difference = skipped.mean(0) - stepped.mean(0)
    errors = np.sqrt([skipped.var(0) / runs, stepped.var(0) / runs])
    print(f"means {stepped.mean(0)}\ndifferences {difference}\nerrors {errors}")
    assert (errors <= error * stepped.mean(0)).all()
    assert (np.abs(difference) <= 4 * np.hypot(*errors)).all()


def test_leaps_from_the_first_round_change_no_distribution():
    assert_same_distribution(Forced, EASY, FALLING, policy(), [60, 600], 16 * 512, 0.02)


def test_leaps_are_right_with_the_counts_of_a_billion_rounds():
    assert_same_distribution(Forced, CLOSE, FALLING, late(CLOSE), [1, 3000], 4 * 512, 0.02)


FORCED = {
    "tiny click rates": ([0.05, 0.03, 0.02, 1e-3, 1e-7], FALLING, policy(), [1000, 6000], 8),
    "tied marginal arms": ([0.9, 0.7, 0.5, 0.5, 0.3], [1, 1, 1], policy(), [200, 2000], 24),
    "shapes under 1": (EASY, FALLING, policy(a=0.3, b=0.5, temperature=3.0), [100, 2000], 16),
    "positions never examined": (EASY, [0.9, 0.5, 0], policy(), [100, 1000], 16),
    "long after the start": (LATE, FALLING, late(LATE), [1, 10_000], 6),
    "MP-TS with a discount": (EASY, [1, 0.9, 0.8], policy(bj.MPTS), [100, 2000], 64),
}
UNFORCED = {
    "falling rates": (EASY, FALLING, policy()),
    "rising rates": (EASY, [0.5, 0.7, 0.9], policy()),
    "tied best arms": ([0.7, 0.7, 0.7, 0.5, 0.4], [1, 1, 1], policy()),
    "two equal rates": ([0.3, 0.9, 0.5, 0.9, 0.2], [0.9, 0.6, 0.9], policy()),
    "a tiny click rate": ([0.5, 0.3, 0.1, 0.03, 1e-6], [1, 1, 1], policy()),
    "MP-TS with a discount": ([0.9, 0.7, 0.5, 0.35, 0.3], [1, 0.95, 0.9], policy(bj.MPTS)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FORCED)
def test_forced_leaps_change_no_distribution(name):
    *case, thousands = FORCED[name]
    assert_same_distribution(Forced, *case, 1024 * thousands, 0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", UNFORCED)
def test_late_increments_are_those_of_playing_every_round(name):
    assert_same_distribution(Skipped, *UNFORCED[name], [4096, 25_000], 16 * 1024, 0.01)
