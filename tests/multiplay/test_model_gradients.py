"""Gradients through the wrappers, in cases that reduce to two fixed arms with an exact regret."""

import numpy as np
import pytest

import bandit_jax as bj

pytestmark = pytest.mark.slow


def arms(mean=0.3, **options):
    return bj.MultiPlay([0.8, mean], **options)


def slope_of_exact(pair_at, value):
    up, down = (bj.exact_regret(*pair_at(value + step), horizon=12) for step in (1e-4, -1e-4))
    return float(up - down) / 2e-4


def assert_score_is(expected, env, policy, wrt, name, read):
    found = bj.regret_gradient(
        env, policy, horizon=12, runs=40_000, wrt=wrt, parameters=name, method="score"
    )
    stderr = np.sum(read(found.stderr))
    assert stderr < 0.1 * abs(expected)
    assert abs(np.sum(read(found.gradient)) - expected) < 4 * stderr


@pytest.mark.parametrize(
    ("env", "name", "read"),
    [
        (arms(rewards=bj.rewards.Beta(2.0)), "means", lambda env: env.means[1]),
        (bj.Changing(lambda t, mean: arms(mean), mean=0.3), None, lambda e: e.parameters["mean"]),
        (bj.RandomInstances([arms(), arms()]), "means", lambda e: [m.means[1] for m in e.envs]),
    ],
    ids=["beta", "changing", "list"],
)
def test_the_slope_in_a_mean(env, name, read):
    expected = slope_of_exact(lambda mean: (arms(mean), bj.MPTS()), 0.3)
    assert_score_is(expected, env, bj.MPTS(), "env", name, read)


def test_the_slope_in_a_wrapped_prior_for_each_arm():
    expected = slope_of_exact(lambda a: (arms(), bj.MPTS((a, 1))), 1.5)
    policy = bj.Batched(bj.MPTS(([1.5, 1.5], 1)), every=1)
    assert_score_is(expected, arms(), policy, "policy", "prior", lambda p: p.policy.prior[0])
