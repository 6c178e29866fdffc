"""The benchmark's loops must play the policies that they are named after."""

import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax.multiplay.slates.search import over_subsets
from experiments.benchmarks import numba_multiplay, numba_slates, numba_tuned
from tests.multiplay.cases import CASES, MEANS, run
from tests.multiplay.test_policies import INSTANCES, REFERENCES
from tests.multiplay.test_slates import instances, reward


def assert_agrees(curves, mean, stderr):
    combined = np.hypot(curves.std(0, ddof=1) / len(curves) ** 0.5, stderr)
    assert (np.abs(curves.mean(0) - mean) < 4.5 * combined).all(), (curves.mean(0), mean)


@pytest.mark.parametrize(
    "case",
    [
        ("discounted", "bc-mp-ts"),
        pytest.param(("discounted", "mp-ts"), marks=pytest.mark.slow),
        ("arm-dependent", "bc-mp-ts"),
        ("scenario-1", "kl-ucb"),
        ("scenario-2", "kl-ucb"),
    ],
)
def test_a_tuned_loop_meets_the_reference(case):
    runs, mean, stderr = next(row[2:] for row in REFERENCES if row[:2] == case)
    assert_agrees(
        numba_tuned.simulate(INSTANCES[case[0]], case[1], [100, 1000], runs), mean, stderr
    )


@pytest.mark.parametrize(
    ("optimiser", "form"), [(numba_slates.by_arm, "by arm"), (numba_slates.search(3), "table")]
)
def test_the_numba_optimisers_are_exact(optimiser, form):
    slate, room = np.zeros(3, int), numba_slates.room(8, 3)
    for means, table in zip(*instances(200, 8, 3, form), strict=True):
        optimiser(means, table, slate, room)
        best = reward(means, table, over_subsets(means, table))
        assert reward(means, table, slate) == pytest.approx(best, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("label", CASES)
def test_each_loop_agrees_with_the_package(label):
    policy, model = CASES[label]
    env = bj.CascadeClick(MEANS, 3, 0.7) if model == "cascade" else bj.MultiPlay(MEANS, 3, 0.7)
    data = run(env, policy, 400, record_at=[30, 400])
    curves = numba_multiplay.simulate(env, label, [30, 400], 4000)
    assert_agrees(curves, data.regret_mean.values, data.regret_stderr.values)
