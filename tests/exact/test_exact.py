import jax
import pytest

import bandit_jax as bj
from tests.infinite.cases import PRIORS, assert_mean, final

TWO = bj.MultiPlay([0.6, 0.4])


@pytest.mark.parametrize(
    ("policy", "horizon", "regret"),
    [
        (bj.MPTS(), 2, 0.1933333),
        (bj.MPTS(), 20, 1.4322553),
        (bj.MPTS(), 200, 5.4567733),
        (bj.SoftElim(), 200, 7.2086093),
    ],
)
def test_two_arms(policy, horizon, regret):
    assert bj.exact_regret(TWO, policy, horizon=horizon) == pytest.approx(regret, rel=1e-6)


def test_the_derivative_in_a_prior():
    slope = jax.grad(lambda a: bj.exact_regret(TWO, bj.MPTS(prior=(a, a)), horizon=20))(1.0)
    assert slope == pytest.approx(0.049, abs=5e-4)


@pytest.mark.parametrize("policy", [bj.BCMPTS(), bj.CUCB()])
def test_two_plays_agree_with_simulation(policy):
    env = bj.MultiPlay([0.2, 0.8, 0.5], plays=2, discount=0.6)
    assert_mean(final(env, policy, 6, runs=100_000), bj.exact_regret(env, policy, horizon=6))


@pytest.mark.parametrize(
    ("prior", "rule", "horizon", "regret"),
    [
        ("uniform", bj.CBT(), 100_000, 506.0452),
        ("sine", bj.CBT(), 10_000, 572.9287),
        ("cos", bj.CBT(), 100, 42.9821),
        ("sine", bj.TwoTarget(6), 1000, 131.377),
        ("cos", bj.SRun(), 10_000, 2217.0566),
        ("uniform", bj.FFailure(), 1000, 150.689),
    ],
)
def test_infinite_arms(prior, rule, horizon, regret):
    exact = bj.exact_regret(bj.InfiniteArms(PRIORS[prior]), rule, horizon=horizon)
    assert exact == pytest.approx(regret, rel=5e-6)


@pytest.mark.parametrize(
    ("env", "policy", "horizon"),
    [
        (bj.MultiPlay([0.5] * 9, plays=3), bj.MPTS(), 100),
        (TWO, bj.MPTS(), 10_000),
        (TWO, bj.Exp3M(), 10),
        (bj.InfiniteArms(), bj.CBT(), 10**9),
        (bj.InfiniteArms(), bj.EmpiricalCBT(), 10),
    ],
)
def test_what_is_out_of_reach_is_refused(env, policy, horizon):
    with pytest.raises(ValueError, match="use simulate"):
        bj.exact_regret(env, policy, horizon=horizon)


def test_a_second_derivative_is_refused_with_advice():
    with pytest.raises(TypeError, match=r"no second derivative.*differences of its gradient"):
        jax.hessian(lambda a: bj.exact_regret(TWO, bj.MPTS(prior=(a, a)), horizon=5))(1.0)
