"""Every gradient that the docs promise, against exact values or differences."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax.gradients import scoring
from tests.gradients.users import Coin, Network, Recurrent, StepsInSelect, Tiring

KEY = jax.random.key(0)
TWO = bj.MultiPlay([0.6, 0.4])
MEANS = [0.2, 0.8, 0.5]
THREE = bj.MultiPlay(MEANS, plays=2, discount=0.6)
OTHER = bj.MultiPlay(MEANS[::-1], plays=2, discount=0.7)
STANDARD_ERRORS = 4.5


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def assert_agrees(estimate, stderr, truth):
    assert (np.abs(estimate - truth) <= STANDARD_ERRORS * stderr).all(), (estimate, truth, stderr)
    assert (np.abs(truth) > 8 * stderr).any(), "the test could not tell this gradient from 0"


@pytest.mark.parametrize(
    ("env", "policy", "horizon", "wrt"),
    [
        (TWO, bj.SoftElim(), 30, "policy"),
        (TWO, bj.MPTS(), 10, "policy"),
        (THREE, bj.Softmax(0.3), 6, "policy"),
        (THREE, bj.BCMPTS(), 6, "policy"),
        (THREE, bj.BCMPTS(), 6, "env"),
        (bj.MultiPlay(MEANS, 2, 0.6, [0.9, 0.5, 0.7]), bj.MPTS(), 5, "env"),
        (bj.PositionBased(MEANS, [0.53, 0.9]), bj.BCMPTS(), 5, "env"),
    ],
)
def test_the_score_gives_the_exact_derivative(env, policy, horizon, wrt):
    found = bj.regret_gradient(env, policy, horizon=horizon, runs=200_000, wrt=wrt, method="score")
    exact = jax.grad(partial(bj.exact_regret, horizon=horizon), int(wrt == "policy"))(env, policy)
    assert not found.smoothed
    assert_agrees(flat(found.gradient), flat(found.stderr), flat(exact))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "policy", "wrt", "names"),
    [
        (THREE, bj.EpsilonGreedy(0.3), "policy", None),
        (THREE, bj.IMPTS(), "policy", "temperature"),
        (bj.MultiPlay(MEANS, 3, 0.63, scanning=True), bj.BCMPTS(), "env", None),
        (bj.MultiPlay(MEANS, 2, [[0.9, 0.5, 0.7]], scanning=True), bj.MPTS(), "env", None),
        (bj.CascadeClick(MEANS, 2, [0.5, 0.7]), bj.CascadeTS(), "env", None),
        (bj.CascadeClick(MEANS, 2, 0.7), bj.CascadeKLUCB(), "env", None),
        (
            bj.MultiPlay(MEANS, 2, 0.6, rewards=bj.rewards.Gaussian(0.5)),
            bj.GaussianTS(),
            "env",
            None,
        ),
        (bj.MultiPlay(MEANS, 2, rewards=bj.rewards.Gaussian(0.5)), bj.GaussianTS(), "policy", None),
        (bj.MultiPlay(MEANS, 2, 0.6, rewards=bj.rewards.Beta(2.0)), bj.MPTS(), "env", None),
        (bj.Piecewise([THREE, OTHER], [6]), bj.DiscountedTS(0.7), "policy", None),
        (bj.Piecewise([THREE, OTHER], [6]), bj.MPTS(), "env", None),
        (bj.RandomInstances([THREE, OTHER]), bj.MPTS(), "env", None),
        (THREE, bj.MPTS(prior=([1, 2, 3], [2, 1, 1])), "policy", None),
        (THREE, bj.Delayed(bj.BCMPTS(), 2), "env", "discount"),
        (THREE, bj.Batched(bj.MPTS(), 3), "policy", "temperature"),
        (Tiring(0.8, 0.5), bj.MPTS(), "env", None),
    ],
)
def test_the_score_agrees_with_differences(env, policy, wrt, names):
    options = {"horizon": 12, "runs": 200_000, "wrt": wrt, "parameters": names}
    options["smoothing"] = 0.2 if names == "temperature" else 0.03  # that slope is small and steady
    scored = bj.regret_gradient(env, policy, method="score", **options)
    differenced = bj.regret_gradient(env, policy, method="differences", seed=1, **options)
    stderr = np.hypot(flat(scored.stderr), flat(differenced.stderr))
    assert_agrees(flat(scored.gradient), stderr, flat(differenced.gradient))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Recurrent, StepsInSelect])
def test_reverse_mode_gives_a_recurrent_policys_exact_derivative(kind):
    policy = kind.make()
    found = bj.regret_gradient(TWO, policy, horizon=5, runs=100_000, method="score")
    exact = jax.jit(jax.grad(lambda p: p.regret(jnp.array(TWO.means), 5)))(policy)
    assert_agrees(flat(found.gradient), flat(found.stderr), flat(exact))


def test_both_modes_give_the_same_numbers_on_the_same_runs(monkeypatch):
    gradient = partial(
        bj.regret_gradient, THREE, bj.BCMPTS(), horizon=11, runs=256, wrt="env", method="score"
    )
    forwards = gradient()
    monkeypatch.setattr(scoring, "MOST_FORWARDS", 0)
    np.testing.assert_allclose(flat(gradient()[:4]), flat(forwards[:4]), rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["score", "differences"])
def test_intervals_cover_at_their_stated_rate(method):
    exact = jax.grad(lambda p: bj.exact_regret(TWO, p, horizon=30))(bj.SoftElim()).theta
    found = [
        bj.regret_gradient(TWO, bj.SoftElim(), horizon=30, runs=1024, seed=seed, method=method)
        for seed in range(300)
    ]
    errors = np.array([(x.gradient.theta - exact) / x.stderr.theta for x in found])
    assert np.mean(np.abs(errors) < 1.96) > 0.89
    assert 0.83 < errors.std() < 1.2
    value = bj.exact_regret(TWO, bj.SoftElim(), horizon=30)
    assert 0.83 < np.std([(x.value - value) / x.value_stderr for x in found]) < 1.2


def test_the_default_is_the_score_where_smoothing_would_show():
    found = bj.regret_gradient(TWO, bj.SoftElim(), horizon=30, runs=1_000_000)
    assert (found.method, found.smoothed) == ("score", False)


def softelim_regret(theta):
    return bj.expected_regret(TWO, bj.SoftElim(theta), KEY, horizon=30, runs=8192)


def test_every_transformation_gives_the_same_value_and_gradient():
    thetas = jnp.array([1.0, 0.7])
    values, plain = np.transpose([jax.value_and_grad(softelim_regret)(theta) for theta in thetas])
    np.testing.assert_allclose(values, list(map(softelim_regret, thetas)), rtol=1e-6)
    exact = jax.grad(lambda p: bj.exact_regret(TWO, p, horizon=30))(bj.SoftElim()).theta
    assert plain[0] == pytest.approx(float(exact), rel=0.1)
    batched = jax.jit(jax.vmap(jax.grad(softelim_regret)))(thetas)
    summed = jax.grad(lambda x: jax.vmap(softelim_regret)(x).sum())(thetas)
    for other in (batched, summed, [jax.jacfwd(softelim_regret)(theta) for theta in thetas]):
        np.testing.assert_allclose(other, plain, rtol=0.01)


def test_the_value_is_the_mean_of_simulates_runs():
    result = bj.simulate(TWO, bj.SoftElim(), horizon=30, runs=8192, record_at=30)
    assert softelim_regret(1.0) == pytest.approx(float(result.data.final_regret.mean()), rel=1e-4)


def test_a_users_policy_has_a_gradient():
    slope = jax.grad(lambda p: bj.expected_regret(TWO, p, KEY, horizon=10, runs=100_000))(Coin(0.3))
    assert slope.bias == pytest.approx(10 * 0.2, abs=0.035)  # its standard error is 0.007


@pytest.mark.slow
def test_a_networks_gradient_is_the_same_by_either_function():
    policy = Network.make(80)
    pure = jax.grad(lambda p: bj.expected_regret(TWO, p, KEY, horizon=10, runs=50_000))(policy)
    found = bj.regret_gradient(TWO, policy, horizon=10, runs=50_000, seed=1)
    assert found.method == "score"
    assert_agrees(flat(pure), 1.6 * flat(found.stderr), flat(found.gradient))


def test_differences_give_the_smoothed_slope_of_a_deterministic_rule():
    env = bj.InfiniteArms()
    found = bj.regret_gradient(
        env, bj.CBT(target=0.02), horizon=1000, runs=20_000, parameters="target"
    )
    low, high = (bj.exact_regret(env, bj.CBT(target=x), horizon=1000) for x in (0.018, 0.022))
    assert (found.method, found.gradient.b) == ("differences", None)
    exact = (high - low) / 0.004
    assert abs(found.gradient.target - exact) < 4 * found.stderr.target < abs(exact) / 2


def memory(policy, horizon):
    slope = jax.grad(lambda p: bj.expected_regret(TWO, p, KEY, horizon=horizon, runs=256))
    return jax.jit(slope).lower(policy).compile().memory_analysis().temp_size_in_bytes


@pytest.mark.slow
def test_memory_is_constant_forwards_and_grows_as_a_root_in_reverse():
    assert memory(bj.SoftElim(), 100_000) < 1.2 * memory(bj.SoftElim(), 100)
    assert memory(Recurrent.make(), 1_000_000) < 12 * memory(Recurrent.make(), 10_000)


@pytest.mark.slow
def test_plain_mode_and_float64_give_the_same_gradient():
    gradient = partial(bj.regret_gradient, TWO, horizon=10, runs=512, method="score")
    for policy in (bj.SoftElim(), bj.MPTS(prior=([1, 2], [2, 1]))):
        usual = flat(gradient(policy).gradient)
        for mode in (bj.plain_mode, jax.enable_x64):
            with mode():
                np.testing.assert_allclose(flat(gradient(policy).gradient), usual, atol=0.01)


def test_several_devices_give_the_same_gradient(python):
    code = """
import bandit_jax as bj
env = bj.MultiPlay([0.6, 0.4])
found = bj.regret_gradient(env, bj.SoftElim(), horizon=10, runs=512, method="score")
print(found.gradient.theta)
"""
    process = python(code, XLA_FLAGS="--xla_force_host_platform_device_count=2")
    found = bj.regret_gradient(TWO, bj.SoftElim(), horizon=10, runs=512, method="score")
    assert float(process.communicate()[0].split()[-1]) == pytest.approx(
        found.gradient.theta, rel=1e-4
    )
